// What `force` replaces, and what it never does.
#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <thread>

#include "framework/convert/models.hpp"

namespace zt::testing {
namespace {

const ConvertOptions as_folder{.format = "safetensors"};

// The conversion is refused, and changes nothing.
std::string refused(const Workbench& bench, const Source& source, const std::string& target,
                    const ConvertOptions& options = as_folder) {
  const Names before = bench.entries();
  const Error error = refusal([&] { bench.save(source, target, options); });
  CHECK(bench.entries() == before);
  return error.what();
}

unsigned mode_of(const std::string& path) {
  return static_cast<unsigned>(std::filesystem::status(path).permissions());
}

TEST_CASE("an input is never an output, under any name or as any of its shards") {
  Workbench bench;
  bench.save(small_model(bench), "m.gguf", {.max_shard_size = 500});
  bench.save(small_model(bench), "m/", {.format = "safetensors", .max_shard_size = 500});
  REQUIRE(symlink("m-00002-of-00003.gguf", bench.path("alias.gguf").c_str()) == 0);
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"m-00001-of-00003.gguf", "m-00003-of-00003.gguf"},
      {"m-00001-of-00003.gguf", "alias.gguf"},
      {"m/model-00001-of-00003.safetensors", "m/model-00003-of-00003.safetensors"}};
  for (const auto& paths : cases) {
    CHECK(refusal([&] { bench.save(bench.open(paths.first), paths.second); }).what() ==
          mentions("an input is never replaced"));
  }
}

TEST_CASE("replacing a set removes the old shards and nothing else") {
  Workbench bench;
  bench.save(small_model(bench), "m/", {.format = "safetensors", .max_shard_size = 500});
  bench.write("m/notes.txt", "mine");
  CHECK(refusal([&] {
          convert(small_model(bench), bench.path("m/"), {.format = "safetensors"});
        }).option() == "force");
  bench.save(small_model(bench, 1), "m/", {.format = "safetensors"});
  CHECK(bench.entries() == Names{"m", "m/model.safetensors", "m/notes.txt"});
}

TEST_CASE("replacing a .zt root removes its own shards, and not those that it borrows") {
  Workbench bench;
  bench.save(small_model(bench, 2), "m.zt", {.max_shard_size = 1});
  bench.write("copy.zt", bench.read("m.zt"));
  bench.save(small_model(bench), "copy.zt");
  CHECK(bench.entries() == Names{"copy.zt", "m-00001-of-00002.zt", "m-00002-of-00002.zt", "m.zt"});
  bench.save(small_model(bench), "m.zt");
  CHECK(bench.entries() == Names{"copy.zt", "m.zt"});
}

TEST_CASE("forcing an output into a folder leaves a model of another name") {
  for (const std::string format : {"zt", "gguf", "safetensors"}) {
    Workbench bench;
    bench.write("models/notes.txt", "");
    bench.save(small_model(bench), "models/llama." + format);
    bench.save(small_model(bench), "models/", {.format = format});
    CHECK(bench.files_in("models/").contains("llama." + format));
  }
}

TEST_CASE("the old output goes however it was cut, and its permissions stay") {
  for (const std::string name : {"m.zt", "m.gguf", "m.safetensors"}) {
    Workbench bench;
    bench.save(small_model(bench), name);
    REQUIRE(chmod(bench.path(name).c_str(), 0640) == 0);
    for (const std::uint64_t cut : {500, 900, 0, 500}) {
      const Names old = bench.entries();
      const ConvertReport planned =
          bench.save(small_model(bench), name, {.dry_run = true, .max_shard_size = cut});
      const ConvertReport report = bench.save(small_model(bench), name, {.max_shard_size = cut});
      CHECK(bench.entries().size() == report.files.size());
      CHECK(planned.removed == report.removed);
      for (const std::string& gone : old) {
        CHECK(std::ranges::count(report.removed, bench.path(gone)) ==
              !std::filesystem::exists(bench.path(gone)));
      }
      for (const WrittenFile& file : report.files) {
        CHECK(mode_of(file.path) == 0640);
      }
    }
  }
}

