#include "icechunk/mapping/document.hpp"

#include "icechunk/mapping/names.hpp"

namespace zt::icechunk {
namespace {

using sdk::Value;

constexpr std::string_view record_key = "ztconvert";
constexpr std::uint64_t record_version = 1;

Value record_in(const Value& json) {
  const Value record = json["attributes"][record_key];
  return record["version"].is_integer() ? record : Value();
}

// In another program's attributes, "$bytes" is a key like any other. Ours are tried first, since
// only the parser of tags allows for the depth that tags and the record add.
Value parse_json(const sdk::Job& job, std::string_view text) {
  try {
    if (text.find(record_key) != std::string_view::npos) {
      if (Value tagged = job.parse_json(text, ZT_JSON_TAGGED); !record_in(tagged).is_null()) {
        return tagged;
      }
    }
  } catch (const sdk::Error& error) {
    if (error.kind != ZT_ERROR_MALFORMED || !record_in(job.parse_json(text)).is_null()) {
      throw;
    }
  }
  return job.parse_json(text);
}

void append_entries(Value::Entries& entries, const Value& map, bool skip_record) {
  entries.reserve(entries.size() + (map.is_map() ? map.size() : 0));
  for (std::size_t i = 0; map.is_map() && i < map.size(); ++i) {
    const Value key = map.key(i);
    if (!skip_record || key.as_text("the name of an attribute") != record_key) {
      entries.emplace_back(key.as_text("the name of an attribute"), map.item(i));
    }
  }
}

}  // namespace

Document parse_document(const sdk::Job& job, std::string_view zarr_json) {
  Document document{parse_json(job, zarr_json), {}, {}};
  if (!document.json.is_map()) {
    sdk::fail(ZT_ERROR_MALFORMED, "its zarr.json is no JSON object");
  }
  document.record = record_in(document.json);
  if (document.is_ours() && document.record["version"].as_signed("version") != record_version) {
    sdk::fail(ZT_ERROR_UNSUPPORTED, "its attribute '", record_key, "' has version ",
              document.record["version"].as_signed(), ", which needs a newer ztconvert");
  }
  append_entries(document.attributes, document.json["attributes"], document.is_ours());
  append_entries(document.attributes, document.record["attributes"], false);
  return document;
}

Document parse_document_leniently(const sdk::Job& job, std::string_view zarr_json) {
  try {
    return parse_document(job, zarr_json);
  } catch (const sdk::Error& error) {
    if (error.kind != ZT_ERROR_MALFORMED && error.kind != ZT_ERROR_UNSUPPORTED) {
      throw;
    }
    return {};
  }
}

std::string name_of(const Path& path, const Document& document) {
  if (path.is_root()) {
    return "array";
  }
  return document.is_ours() ? unescape(path.relative()) : std::string(path.relative());
}

Value with_record(const Value& attributes, Value::Entries record) {
  Value::Entries given;
  append_entries(given, attributes, false);
  Value::Entries plain;
  Value::Entries displaced;
  for (auto& entry : given) {
    (entry.first != record_key && is_utf8(entry.first) ? plain : displaced)
        .push_back(std::move(entry));
  }
  record.emplace(record.begin(), "version", Value::integer(record_version));
  if (!displaced.empty()) {
    record.emplace_back("attributes", Value::map(displaced));
  }
  plain.emplace_back(record_key, Value::map(record));
  return Value::map(plain);
}

std::string document_text(const Value& json) { return json.to_json(ZT_JSON_TAGGED); }

}  // namespace zt::icechunk
