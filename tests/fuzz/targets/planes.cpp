// The decoder of ztconvert.planes/1.
#include <xxhash.h>

#include "base/text.hpp"
#include "fuzz/targets/harness.hpp"
#include "profiles/encoding.hpp"
#include "store/folder.hpp"
#include "support/damage.hpp"

namespace zt::fuzz {
namespace {

using testing::little;

constexpr const char* encoding = "ztconvert.planes/1";
// Of the footer: the length, the frame length, the width and the rotation.
constexpr std::size_t fields_size = 14;
constexpr std::size_t checksum_size = 8;

std::string with_checksum(const std::string& bytes, std::uint64_t seed) {
  return bytes + little(XXH3_64bits_withSeed(bytes.data(), bytes.size(), seed), checksum_size);
}

// The footer's fields and then the frames, without checksums; or a length and a whole stream.
void parse_planes(std::string_view input) {
  const std::vector<std::string> pieces = split(input);
  std::string stream;
  if (pieces[0].size() == fields_size) {
    std::string sizes;
    for (std::size_t i = 1; i < pieces.size(); ++i) {
      stream += with_checksum(pieces[i], i - 1);
      sizes += little(pieces[i].size() + checksum_size, 4);
    }
    stream += with_checksum(sizes + pieces[0], 0) + "ZTP1";
  } else {
    stream = pieces.back();
  }
  PartInfo part{.location = locate_in_memory(stream, "m"), .encoding = encoding};
  pieces[0].copy(reinterpret_cast<char*>(&part.length), sizeof part.length);
  check_reads(part.length, std::bind_front(&Reader::read, open_decoder(context(), part)));
}

void add_seeds(Seeds& seeds, DType dtype, const std::string& bytes, const std::string& frame) {
  const Encoder encoder(choose_encoding(context(), {encoding, {{"frame", frame}}}),
                        {.dtype = dtype, .length = bytes.size()});
  std::vector<std::string> pieces(1);
  std::vector<std::uint64_t> sizes;
  std::string stream;
  for (std::size_t at = 0; at < bytes.size(); at += encoder.frame_length()) {
    std::string out(encoder.max_encoded_length(), '\0');
    out.resize(encoder.encode(sizes.size(), as_bytes(bytes.substr(at, encoder.frame_length())),
                              std::as_writable_bytes(std::span(out))));
    sizes.push_back(out.size());
    stream += out;
    pieces.push_back(out.substr(0, out.size() - checksum_size));
  }
  const std::string trailer = encoder.finish(sizes);
  pieces[0] = trailer.substr(4 * sizes.size(), fields_size);
  seeds.push_back(joined(pieces));
  seeds.push_back(joined({little(bytes.size(), 8), stream + trailer}));
}

// Between them, planes that are raw, constant, Huffman-coded and zstd-compressed.
Seeds planes_seeds() {
  std::string skewed = testing::noise(8195);
  for (std::size_t i = 0; i + 1 < skewed.size(); ++i) {
    skewed[i] = static_cast<char>(skewed[i] & skewed[i + 1] & 0x1f);
  }
  std::string repeats;
  while (repeats.size() < 1500) {
    repeats += "abcdefgh12345678zyx";
  }
  Seeds seeds;
  for (const DType dtype : {DType::U8, DType::BF16, DType::I32, DType::F32, DType::F64}) {
    add_seeds(seeds, dtype, testing::noise(67), "1KiB");
    add_seeds(seeds, dtype, std::string(2050, 'c'), "1KiB");
    add_seeds(seeds, dtype, repeats, "1KiB");
    add_seeds(seeds, dtype, skewed.substr(0, 1100), "1KiB");
    add_seeds(seeds, dtype, skewed, "16KiB");
  }
  return seeds;
}

}  // namespace

const Target planes_target{"planes",
                           "plugins/profiles/planes/stream plugins/profiles/planes/frame "
                           "plugins/profiles/planes/huffman_decoder "
                           "plugins/common/frames/",
                           parse_planes, planes_seeds};

}  // namespace zt::fuzz