TEST_CASE("another cut of the same name needs force, unless it is the input") {
  Workbench bench;
  bench.save(small_model(bench), "m.gguf", {.max_shard_size = 500});
  CHECK(refusal([&] { convert(small_model(bench), bench.path("m.gguf")); }).option() == "force");
  convert(bench.open("m-00002-of-00003.gguf"), bench.path("m.gguf"));
  CHECK(bench.save(bench.open("m-00002-of-00003.gguf"), "m.gguf").removed.empty());
  CHECK(bench.entries().size() == 4);
}

TEST_CASE("one shard never replaces its own set") {
  Workbench bench;
  bench.save(small_model(bench), "m/", {.format = "safetensors", .max_shard_size = 500});
  const Source shard = bench.open("m/model-00001-of-00003.safetensors", {{"shards", "one"}});
  for (const char* target : {"m/", "m/model-00003-of-00003.safetensors"}) {
    CHECK(refused(bench, shard, target) == mentions("an input is never replaced"));
  }
}

TEST_CASE("a file that a repository reads is an input, and so is one that the caller read") {
  Workbench bench;
  bench.save(small_model(bench), "m.safetensors");
  std::filesystem::last_write_time(
      bench.path("m.safetensors"),
      std::filesystem::file_time_type::clock::now() - std::chrono::hours(1));
  bench.save(bench.open("m.safetensors"), "repo",
             {.format = "icechunk", .options = {{"virtual", "true"}}});
  bench.context.allowed_urls = {"file://" + bench.path()};
  for (const char* target : {"m.safetensors", "repo/repo"}) {
    CHECK(refused(bench, bench.open("repo"), target) == mentions("an input is never replaced"));
  }
  CHECK(refused(bench, small_model(bench), "m.safetensors",
                {.other_inputs = {bench.path("m.safetensors")}}) ==
        mentions("an input is never replaced"));
  CHECK(refused(bench, small_model(bench), "repo/") == mentions("is a repository"));
}

TEST_CASE("a config.json that a cast edits is still an input") {
  Workbench bench;
  make_folder(bench, "m/");
  CHECK(refused(bench, transform(bench.open("m"), {.cast = "f64"}), "m/", {.format = "zt"}) ==
        mentions("config.json: the output is an input"));
}

TEST_CASE("a file that is no model's is never replaced") {
  Workbench bench;
  make_folder(bench, "theirs/", {".env"});
  make_folder(bench, "mine/", {".env"});
  CHECK(refused(bench, bench.open("theirs", {{"attachments", ".env"}}), "mine/") ==
        mentions("mine/.env"));
  CHECK(refused(bench, small_model(bench), "mine/config.json") == mentions("is no model"));
  bench.write("damaged.zt", "half");
  bench.write("empty", "");
  bench.save(small_model(bench), "damaged.zt");
  bench.save(small_model(bench), "empty", {.format = "zt"});
}

TEST_CASE("the old model's template goes with it, and its card and the user's notes stay") {
  Workbench bench;
  make_folder(
      bench, "serve/",
      {"chat_template.jinja", "additional_chat_templates/a.jinja", "README.md", "notes.txt"});
  make_folder(bench, "new/");
  CHECK(refused(bench, small_model(bench), "serve/") == mentions("chat_template.jinja"));
  CHECK(bench.save(bench.open("new"), "serve/", as_folder).removed ==
        Names{bench.path("serve/additional_chat_templates/a.jinja"),
              bench.path("serve/chat_template.jinja")});
  CHECK(bench.read("serve/config.json") == bench.read("new/config.json"));
  CHECK(bench.read("serve/notes.txt") == mentions("notes"));
}

