// The reading half of the origin record. Every field is a hint: another tool may have edited the
// file since, so what no longer applies is passed over.

#include "base/context.hpp"
#include "base/fail.hpp"
#include "base/text_index.hpp"
#include "base/value.hpp"
#include "origin/record.hpp"

namespace zt {
namespace {

// Each costs a pass over the tensors.
constexpr std::size_t most_formats = 64;

// The position of each name in an array of them, which must outlive it.
TextIndex ranks_in(const Value& names) {
  std::vector<std::string_view> texts(names.item_kind() == Value::Kind::Text ? names.size() : 0);
  for (std::size_t i = 0; i < texts.size(); ++i) {
    texts[i] = ValueStorage::packed(names)->string(i);
  }
  return TextIndex(std::move(texts));
}

// A stable sort by key(item), which is computed once for each.
template <class Item, class Key>
void sort_by(std::vector<Item>& items, const Key& key) {
  std::size_t position = 0;
  auto order =
      map_to_vector(items, [&](const Item& item) { return std::pair(key(item), position++); });
  if (!std::ranges::is_sorted(order)) {
    std::ranges::sort(order);
    items = map_to_vector(order, [&](const auto& rank) { return std::move(items[rank.second]); });
  }
}

Value exact(const Value& stored) { return with_form(stored["value"], stored["form"]); }

// Text that is no JSON stays as it is.
Value from_json_fallback(const Context& context, Value value) {
  if (value.is_text()) {
    catch_error(ErrorKind::Malformed,
                [&] { value = parse_json(*value.as_text(), context.limits, JsonTags::Exact); });
  }
  return value;
}

// Runs `body` on the map in one of our two attributes.
template <class Body>
void consume(const Context& context, Catalog& catalog, std::string_view key, const char* loss,
             const Body& body) {
  if (const Value* found = catalog.attributes.find(key)) {
    const Value map = from_json_fallback(context, *found);
    use_or_lose(context, catalog, loss, fmt::format("the attribute '{}'", key),
                [&] { map.is_map() ? body(map) : fail(ErrorKind::Malformed, "it is damaged"); });
    catalog.attributes = without_entry(catalog.attributes, key);
  }
}

void restore_attachments(const Value& files, Catalog& catalog) {
  std::vector<Attachment> attachments;
  for (const auto& [name, bytes] : files.entries()) {
    if (!name.as_text() || !bytes.as_text()) {
      fail(ErrorKind::Malformed, "it must map names to bytes");
    }
    const std::string path(*name.as_text());
    check_name(path);
    attachments.push_back({path, locate_in_memory(std::string(*bytes.as_text()), path)});
  }
  std::ranges::sort(attachments, {}, &Attachment::name);
  catalog.attachments = std::move(attachments);
}

void restore_attributes(const Context& context, const Value& record, Catalog& catalog) {
  const TextIndex added = ranks_in(record["added"]);
  const TextIndex as_json = ranks_in(record["json"]);
  std::vector<Value::Entry> entries;
  entries.reserve(catalog.attributes.size());
  for (const auto& [key, value] : catalog.attributes.entries()) {
    const std::string_view name = key.as_text().value_or("");
    if (name != origin_key && added[name] == SIZE_MAX) {
      const Value parsed = as_json[name] != SIZE_MAX ? from_json_fallback(context, value) : value;
      entries.emplace_back(key, with_form(parsed, record["forms"][name]));
    }
  }
  const TextIndex order = ranks_in(record["keys"]);
  sort_by(entries, [&](const Value::Entry& e) { return order[e.first.as_text().value_or("")]; });
  catalog.attributes = Value::map(std::move(entries));
}

void restore_tensors(const Context& context, const Value& record, Catalog& catalog) {
  const auto attributes_of = [&](const TensorInfo& tensor) {
    const Value all = exact(record["tensor_attributes"][tensor.name]);
    if (!all.is_map()) {
      return with_form(tensor.attributes, record["tensor_forms"][tensor.name]);
    }
    // What the file itself says wins: its type may have been changed.
    return with_entries(all, tensor.attributes);
  };
  for (TensorInfo& tensor : catalog.tensors) {
    tensor.attributes = attributes_of(tensor);
  }
  join_parts(context, record["splits"], attributes_of, catalog.tensors);
  if (record["tensors"].is_array()) {
    const TextIndex order = ranks_in(record["tensors"]);
    sort_by(catalog.tensors, [&](const TensorInfo& tensor) {
      return std::pair(order[tensor.name], std::string_view(tensor.name));
    });
  }
}

// The provider's own entry and hints describe the file as it is, so they outrank stored ones.
void restore_hints(const Value& record, Catalog& catalog) {
  Value formats = catalog.origin["formats"];
  for (const auto& [key, stored] : record["formats"].entries()) {
    const std::string_view format = key.as_text().value_or("");
    if (format == catalog.format) {
      continue;
    }
    if (const Value entry = exact(stored["entry"]); !entry.is_null()) {
      formats = with_entry(formats, format, entry);
    }
    const TextIndex names = ranks_in(stored["tensors"]);
    const Value hints = exact(stored["hints"]);
    for (TensorInfo& tensor : catalog.tensors) {
      if (const std::size_t index = names[tensor.name]; index < hints.size()) {
        tensor.origin = with_entry(tensor.origin, format, hints.item(index));
      }
    }
  }
  const Value first = record["format"].is_text() ? record["format"] : catalog.format;
  catalog.origin = Value::map({{"format", first}, {"formats", formats}});
}

}  // namespace

void check_version(const Value& found, std::uint64_t known) {
  if (found.as_unsigned() != known) {
    fail(ErrorKind::Unsupported, "it has version {}, which needs a newer ztconvert",
         to_json(found));
  }
}

void use_or_lose(const Context& context, Catalog& catalog, const char* kind, std::string_view what,
                 const std::function<void()>& body) try {
  body();
} catch (const Error& error) {
  if (error.kind() == ErrorKind::LimitExceeded) {
    throw;
  }
  catalog.losses.push_back({kind, fmt::format("{} ({})", what, error.cause())});
  warn(context, fmt::format("{}: cannot use {}", catalog.path, catalog.losses.back().what));
}

void restore_catalog(const Context& context, Catalog& catalog) {
  const auto own = [&](const Value& hint) {
    return hint.is_null() ? Value() : Value::map({{catalog.format, hint}});
  };
  catalog.origin = Value::map({{"format", catalog.format}, {"formats", own(catalog.origin)}});
  for (TensorInfo& tensor : catalog.tensors) {
    tensor.origin = own(tensor.origin);
  }

  consume(context, catalog, attachments_key, "attachments",
          [&](const Value& files) { restore_attachments(files, catalog); });
  consume(context, catalog, origin_key, "origin", [&](const Value& record) {
    check_version(record["version"], origin_version);
    if (record["formats"].size() > most_formats) {
      fail(ErrorKind::Malformed, "it has entries for {} formats", record["formats"].size());
    }
    restore_attributes(context, record, catalog);
    restore_tensors(context, record, catalog);
    restore_hints(record, catalog);
  });
  restore_attachment_tensors(context, catalog);
}

}  // namespace zt
