#include <fcntl.h>
#include <unistd.h>

#include <fstream>
#include <sstream>

#include "formats.hpp"

namespace zt::testing {
namespace {

// The file and the offset in it that the kernel has mapped at an address.
std::pair<std::string, std::uint64_t> mapped_at(const void* pointer) {
  const auto address = reinterpret_cast<std::uintptr_t>(pointer);
  std::ifstream maps("/proc/self/maps");
  for (std::string line; std::getline(maps, line);) {
    std::istringstream fields(line);
    std::uintptr_t begin = 0;
    std::uintptr_t end = 0;
    std::uint64_t offset = 0;
    char dash = 0;
    std::string rights;
    fields >> std::hex >> begin >> dash >> end >> rights >> offset;
    if (address >= begin && address < end && line.find('/') != std::string::npos) {
      return {line.substr(line.rfind('/')), offset + (address - begin)};
    }
  }
  return {};
}

std::string pread_at(const Location& location) {
  std::string bytes(location.length, '\0');
  const int descriptor = ::open(location.store->path().c_str(), O_RDONLY | O_CLOEXEC);
  REQUIRE(descriptor >= 0);
  const ssize_t count =
      ::pread(descriptor, bytes.data(), bytes.size(), static_cast<off_t>(location.offset));
  ::close(descriptor);
  CHECK(std::cmp_equal(count, bytes.size()));
  return bytes;
}

std::string text_of(const Bytes& bytes) {
  return {reinterpret_cast<const char*>(bytes.span.data()), bytes.span.size()};
}

// A repository or a set of files may keep a tensor in chunks, and an archive serves its member
// through a reader. One plain file must be mappable.
bool may_copy(const Source& source) {
  const Catalog& catalog = source.catalog();
  return catalog.kind == SourceKind::Repository || catalog.files.size() > 1 ||
         catalog.format == "keras" || catalog.format == "nemo";
}

TEST_CASE("mapped bytes lie in the file's mapping, where locate says, and outlive the source") {
  for_each_provider([](Sample& sample) {
    const Source& expected = sample.expected;
    for (const char* name : {"large", "z.weight", "same.a"}) {
      Bytes bytes;
      Location location;
      {
        const Source source = sample.open_root();
        const Part part = source.tensor(name).part();
        if (may_copy(source) && !part.caps().map) {
          CHECK(refusal([&] { part.map(); }).kind() == ErrorKind::Unsupported);
          continue;
        }
        bytes = part.map();
        location = part.locate();
        CHECK(part.bytes().span.data() == bytes.span.data());
      }
      const std::string& file = location.store->path();
      CHECK(bytes.borrowed);
      CHECK(mapped_at(bytes.span.data()) ==
            std::pair(file.substr(file.rfind('/')), location.offset));
      CHECK((pread_at(location) == bytes_of(expected, name)));
      location = {};
      CHECK((text_of(bytes) == bytes_of(expected, name)));
    }
  });
}

TEST_CASE("unmapped sources and sources in memory agree") {
  for_each_provider([](Sample& sample) {
    const Source& expected = sample.expected;
    const Source unmapped = sample.open_root({.map = false});
    check_same_tensors(unmapped, expected);
    const Part part = unmapped.tensor("large").part();
    CHECK(!part.bytes().borrowed);
    CHECK(refusal([&] { part.map(); }).kind() == ErrorKind::Unsupported);

    if (!may_copy(unmapped)) {
      const std::string file = sample.read(unmapped.catalog().root.substr(sample.path("").size()));
      const Source in_memory =
          Source::open(Store::from_memory(std::as_bytes(std::span(file))), {}, sample.context);
      check_same_tensors(in_memory, expected);
      const Part borrowed = in_memory.tensor("large").part();
      CHECK(static_cast<const void*>(borrowed.map().span.data()) ==
            static_cast<const void*>(file.data() + borrowed.locate().offset));
    }
  });
}

}  // namespace
}  // namespace zt::testing
