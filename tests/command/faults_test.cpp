// Faults that the system really gives, for each sink. tests/trust makes every call fail in turn.
#include <chrono>
#include <csignal>
#include <random>
#include <thread>

#include "command/sinks.hpp"

namespace zt::testing {
namespace {

std::string model(const Scratch& folder, const std::string& name, std::size_t tensors,
                  std::uint64_t length) {
  Catalog catalog;
  for (std::size_t i = 0; i < tensors; ++i) {
    catalog.tensors.push_back(
        dense("t" + std::to_string(i), {length}, DType::I8, noise(length, i + tensors)));
  }
  return save(folder, name, catalog);
}

std::string id_of(const Scratch& folder, const std::string& name) {
  return succeed(folder, {"id", name}).out;
}

TEST_CASE("with no room for the new output, the old one stays as it is") {
  for (const std::string& sink : sink_names()) {
    CAPTURE(sink);
    const Scratch folder;
    succeed(folder, {"--no-sync", "--to", sink, model(folder, "old.zt", 2, 1000), "out"});
    const Words arguments = {"--json", "--force", "--to", sink, model(folder, "new.zt", 1, 2 << 20),
                             "out"};
    const auto before = folder.entries();

    const Outcome outcome = run(folder, arguments, {.file_size_limit = 1 << 20});
    CHECK(outcome.status == 1);
    CHECK(outcome.json()["error"]["kind"] == Value("Io"));
    CHECK(outcome.err == mentions("error: out"));
    CHECK(id_of(folder, "out") == id_of(folder, "old.zt"));
    CHECK(folder.entries() == before);
  }
}

TEST_CASE("a signal at any moment leaves the old output or the new one") {
  using Clock = std::chrono::steady_clock;
  std::mt19937 random(1);  // NOLINT(bugprone-random-generator-seed): the same moments in each run
  for (const std::string& sink : sink_names()) {
    CAPTURE(sink);
    const Scratch folder;
    const Words inputs = {model(folder, "a.zt", 7, 1 << 20), model(folder, "b.zt", 8, 1 << 20)};
    const Words ids = {id_of(folder, inputs[0]), id_of(folder, inputs[1])};
    const auto start = Clock::now();
    succeed(folder, {"--to", sink, inputs[0], "out"});
    const auto duration = Clock::now() - start;

    std::size_t held = 0;
    for (int turn = 0; turn < 8; ++turn) {
      const Process process(folder, {"--force", "--to", sink, inputs[1 - held], "out"});
      std::this_thread::sleep_for(duration * (random() % 100) / 100);
      process.signal(turn % 2 == 0 ? SIGKILL : SIGINT);
      const bool done = process.wait().status == 0;
      const std::string id = id_of(folder, "out");
      CHECK((id == ids[1 - held] || (!done && id == ids[held])));
      held = id == ids[0] ? 0 : 1;
    }
    succeed(folder, {"--force", "--to", sink, inputs[1 - held], "out"});
    for (const std::string& entry : folder.entries()) {
      CHECK(entry.find(".ztconvert-") == std::string::npos);
    }
  }
}

TEST_CASE("a thousand files are written, replaced and read with few descriptors") {
  const Launch few{.open_files_limit = 32};
  const Scratch folder;
  const std::string input = model(folder, "in.zt", 1000, 64);
  for (const std::string& sink : sink_names()) {
    CAPTURE(sink);
    Words arguments = {"--no-sync", "--force", "--threads", "8", "--to", sink, input, sink + "/"};
    if (sink != "icechunk" && sink != "npz") {
      arguments.emplace_back("--max-shard-size=64");
    }
    for (const Words& words : {arguments, arguments, {"diff", "--threads", "8", input, sink}}) {
      const Outcome outcome = run(folder, words, few);
      CHECK_MESSAGE(outcome.status == 0, outcome.err);
    }
  }
  CHECK(folder.entries().size() > 2000);
}

}  // namespace
}  // namespace zt::testing
