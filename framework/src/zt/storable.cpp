#include "zt/storable.hpp"

#include <algorithm>

#include "base/checked.hpp"
#include "base/fail.hpp"
#include "base/text.hpp"
#include "base/value_storage.hpp"
#include "zt/cbor.hpp"
#include "zt/manifest_codec.hpp"
#include "zt/names.hpp"

namespace zt {
namespace {

constexpr std::uint64_t max_alignment = 1U << 30;

// What would be a fault in a file is a limit of the format for whoever writes one.
template <class Check>
void refuse_as_unsupported(const Check& check) {
  try {
    check();
  } catch (const Error& error) {
    throw Error(ErrorKind::Unsupported, error.cause(), error.rule());
  }
}

void check_attributes(const Value& attributes, unsigned depth) {
  if (!attributes.is_null() && !attributes.is_map()) {
    reject("Schema", "attributes must be a map");
  }
  check_attribute_keys(attributes);
  for (const auto& [key, item] : attributes.entries()) {
    // A packed array is flat, and may be a whole tokenizer.
    if (item.is_map() || (item.is_array() && ValueStorage::packed(item) == nullptr)) {
      try {
        CborWriter().value(item, depth);
      } catch (const Error& error) {
        reject(error.rule(), "attribute '{}': {}", *key.as_text(), error.cause());
      }
    }
  }
}

// Readers that multiply from the left refuse an overflow even when a later dimension is 0.
void check_shape(std::span<const std::uint64_t> shape) {
  if (shape.size() > max_rank) {
    reject("Shape", "it has {} dimensions, and .zt allows {}", shape.size(), max_rank);
  }
  if (!element_count({shape.begin(), std::ranges::find(shape, 0U)})) {
    reject("Shape", "the product of its dimensions overflows 64 bits");
  }
}

void check_id(std::string_view id) {
  if (!is_utf8(id)) {
    reject("Schema", "the profile id '{}' is not UTF-8", printable(id));
  }
}

void check_all_but_name(const ManifestObject& object) {
  check_shape(object.shape);
  check_attributes(object.attributes, object_attribute_depth);
  if (object.layout.empty() || object.parts.empty()) {
    reject("Schema", "a .zt object needs a layout and a part");
  }
  check_id(object.layout);
  for (const ManifestPart& part : object.parts) {
    check_zt_name(part.name, "part name");
    check_id(part.type);
    check_id(part.encoding);
  }
  const auto twice = std::ranges::adjacent_find(object.parts, {}, &ManifestPart::name);
  if (twice != object.parts.end()) {
    reject("CborDuplicateKey", "it has two parts named '{}'", twice->name);
  }
}

void keep_if_not_nfc(std::vector<std::string>& names, std::string_view name) {
  if (!is_nfc(name)) {
    names.emplace_back(name);
  }
}

}  // namespace

void check_storable(const ManifestObject& object) {
  refuse_as_unsupported([&] { check_zt_name(object.name, "tensor name"); });
  in_tensor(object.name, [&] { refuse_as_unsupported([&] { check_all_but_name(object); }); });
}

void check_storable_attributes(const Value& file_attributes) {
  refuse_as_unsupported([&] { check_attributes(file_attributes, file_attribute_depth); });
}

std::vector<std::string> keys_not_nfc(const Value& attributes) {
  std::vector<std::string> names;
  for (const auto& [key, item] : attributes.entries()) {
    keep_if_not_nfc(names, *key.as_text());
  }
  return names;
}

std::vector<std::string> names_not_nfc(const ManifestObject& object) {
  std::vector<std::string> names = keys_not_nfc(object.attributes);
  keep_if_not_nfc(names, object.name);
  for (const ManifestPart& part : object.parts) {
    keep_if_not_nfc(names, part.name);
  }
  return names;
}

std::vector<std::string> names_not_nfc(const Manifest& manifest) {
  std::vector<std::string> names = keys_not_nfc(manifest.attributes);
  for (const ManifestObject& object : manifest.objects) {
    std::ranges::move(names_not_nfc(object), std::back_inserter(names));
  }
  return names;
}

std::uint64_t choose_alignment(std::uint64_t wanted) {
  if (wanted % alignment_floor != 0 || wanted > max_alignment) {
    misuse("the alignment of a .zt file is a multiple of {} up to 1 GiB, and {} is not",
           alignment_floor, wanted);
  }
  return wanted == 0 ? canonical_alignment : wanted;
}

}  // namespace zt
