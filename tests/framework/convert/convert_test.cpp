#include <unistd.h>

#include "support/workbench.hpp"

namespace zt::testing {
namespace {

using Names = std::vector<std::string>;

Source model(const Workbench& bench, int tensors = 3) {
  Catalog catalog;
  for (int i = 0; i < tensors; ++i) {
    catalog.tensors.push_back(dense("t" + std::to_string(i), {100}, DType::F32, noise(400, i)));
  }
  return Source(catalog, bench.context);
}

Names attachments_of(const Source& source) {
  Names names;
  for (const Attachment& attachment : source.catalog().attachments) {
    names.push_back(attachment.name);
  }
  return names;
}

TEST_CASE("the content tells the format, whatever the name") {
  Workbench bench;
  for (const std::string format : {"zt", "gguf", "safetensors"}) {
    bench.save(model(bench), "m." + format);
    for (const char* name : {"no extension", "wrong.GGUF", "wrong.zt"}) {
      CHECK(bench.open_bytes(name, bench.read("m." + format)).catalog().format == format);
    }
  }
}

TEST_CASE("without its plugin a file is refused, with the folders that were searched") {
  Workbench bench;
  bench.save(model(bench), "m.gguf");
  bench.context.plugins = Plugins({.folders = {bench.path("plugins")}, .search = false});
  const Error error = bench.refusal_of("m.gguf");
  CHECK(error.what() == mentions("no plugin reads this file"));
  CHECK(error.what() == mentions(bench.path("plugins")));
}

TEST_CASE("a shard that is a Git LFS pointer is named as one") {
  Workbench bench;
  bench.save(model(bench), "m/", {.format = "safetensors", .max_shard_size = 500});
  bench.write("m/model-00002-of-00003.safetensors", "version https://git-lfs.github.com/spec/v1\n");
  CHECK(bench.refusal_of("m").what() == mentions("00002-of-00003.safetensors: it is a Git LFS"));
}

TEST_CASE("a folder's attachments are its other files, but for weights and hidden folders") {
  Workbench bench;
  bench.save(model(bench), "m/", {.format = "safetensors", .origin = false});
  for (const char* name :
       {"config.json", ".gitattributes", "sub/a.txt", ".git/HEAD", "optimizer.pt"}) {
    bench.write(std::string("m/") + name, name);
  }
  CHECK(attachments_of(bench.open("m")) == Names{".gitattributes", "config.json", "sub/a.txt"});
  CHECK(bench.warnings == mentions("optimizer.pt"));
  CHECK(attachments_of(bench.open("m", {{"attachments", "*.pt"}})) == Names{"optimizer.pt"});
  CHECK(attachments_of(bench.open("m/model.safetensors")).empty());

  bench.save(bench.open("m"), "m.gguf");
  bench.save(bench.open("m.gguf"), "back/", {.format = "safetensors"});
  CHECK(bench.read("back/sub/a.txt") == "sub/a.txt");
  CHECK((bench.read("back/model.safetensors") == bench.read("m/model.safetensors")));
}

TEST_CASE("a loss is refused by name, listed by a dry run, and passed when allowed") {
  Workbench bench;
  const Catalog catalog{.losses = {{"graph", "the graph"}}};
  CHECK(refusal([&] { bench.save(Source(catalog), "m.zt"); }).what() ==
        mentions("--allow-loss graph"));
  CHECK(bench.save(Source(catalog), "m.zt", {.dry_run = true}).losses.size() == 1);
  CHECK(bench.entries().empty());
  bench.save(Source(catalog, {.allowed_losses = {"graph"}}), "m.zt");
  CHECK(bench.entries() == Names{"m.zt"});
}

TEST_CASE("an input is never an output, under any name or as any of its shards") {
  Workbench bench;
  bench.save(model(bench), "m.gguf", {.max_shard_size = 500});
  bench.save(model(bench), "m/", {.format = "safetensors", .max_shard_size = 500});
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
  bench.save(model(bench), "m/", {.format = "safetensors", .max_shard_size = 500});
  bench.write("m/notes.txt", "mine");
  CHECK(refusal([&] {
          convert(model(bench), bench.path("m/"), {.format = "safetensors"});
        }).what() == mentions("--force"));
  bench.save(model(bench, 1), "m/", {.format = "safetensors"});
  CHECK(bench.entries() == Names{"m", "m/model.safetensors", "m/notes.txt"});
}

TEST_CASE("replacing a .zt root removes its own shards, and not those that it borrows") {
  Workbench bench;
  bench.save(model(bench, 2), "m.zt", {.max_shard_size = 1});
  bench.write("copy.zt", bench.read("m.zt"));
  bench.save(model(bench), "copy.zt");
  CHECK(bench.entries() == Names{"copy.zt", "m-00001-of-00002.zt", "m-00002-of-00002.zt", "m.zt"});
  bench.save(model(bench), "m.zt");
  CHECK(bench.entries() == Names{"copy.zt", "m.zt"});
}

TEST_CASE("forcing an output into a folder leaves a model of another name") {
  for (const std::string format : {"zt", "gguf", "safetensors"}) {
    Workbench bench;
    bench.write("models/notes.txt", "");
    bench.save(model(bench), "models/llama." + format);
    bench.save(model(bench), "models/", {.format = format});
    CHECK(bench.files_in("models/").contains("llama." + format));
    CHECK(bench.warnings == mentions("left in place"));
  }
}

TEST_CASE("an option of another format is a wrong call only if the call names the format") {
  Workbench bench;
  bench.save(model(bench), "m.zt");
  const Options variant = {{"variant", "fp16"}};
  CHECK(bench.refusal_of("m.zt", variant).rule().empty());
  CHECK(bench.refusal_of("m.zt", {{"nonsense", "1"}}).rule() == "Usage");
  CHECK(refusal([&] {
          Source::open(bench.path("m.zt"), {.format = "zt", .options = variant});
        }).rule() == "Usage");
}

}  // namespace
}  // namespace zt::testing
