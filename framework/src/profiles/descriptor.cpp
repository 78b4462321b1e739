
#include <google/protobuf/io/tokenizer.h>
#include <google/protobuf/text_format.h>

#include <array>

#include "base/containers.hpp"
#include "base/fail.hpp"
#include "base/text.hpp"
#include "profile.pb.h"
#include "profiles/profile.hpp"

namespace zt {
namespace {

constexpr std::array registry_entries = {
#include "registry.inc"
};

constexpr int deepest_message = 32;

// Keeps the first error. Without a collector, Protobuf would print errors and warnings.
struct FirstError final : google::protobuf::io::ErrorCollector {
#if GOOGLE_PROTOBUF_VERSION < 4022000
  void AddError(int line, int column, const std::string& message) override {
#else
  void RecordError(int line, int column, absl::string_view message) override {
#endif
    if (text.empty()) {
      text = fmt::format("line {}, column {}: {}", line + 1, column + 1, std::string(message));
    }
  }

  std::string text;
};

DType read_dtype(const std::string& name) {
  const std::optional<DType> dtype = parse_dtype(name);
  require_of_plugin(dtype.has_value(),
                    "the descriptor's dtype '{}' is no storage type, such as u8 or f16", name);
  return *dtype;
}

// A block or an element is held in memory whole, on every thread.
constexpr std::uint64_t largest_block = std::uint64_t{1} << 24;
constexpr std::uint64_t widest_element = 1024;

template <class Spec>
void check_names(const google::protobuf::RepeatedPtrField<Spec>& specs, std::string_view what) {
  for (const Spec& spec : specs) {
    require_of_plugin(!spec.name().empty(), "every {} needs a name", what);
    require_of_plugin(find_named(specs, spec.name()) == &spec, "the {} '{}' is declared twice",
                      what, spec.name());
  }
}

void check_attributes(const google::protobuf::RepeatedPtrField<registry::Attribute>& attributes) {
  check_names(attributes, "attribute");
  for (const registry::Attribute& attribute : attributes) {
    require_of_plugin(attribute.keys().empty() || attribute.kind() == registry::Attribute::MAP,
                      "the attribute '{}' has keys, so its kind must be MAP", attribute.name());
    check_attributes(attribute.keys());
  }
}

void check_reference(const LayoutSpec& layout, const std::string& name) {
  const registry::Attribute* found = find_named(layout.attributes(), name);
  require_of_plugin(
      name.empty() || (found != nullptr && found->kind() == registry::Attribute::UNSIGNED),
      "'{}' is no number, and no UNSIGNED attribute of the layout", name);
}

void check_by_row(const LayoutSpec& layout, const registry::ByRow& rule) {
  require_of_plugin(rule.bits() != "all" && rule.element_bits() != "all" &&
                        !(rule.cross_rows() && rule.has_rows()),
                    "in by_row, bits cannot be \"all\", and cross_rows takes no rows");
  for (const auto& quantity : {rule.rows(), rule.columns(), rule.bits(), rule.element_bits()}) {
    if (names_attribute(quantity)) {
      check_reference(layout, quantity);
    }
  }
}

void check_part(const LayoutSpec& layout, const PartSpec& part) {
  std::ranges::for_each(part.dtype(), read_dtype);
  check_by_row(layout, part.by_row());
  require_of_plugin(part.type().empty() || !part.dtype().empty(),
                    "the part '{}' has a type but no dtype", part.name());
  if (part.has_block_bytes()) {
    require_of_plugin(layout.block_elements() != 0,
                      "the part '{}' has block_bytes, so set block_elements", part.name());
    require_of_plugin(part.block_bytes() != 0 && part.block_bytes() <= largest_block,
                      "the block_bytes of '{}' must be from 1 to {}", part.name(), largest_block);
  }
  if (part.has_per_index_in() || part.has_per_coordinate_in()) {
    const PartSpec* other = find_named(layout.parts(), counted_by(part));
    require_of_plugin(other != nullptr && !other->may_be_absent(),
                      "the part '{}' is counted by '{}', which must be a required part",
                      part.name(), counted_by(part));
  }
}

void check_layout(const LayoutSpec& layout) {
  require_of_plugin(!layout.parts().empty(), "a layout needs at least one part");
  require_of_plugin(!layout.has_max_rank() || layout.min_rank() <= layout.max_rank(),
                    "min_rank is above max_rank");
  require_of_plugin(layout.block_elements() <= largest_block, "block_elements must be at most {}",
                    largest_block);
  check_names(layout.parts(), "part");
  check_reference(layout, layout.axis_attribute());
  for (const PartSpec& part : layout.parts()) {
    check_part(layout, part);
  }
  check_attributes(layout.attributes());
}

void check_descriptor(const Descriptor& descriptor) {
  require_of_plugin(!descriptor.id.empty(), "the descriptor has no id");
  try {
    for (const auto& [format, name] : descriptor.aliases) {
      require_of_plugin(!format.empty() && !name.empty(), "an alias needs a format and a name");
    }
    if (descriptor.kind == PluginKind::Layout) {
      check_layout(descriptor.message->layout());
    } else if (descriptor.kind == PluginKind::Type) {
      require_of_plugin(descriptor.type.bits != 0 && descriptor.type.bits <= widest_element,
                        "bits must be from 1 to {}", widest_element);
    }
  } catch (const Error& error) {
    fail(error.kind(), "the descriptor of {} is wrong: {}", descriptor.id, error.cause());
  }
}

Descriptor read_profile(std::shared_ptr<const registry::Profile> message) {
  const registry::Profile& profile = *message;
  for (const std::string& feature : profile.required_features()) {
    if (feature != "by_row") {
      fail(ErrorKind::Unsupported,
           "{} requires the feature '{}', which this version lacks; upgrade ztconvert",
           profile.id(), feature);
    }
  }
  Descriptor descriptor{
      .id = profile.id(),
      .aliases =
          map_to_vector(profile.aliases(), [](auto& it) { return Alias(it.format(), it.name()); }),
      .message = std::move(message)};
  if (profile.has_type()) {
    descriptor.kind = PluginKind::Type;
    descriptor.type = {.dtype = read_dtype(profile.type().dtype()),
                       .bits = profile.type().bits(),
                       .integral = profile.type().integral()};
  } else if (profile.has_encoding()) {
    descriptor.kind = PluginKind::Encoding;
  } else if (!profile.has_layout()) {
    fail(ErrorKind::Plugin, "the descriptor of '{}' needs a layout, a type or an encoding",
         profile.id());
  }
  check_descriptor(descriptor);
  return descriptor;
}

}  // namespace

const LayoutSpec& Profile::layout() const { return descriptor->message->layout(); }

const std::string& counted_by(const PartSpec& part) {
  return part.has_per_index_in() ? part.per_index_in() : part.per_coordinate_in();
}

bool names_attribute(const std::string& quantity) {
  return !quantity.empty() && quantity != "all" && !parse_number<std::uint64_t>(quantity);
}

Descriptor parse_descriptor(std::string_view text, bool strict) {
  require_of_plugin(!text.starts_with("\xff\xfe") && !text.starts_with("\xfe\xff"),
                    "the descriptor is in UTF-16; save it as UTF-8");
  text.remove_prefix(text.starts_with("\xef\xbb\xbf") ? 3 : 0);
  // Protobuf ends a comment only at LF, so one that ends at CR would swallow the fields after it.
  std::string lines(text);
  for (std::size_t at = 0; (at = lines.find('\r', at)) != std::string::npos; ++at) {
    lines[at] = lines[at + 1] == '\n' ? ' ' : '\n';
  }
  FirstError error;
  google::protobuf::TextFormat::Parser parser;
  parser.RecordErrorsTo(&error);
  parser.AllowUnknownField(!strict);
  parser.SetRecursionLimit(deepest_message);
  const auto profile = std::make_shared<registry::Profile>();
  require_of_plugin(parser.ParseFromString(lines, profile.get()) && error.text.empty(),
                    "the descriptor is not a profile in Protobuf's text format: {}", error.text);
  return read_profile(profile);
}

std::vector<Descriptor> registry_descriptors() {
  return map_to_vector(registry_entries, [](std::string_view entry) {
    const auto profile = std::make_shared<registry::Profile>();
    require_of_plugin(profile->ParseFromArray(entry.data(), static_cast<int>(entry.size())),
                      "the built-in registry is damaged; rebuild libzt");
    return read_profile(profile);
  });
}

}  // namespace zt
