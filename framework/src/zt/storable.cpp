// What a manifest can hold: names and digests (specification, sections 3.4, 3.5 and 7.1), and
// values.

#include "base/fail.hpp"
#include "base/text.hpp"
#include "base/value.hpp"
#include "zt/cbor.hpp"
#include "zt/codec.hpp"

namespace zt {
namespace {

constexpr std::size_t max_name_length = 1024;
constexpr std::size_t max_shard_name_length = 64;
constexpr std::size_t shown_length = 80;

constexpr std::string_view hex_digits = "0123456789abcdef";
constexpr std::string_view algorithm_letters = "0123456789abcdefghijklmnopqrstuvwxyz";
constexpr std::string_view shard_letters =
    "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ._-";

bool is_word_of(std::string_view letters, std::string_view word) {
  return !word.empty() && word.find_first_not_of(letters) == std::string_view::npos;
}

std::string shown(std::string_view text) {
  return printable(text.substr(0, shown_length)) + (text.size() > shown_length ? "..." : "");
}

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

void check_id(std::string_view id) {
  if (!is_utf8(id)) {
    reject("Schema", "the profile id '{}' is not UTF-8", printable(id));
  }
}

void check_all_but_name(const ManifestObject& object) {
  check_zt_shape(object.shape);
  // Readers that multiply from the left refuse an overflow even when a later dimension is 0.
  check_zt_shape({object.shape.begin(), std::ranges::find(object.shape, 0U)});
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

}  // namespace

void check_zt_name(std::string_view name, std::string_view what) {
  const auto refuse = [&](bool wrong, std::string_view fault) {
    if (wrong) {
      reject("Name", "the {} '{}' {}, which .zt does not allow", what, shown(name), fault);
    }
  };
  refuse(name.empty(), "is empty");
  refuse(name.size() > max_name_length, "is longer than 1024 bytes");
  refuse(name.find('\0') != std::string_view::npos, "contains NUL");
  refuse(!is_utf8(name), "is not UTF-8");
}

void check_attribute_keys(const Value& attributes) {
  for (const auto& [key, item] : attributes.entries()) {
    if (!key.is_text()) {
      reject("Schema", "the attribute key {} is not text", shown(to_json(key)));
    }
    check_zt_name(*key.as_text(), "attribute key");
  }
}

void check_shard_name(std::string_view name) {
  if (!is_word_of(shard_letters, name) || name.size() > max_shard_name_length ||
      name.starts_with('.')) {
    reject("ShardName",
           "'{}' is no shard name, which has 1 to {} letters, digits, '.', '_' or '-' and does "
           "not start with '.'",
           shown(name), max_shard_name_length);
  }
}

void check_digest_syntax(std::string_view digest) {
  const std::size_t colon = digest.find(':');
  if (colon == std::string_view::npos || !is_word_of(algorithm_letters, digest.substr(0, colon)) ||
      !is_word_of(hex_digits, digest.substr(colon + 1))) {
    reject("Schema", "the digest '{}' is not ALGORITHM:HEX in lower case", shown(digest));
  }
}

void check_shard(const Shard& shard) {
  check_shard_name(shard.name);
  check_digest_syntax(shard.digest);
  if (shard.size < least_file_size) {
    reject("Schema", "shard '{}' is said to have {} bytes, and a .zt file has at least {}",
           shard.name, shard.size, least_file_size);
  }
}

void check_zt_shape(std::span<const std::uint64_t> shape) {
  if (shape.size() > max_rank) {
    reject("Shape", "it has more than the {} dimensions that .zt allows", max_rank);
  }
  if (!element_count(shape)) {
    reject("Shape", "the product of its dimensions overflows 64 bits");
  }
}

void check_storable(const ManifestObject& object) {
  refuse_as_unsupported([&] { check_zt_name(object.name, "tensor name"); });
  in_tensor(object.name, [&] { refuse_as_unsupported([&] { check_all_but_name(object); }); });
}

void check_storable_attributes(const Value& file_attributes) {
  refuse_as_unsupported([&] { check_attributes(file_attributes, file_attribute_depth); });
}

std::vector<std::string> names_not_nfc(const Value& attributes,
                                       std::span<const ManifestObject> objects) {
  std::vector<std::string> names;
  const auto look_at = [&](std::string_view name) {
    if (!is_nfc(name)) {
      names.emplace_back(name);
    }
  };
  const auto key_of = [](const Value::Entry& entry) { return *entry.first.as_text(); };
  std::ranges::for_each(attributes.entries(), look_at, key_of);
  for (const ManifestObject& object : objects) {
    std::ranges::for_each(object.attributes.entries(), look_at, key_of);
    look_at(object.name);
    std::ranges::for_each(object.parts, look_at, &ManifestPart::name);
  }
  return names;
}

std::uint64_t choose_alignment(std::uint64_t wanted) {
  if (wanted % alignment_floor != 0 || wanted > max_alignment) {
    misuse({"align", "BYTES"},
           "the alignment of a .zt file is a multiple of {} up to 1 GiB, and {} is not",
           alignment_floor, wanted);
  }
  return wanted == 0 ? canonical_alignment : wanted;
}

}  // namespace zt
