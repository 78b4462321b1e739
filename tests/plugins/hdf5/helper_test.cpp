// The helper process, as the program that hosts the plugin meets it.
#include <fcntl.h>
#include <hdf5.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <thread>

#include "support/damage.hpp"

namespace zt::testing {
namespace {

constexpr std::string_view content = "abcdefgh";

// Writes "m.h5" with a string attribute, and the dataset "w", which only the helper can read.
void write_sound(const Workbench& bench) {
  const hsize_t length = content.size();
  const hid_t file = H5Fcreate(bench.path("m.h5").c_str(), H5F_ACC_TRUNC, H5P_DEFAULT, H5P_DEFAULT);
  const hid_t space = H5Screate_simple(1, &length, nullptr);
  const hid_t creation = H5Pcreate(H5P_DATASET_CREATE);
  H5Pset_chunk(creation, 1, &length);
  H5Pset_fletcher32(creation);
  const hid_t dataset =
      H5Dcreate2(file, "w", H5T_STD_U8LE, space, H5P_DEFAULT, creation, H5P_DEFAULT);
  REQUIRE(H5Dwrite(dataset, H5T_STD_U8LE, H5S_ALL, H5S_ALL, H5P_DEFAULT, content.data()) >= 0);
  const hid_t text = H5Tcopy(H5T_C_S1);
  H5Tset_size(text, H5T_VARIABLE);
  const hid_t scalar = H5Screate(H5S_SCALAR);
  const hid_t attribute = H5Acreate2(file, "name", text, scalar, H5P_DEFAULT, H5P_DEFAULT);
  const char* value = "small";
  REQUIRE(H5Awrite(attribute, text, static_cast<const void*>(&value)) >= 0);
  for (const hid_t id : {attribute, scalar, text, dataset, creation, space, file}) {
    H5Idec_ref(id);
  }
}

// Writes "bad.h5", in which the string's size in the global heap is wrong. libhdf5 1.10 loops.
void write_damaged(const Workbench& bench) {
  write_sound(bench);
  std::string bytes = bench.read("m.h5");
  bytes[bytes.find("GCOL") + 24] ^= '\xff';
  bench.write("bad.h5", bytes);
}

// A zombie counts as a child.
bool has_children() {
  siginfo_t child{};
  return ::waitid(P_ALL, 0, &child, WEXITED | WNOHANG | WNOWAIT) == 0;
}

TEST_CASE("the helper lives as long as the source, and leaves no zombie") {
  const Workbench bench;
  write_sound(bench);
  {
    const Source source = bench.open("m.h5");
    CHECK(bytes_of(source, "w") == content);
    CHECK(has_children());
  }
  CHECK_FALSE(has_children());
}

TEST_CASE("the helper keeps none of the host's descriptors") {
  const Workbench bench;
  write_sound(bench);
  std::array<int, 2> ends{};
  REQUIRE(::pipe2(ends.data(), O_NONBLOCK) == 0);
  const Source source = bench.open("m.h5");
  ::close(ends[1]);
  char byte = 0;
  CHECK(::read(ends[0], &byte, 1) == 0);
  ::close(ends[0]);
}

TEST_CASE("the helper outlives the thread that started it") {
  const Workbench bench;
  write_sound(bench);
  std::optional<Source> source;
  std::thread([&] { source = bench.open("m.h5"); }).join();
  CHECK(bytes_of(*source, "w") == content);
  siginfo_t ended{};
  CHECK(::waitid(P_ALL, 0, &ended, WEXITED | WNOHANG | WNOWAIT) == 0);
  CHECK(ended.si_pid == 0);
}

TEST_CASE("a fork of the host starts its own helper, and leaves the first alone") {
  const Workbench bench;
  write_sound(bench);
  std::optional<Source> source = bench.open("m.h5");
  const pid_t fork = ::fork();
  if (fork == 0) {
    const bool sound = bytes_of(*source, "w") == content && has_children();
    source.reset();
    ::_exit(sound ? 0 : 1);
  }
  int status = -1;
  REQUIRE(::waitpid(fork, &status, 0) == fork);
  CHECK(status == 0);
  CHECK(::waitpid(-1, &status, WNOHANG) == 0);
  CHECK(bytes_of(*source, "w") == content);
}

TEST_CASE("a hang is an error, also where the host ignores SIGCHLD and SIGXCPU") {
  const Workbench bench;
  write_damaged(bench);
  const auto on_child = std::signal(SIGCHLD, SIG_IGN);
  const auto on_time = std::signal(SIGXCPU, SIG_IGN);
  CHECK(bytes_of(bench.open("m.h5"), "w") == content);
  const Error error = bench.refusal_of("bad.h5");
  std::signal(SIGCHLD, on_child);
  std::signal(SIGXCPU, on_time);
  CHECK(error.kind() == ErrorKind::Malformed);
  CHECK(error.what() == mentions("bad.h5"));
  CHECK_FALSE(has_children());
}

TEST_CASE("a cancellation ends the helper") {
  Workbench bench;
  write_damaged(bench);
  bench.context.cancelled = has_children;
  CHECK(bench.refusal_of("bad.h5").kind() == ErrorKind::Cancelled);
  CHECK_FALSE(has_children());
}

}  // namespace
}  // namespace zt::testing
