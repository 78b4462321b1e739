// Between elements and planes: plane p holds byte p of every element.
#pragma once

#include <array>

#include "zt/sdk/host.hpp"

namespace zt::planes {

inline constexpr std::size_t max_width = 8;

using Planes = std::array<const std::byte*, max_width>;

struct Element {
  std::size_t width = 1;  // 1, 2, 4 or 8 bytes
  // The top 16 bits are rotated left by one, which for bf16 and f32 gives the exponent a plane:
  //
  //   s eeeeeeee mmmmmmm  ->  eeeeeeee mmmmmmm s
  bool rotated = false;  // never for a width of 1
};

// As memcpy, whose `rep movsb` crawls on AMD processors when the two ranges start a few bytes apart
// within their pages, as a plane and its stored form do.
void copy_plane(sdk::Bytes plane, std::byte* out);

// `elements` are whole ones. `planes` is as long, and gets one plane after another.
void split(Element element, sdk::Bytes elements, sdk::MutableBytes planes);

// The reverse, from planes that lie anywhere.
void join(Element element, const Planes& planes, sdk::MutableBytes elements);

}  // namespace zt::planes
