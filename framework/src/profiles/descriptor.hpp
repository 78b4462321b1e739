// A profile's descriptor as plain structs. vocab-registry/profile.proto explains every field.
#pragma once

#include "profiles/entry.hpp"

namespace zt {

namespace registry {
class Profile;
}

// A number, or the attribute that has it. With neither, it is "all" or was left out.
struct Quantity {
  std::optional<std::uint64_t> number{};
  std::string attribute{};
};

struct ByRowSpec {
  Quantity rows{}, columns{}, bits{}, element_bits{};
  bool shared = false;  // a group has one value of the part's type
  bool cross_rows = false;
  bool exact = false;
};

struct PartSpec {
  enum class Length : std::uint8_t { Free, Block, Tensor, Element, Index, Coordinate, Row, Equal };

  std::string name{};
  std::vector<DType> dtypes{};
  std::string type{};
  bool may_be_absent = false;
  Length length = Length::Free;
  std::uint64_t bytes = 0;   // for Block and Tensor
  std::string counted_by{};  // for Index and Coordinate
  ByRowSpec by_row{};
};

struct AttributeSpec {
  enum class Kind : std::uint8_t { Any, Unsigned, Signed, Number, Bool, Text, Array, Map };

  std::string name{};
  Kind kind = Kind::Any;
  bool may_be_absent = false;
  std::vector<Value> choices{};
  std::optional<std::int64_t> minimum{};
  std::vector<AttributeSpec> keys{};
};

struct LayoutSpec {
  std::vector<PartSpec> parts{};
  std::vector<AttributeSpec> attributes{};
  std::uint64_t block_elements = 0;  // 0: it is no block layout
  bool blocks_cross_rows = false;
  std::string axis_attribute{};
  std::size_t min_rank = 0;
  std::size_t max_rank = SIZE_MAX;
  float least_magnitude = 0;
};

struct TypeSpec {
  DType dtype = DType::U8;
  std::uint64_t bits = 0;
  bool integral = false;
};

// A format, and what it calls a profile.
using Alias = std::pair<std::string, std::string>;

struct Descriptor {
  std::string id{};
  std::string summary{};
  std::vector<Alias> aliases{};
  ProfileKind kind = ProfileKind::Layout;
  LayoutSpec layout{};
  TypeSpec type{};
  std::shared_ptr<const registry::Profile> message{};  // with the vectors, which only tests read
};

// A field that the schema lacks is a later version's, or misspelt.
enum class UnknownFields : std::uint8_t { Ignore, Refuse };

// Refuses a descriptor that contradicts itself. Errors are of the kind Plugin, but Unsupported for
// a required feature.
Descriptor parse_descriptor(std::string_view text, UnknownFields unknown = UnknownFields::Ignore);
// The entries of vocab-registry/.
std::vector<Descriptor> registry_descriptors();

}  // namespace zt
