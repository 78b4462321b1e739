// The only file of the library that sees Protobuf.
#include "profiles/descriptor.hpp"

#include <google/protobuf/io/tokenizer.h>
#include <google/protobuf/text_format.h>

#include <array>

#include "base/fail.hpp"
#include "profile.pb.h"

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

template <class Repeated, class Convert>
auto convert_each(const Repeated& items, const Convert& convert) {
  std::vector<decltype(convert(items[0]))> result;
  result.reserve(items.size());
  for (const auto& item : items) {
    result.push_back(convert(item));
  }
  return result;
}

DType read_dtype(const std::string& name) {
  const std::optional<DType> dtype = parse_dtype(name);
  if (!dtype) {
    fail(ErrorKind::Plugin, "the descriptor's dtype '{}' is no storage type, such as u8 or f16",
         name);
  }
  return *dtype;
}

PartSpec read_part_spec(const registry::Part& part) {
  PartSpec spec{.name = part.name(),
                .dtypes = convert_each(part.dtype(), read_dtype),
                .type = part.type(),
                .may_be_absent = part.may_be_absent()};
  if (part.has_block_bytes()) {
    spec.length = PartSpec::Length::Block;
    spec.bytes = part.block_bytes();
  } else if (part.has_tensor_bytes()) {
    spec.length = PartSpec::Length::Tensor;
    spec.bytes = part.tensor_bytes();
  } else if (part.per_element()) {
    spec.length = PartSpec::Length::Element;
  } else if (part.has_per_index_in()) {
    spec.length = PartSpec::Length::Index;
    spec.counted_by = part.per_index_in();
  } else if (part.has_per_coordinate_in()) {
    spec.length = PartSpec::Length::Coordinate;
    spec.counted_by = part.per_coordinate_in();
  }
  return spec;
}

AttributeSpec read_attribute(const registry::Attribute& attribute) {
  static_assert(static_cast<int>(AttributeSpec::Kind::Map) == registry::Attribute::Kind_MAX);
  AttributeSpec spec{
      .name = attribute.name(),
      .kind = static_cast<AttributeSpec::Kind>(attribute.kind()),
      .may_be_absent = attribute.may_be_absent(),
      .choices = convert_each(attribute.integer(), [](auto item) { return Value::integer(item); }),
      .keys = convert_each(attribute.keys(), read_attribute)};
  spec.choices.insert(spec.choices.end(), attribute.text().begin(), attribute.text().end());
  if (attribute.has_minimum()) {
    spec.minimum = attribute.minimum();
  }
  return spec;
}

LayoutSpec read_layout(const registry::Layout& layout) {
  return {.parts = convert_each(layout.parts(), read_part_spec),
          .attributes = convert_each(layout.attributes(), read_attribute),
          .block_elements = layout.block_elements(),
          .blocks_cross_rows = layout.blocks_cross_rows(),
          .min_rank = layout.min_rank(),
          .max_rank = layout.has_max_rank() ? layout.max_rank() : SIZE_MAX};
}

Alias read_alias(const registry::Alias& alias) { return {alias.format(), alias.name()}; }

Descriptor read_profile(std::shared_ptr<const registry::Profile> message) {
  const registry::Profile& profile = *message;
  if (!profile.required_features().empty()) {
    fail(ErrorKind::Unsupported,
         "{} requires the feature '{}', which this version lacks; upgrade ztconvert", profile.id(),
         profile.required_features(0));
  }
  Descriptor descriptor{.id = profile.id(),
                        .summary = profile.summary(),
                        .aliases = convert_each(profile.aliases(), read_alias),
                        .message = std::move(message)};
  if (profile.has_layout()) {
    descriptor.layout = read_layout(profile.layout());
  } else if (profile.has_type()) {
    descriptor.kind = ProfileKind::Type;
    descriptor.type = {.dtype = read_dtype(profile.type().dtype()),
                       .bits = profile.type().bits(),
                       .integral = profile.type().integral()};
  } else if (profile.has_encoding()) {
    descriptor.kind = ProfileKind::Encoding;
  } else {
    fail(ErrorKind::Plugin, "the descriptor of '{}' needs a layout, a type or an encoding",
         profile.id());
  }
  check_descriptor(descriptor);
  return descriptor;
}

}  // namespace

Descriptor parse_descriptor(std::string_view text, UnknownFields unknown) {
  if (text.starts_with("\xff\xfe") || text.starts_with("\xfe\xff")) {
    fail(ErrorKind::Plugin, "the descriptor is in UTF-16; save it as UTF-8");
  }
  text.remove_prefix(text.starts_with("\xef\xbb\xbf") ? 3 : 0);
  // Protobuf ends a comment only at LF, so one that ends at CR would swallow the fields after it.
  std::string lines(text);
  for (std::size_t at = 0; (at = lines.find('\r', at)) != std::string::npos; ++at) {
    lines[at] = lines[at + 1] == '\n' ? ' ' : '\n';
  }
  FirstError error;
  google::protobuf::TextFormat::Parser parser;
  parser.RecordErrorsTo(&error);
  parser.AllowUnknownField(unknown == UnknownFields::Ignore);
  parser.SetRecursionLimit(deepest_message);
  const auto profile = std::make_shared<registry::Profile>();
  if (!parser.ParseFromString(lines, profile.get()) || !error.text.empty()) {
    fail(ErrorKind::Plugin, "the descriptor is not a profile in Protobuf's text format: {}",
         error.text);
  }
  return read_profile(profile);
}

std::vector<Descriptor> registry_descriptors() {
  return convert_each(registry_entries, [](std::string_view entry) {
    const auto profile = std::make_shared<registry::Profile>();
    if (!profile->ParseFromArray(entry.data(), static_cast<int>(entry.size()))) {
      fail(ErrorKind::Plugin, "the built-in registry is damaged; rebuild libzt");
    }
    return read_profile(profile);
  });
}

}  // namespace zt
