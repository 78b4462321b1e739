#include <algorithm>
#include <filesystem>

#include "host/registry.hpp"
#include "support/workbench.hpp"
#include "trust/faults.hpp"
#include "zt/verify.hpp"

namespace zt::testing {
namespace {

struct Destination {
  std::string format;
  std::string output;
  std::string root;  // what opens it
  std::uint64_t max_shard_size = 0;
};

std::vector<Destination> destinations() {
  std::vector<Destination> all = {{"zt", "out.zt", "out.zt"},
                                  {"zt", "out.zt", "out.zt", 70'000},
                                  {"gguf", "out.gguf", "out.gguf"},
                                  {"gguf", "out.gguf", "out-00001-of-00002.gguf", 70'000},
                                  {"safetensors", "out.safetensors", "out.safetensors"},
                                  {"safetensors", "out/", "out/", 70'000},
                                  {"icechunk", "out/", "out/"}};
  const Plugins plugins;
  std::erase_if(all, [&](const Destination& to) {
    const bool built =
        to.format == "zt" || std::ranges::count(sinks(plugins), to.format, &SinkOffer::name) > 0;
    if (!built) {
      MESSAGE("skipped: the plugin " << to.format << " is switched off");
    }
    return !built;
  });
  return all;
}

Source model(std::uint64_t seed) {
  return Source({.tensors = {dense("a", {15'000}, DType::F32, noise(60'000, seed)),
                             dense("b", {15'000}, DType::F32, noise(60'000, seed + 1))}});
}

// The content digest of the output, whose every byte must be there; empty if there is no output.
std::string outcome(const Workbench& bench, const Destination& to) {
  if (!std::filesystem::exists(bench.path(to.root))) {
    return "";
  }
  const Source source = bench.open(to.root);
  verify(source, {.deep = true});
  return content_digest(source);
}

// Gives whether the fault struck.
bool survives(const Destination& to, bool replacing, std::int64_t call) {
  Workbench bench;
  bench.context.threads = 1;
  bench.save(model(1), "in.zt");
  const std::string input = bench.read("in.zt");
  const ConvertOptions options{
      .format = to.format, .force = true, .max_shard_size = to.max_shard_size};
  if (replacing) {
    bench.save(model(3), to.output, options);
  }
  const std::string before = outcome(bench, to);

  bool done = false;
  bool struck = false;
  {
    const Fault fault(call);
    try {
      convert(bench.open("in.zt"), bench.path(to.output), options);
      done = true;
    } catch (const Error& error) {
      CHECK(error.kind() == ErrorKind::Io);
      CHECK(std::string_view(error.what()).find(".ztconvert-") == std::string_view::npos);
    }
    struck = Fault::struck();
  }
  // A sync that fails after the last rename leaves the new output, whole.
  const std::string after = outcome(bench, to);
  CHECK((after == content_digest(model(1)) || (!done && after == before)));
  CHECK((done || struck));
  CHECK((bench.read("in.zt") == input));
  for (const std::string& entry : bench.entries()) {
    CHECK(entry.find(".ztconvert-") == std::string::npos);
  }
  return struck;
}

TEST_CASE("whichever call fails, the output is the old one or the new one, with no litter") {
  for (const Destination& to : destinations()) {
    for (const bool replacing : {false, true}) {
      std::int64_t call = 0;
      for (bool more = true; more; ++call) {
        INFO(to.format << " as " << to.root << ", replacing: " << replacing << ", call " << call);
        more = survives(to, replacing, call);
      }
      CHECK(call > 8);
    }
  }
}

TEST_CASE("short and interrupted reads and writes change nothing") {
  for (const Destination& to : destinations()) {
    const Workbench bench;
    bench.save(model(1), "in.zt");
    {
      const ShortTransfers short_transfers;
      bench.save(bench.open("in.zt"), to.output,
                 {.format = to.format, .max_shard_size = to.max_shard_size});
    }
    CHECK(outcome(bench, to) == content_digest(model(1)));
  }
}

TEST_CASE("an input that shrinks or is rewritten midway leaves no output") {
  for (const Destination& to : destinations()) {
    for (const bool shrinks : {true, false}) {
      Workbench bench;
      bench.save(model(1), "in.gguf");
      bench.save(model(3), "other.gguf");
      const Source source = bench.open("in.gguf");
      const auto modified = std::filesystem::last_write_time(bench.path("in.gguf"));
      bench.write("in.gguf", bench.read("other.gguf").substr(0, shrinks ? 70'000 : SIZE_MAX));
      std::filesystem::last_write_time(bench.path("in.gguf"), modified + std::chrono::seconds(1));

      const Error error = refusal([&] { bench.save(source, to.output, {.format = to.format}); });
      CHECK(error.path() == bench.path("in.gguf"));
      CHECK(bench.entries() == std::vector<std::string>{"in.gguf", "other.gguf"});
    }
  }
}

}  // namespace
}  // namespace zt::testing
