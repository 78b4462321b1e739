#include <filesystem>
#include <unordered_set>

#include "base/context.hpp"
#include "base/fail.hpp"
#include "base/part.hpp"
#include "base/text.hpp"
#include "base/text_index.hpp"
#include "base/value.hpp"
#include "source/state.hpp"
#include "store/folder.hpp"
#include "store/url.hpp"

namespace zt {
namespace {

// Only what every format agrees on. A sink refuses the names that its own format cannot hold.
void check_name_is_text(std::string_view name, std::string_view what) {
  if (!is_utf8(name)) {
    reject("Name", "{} '{}' is not valid UTF-8", what, printable(name));
  }
}

// A provider checks what it must before it allocates. This makes the result the same for all.
void check_value(const Limits& limits, const Value& value, std::uint64_t depth) {
  if (const auto text = value.as_text()) {
    check_limit(limits, &Limits::string_bytes, text->size(), "the length of a string");
  }
  if (!value.is_map() && !value.is_array()) {
    return;
  }
  check_limit(limits, &Limits::depth, depth, "its nesting");
  check_limit(limits, value.is_map() ? &Limits::keys : &Limits::array_items, value.size(),
              value.is_map() ? "the count of keys in a map" : "the length of an array");
  for (const auto& entry : value.entries()) {
    check_value(limits, entry.first, depth + 1);
  }
  // A packed array is flat, and none of its strings is longer than all of them.
  const PackedArray* packed = ValueStorage::packed(value);
  if (packed == nullptr || (!packed->ends.empty() && packed->items.size() > limits.string_bytes)) {
    for (std::size_t i = 0; i < value.size(); ++i) {
      check_value(limits, value.item(i), depth + 1);
    }
  }
}

void check_attribute(const Limits& limits, std::string_view key, const Value& value) {
  check_limit(limits, &Limits::string_bytes, key.size(), "the length of an attribute's key");
  check_name_is_text(key, "the attribute key");
  try {
    check_value(limits, value, 1);
  } catch (const Error& error) {
    throw error.with_cause(fmt::format("the attribute '{}': {}", key, error.cause()));
  }
}

void check_bytes(const PartInfo& part) {
  const auto& [store, offset, length] = part.location;
  if (!store) {
    if (!part.reader && part.length > 0) {
      fail(ErrorKind::InvalidInput, "part '{}' has neither a location nor a reader", part.name);
    }
    return;
  }
  if (part.encoding.empty() && length != part.length) {
    fail(ErrorKind::InvalidInput, "part '{}' has {} bytes, but its location has {}", part.name,
         part.length, length);
  }
  if (!within(offset, length, store->size())) {
    reject("BlobBounds", "{}", describe_shortfall(store->size(), offset, length));
  }
}

void check_parts(const TensorInfo& tensor) {
  if (tensor.parts.empty()) {
    reject("Schema", "it has no part");
  }
  std::vector<std::string_view> names;
  for (const PartInfo& part : tensor.parts) {
    check_name_is_text(part.name, "the part name");
    in_part(tensor, part, [&] { check_bytes(part); });
    names.push_back(part.name);
  }
  std::ranges::sort(names);
  if (const auto duplicate = std::ranges::adjacent_find(names); duplicate != names.end()) {
    reject("Name", "it has two parts named '{}'", *duplicate);
  }
}

std::string_view file_of(const TensorInfo& tensor) {
  const bool located = !tensor.parts.empty() && tensor.parts[0].location.store;
  return located ? std::string_view(tensor.parts[0].location.store->path()) : "";
}

const std::string& owner_of(const Catalog& catalog, const Location* location) {
  const auto owns = [&](const TensorInfo& tensor) {
    return std::ranges::any_of(tensor.parts,
                               [&](auto& part) { return &part.location == location; });
  };
  return std::ranges::find_if(catalog.tensors, owns)->name;
}

// More than tied weights and compression give a real model.
constexpr std::uint64_t free_ratio = 64;

std::uint64_t saturated_sum(std::uint64_t a, Checked b) {
  return checked_add(a, b).value_or(UINT64_MAX);
}

std::uint64_t length_of(const TensorInfo& tensor) {
  std::uint64_t length = 0;
  for (const PartInfo& part : tensor.parts) {
    length = saturated_sum(length, tensor.unreadable.empty() ? part.length : 0);
  }
  return length;
}

// The size of a repository's folder, since a catalog does not name the files of chunks. It has
// enough if they cannot be measured: it is remote, or it may refer to files elsewhere.
std::uint64_t repository_bytes(const Context& context, const std::string& root,
                               std::uint64_t enough) {
  namespace fs = std::filesystem;
  std::error_code error;
  const std::string path = scheme_of(root) == "file" ? file_url_path(root) : root;
  fs::recursive_directory_iterator entry(path, fs::directory_options::skip_permission_denied,
                                         error);
  std::uint64_t bytes = error || !context.allowed_urls.empty() ? enough : 0;
  for (; bytes < enough && entry != end(entry); entry.increment(error)) {
    check_cancelled(context);
    const std::uint64_t size = entry->file_size(error);
    bytes = saturated_sum(bytes, error ? 0 : size);
  }
  return bytes;
}

}  // namespace

void validate_attributes(const Context& context, const Value& attributes) {
  if (!attributes.is_null() && !attributes.is_map()) {
    reject("Schema", "its attributes are not a map");
  }
  check_limit(context.limits, &Limits::keys, attributes.size(), "the count of attributes");
  for (const auto& [key, value] : attributes.entries()) {
    if (!key.is_text()) {
      reject("Schema", "the attribute key {} is not text", to_json(key));
    }
    check_attribute(context.limits, *key.as_text(), value);
  }
}

void validate_new_key(std::string_view key) {
  if (key == "ztconvert.origin" || key == "ztconvert.attachments") {
    misuse("the key {} is ztconvert's own", key);
  }
}

void validate_tensor(const Context& context, const TensorInfo& tensor) {
  check_limit(context.limits, &Limits::string_bytes, tensor.name.size(),
              "the length of a tensor's name");
  check_name_is_text(tensor.name, "the tensor name");
  in_tensor(tensor.name, [&] {
    check_limit(context.limits, &Limits::rank, tensor.shape.size(), "its rank");
    if (!element_count(tensor.shape)) {
      reject("Shape", "its shape overflows: the dimensions multiply to more than 2^64");
    }
    validate_attributes(context, tensor.attributes);
    if (tensor.unreadable.empty()) {
      check_parts(tensor);
      vocabulary_of(context).check(tensor);
    }
  });
}

std::vector<const TensorInfo*> sort_by_name(const Catalog& catalog) {
  std::vector<const TensorInfo*> sorted = pointers_by_name(catalog.tensors);
  const auto name = [](const TensorInfo* tensor) { return std::string_view(tensor->name); };
  if (const auto duplicate = std::ranges::adjacent_find(sorted, {}, name);
      duplicate != sorted.end()) {
    const std::string_view first = file_of(*duplicate[0]);
    const std::string_view second = file_of(*duplicate[1]);
    const std::string where = first != second && !first.empty() && !second.empty()
                                  ? fmt::format(", in {} and in {}", first, second)
                                  : "";
    reject("NameCollision", "two tensors are named '{}'{}", name(*duplicate), where);
  }
  return sorted;
}

std::vector<const Location*> sort_by_place(const Catalog& catalog) {
  std::vector<const Location*> sorted;
  for (const TensorInfo& tensor : catalog.tensors) {
    for (const PartInfo& part : tensor.parts) {
      if (tensor.unreadable.empty() && part.location.store && part.location.length > 0) {
        sorted.push_back(&part.location);
      }
    }
  }
  if (!std::ranges::is_sorted(sorted, {}, place_of)) {
    std::ranges::sort(sorted, {}, place_of);
  }
  const auto overlap = std::ranges::adjacent_find(sorted, [](const Location* a, const Location* b) {
    return a->store == b->store && place_of(a) != place_of(b) && a->offset + a->length > b->offset;
  });
  if (overlap != sorted.end() && !catalog.views) {
    in_file(overlap[0]->store->path(), [&] {
      reject("BlobOverlap",
             "the bytes of tensor '{}' ({} from {}) overlap those of '{}' ({} from {})",
             owner_of(catalog, overlap[0]), overlap[0]->length, overlap[0]->offset,
             owner_of(catalog, overlap[1]), overlap[1]->length, overlap[1]->offset);
    });
  }
  return sorted;
}

void limit_expansion(const Context& context, Catalog& catalog) {
  std::uint64_t attached = 0;
  for (const Attachment& attachment : catalog.attachments) {
    attached = saturated_sum(attached, attachment.location.length);
  }
  std::uint64_t total = attached;
  for (const TensorInfo& tensor : catalog.tensors) {
    total = saturated_sum(total, length_of(tensor));
  }
  const std::uint64_t limit = context.limits.expanded_bytes;
  const std::uint64_t enough = ceil_div(total - std::min(total, limit), free_ratio);
  const bool repository = catalog.kind == SourceKind::Repository;
  std::unordered_set<std::string_view> paths;
  std::uint64_t stored = 0;
  for_each_store(catalog, [&](const Store& file) {
    stored = saturated_sum(stored, paths.insert(file.path()).second ? file.size() : 0);
  });
  if (stored < enough && repository) {
    stored = std::max(stored, repository_bytes(context, catalog.root, enough));
  }
  if (stored >= enough) {
    return;
  }
  const std::uint64_t free = stored * free_ratio;
  check_limit(context.limits, &Limits::expanded_bytes, attached - std::min(attached, free),
              "what its attachments expand to");
  Error error =
      Error(
          ErrorKind::LimitExceeded,
          fmt::format("the checkpoint expands {} stored bytes to {}, past the limit expanded_bytes",
                      stored, total))
          .with_remedy("limit", fmt::format("expanded_bytes={}", total - free));
  const auto refusal =
      std::make_shared<const Error>(repository ? error.with_remedy("allow_url", "PREFIX") : error);
  std::uint64_t room = limit + free - attached;
  for (TensorInfo& tensor : catalog.tensors) {
    if (const std::uint64_t length = length_of(tensor); length <= room) {
      room -= length;
    } else {
      tensor.unreadable = error.cause();
      tensor.refusal = refusal;
    }
  }
}

}  // namespace zt