TEST_CASE("an adapter joins a model's folder, and replaces none of that model's files") {
  Workbench bench;
  make_folder(bench, "base/", {"README.md", "tokenizer.json"});
  const auto before = bench.files_in("base/");
  bench.write("adapter/adapter_config.json", "{}");
  bench.save(small_model(bench, 1), "adapter/adapter_model.safetensors");
  for (int run = 0; run < 2; ++run) {
    CHECK(bench.save(bench.open("adapter"), "base/", as_folder).removed.empty());
  }
  bench.write("adapter/README.md", "the adapter's card");
  CHECK(refused(bench, bench.open("adapter"), "base/") == mentions("belongs to model.safetensors"));
  for (const auto& [name, bytes] : before) {
    CHECK((bench.read("base/" + name) == bytes));
  }
}

TEST_CASE("runs that race to replace one set leave the whole of one") {
  Workbench bench;
  std::vector<std::jthread> runs;
  for (int run = 1; run <= 4; ++run) {
    runs.emplace_back([&bench, run] {
      for (int turn = 0; turn < 5; ++turn) {
        bench.save(small_model(bench, 10 * run), "m.safetensors", {.max_shard_size = 500});
      }
    });
  }
  runs.clear();
  CHECK(bench.entries().size() == bench.open("m.safetensors.index.json").tensors().size() + 1);
}

TEST_CASE("waiting for a folder's lock can be cancelled") {
  for (const auto& [format, target] : {std::pair("icechunk", "out"), {"zt", "out/m.zt"}}) {
    Workbench bench;
    bench.save(small_model(bench), "out", {.format = "icechunk"});
    const int lock = ::open(bench.path("out").c_str(), O_RDONLY);
    REQUIRE(flock(lock, LOCK_EX) == 0);
    bench.context.cancelled = [&] { return bench.warnings.find("waiting") != std::string::npos; };
    CHECK(refusal([&] { bench.save(small_model(bench, 1), target, {.format = format}); }).kind() ==
          ErrorKind::Cancelled);
    close(lock);
    bench.context.cancelled = nullptr;
    CHECK(bench.open("out", {{"ref", "main"}}).tensors().size() == 3);
  }
}

TEST_CASE("of two edits in place of one file, the later is refused") {
  const Workbench bench;
  bench.save(Source({.tensors = {dense("t", {4}, DType::U8, "abcd")}}), "m.zt");
  const auto plan = [&](const std::string& key) {
    return Plan(transform(bench.open("m.zt"), {.set = {{key, "1"}}}), bench.path("m.zt"),
                {.sync = false, .in_place = true});
  };
  Plan first = plan("first");
  Plan second = plan("second");
  first.publish();
  CHECK(refusal([&] { second.publish(); }).kind() == ErrorKind::Conflict);
  CHECK(bench.open("m.zt").attribute("first").as_unsigned() == 1);
}

TEST_CASE("a file whose name states its type is named for the new one") {
  const auto renamed = [](const std::string& name, const Transforms& edit) {
    Workbench bench;
    const Catalog catalog{
        .tensors = {dense("blk.0.ffn_up.weight", {2, 256}, DType::F16, std::string(1024, '\x3c'))}};
    bench.write("in/README.md", "");
    bench.save(Source(catalog), "in/" + name, {.origin = false});
    const Source edited = bench.through_zt(transform(bench.open("in"), edit));
    const auto report = bench.save(edited, "out/", {.format = name.substr(name.rfind('.') + 1)});
    return report.files[0].path.substr(bench.path("out/").size());
  };
  CHECK(renamed("Tiny-F16.gguf", {.quantize = {{.profile = {"q4_k_m"}}}}) == "Tiny-Q4_K_M.gguf");
  CHECK(renamed("tiny.q5_k_s.gguf", {.quantize = {{.profile = {"gguf.q8_0/1"}}}}) ==
        "tiny.q8_0.gguf");
  CHECK(renamed("Tiny-IQ3_M.gguf", {.quantize = {{.profile = {"q6_k"}}}}) == "Tiny-Q6_K.gguf");
  CHECK(renamed("model.fp16.safetensors", {.cast = "f32"}) == "model.fp32.safetensors");
  CHECK(renamed("Tiny-Q8_0.gguf", {}) == "Tiny-Q8_0.gguf");
}

}  // namespace
}  // namespace zt::testing
