// A profile's descriptor. vocab-registry/profile.proto explains every field.
#pragma once

#include "profiles/entry.hpp"

namespace zt {

// Protobuf's headers are heavy, so only the sources that read these include "profile.pb.h".
namespace registry {
class Layout;
class Part;
class Profile;
}  // namespace registry
using LayoutSpec = registry::Layout;
using PartSpec = registry::Part;

struct TypeSpec {
  DType dtype = DType::U8;
  std::uint64_t bits = 0;
  bool integral = false;
};

// A format, and what it calls a profile.
using Alias = std::pair<std::string, std::string>;

// The message, and what is needed to find it or to size an element.
struct Descriptor {
  std::string id{};
  std::vector<Alias> aliases{};
  ProfileKind kind = ProfileKind::Layout;
  TypeSpec type{};
  std::shared_ptr<const registry::Profile> message{};
};

// For the values of a sparse tensor, the name of the part that counts them; else empty.
const std::string& counted_by(const PartSpec& part);
// Whether a field of `by_row` is neither a number, nor "all", nor left out.
bool names_attribute(const std::string& quantity);

// A field that the schema lacks is a later version's, or misspelt.
enum class UnknownFields : std::uint8_t { Ignore, Refuse };

// Refuses a descriptor that contradicts itself. Errors are of the kind Plugin, but Unsupported for
// a required feature.
Descriptor parse_descriptor(std::string_view text, UnknownFields unknown = UnknownFields::Ignore);
// The entries of vocab-registry/.
std::vector<Descriptor> registry_descriptors();

}  // namespace zt
