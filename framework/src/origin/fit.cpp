// The writing half of the origin record.

#include "base/containers.hpp"
#include "base/text.hpp"
#include "base/text_index.hpp"
#include "base/value.hpp"
#include "origin/record.hpp"
#include "profiles/rules.hpp"

namespace zt {
namespace {

using Kind = Value::Kind;

// What ZT_HOLDS_NUMBERS covers.
bool is_numbers_or_text(const Value& value) {
  if (!value.is_array()) {
    const bool fits = !value.is_integer() || value.as_signed() || value.as_unsigned();
    return fits && !value.is_null() && !value.is_map() && value.kind() != Kind::Bytes;
  }
  if (value.item_kind() != Kind::Null) {
    return value.item_kind() != Kind::Bytes;
  }
  const auto is_such = [](const Value& item) {
    return item.is_array() && is_numbers_or_text(item);
  };
  return std::ranges::all_of(items_of(value), is_such);
}

bool is_loose_text(const Value& value) {
  return value.is_text() || (value.as_text() && !is_utf8(*value.as_text()));
}

bool can_hold(zt_holds holds, const Value& value) {
  if ((holds & ZT_HOLDS_ANY_VALUE) != 0) {
    return true;
  }
  if (value.is_text()) {
    return (holds & ZT_HOLDS_EXACT_TYPES) != 0 || is_utf8(*value.as_text());
  }
  return (holds & ZT_HOLDS_NUMBERS) != 0 && is_numbers_or_text(value);
}

// A .zt without a record has bytes where its source had text that was not UTF-8. This gives such a
// string, or array of strings, as text again; and any other value as it is.
Value with_loose_text(const Value& value) {
  if (!value.is_array()) {
    return is_loose_text(value) ? with_form(value, "text") : value;
  }
  for (std::size_t i = 0; i < value.size(); ++i) {
    if (!is_loose_text(value.item(i))) {
      return value;
    }
  }
  return value.size() > 0 ? with_form(value, "[text") : value;
}

// The text that stands for a value in a format that cannot hold it.
std::string to_json_fallback(const Value& value) { return write_json(value, {}, JsonTags::Exact); }

// 1 for a scalar or a packed array.
std::size_t depth_of(const Value& value) {
  std::size_t deepest = 0;
  for (std::size_t i = 0; value.item_kind() == Kind::Null && i < value.size(); ++i) {
    deepest = std::max(deepest, depth_of(value.item(i)));
  }
  return deepest + 1;
}

using Entries = std::vector<Value::Entry>;

// A record that is nested deeper goes as text, to stay within every format's depth.
constexpr std::size_t deepest_record = 24;
// The attachments that an archive has in its metadata. Each commit repeats a repository's.
constexpr std::uint64_t inline_bytes = 16U << 20;
constexpr std::uint64_t inline_bytes_per_commit = 64U << 10;

// With its form, since it may pass through any format.
Value exactly(const Value& value) {
  const Value form = form_of(value, true);
  return form.is_null() ? Value::map({{"value", value}})
                        : Value::map({{"value", value}, {"form", form}});
}

// The entries and hints of every format but `own`.
Value foreign_hints(const Catalog& catalog, std::string_view own) {
  struct Hints {
    Value entry;
    ArrayBuilder names;
    ArrayBuilder hints;
  };
  std::map<std::string_view, Hints> formats;
  for (const auto& [format, entry] : catalog.origin["formats"].entries()) {
    formats[*format.as_text()].entry = entry;
  }
  for (const TensorInfo& tensor : catalog.tensors) {
    for (const auto& [format, hint] : tensor.origin.entries()) {
      formats[*format.as_text()].names.add(tensor.name);
      formats[*format.as_text()].hints.add(hint);
    }
  }
  formats.erase(own);
  Entries others;
  for (auto& [format, hints] : formats) {
    others.emplace_back(format, Value::map({{"entry", exactly(hints.entry)},
                                            {"tensors", std::move(hints.names).finish()},
                                            {"hints", exactly(std::move(hints.hints).finish())}}));
  }
  return Value::map(std::move(others));
}

// Tensors that it does not name follow by name, so a sorted model needs none.
Value tensor_order(const Catalog& catalog) {
  const bool sorted = std::ranges::is_sorted(catalog.tensors, {}, &TensorInfo::name);
  return sorted ? Value::array({}) : map_to_array(catalog.tensors, &TensorInfo::name);
}

class Fitter {
 public:
  Fitter(const Context& context, const Catalog& catalog, const SinkTraits& sink,
         const FitOptions& options)
      : context_(context),
        catalog_(catalog),
        sink_(sink),
        options_(options),
        first_format_(catalog.origin["format"].as_text().value_or(catalog.format)) {
    // .zt goes through them by name several times, which is fastest if they lie so in memory.
    const auto sorted = [&] {
      return map_to_vector(pointers_by_name(catalog.tensors), [](auto* t) { return *t; });
    };
    model_.tensors = sink.format == "zt" ? sorted() : catalog.tensors;
    model_.homecoming = first_format_ == sink.format;
    recorded_ = options.record && holds(ZT_HOLDS_ATTRIBUTES);
    // .zt orders everything by rule, and a format keeps its own order.
    order_matters_ = !model_.homecoming && first_format_ != "zt";
  }

