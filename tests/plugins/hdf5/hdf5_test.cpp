#include <hdf5.h>

#include "support/damage.hpp"

namespace zt::testing {
namespace {

// Writes "m.h5" with the dataset "w" of 8 bytes, whose one chunk is stored as given.
void write_chunk(const Workbench& bench, const std::string& chunk, std::uint32_t skipped_filters) {
  const hsize_t length = 4;
  const hsize_t origin = 0;
  const hid_t file = H5Fcreate(bench.path("m.h5").c_str(), H5F_ACC_TRUNC, H5P_DEFAULT, H5P_DEFAULT);
  const hid_t space = H5Screate_simple(1, &length, nullptr);
  const hid_t creation = H5Pcreate(H5P_DATASET_CREATE);
  H5Pset_chunk(creation, 1, &length);
  H5Pset_shuffle(creation);
  H5Pset_deflate(creation, 1);
  const hid_t dataset =
      H5Dcreate2(file, "w", H5T_STD_U16LE, space, H5P_DEFAULT, creation, H5P_DEFAULT);
  REQUIRE(H5Dwrite_chunk(dataset, H5P_DEFAULT, skipped_filters, &origin, chunk.size(),
                         chunk.data()) >= 0);
  for (const hid_t id : {dataset, creation, space, file}) {
    H5Idec_ref(id);
  }
}

TEST_CASE("a chunk may have skipped filters") {
  const Workbench bench;
  write_chunk(bench, "abcdABCD", 0b10);
  CHECK(bytes_of(bench.open("m.h5"), "w") == "aAbBcCdD");
  write_chunk(bench, "abcdABCD", 0b11);
  CHECK(bytes_of(bench.open("m.h5"), "w") == "abcdABCD");
}

TEST_CASE("a chunk of the wrong size, or that does not inflate, is refused") {
  const Workbench bench;
  for (const auto& [chunk, skipped] : std::vector<std::pair<std::string, std::uint32_t>>{
           {"abc", 0b10}, {"abcdABCDmore", 0b11}, {"abcdABCD", 0}, {"x\x01", 0}}) {
    write_chunk(bench, chunk, skipped);
    CHECK(refusal([&] { bytes_of(bench.open("m.h5"), "w"); }).what() == mentions("corrupt"));
  }
}

TEST_CASE("a file that is cut short is refused") {
  const Workbench bench;
  write_chunk(bench, "abcdABCD", 0b11);
  const std::string sound = bench.read("m.h5");
  for (std::size_t length = 8; length < sound.size(); length += 97) {
    CHECK_FALSE(reads_whole(bench, "cut.h5", sound.substr(0, length)));
  }
}

}  // namespace
}  // namespace zt::testing
