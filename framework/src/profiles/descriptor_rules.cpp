// What a descriptor must say for the rest of the library to rely on it.
#include <algorithm>

#include "base/fail.hpp"
#include "profiles/descriptor.hpp"

namespace zt {
namespace {

using Length = PartSpec::Length;

// A block or an element is held in memory whole, on every thread.
constexpr std::uint64_t largest_block = std::uint64_t{1} << 24;
constexpr std::uint64_t widest_element = 1024;

template <class... Args>
void require(bool holds, fmt::format_string<Args...> cause, Args&&... args) {
  if (!holds) {
    fail(ErrorKind::Plugin, cause, std::forward<Args>(args)...);
  }
}

template <class Spec>
void check_names(const std::vector<Spec>& specs, std::string_view what) {
  for (const Spec& spec : specs) {
    require(!spec.name.empty(), "every {} needs a name", what);
    require(std::ranges::count(specs, spec.name, &Spec::name) == 1, "the {} '{}' is declared twice",
            what, spec.name);
  }
}

void check_attributes(const std::vector<AttributeSpec>& attributes) {
  check_names(attributes, "attribute");
  for (const AttributeSpec& attribute : attributes) {
    require(attribute.keys.empty() || attribute.kind == AttributeSpec::Kind::Map,
            "the attribute '{}' has keys, so its kind must be MAP", attribute.name);
    check_attributes(attribute.keys);
  }
}

void check_part(const LayoutSpec& layout, const PartSpec& part) {
  require(part.type.empty() || !part.dtypes.empty(), "the part '{}' has a type but no dtype",
          part.name);
  if (part.length == Length::Block) {
    require(layout.block_elements != 0, "the part '{}' has block_bytes, so set block_elements",
            part.name);
    require(part.bytes != 0 && part.bytes <= largest_block,
            "the block_bytes of '{}' must be from 1 to {}", part.name, largest_block);
  }
  if (part.length == Length::Index || part.length == Length::Coordinate) {
    const auto other = std::ranges::find(layout.parts, part.counted_by, &PartSpec::name);
    require(other != layout.parts.end() && !other->may_be_absent,
            "the part '{}' is counted by '{}', which must be a required part", part.name,
            part.counted_by);
  }
}

void check_layout(const LayoutSpec& layout) {
  require(!layout.parts.empty(), "a layout needs at least one part");
  require(layout.min_rank <= layout.max_rank, "min_rank is above max_rank");
  require(layout.block_elements <= largest_block, "block_elements must be at most {}",
          largest_block);
  check_names(layout.parts, "part");
  for (const PartSpec& part : layout.parts) {
    check_part(layout, part);
  }
  check_attributes(layout.attributes);
}

}  // namespace

void check_descriptor(const Descriptor& descriptor) {
  require(!descriptor.id.empty(), "the descriptor has no id");
  try {
    for (const auto& [format, name] : descriptor.aliases) {
      require(!format.empty() && !name.empty(), "an alias needs a format and a name");
    }
    if (descriptor.kind == ProfileKind::Layout) {
      check_layout(descriptor.layout);
    } else if (descriptor.kind == ProfileKind::Type) {
      require(descriptor.type.bits != 0 && descriptor.type.bits <= widest_element,
              "bits must be from 1 to {}", widest_element);
    }
  } catch (const Error& error) {
    fail(error.kind(), "the descriptor of {} is wrong: {}", descriptor.id, error.cause());
  }
}

}  // namespace zt