  Model fit() && {
    fit_hints();
    fit_tensor_attributes();
    if (!holds(ZT_HOLDS_PARTS)) {
      fit_parts();
    }
    if (holds(ZT_HOLDS_ATTRIBUTES)) {
      fit_attributes();
      add_defaults();
    } else if (const std::size_t count = catalog_.attributes.size(); count > 0) {
      lose_attributes(fmt::format("{} attributes, which {} cannot hold", count, sink_.format));
    }
    embed_attachments();
    if (recorded_ && needs_record()) {
      add_record();
    }
    model_.attributes = Value::map(std::move(attributes_));
    return std::move(model_);
  }

 private:
  bool holds(zt_holds what) const { return (sink_.holds & what) != 0; }
  void lose_attributes(std::string what) const { options_.lose({"attributes", std::move(what)}); }

  void note(std::string_view field, const Value& content) {
    if (content.size() > 0) {
      record_.emplace_back(field, content);
    }
  }

  // The sink consumes its own hints. A model that is home has no use for the others.
  void fit_hints() {
    model_.origin = catalog_.origin["formats"][sink_.format];
    for (TensorInfo& tensor : model_.tensors) {
      tensor.origin = Value(tensor.origin[sink_.format]);
    }
    if (!model_.homecoming) {
      note("formats", foreign_hints(catalog_, sink_.format));
    }
  }

  void fit_tensor_attributes() {
    Entries carried;
    Entries forms;
    for (TensorInfo& tensor : model_.tensors) {
      if (tensor.attributes.size() == 0) {
        continue;
      }
      const bool split = is_split(context_, sink_, tensor);
      const Value fixed = fixed_attributes(vocabulary_of(context_), tensor.layout);
      if (!split && tensor.attributes.equivalent(fixed)) {
        continue;
      }
      if (split || !holds(ZT_HOLDS_TENSOR_ATTRIBUTES)) {
        carried.emplace_back(tensor.name, exactly(std::exchange(tensor.attributes, fixed)));
      } else if (const Value form = form_of(tensor.attributes, false);
                 !form.is_null() && !holds(ZT_HOLDS_EXACT_TYPES)) {
        forms.emplace_back(tensor.name, form);
      }
    }
    if (!carried.empty() && !recorded_) {
      lose_attributes(fmt::format("the attributes of {} tensors, such as {}", carried.size(),
                                  to_json(carried[0].first)));
    }
    note("tensor_attributes", Value::map(std::move(carried)));
    note("tensor_forms", Value::map(std::move(forms)));
  }

  void fit_parts() {
    const Value splits = split_parts(context_, sink_, model_.tensors);
    if (splits.size() > 0 && !recorded_) {
      lose_attributes(fmt::format("the layouts and shapes of {} tensors, such as {}", splits.size(),
                                  to_json(splits.item(0)["name"])));
    }
    note("splits", splits);
  }

  void fit_attributes() {
    ArrayBuilder as_json;
    Entries forms;
    attributes_.reserve(catalog_.attributes.size() + sink_.default_attributes.size() + 2);
    for (const auto& [key, given] : catalog_.attributes.entries()) {
      if (key.as_text() == origin_key || key.as_text() == attachments_key) {
        fail(ErrorKind::InvalidInput, "the attribute '{}' is reserved", *key.as_text());
      }
      const bool exact = holds(ZT_HOLDS_EXACT_TYPES);
      const bool loose = exact && first_format_ == "zt" && !can_hold(sink_.holds, given);
      const Value value = loose ? with_loose_text(given) : given;
      const bool held = can_hold(sink_.holds, value);
      if (Value form = held && exact ? Value() : form_of(value, order_matters_); !form.is_null()) {
        forms.emplace_back(key, std::move(form));
      }
      if (!held) {
        as_json.add(key);
      }
      attributes_.emplace_back(key, held ? value : to_json_fallback(value));
    }
    const Value keys = std::move(as_json).finish();
    if (keys.size() > 0 && !recorded_) {
      options_.lose({"attributes",
                     fmt::format("the types of {} attributes, such as {}, which become text",
                                 keys.size(), to_json(keys.item(0))),
                     false});
    }
    note("json", keys);
    note("forms", Value::map(std::move(forms)));
  }

