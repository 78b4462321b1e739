#include "plugins/pytorch/craft.hpp"

namespace zt::testing {
namespace {

using pickling::Distcp;

// Of the tensor "w", which is 3 by 3.
Source open_chunks(const Workbench& bench, const std::vector<Distcp::Chunk>& chunks) {
  Distcp checkpoint;
  checkpoint.add("w", "ByteStorage", {3, 3}, chunks);
  bench.write("m/.metadata", checkpoint.metadata());
  bench.write("m/__0_0.distcp", checkpoint.data());
  return bench.open("m");
}

TEST_CASE("chunks that form no grid are joined, in any range") {
  const Workbench bench;
  const Source source = open_chunks(bench, {{{0, 0}, {1, 2}, "ab"},
                                            {{0, 2}, {2, 1}, "cf"},
                                            {{2, 1}, {1, 2}, "hi"},
                                            {{1, 0}, {2, 1}, "dg"},
                                            {{1, 1}, {1, 1}, "e"}});
  const std::string whole = "abcdefghi";
  for (std::size_t offset = 0; offset < whole.size(); ++offset) {
    for (std::size_t length = 1; offset + length <= whole.size(); ++length) {
      std::string found(length, 0);
      source.tensor("w").part().read(offset, std::as_writable_bytes(std::span(found)));
      CHECK(found == whole.substr(offset, length));
    }
  }
}

TEST_CASE("the objects of all items count against the limits together") {
  std::string doubled;
  for (int i = 0; i < 8; ++i) {
    doubled += "2\x86";
  }
  for (const std::string& leaf : {std::string("N"), pickling::whole_tensor("ByteStorage", {1})}) {
    Workbench bench;
    bench.context.limits.metadata_bytes = 100'000;
    bench.context.limits.tensors = 1000;
    Distcp checkpoint;
    const auto add_and_open = [&](int first, int end) {
      for (int i = first; i < end; ++i) {
        checkpoint.add_object(std::to_string(i), leaf + doubled, "a");
      }
      bench.write("m/.metadata", checkpoint.metadata());
      bench.write("m/__0_0.distcp", checkpoint.data());
      bench.open("m");
    };
    CHECK_NOTHROW(add_and_open(0, 1));
    CHECK(refusal([&] { add_and_open(1, 5); }).kind() == ErrorKind::LimitExceeded);
  }
}

TEST_CASE("chunks must cover their tensor exactly") {
  const Workbench bench;
  const auto cause = [&](const Distcp::Chunk& second) {
    return refusal([&] { open_chunks(bench, {{{0, 0}, {2, 3}, "abcdef"}, second}); });
  };
  CHECK(cause({{2, 0}, {1, 2}, "gh"}).what() == mentions("gap"));
  CHECK(cause({{1, 0}, {2, 3}, "defghi"}).what() == mentions("overlap"));
  CHECK(cause({{2, 1}, {1, 3}, "ghi"}).what() == mentions("outside"));
  CHECK(cause({{UINT64_MAX / 2, 0}, {1, 3}, "ghi"}).what() == mentions("outside"));
}

}  // namespace
}  // namespace zt::testing
