#include "planes/split.hpp"

#include <algorithm>

#include "common/frames/frames.hpp"
#include "planes/dispatch.hpp"

namespace zt::planes {
namespace {

// Elements are handled as 16-bit words, since vectors have shifts for those and not for bytes.
template <std::size_t Width, bool Rotated>
void split_as(const std::byte* elements, std::size_t count, std::byte* planes) {
#pragma omp simd
  for (std::size_t i = 0; i < count; ++i) {
#pragma GCC unroll 4
    for (std::size_t low = 0; low < Width; low += 2) {
      auto word = frames::load<std::uint16_t>(elements + (i * Width) + low);
      if (Rotated && low + 2 == Width) {
        word = static_cast<std::uint16_t>((word << 1) | (word >> 15));
      }
      planes[(low * count) + i] = static_cast<std::byte>(word);
      planes[((low + 1) * count) + i] = static_cast<std::byte>(word >> 8);
    }
  }
}

template <std::size_t Width, bool Rotated>
void join_as(Planes planes, std::size_t count, std::byte* elements) {
#pragma omp simd
  for (std::size_t i = 0; i < count; ++i) {
#pragma GCC unroll 4
    for (std::size_t low = 0; low < Width; low += 2) {
      auto word = static_cast<std::uint16_t>(std::to_integer<unsigned>(planes[low][i]) |
                                             (std::to_integer<unsigned>(planes[low + 1][i]) << 8));
      if (Rotated && low + 2 == Width) {
        word = static_cast<std::uint16_t>((word >> 1) | (word << 15));
      }
      frames::store(elements + (i * Width) + low, word);
    }
  }
}

struct Kernels {
  void (*split)(const std::byte* elements, std::size_t count, std::byte* planes);
  void (*join)(Planes planes, std::size_t count, std::byte* elements);
};

template <std::size_t Width, bool Rotated>
constexpr Kernels kernels_of{dispatch<split_as<Width, Rotated>>, dispatch<join_as<Width, Rotated>>};

const Kernels& kernels(Element element) {
  static constexpr std::array plain{kernels_of<2, false>, kernels_of<4, false>,
                                    kernels_of<8, false>};
  static constexpr std::array rotated{kernels_of<2, true>, kernels_of<4, true>,
                                      kernels_of<8, true>};
  return (element.rotated ? rotated : plain)[element.width / 4];
}

}  // namespace

void copy_plane(sdk::Bytes plane, std::byte* out) {
  constexpr std::size_t step = 64;
  const std::size_t whole = plane.size() / step * step;
  for (std::size_t at = 0; at < whole; at += step) {
    std::memcpy(out + at, plane.data() + at, step);
  }
  std::copy_n(plane.data() + whole, plane.size() - whole, out + whole);
}

void split(Element element, sdk::Bytes elements, sdk::MutableBytes planes) {
  if (element.width == 1) {
    copy_plane(elements, planes.data());
  } else {
    kernels(element).split(elements.data(), elements.size() / element.width, planes.data());
  }
}

void join(Element element, const Planes& planes, sdk::MutableBytes elements) {
  if (element.width == 1) {
    copy_plane({planes[0], elements.size()}, elements.data());
  } else {
    kernels(element).join(planes, elements.size() / element.width, elements.data());
  }
}

}  // namespace zt::planes
