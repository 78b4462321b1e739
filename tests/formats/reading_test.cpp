// What every provider must do with a sound file, and with one that is cut short.
#include <atomic>
#include <thread>

#include "formats.hpp"

namespace zt::testing {
namespace {

std::string read_range(const Part& part, std::size_t offset, std::size_t length) {
  std::string bytes(length, '\0');
  part.read(offset, std::as_writable_bytes(std::span(bytes)));
  return bytes;
}

// False if the file is refused, which must be for a stated reason. What opens must be right.
bool reads_intact(const Sample& sample) {
  try {
    const Source source = sample.open_root();
    for (const Tensor& tensor : source.tensors()) {
      bytes_of(tensor.part());
    }
    check_same_tensors(source, sample.expected);
    return true;
  } catch (const Error& error) {
    CHECK_MESSAGE(error.kind() != ErrorKind::Plugin, error.what());
    return false;
  }
}

TEST_CASE("every provider detects its format and gives the tensors exactly") {
  for_each_provider([](Sample& sample) {
    const Source source = sample.open_root();
    // A repository in the hub's cache only stands for its snapshot.
    CHECK(source.catalog().format ==
          (sample.format == "hub_cache" ? "safetensors" : sample.format));
    check_same_tensors(source, sample.expected);
  });
}

TEST_CASE("every provider's model converts to .zt") {
  for_each_provider([](Sample& sample) {
    check_same_tensors(sample.through_zt(sample.open_root()), sample.expected);
  });
}

TEST_CASE("any range of a part can be read, in any order, and none past its end") {
  for_each_provider([](Sample& sample) {
    const std::string whole = bytes_of(sample.expected, "large");
    for (const bool map : {true, false}) {
      const Source source = sample.open_root({.map = map});
      const Part part = source.tensor("large").part();
      for (const std::size_t length : {1, 70'001}) {
        for (const std::size_t offset :
             {whole.size() - length, std::size_t{0}, std::size_t{4093}}) {
          CHECK((read_range(part, offset, length) == whole.substr(offset, length)));
        }
      }
      CHECK_THROWS_AS(read_range(part, whole.size() - 1, 2), Error);
    }
  });
}

TEST_CASE("threads may read overlapping ranges of one part at once") {
  constexpr std::size_t thread_count = 4;
  constexpr std::size_t length = 100'003;
  for_each_provider([&](Sample& sample) {
    const std::string whole = bytes_of(sample.expected, "large");
    const Source source = sample.open_root({.map = false});
    const Part part = source.tensor("large").part();
    std::atomic<int> wrong = 0;
    std::vector<std::jthread> threads(thread_count);
    for (std::size_t i = 0; i < thread_count; ++i) {
      threads[i] = std::jthread([&, i] {
        for (std::size_t at = i * 1001; at + length <= whole.size(); at += length) {
          wrong += read_range(part, at, length) == whole.substr(at, length) ? 0 : 1;
        }
      });
    }
    threads.clear();
    CHECK(wrong == 0);
  });
}

TEST_CASE("every provider counts tensors and their rank alike") {
  for_each_provider([](Sample& sample) {
    const std::map<std::string, std::uint64_t> needs = {
        {"tensors", sample.expected.tensors().size()}, {"rank", 2}};
    for (const auto& need : needs) {
      CAPTURE(need.first);
      sample.context.limits = {};
      sample.context.limits.set(need.first, need.second);
      CHECK_NOTHROW(sample.open_root());
      sample.context.limits.set(need.first, need.second - 1);
      const Error error = refusal([&] { sample.open_root(); });
      CHECK(error.kind() == ErrorKind::LimitExceeded);
      CHECK(error.what() == mentions("option limit to " + need.first + "="));
    }
  });
}

TEST_CASE("a file that is cut short is refused, unless it lost only padding") {
  for_each_provider([](Sample& sample) {
    if (sample.is_repository()) {
      return;  // its own suite damages each of its files
    }
    const std::string name = sample.open_root().catalog().root.substr(sample.path("").size());
    const std::string sound = sample.read(name);
    for (const std::size_t length :
         {std::size_t{0}, std::size_t{7}, std::size_t{100}, sound.size() / 2, sound.size() - 100}) {
      CAPTURE(length);
      sample.write(name, sound.substr(0, length));
      CHECK((!reads_intact(sample) || length > sound.size() / 2));
    }
  });
}

}  // namespace
}  // namespace zt::testing
