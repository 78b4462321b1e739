#include "support/damage.hpp"

namespace zt::testing {
namespace {

std::string npy(const std::string& fields, const std::string& elements) {
  const std::string header = "{" + fields + "}\n";
  return "\x93NUMPY" + little(1, 2) + little(header.size(), 2) + header + elements;
}

std::string matrix(const std::string& shape = "(2, 3)") {
  return npy("'descr': '>u2', 'fortran_order': True, 'shape': " + shape, "AaBbCcDdEeFf");
}

std::uint32_t crc_of(std::string_view bytes) {
  std::uint32_t crc = UINT32_MAX;
  for (const char byte : bytes) {
    crc ^= static_cast<std::uint8_t>(byte);
    for (int bit = 0; bit < 8; ++bit) {
      crc = (crc >> 1) ^ ((crc & 1) * 0xedb88320);
    }
  }
  return ~crc;
}

// With the one member w.npy, as a deflate stream of one stored block.
std::string zip(const std::string& content, std::uint32_t crc, std::uint64_t length) {
  const std::string stream =
      "\x01" + little(content.size(), 2) + little(~content.size(), 2) + content;
  const std::string fields = little(20, 4) + little(8, 6) + little(crc, 4) +
                             little(stream.size(), 4) + little(length, 4) + little(5, 4);
  const std::string member = "PK\x03\x04" + fields + "w.npy" + stream;
  const std::string entry = "PK\x01\x02" + little(20, 2) + fields + std::string(14, 0) + "w.npy";
  return member + entry + "PK\x05\x06" + little(0, 4) + little(1, 2) + little(1, 2) +
         little(entry.size(), 4) + little(member.size(), 4) + little(0, 2);
}

std::string zip(const std::string& content) {
  return zip(content, crc_of(content), content.size());
}

TEST_CASE("any range of a deflated, big-endian array in Fortran order can be read") {
  const Workbench bench;
  const Source source = bench.open_bytes("m.npz", zip(matrix("(2L, 3L)")));
  const std::string expected = "aAcCeEbBdDfF";
  for (std::size_t offset = 0; offset < expected.size(); ++offset) {
    std::string found(std::min<std::size_t>(5, expected.size() - offset), 0);
    source.tensor("w").part().read(offset, std::as_writable_bytes(std::span(found)));
    CHECK(found == expected.substr(offset, 5));
  }
}

TEST_CASE("a file that lies is refused") {
  const Workbench bench;
  const std::string sound = matrix();
  for (const auto& [bytes, cause] : std::vector<std::pair<std::string, std::string>>{
           {zip(sound, crc_of(sound) + 1, sound.size()), "CRC"},
           {zip(sound, crc_of(sound), sound.size() + 2), "ends early"},
           {zip(sound, crc_of(sound), 1U << 30), "damaged"},
           {zip("no array"), "lacks the magic"},
           {matrix("(2, 4)"), "needs 16 bytes"},
           {matrix("(-1,)"), "no count"},
           {matrix("(4294967296, 4294967296)"), "overflows"},
           {matrix("(6,), 'shape': (2,)"), "repeated key"},
           {npy("'descr': " + std::string(5000, '['), ""), "lacks"},
           {npy("'descr': '|O', 'fortran_order': False, 'shape': ()", "N."), "object array"}}) {
    const auto convert = [&, &file = bytes] {
      bench.save(bench.open_bytes("m.npz", file), "m.zt");
    };
    CHECK(refusal(convert).what() == mentions(cause));
  }
}

TEST_CASE("a damaged file is refused or read") {
  check_damage("m.npy", matrix());
  check_damage("m.npz", zip(matrix()));
}

}  // namespace
}  // namespace zt::testing
