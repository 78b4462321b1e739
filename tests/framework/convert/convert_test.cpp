#include "framework/convert/models.hpp"

namespace zt::testing {
namespace {

TEST_CASE("the content tells the format, whatever the name") {
  Workbench bench;
  for (const std::string format : {"zt", "gguf", "safetensors"}) {
    bench.save(small_model(bench), "m." + format);
    for (const char* name : {"no extension", "wrong.GGUF", "wrong.zt"}) {
      CHECK(bench.open_bytes(name, bench.read("m." + format)).catalog().format == format);
    }
  }
}

TEST_CASE("without its plugin a file is refused, with the folders that were searched") {
  Workbench bench;
  bench.save(small_model(bench), "m.gguf");
  bench.context.plugins = Plugins({.folders = {bench.path("plugins")}, .search = false});
  const Error error = bench.refusal_of("m.gguf");
  CHECK(error.what() == mentions("no plugin reads this file"));
  CHECK(error.what() == mentions(bench.path("plugins")));
}

TEST_CASE("a shard that is a Git LFS pointer is named as one") {
  Workbench bench;
  bench.save(small_model(bench), "m/", {.format = "safetensors", .max_shard_size = 500});
  bench.write("m/model-00002-of-00003.safetensors", "version https://git-lfs.github.com/spec/v1\n");
  CHECK(bench.refusal_of("m").what() == mentions("00002-of-00003.safetensors: it is a Git LFS"));
}

TEST_CASE("a loss is refused by name, listed by a dry run, and passed when allowed") {
  Workbench bench;
  const Catalog catalog{.losses = {{"graph", "the graph"}}};
  CHECK(remedies_of(refusal([&] { bench.save(Source(catalog), "m.zt"); })) == "allow_loss graph");
  CHECK(bench.save(Source(catalog), "m.zt", {.dry_run = true}).losses.size() == 1);
  CHECK(bench.entries().empty());
  bench.save(Source(catalog, {.allowed_losses = {"graph"}}), "m.zt");
  CHECK(bench.entries() == Names{"m.zt"});
}

TEST_CASE("an option of another format is a wrong call only if the call names the format") {
  Workbench bench;
  bench.save(small_model(bench), "m.zt");
  const Options variant = {{"variant", "fp16"}};
  CHECK(bench.refusal_of("m.zt", variant).rule().empty());
  CHECK(bench.refusal_of("m.zt", {{"nonsense", "1"}}).rule() == "Usage");
  CHECK(refusal([&] {
          Source::open(bench.path("m.zt"), {.format = "zt", .options = variant});
        }).rule() == "Usage");
}

}  // namespace
}  // namespace zt::testing
