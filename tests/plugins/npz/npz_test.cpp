#include "plugins/npz/craft.hpp"

namespace zt::testing {
namespace {

std::string npy(const std::string& fields, const std::string& elements) {
  return npy_file("{" + fields + "}\n", elements);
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

// With the one member w.npy. Deflated, it is a stream of one stored block.
std::string zip(const std::string& content, std::uint32_t crc, std::uint64_t length,
                bool deflated = true) {
  const std::string stream =
      deflated ? "\x01" + little(content.size(), 2) + little(~content.size(), 2) + content
               : content;
  const std::string fields = little(20, 4) + little(deflated ? 8 : 0, 6) + little(crc, 4) +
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

TEST_CASE("a stored member can be mapped, and its CRC is checked in whatever order it is read") {
  constexpr std::size_t count = 3000;
  std::string elements;
  for (std::size_t i = 0; i < count; ++i) {
    elements += little(i, 2);
  }
  const std::string content =
      npy("'descr': '<u2', 'fortran_order': False, 'shape': (3000,)", elements);
  const Workbench bench;
  const auto read_scattered = [&](std::uint32_t crc, const Options& options = {}) {
    bench.write("m.npz", zip(content, crc, content.size(), false));
    const Part part = bench.open("m.npz", options).tensor("w").part();
    CHECK(part.caps().map);
    std::string found(elements.size(), 0);
    const auto out = std::as_writable_bytes(std::span(found));
    for (const std::size_t step : {7, 5, 1}) {  // with gaps, and then over what was read
      for (std::size_t at = step / 2; at + 3 < out.size(); at += 3 * step) {
        part.read(at, out.subspan(at, 3));
      }
    }
    part.read(out.size() - 3, out.last(3));
    return found;
  };
  CHECK(read_scattered(crc_of(content)) == elements);
  CHECK(refusal([&] { read_scattered(crc_of(content) ^ 1); }).what() == mentions("crc=ignore"));
  CHECK(read_scattered(crc_of(content) ^ 1, {{"crc", "ignore"}}) == elements);
}

TEST_CASE("a file that lies is refused") {
  const Workbench bench;
  const std::string sound = matrix();
  for (const auto& [bytes, cause] : std::vector<std::pair<std::string, std::string>>{
           {zip(sound, crc_of(sound) + 1, sound.size()), "CRC"},
           {zip(sound, crc_of(sound) + 1, sound.size(), false), "CRC"},
           {zip(sound, crc_of(sound), sound.size() + 2), "ends early"},
           {zip(sound, crc_of(sound), 1U << 30), "damaged"},
           {zip("no array"), "lacks the magic"},
           {matrix("(2, 4)"), "needs 16 bytes"},
           {matrix("(-1,)"), "no count"},
           {matrix("(4294967296, 4294967296)"), "overflows"},
           {matrix("(6,), 'shape': (2,)"), "repeated key"},
           {npy("'descr': " + std::string(5000, '['), ""), "lacks"},
           {npy("'descr': '|O', 'fortran_order': False, 'shape': (1,)", "N."), "object array"}}) {
    const auto convert = [&, &file = bytes] {
      bench.save(bench.open_bytes("m.npz", file), "m.zt");
    };
    CHECK(refusal(convert).what() == mentions(cause));
  }
}

TEST_CASE("a damaged file is refused or read") {
  check_damage("m.npy", matrix());
  check_damage("m.npz", zip(matrix()));
  check_damage("m.npz", zip(matrix(), crc_of(matrix()), matrix().size(), false));
}

}  // namespace
}  // namespace zt::testing