  void add_defaults() {
    ArrayBuilder added;
    for (const auto& [key, value] : sink_.default_attributes.entries()) {
      if (!model_.homecoming && catalog_.attributes.find(*key.as_text()) == nullptr) {
        attributes_.emplace_back(key, value);
        added.add(key);
      }
    }
    note("added", std::move(added).finish());
  }

  // They must fit the limits under which the output will be opened, even as base 64.
  void embed_attachments() {
    const bool native = holds(ZT_HOLDS_ANY_VALUE);
    const std::uint64_t largest = context_.limits.string_bytes / 4 * 3;
    std::uint64_t room = native ? context_.limits.metadata_bytes / 2 : largest;
    std::vector<Attachment> attachments = options_.attachments;
    if (holds(ZT_HOLDS_FILES)) {
      room = std::min(room, sink_.repository ? inline_bytes_per_commit : inline_bytes);
      std::ranges::stable_sort(attachments, {},
                               [](const Attachment& a) { return a.location.length; });
    }
    Entries files;
    for (const Attachment& attachment : attachments) {
      const auto& [name, location] = attachment;
      const std::uint64_t cost = location.length + (2 * name.size()) + 32;
      if (holds(ZT_HOLDS_ATTRIBUTES) && cost <= std::min(room, largest)) {
        room -= cost;
        files.emplace_back(name, Value::bytes(as_bytes(read_all(location))));
      } else if (holds(ZT_HOLDS_FILES)) {
        const std::string& stored = model_.tensors.emplace_back(as_tensor(attachment)).name;
        if (find_named(catalog_.tensors, stored) != nullptr) {
          fail_in_tensor(stored, ErrorKind::InvalidInput, "an attachment is stored by that name");
        }
      } else {
        options_.lose({"attachments",
                       fmt::format("the attachment '{}' of {} bytes, which does not fit in the "
                                   "file's metadata (.zt and a folder hold it)",
                                   name, location.length)});
      }
    }
    if (!files.empty()) {
      const Value all = Value::map(std::move(files));
      attributes_.emplace_back(attachments_key, native ? all : to_json_fallback(all));
    }
  }

  bool needs_record() {
    // Where a record is at home in the format, it is worth having for `format` alone.
    if (!record_.empty() || (holds(ZT_HOLDS_ANY_VALUE) && !model_.homecoming)) {
      return true;
    }
    model_.attributes = Value::map(attributes_);
    const bool keys_kept = holds(ZT_HOLDS_KEY_ORDER) || catalog_.attributes.size() < 2;
    return order_matters_ &&
           !(keys_kept && (holds(ZT_HOLDS_TENSOR_ORDER) || options_.keeps_order(model_)));
  }

  void add_record() {
    record_.insert(record_.begin(),
                   {{"version", Value::integer(origin_version)}, {"format", first_format_}});
    if (order_matters_ && !holds(ZT_HOLDS_KEY_ORDER)) {
      note("keys", map_to_array(catalog_.attributes.entries(), &Value::Entry::first));
    }
    if (!model_.homecoming && !holds(ZT_HOLDS_TENSOR_ORDER)) {
      record_.emplace_back("tensors", tensor_order(catalog_));
    }
    const Value record = Value::map(std::move(record_));
    const bool native = holds(ZT_HOLDS_ANY_VALUE) && depth_of(record) <= deepest_record;
    attributes_.emplace_back(origin_key, native ? record : to_json_fallback(record));
  }

  const Context& context_;
  const Catalog& catalog_;
  const SinkTraits& sink_;
  const FitOptions& options_;
  std::string first_format_;
  bool recorded_ = false;
  bool order_matters_ = false;
  Model model_;
  Entries attributes_;
  Entries record_;
};

}  // namespace

Model fit_model(const Context& context, const Catalog& catalog, const SinkTraits& sink,
                const FitOptions& options) {
  return Fitter(context, catalog, sink, options).fit();
}

}  // namespace zt
