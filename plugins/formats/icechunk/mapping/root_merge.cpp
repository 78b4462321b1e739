#include "icechunk/mapping/root_merge.hpp"

#include <array>
#include <functional>

#include "icechunk/mapping/attachments.hpp"
#include "icechunk/mapping/names.hpp"

namespace zt::icechunk {
namespace {

using sdk::Value;
using IsReplaced = std::function<bool(std::string_view name)>;

constexpr std::string_view origin_key = "ztconvert.origin";

// The fields of the origin record that say what one attribute or one tensor means.
struct NamedField {
  std::string_view key;
  bool is_about_tensors;
};
constexpr auto named_fields = std::to_array<NamedField>({{"json", false},
                                                         {"forms", false},
                                                         {"added", false},
                                                         {"tensor_attributes", true},
                                                         {"tensor_forms", true},
                                                         {"splits", true}});

// The entries of `old` in their order, with the values that `given` has for them; then the rest of
// `given`. One that is replaced and has no new value is left out.
Value merge_maps(const Value& old, const Value& given, const IsReplaced& is_replaced = nullptr) {
  Value::Entries entries;
  for (std::size_t i = 0; old.is_map() && i < old.size(); ++i) {
    const std::string key(old.key(i).as_text());
    if (given.contains(key)) {
      entries.emplace_back(key, given[key]);
    } else if (!is_replaced || !is_replaced(key)) {
      entries.emplace_back(key, old.item(i));
    }
  }
  for (std::size_t i = 0; given.is_map() && i < given.size(); ++i) {
    if (const Value key = given.key(i); !old.contains(key.as_text())) {
      entries.emplace_back(key.as_text(), given.item(i));
    }
  }
  return Value::map(entries);
}

// An item is a name, or a map that has one.
Value merge_lists(const Value& old, const Value& given, const IsReplaced& is_replaced) {
  std::vector<Value> items;
  for (std::size_t i = 0; old.is_array() && i < old.size(); ++i) {
    const Value item = old.item(i);
    if (!is_replaced((item.is_map() ? item["name"] : item).as_text())) {
      items.push_back(item);
    }
  }
  for (std::size_t i = 0; given.is_array() && i < given.size(); ++i) {
    items.push_back(given.item(i));
  }
  return Value::array(items);
}

// Either attribute may be stored as JSON text. Null stays null.
Value parse_map(const sdk::Job& job, const Value& stored) {
  Value map = stored.is_text() ? job.parse_json(stored.as_text(), ZT_JSON_TAGGED) : stored;
  if (!map.is_map() && !stored.is_null()) {
    sdk::fail(ZT_ERROR_MALFORMED, "it is no map");
  }
  return map;
}

// The branch's format, order and file layout stand, so writers of different tensors agree on them.
Value merge_origin(const sdk::Job& job, const Value& branch, const Value& model,
                   const IsReplaced& is_attribute_replaced, const IsReplaced& is_tensor_replaced) {
  const Value old = parse_map(job, branch);
  const Value given = parse_map(job, model);
  if (old["version"].as_unsigned() != 1) {
    sdk::fail(ZT_ERROR_MALFORMED, "it has another version");
  }
  Value::Entries changes;
  const auto change = [&](std::string_view key, const Value& content) {
    if (content.size() != 0 || old.contains(key)) {
      changes.emplace_back(key, content);
    }
  };
  for (const auto& [key, is_about_tensors] : named_fields) {
    const IsReplaced& is_replaced = is_about_tensors ? is_tensor_replaced : is_attribute_replaced;
    change(key, old[key].is_map() || given[key].is_map()
                    ? merge_maps(old[key], given[key], is_replaced)
                    : merge_lists(old[key], given[key], is_replaced));
  }
  const Value formats = old["formats"];
  change("formats", merge_maps(merge_maps(formats, given["formats"]), formats));
  const Value merged = merge_maps(old, Value::map(changes));
  // A record is text where it would be nested too deep as a map.
  return branch.is_text() || model.is_text() ? Value::text(merged.to_json(ZT_JSON_TAGGED)) : merged;
}

bool keeps_attributes(const Value& branch, const Value& model) {
  for (std::size_t i = 0; i < branch.size(); ++i) {
    const std::string key(branch.key(i).as_text());
    if (key != attachments_key && key != origin_key && !model.contains(key)) {
      return true;
    }
  }
  return false;
}

}  // namespace

MergedRoot merge_root_attributes(const sdk::Job& job, const Value& branch, const Value& model,
                                 const std::unordered_set<std::string_view>& tensors,
                                 bool keeps_tensors) {
  MergedRoot root;
  Value::Entries merged;
  const auto try_merge = [&](std::string_view key, const auto& merge) {
    try {
      merged.emplace_back(key, merge(branch[key], model[key]));
    } catch (const sdk::Error& error) {
      if (error.kind != ZT_ERROR_MALFORMED) {
        throw;
      }
      if (model.contains(key)) {
        root.dropped.emplace_back(key);
      }
    }
  };
  if (branch.contains(attachments_key)) {
    std::unordered_set<std::string> large;
    for (const std::string_view name : tensors) {
      if (is_attachment(name)) {
        large.insert(unescape(name.substr(attachment_prefix.size())));
      }
    }
    try_merge(attachments_key, [&](const Value& old, const Value& given) {
      return merge_maps(parse_map(job, old), given,
                        [&](std::string_view name) { return large.contains(std::string(name)); });
    });
  }
  const bool needs_origin = keeps_tensors || keeps_attributes(branch, model);
  if (needs_origin && branch.contains(origin_key)) {
    try_merge(origin_key, [&](const Value& old, const Value& given) {
      return merge_origin(
          job, old, given, [&](std::string_view key) { return model.contains(key); },
          [&](std::string_view name) { return tensors.contains(name); });
    });
  }
  root.attributes =
      merge_maps(branch, merge_maps(model, Value::map(merged)),
                 [&](std::string_view key) { return key == origin_key && !needs_origin; });
  return root;
}

}  // namespace zt::icechunk
