#include <dlfcn.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cstdlib>
#include <filesystem>

#include "bridge/registry.hpp"
#include "host/module.hpp"
#include "plugins/built.hpp"
#include "zt/convert.hpp"

namespace zt::testing {
namespace {

class Variable {
 public:
  Variable(const char* name, const std::string& value) : name_(name) {
    if (const char* old = std::getenv(name)) {
      old_ = old;
    }
    ::setenv(name, value.c_str(), 1);
  }
  ~Variable() { old_ ? ::setenv(name_, old_->c_str(), 1) : ::unsetenv(name_); }
  Variable(const Variable&) = delete;
  Variable& operator=(const Variable&) = delete;

 private:
  const char* name_;
  std::optional<std::string> old_;
};

bool is_loaded(const std::string& path) {
  return ::dlopen(path.c_str(), RTLD_NOW | RTLD_NOLOAD) != nullptr;
}

Plugins in_folder(const Scratch& scratch) {
  return Plugins({.folders = {scratch.path()}, .search = false});
}

// Without the library's own, which is the first.
std::span<const Entry> providers(const Plugins& plugins) {
  return entries(plugins, PluginKind::Provider).subspan(1);
}

std::string copy_with_summary(const Scratch& scratch, const std::string& file) {
  copy_plugin(scratch, file + ".json", file + ".json");
  return copy_plugin(scratch, file, file);
}

// Why the listing says that a file was rejected; empty if it was not.
std::string reason_for(const Plugins& plugins, const std::string& path) {
  const Value rejected = plugins.describe()["rejected"];
  for (std::size_t i = 0; i < rejected.size(); ++i) {
    if (rejected.item(i)["path"] == path) {
      return std::string(*rejected.item(i)["reason"].as_text());
    }
  }
  return {};
}

std::string descriptor(const std::string& id, int block_bytes = 1) {
  return "id: '" + id + "' layout { block_elements: 8 parts { name: 'data' dtype: 'u8' " +
         "block_bytes: " + std::to_string(block_bytes) + " } }";
}

Value block_bytes(const Plugins& plugins, std::string_view id) {
  return plugins.vocabulary().describe(id)["parts"].item(0)["block_bytes"];
}

TEST_CASE("a plugin with a summary is loaded only when its code is needed") {
  const Scratch scratch;
  const std::string tray = copy_with_summary(scratch, "tray.so");
  const std::string nf4 = copy_with_summary(scratch, "nf4.so");
  const Context context{.plugins = in_folder(scratch)};
  const Entry& provider = providers(context.plugins).front();
  CHECK(provider.summary["traits"]["magics"].item(0)["base64"] == "VFJBWTAwMDE=");  // TRAY0001
  CHECK(provider.extensions == std::vector<std::string>{".tray"});
  CHECK(context.plugins.vocabulary().describe("example.nf4/1").is_map());

  const Source model({.tensors = {dense("t", {4}, DType::U8, "abcd")}}, context);
  convert(model, scratch.path("m.zt"), {.sync = false});
  Source::open(scratch.path("m.zt"), {}, context);
  CHECK_FALSE(is_loaded(tray));

  convert(model, scratch.path("m.tray"), {.sync = false});
  CHECK(is_loaded(tray));
  CHECK_FALSE(is_loaded(nf4));
}

TEST_CASE("a summary that is missing, damaged or of another build is ignored") {
  const std::string own = content_of(test_plugin("tray.so.json"));
  for (const std::string& summary : {content_of(test_plugin("nf4.so.json")), own.substr(0, 90),
                                     std::string("[]"), std::string()}) {
    const Scratch scratch;
    const std::string tray = copy_plugin(scratch, "tray.so", "tray.so");
    if (!summary.empty()) {
      scratch.write("tray.so.json", summary);
    }
    const Plugins plugins = in_folder(scratch);
    CHECK(is_loaded(tray));
    CHECK(providers(plugins).size() == 1);
    CHECK(plugins.vocabulary().describe("example.nf4/1").is_null());
  }
}

TEST_CASE("a summary that was edited is caught when the plugin is loaded") {
  const Scratch scratch;
  const std::string tray = copy_plugin(scratch, "tray.so", "tray.so");
  std::string summary = content_of(test_plugin("tray.so.json"));
  scratch.write("tray.so.json", summary.replace(summary.find("\".tray"), 6, "\".dish"));
  const Plugins plugins = in_folder(scratch);
  CHECK(refusal([&] { providers(plugins).front().load<zt_provider>(); }).what() ==
        mentions(tray + ".json"));
  CHECK(reason_for(plugins, tray).c_str() == mentions("remove that file"));
}

TEST_CASE("a bad plugin is rejected with its reason, and stops nothing") {
  const Scratch scratch;
  copy_plugin(scratch, "nf4.so", "good.so");
  REQUIRE(::mkfifo(scratch.path("pipe.so").c_str(), 0600) == 0);
  const std::vector<std::pair<std::string, std::string>> cases = {
      {scratch.write("junk.so", noise(5000)), "not a shared library"},
      {scratch.write("empty.so", ""), "not a shared library"},
      {scratch.write("cut.so", content_of(test_plugin("tray.so")).substr(0, 5000)), "cut short"},
      {scratch.path("pipe.so"), "FIFO"},
      {copy_plugin(scratch, "plain.so", "plain.so"), "does not export zt_plugin_entry"},
      {copy_plugin(scratch, "unresolved.so", "unresolved.so"),
       "undefined symbol: function_of_a_missing_library"},
      {broken_plugin(scratch, "declines"), "declined"},
      {broken_plugin(scratch, "entry_throws"), "exception"},
      {broken_plugin(scratch, "newer_major"), "major version 2"},
      {broken_plugin(scratch, "no_size"), "sizeof(zt_plugin)"},
      {broken_plugin(scratch, "short_provider"), "sizeof(zt_provider)"},
      {broken_plugin(scratch, "feature"), "time-travel"},
      {broken_plugin(scratch, "bad_descriptor"), "descriptor"},
      {scratch.write("words.textproto", "some words"), "descriptor"},
      {scratch.write("ours.textproto", descriptor("zt.mx/1")), "zt.mx/1"},
  };
  const Plugins plugins = in_folder(scratch);
  for (const auto& [path, words] : cases) {
    CHECK(reason_for(plugins, path).c_str() == mentions(words));
    CHECK(missing_plugin(plugins, "none").what() == mentions(path));
  }
  CHECK(plugins.describe()["plugins"].size() == 1);
  CHECK_MESSAGE(providers(plugins).empty(), "a rejected plugin leaves none of its offers");
}

TEST_CASE("a plugin that the user names must be usable") {
  const Scratch scratch;
  const auto refusal_of = [](const std::string& file) {
    return refusal([&] { Plugins({.files = {file}, .search = false}); });
  };
  CHECK(refusal_of(scratch.path("absent.so")).kind() == ErrorKind::NotFound);
  const std::string feature = broken_plugin(scratch, "feature");
  CHECK(refusal_of(feature).kind() == ErrorKind::Plugin);
  CHECK(refusal_of(feature).path() == feature);
}

TEST_CASE("two plugins with one claim are both named, and only a chosen one overrides") {
  const Scratch scratch;
  const std::string first = copy_plugin(scratch, "tray.so", "a.so");
  const std::string second = copy_plugin(scratch, "tray.so", "b.so");
  const std::string narrow = scratch.write("a.textproto", descriptor("v.q/1", 1));
  const std::string wide = scratch.write("b.textproto", descriptor("v.q/1", 2));

  const Plugins found = in_folder(scratch);
  CHECK(providers(found).front().file == first);
  CHECK(reason_for(found, second).c_str() == mentions(first + " and " + second));
  CHECK(reason_for(found, wide).c_str() == mentions(narrow));
  CHECK(block_bytes(found, "v.q/1").as_unsigned() == 1);

  const Plugins chosen({.files = {second, wide}, .folders = {scratch.path()}, .search = false});
  CHECK(providers(chosen).size() == 1);
  CHECK(providers(chosen).front().file == second);
  CHECK(block_bytes(chosen, "v.q/1").as_unsigned() == 2);

  for (const auto& files : {std::vector{first, second}, std::vector{narrow, wide}}) {
    const Error error = refusal([&] { Plugins({.files = files, .search = false}); });
    CHECK(error.what() == mentions(files[0] + " and " + files[1]));
  }
}

TEST_CASE("one file that is reached in several ways is one plugin") {
  const Scratch scratch;
  const std::string tray = copy_plugin(scratch, "tray.so", "tray.so");
  REQUIRE(::symlink("tray.so", scratch.path("link.so").c_str()) == 0);
  const Plugins plugins(
      {.files = {tray, tray}, .folders = {scratch.path(), scratch.path(".")}, .search = false});
  CHECK(plugins.describe()["plugins"].size() == 1);
  CHECK(plugins.describe()["rejected"].size() == 0);
}

TEST_CASE("the path is searched in order, then the user's folder, and never the working one") {
  const Scratch scratch;
  scratch.write("one/q.textproto", descriptor("v.q/1", 1));
  scratch.write("two/q.textproto", descriptor("v.q/1", 2));
  scratch.write("two/r.textproto", descriptor("v.r/1", 2));
  scratch.write("data/ztconvert/plugins/r.textproto", descriptor("v.r/1", 3));
  scratch.write("data/ztconvert/plugins/s.textproto", descriptor("v.s/1", 3));
  const Variable path("ZT_PLUGIN_PATH",
                      ":" + scratch.path("one") + "::" + scratch.path("two") + ":");
  const Variable data("XDG_DATA_HOME", scratch.path("data"));

  const Plugins plugins{PluginOptions{}};
  CHECK(plugins.describe()["searched"] ==
        Value::array({scratch.path("one"), scratch.path("two"),
                      scratch.path("data/ztconvert/plugins"), host::install_folder()}));
  CHECK(block_bytes(plugins, "v.q/1").as_unsigned() == 1);
  CHECK(block_bytes(plugins, "v.r/1").as_unsigned() == 2);
  CHECK(block_bytes(plugins, "v.s/1").as_unsigned() == 3);
}

TEST_CASE("sets that share the installed plugins share no others") {
  const Scratch scratch;
  scratch.write("q.textproto", descriptor("v.q/1", 1));
  const Plugins first({.folders = {scratch.path()}});
  scratch.write("q.textproto", descriptor("v.q/1", 2));
  const Plugins second({.folders = {scratch.path()}});
  CHECK(block_bytes(first, "v.q/1").as_unsigned() == 1);
  CHECK(block_bytes(second, "v.q/1").as_unsigned() == 2);
  CHECK(Plugins(PluginOptions{}).vocabulary().describe("v.q/1").is_null());
}

TEST_CASE("a folder is shown in its plain form, and a relative one needs a working directory") {
  const Scratch scratch;
  const auto searched = [](const std::string& folder) {
    return Plugins({.folders = {folder}, .search = false}).describe()["searched"];
  };
  CHECK(searched(scratch.path("a") + "/./b/") == Value::array({scratch.path("a/b")}));

  const std::filesystem::path before = std::filesystem::current_path();
  std::filesystem::create_directory(scratch.path("gone"));
  std::filesystem::current_path(scratch.path("gone"));
  std::filesystem::remove(scratch.path("gone"));
  CHECK(searched("plugins").size() == 0);
  std::filesystem::current_path(before);
}

TEST_CASE("a folder with an empty name is not the working one") {
  CHECK(Plugins({.folders = {""}, .search = false}).describe()["searched"].size() == 0);
}

#ifdef ZT_TEST_WITH_GGUF
TEST_CASE("the environment does not override what is installed") {
  const Scratch scratch;
  const std::string installed = host::install_folder() + "/gguf.so";
  const std::string copy = scratch.write("gguf.so", content_of(installed));
  const Variable path("ZT_PLUGIN_PATH", scratch.path());
  CHECK(reason_for(Plugins(PluginOptions{}), copy).c_str() == mentions(installed));
  CHECK(reason_for(Plugins({.files = {copy}}), installed).c_str() == mentions(copy));
}
#endif

TEST_CASE("a format that no plugin reads is refused with where plugins were sought") {
  const Scratch scratch;
  const std::string junk = scratch.write("junk.so", "junk");
  const std::string model = scratch.write("m.tray", "TRAY0001" + std::string(64, '\0'));
  const Error error = refusal([&] { Source::open(model, {}, {.plugins = in_folder(scratch)}); });
  CHECK(error.what() ==
        mentions("sought in " + std::filesystem::path(scratch.path()).parent_path().string()));
  CHECK(error.what() == mentions(junk));
}

TEST_CASE("the listing gives what each plugin offers, with its options") {
  const Plugins plugins(
      {.files = {test_plugin("acme.so"), test_plugin("pairs.textproto")}, .search = false});
  const Value acme = plugins.describe()["plugins"].item(0);
  CHECK(acme["name"] == "acme");
  CHECK(acme["version"] == "2.1");
  CHECK(acme["path"] == test_plugin("acme.so"));
  CHECK(
      to_json(acme["profiles"].item(1)) ==
      R"({"id":"acme.tiled/1","kind":"layout","options":[{"name":"peak","type":"integer",)"
      R"("default":"127","help":"the code of the largest magnitude","choices":[],"repeats":false,)"
      R"("minimum":"1","maximum":"127"}]})");
  CHECK(plugins.describe()["plugins"].item(1)["name"] == "example.pairs/1");
}

}  // namespace
}  // namespace zt::testing
