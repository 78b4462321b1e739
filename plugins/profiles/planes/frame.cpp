#include "planes/frame.hpp"

#include <algorithm>
#include <numeric>

#include "common/frames/zstd_frame.hpp"
#include "planes/huffman.hpp"

namespace zt::planes {
namespace {

using frames::malformed;

enum class Method : std::uint8_t { raw = 0, constant = 1, huffman = 2, zstd = 3 };

constexpr std::size_t plane_header_size = 5;

struct EncodedPlane {
  Method method;
  std::size_t size;
};

// Whether a sample has equal runs of 16 bytes, as masks, padding and tiled data do and weights do
// not. A frame too short for a sample may have.
bool may_have_repeats(Bytes bytes) {
  constexpr std::size_t samples = 1024;
  constexpr std::uint64_t mixer = 0x9E3779B97F4A7C15;
  const std::size_t stride = bytes.size() / samples / 8;  // in words
  if (stride < 2) {
    return true;
  }
  std::array<std::uint32_t, 4096> seen{};
  std::size_t equal = 0;
  std::uint64_t random = 0;
  for (std::size_t i = 0; i < samples; ++i) {
    random = (random * mixer) + 1;
    const std::byte* run = &bytes[8 * ((i * stride) + (((random >> 32) * (stride - 1)) >> 32))];
    const std::uint64_t first = std::rotl(frames::load<std::uint64_t>(run) * mixer, 32);
    const std::uint64_t hash = (first + frames::load<std::uint64_t>(run + 8) + 1) * mixer;
    const auto mark = static_cast<std::uint32_t>(hash >> 20);
    equal += std::exchange(seen[hash >> 52], mark) == mark ? 1 : 0;
  }
  return equal >= samples / 64;
}

// Whether a sample shows that no code for single bytes saves a 32nd, as with most mantissas. That
// is so if two bytes agree at most 2^-7.75 of the time, since collision entropy is a lower bound.
bool is_noise(Bytes plane) {
  constexpr std::size_t runs = 16;
  constexpr std::size_t run_length = 256;
  constexpr std::uint64_t size = runs * run_length;
  if (plane.size() < size) {
    return false;
  }
  std::array<std::byte, size> sample{};
  for (std::size_t run = 0; run < runs; ++run) {
    std::memcpy(&sample[run * run_length], &plane[plane.size() / runs * run], run_length);
  }
  const Histogram counts = count_values(sample);
  const std::uint64_t squares =
      std::inner_product(counts.begin(), counts.end(), counts.begin(), std::uint64_t{0});
  return (squares - size) * 215 <= size * (size - 1);
}

// `out` holds the plane and huffman_slack.
EncodedPlane encode_plane(Bytes plane, bool repeats, MutableBytes out) {
  if (plane.empty()) {
    return {Method::raw, 0};
  }
  if (std::memcmp(plane.data(), plane.data() + 1, plane.size() - 1) == 0) {
    out[0] = plane[0];
    return {Method::constant, 1};
  }
  // A raw plane costs nothing to decode, so another method must save a 32nd.
  std::size_t to_beat = plane.size() - (plane.size() / 32);
  std::optional<CodeLengths> code;
  if (!is_noise(plane)) {
    const Histogram counts = count_values(plane);
    const CodeLengths lengths = choose_lengths(counts);
    if (const std::size_t size = huffman_size(counts, lengths); size < to_beat) {
      to_beat = size;
      code = lengths;
    }
  }
  // A Huffman code spends a bit on the commonest value, however common it is.
  if (repeats || to_beat < plane.size() / 6) {
    if (const auto size = frames::compress_zstd(plane, {}, out.first(to_beat))) {
      return {Method::zstd, *size};
    }
  }
  if (code) {
    return {Method::huffman, encode_huffman(plane, *code, out)};
  }
  copy_plane(plane, out.data());
  return {Method::raw, plane.size()};
}

// Takes a plane from `stored`. Gives where its bytes are: there still, or in `room`.
const std::byte* decode_plane(Bytes& stored, MutableBytes room) {
  const Bytes header = frames::take(stored, plane_header_size);
  const Bytes payload = frames::take(stored, frames::load<std::uint32_t>(&header[1]));
  const auto expect_size = [&](std::size_t size) {
    if (payload.size() != size) {
      malformed("has a plane of ", payload.size(), " bytes instead of ", size);
    }
  };
  switch (static_cast<Method>(header[0])) {
    case Method::raw:
      expect_size(room.size());
      return payload.data();
    case Method::constant:
      expect_size(1);
      std::fill_n(room.data(), room.size(), payload[0]);
      return room.data();
    case Method::huffman:
      decode_huffman(payload, room);
      return room.data();
    case Method::zstd:
      frames::decompress_zstd(payload, room);
      return room.data();
  }
  malformed("has a plane with the unknown method ", std::to_integer<int>(header[0]));
}

MutableBytes scratch_planes(std::size_t size) {
  thread_local frames::Scratch scratch;
  return scratch.take(size);
}

}  // namespace

std::size_t frame_bound(Element element, std::size_t length) {
  return length + (element.width * plane_header_size) + huffman_slack;
}

std::size_t encode_frame(Element element, Bytes bytes, MutableBytes out) {
  const std::size_t count = bytes.size() / element.width;
  const Bytes elements = bytes.first(count * element.width);
  const MutableBytes planes = scratch_planes(elements.size());
  // Wide integers are often indices, whose planes repeat although the elements do not.
  const bool repeats = (element.width > 1 && !element.rotated) || may_have_repeats(elements);
  split(element, elements, planes);
  std::size_t at = 0;
  for (std::size_t plane = 0; plane < element.width; ++plane) {
    const EncodedPlane written = encode_plane(planes.subspan(plane * count, count), repeats,
                                              out.subspan(at + plane_header_size));
    out[at] = static_cast<std::byte>(written.method);
    frames::store(&out[at + 1], static_cast<std::uint32_t>(written.size));
    at += plane_header_size + written.size;
  }
  const Bytes tail = bytes.subspan(elements.size());
  std::ranges::copy(tail, out.subspan(at).begin());
  return at + tail.size();
}

void decode_frame(Element element, Bytes stored, MutableBytes out) {
  const std::size_t count = out.size() / element.width;
  const MutableBytes elements = out.first(count * element.width);
  const MutableBytes room = scratch_planes(elements.size());
  Planes planes{};
  for (std::size_t plane = 0; plane < element.width; ++plane) {
    planes[plane] = decode_plane(stored, room.subspan(plane * count, count));
  }
  const MutableBytes tail = out.subspan(elements.size());
  if (stored.size() != tail.size()) {
    malformed("has ", stored.size(), " bytes after its planes instead of ", tail.size());
  }
  join(element, planes, elements);
  std::ranges::copy(stored, tail.begin());
}

}  // namespace zt::planes
