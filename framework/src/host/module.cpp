#include "host/module.hpp"

#include <unistd.h>

#define BOOST_DLL_USE_STD_FS
#include <boost/dll/shared_library.hpp>

#include <dlfcn.h>
#include "base/fail.hpp"
#include "base/text.hpp"
#include "base/value.hpp"
#include "host/registry.hpp"

namespace zt::host {
namespace {

// Changes with any change to what summarize() gives. Another version's file is stale.
constexpr unsigned summary_version = 3;
constexpr std::uint64_t largest_text = 16U << 20;

std::string read_text(const std::string& path) {
  const auto file = Store::open(path);
  require_of_plugin(file->size() != 0 && file->size() <= largest_text,
                    "a file of {} bytes is no descriptor", file->size());
  return read_all({file, 0, file->size()});
}

// Null if the file is missing, damaged or stale.
Value stored_summary(const std::string& library, std::string_view build) {
  const std::string path = library + std::string(summary_extension);
  if (build.empty() || ::access(path.c_str(), R_OK) != 0) {
    return {};
  }
  const Value file =
      or_nothing([&] { return parse_json(read_text(path), Limits(), JsonTags::Exact); });
  return file["for"].equivalent(summary_stamp(build)) ? file["plugin"] : Value();
}

}  // namespace

Value summary_stamp(std::string_view build) {
  return Value::map({{"version", Value::integer(summary_version)},
                     {"abi_major", Value::integer(ZT_ABI_MAJOR)},
                     {"build_id", to_base64(build)}});
}

zt_plugin_entry_function load_entry(const std::string& path) {
  namespace mode = boost::dll::load_mode;
  boost::dll::shared_library library;
  // Loading runs a library's initializers, which one that is no plugin must not get to do.
  if (may_export(*Store::open(path), entry_name)) {
    try {
      // Readers, errors and thread-local destructors may outlive any handle, so it is never
      // unloaded.
      library.load(std::filesystem::path(path),
                   mode::rtld_now | mode::rtld_local | static_cast<mode::type>(RTLD_NODELETE));
    } catch (const std::system_error& error) {
      fail(ErrorKind::Plugin, "it cannot be loaded: {}", error.what());
    }
  }
  require_of_plugin(library.has(entry_name), "it is not a plugin: it does not export {}",
                    entry_name);
  return &library.get<std::remove_pointer_t<zt_plugin_entry_function>>(entry_name);
}

Module::Module(std::string path) : path_(std::move(path)) {
  if (const bool is_profile = path_.ends_with(text_extension);
      is_profile || path_.ends_with(architecture_extension)) {
    // Without code, the descriptor alone decides a profile's kind.
    const Value text = Value::map({{"descriptor", read_text(path_)}});
    summary_ = is_profile ? Value::map({{"layouts", Value::array({text})}}) : text;
    plugin_ = zt_plugin{};
    return;
  }
  summary_ = stored_summary(path_, build_id(*Store::open(path_)));
  if (!summary_.is_map()) {
    plugin_ = enter(load_entry(path_));
    summary_ = summarize(*plugin_);
  }
}

Module::Module(zt_plugin_entry_function entry) : plugin_(enter(entry)) {
  summary_ = summarize(*plugin_);
  path_ = fmt::format("({}, linked into the program)", plugin_->name);
}

zt_plugin Module::load() const {
  // Without a lock once it is loaded, which a fork() could leave held.
  const auto lock = loaded_ ? std::unique_lock<std::mutex>() : std::unique_lock(mutex_);
  if (!plugin_) {
    const zt_plugin plugin = enter(load_entry(path_));
    require_of_plugin(summarize(plugin).equivalent(summary_),
                      "it does not offer what {}{} says; remove that file", path_,
                      summary_extension);
    plugin_ = plugin;
  }
  loaded_ = true;
  return *plugin_;
}

}  // namespace zt::host
