// The command among terminals, pipes, signals and full disks.
#include <fcntl.h>
#include <pty.h>
#include <unistd.h>

#include <csignal>
#include <filesystem>

#include "command/process.hpp"

namespace zt::testing {
namespace {

// The command gets `theirs`.
struct Ends {
  int ours = -1;
  int theirs = -1;
};

Ends make_terminal() {
  Ends ends;
  const winsize size{.ws_row = 24, .ws_col = 80, .ws_xpixel = 0, .ws_ypixel = 0};
  REQUIRE(openpty(&ends.ours, &ends.theirs, nullptr, nullptr, &size) == 0);
  return ends;
}

Ends make_pipe() {
  int ends[2];
  REQUIRE(pipe2(ends, O_CLOEXEC) == 0);
  return {ends[0], ends[1]};
}

void await_output(int descriptor) {
  char byte = 0;
  REQUIRE(read(descriptor, &byte, 1) == 1);
}

// A GGUF with one tensor of 16 GiB, which is a hole in the file: work that lasts for seconds.
std::string huge_model(const Scratch& folder) {
  constexpr std::uint64_t length = 1ULL << 34;
  constexpr std::uint32_t i8 = 24;
  const auto u32 = [](std::uint32_t number) { return bytes_of(std::vector{number}); };
  const auto u64 = [](std::uint64_t number) { return bytes_of(std::vector{number}); };
  const std::string path =
      folder.write("huge.gguf", "GGUF" + u32(3) + u64(1) + u64(0) + u64(1) + "t" + u32(1) +
                                    u64(length) + u32(i8) + u64(0));
  std::filesystem::resize_file(path, 64 + length);
  return "huge.gguf";
}

TEST_CASE("only a terminal gets the progress bar, and it is erased") {
  const Scratch folder;
  const auto on_terminal = [&](const Words& words) {
    const Ends terminal = make_terminal();
    const Process process(folder, words, {.err = terminal.theirs});
    std::string shown = drain(terminal.ours);
    CHECK(process.wait().status == 0);
    return shown;
  };
  const std::string shown = on_terminal({sample_path, "a.zt"});
  CHECK(shown.c_str() == mentions("##] 100% of 2.6 MB"));
  CHECK(shown.ends_with("\r\x1b[K"));
  CHECK(on_terminal({"--quiet", sample_path, "b.zt"}).empty());
  CHECK(succeed(folder, {sample_path, "c.zt"}).err.empty());
}

TEST_CASE("long work shows its rate and time left, and a signal ends it as Cancelled") {
  for (const int signal : {SIGINT, SIGTERM}) {
    const Scratch folder;
    const Ends terminal = make_terminal();
    const Process process(folder, {"id", "--json", huge_model(folder)}, {.err = terminal.theirs});
    std::string shown;
    for (char byte = 0; !shown.ends_with(" left") && read(terminal.ours, &byte, 1) == 1;) {
      shown += byte;
    }
    CHECK(shown.c_str() == mentions("B/s"));
    process.signal(signal);
    drain(terminal.ours);
    const Outcome outcome = process.wait();
    CHECK(outcome.status == 1);
    CHECK(outcome.json()["error"]["kind"] == Value("Cancelled"));
  }
}

TEST_CASE("Ctrl-C ends a write to a pipe that nobody reads") {
  const Scratch folder;
  const Ends pipe = make_pipe();
  const Process process(folder, {"cat", "--json", huge_model(folder), "t"}, {.out = pipe.theirs});
  await_output(pipe.ours);
  process.signal(SIGINT);
  CHECK(process.wait().status == 1);
  close(pipe.ours);
}

TEST_CASE("a closed pipe ends the command quietly") {
  const Scratch folder;
  const Ends pipe = make_pipe();
  const Process process(folder, {"cat", huge_model(folder), "t"}, {.out = pipe.theirs});
  await_output(pipe.ours);
  close(pipe.ours);
  const Outcome outcome = process.wait();
  CHECK(outcome.status == 1);
  CHECK(outcome.err.empty());
}

TEST_CASE("a full disk is an error for results") {
  const Scratch folder;
  const Outcome listing = run(folder, {"ls", sample_path}, {.out = open("/dev/full", O_WRONLY)});
  CHECK(listing.status == 1);
  CHECK(listing.err.c_str() == mentions("standard output"));
}

}  // namespace
}  // namespace zt::testing
