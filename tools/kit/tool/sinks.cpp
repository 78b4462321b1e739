// The checks of a sink: whatever it accepts must come back from its provider.
#include <cmath>
#include <filesystem>
#include <map>

#include "base/part.hpp"
#include "base/text.hpp"
#include "kit/tool/entries.hpp"
#include "kit/tool/report.hpp"
#include "kit/tool/samples.hpp"
#include "kit/tool/self_test/trial.hpp"
#include "kit/tool/steps.hpp"
#include "origin/record.hpp"
#include "store/folder.hpp"
#include "zt/convert.hpp"
#include "zt/sdk/tensor.hpp"

namespace zt::kit {
namespace {

using Kind = Value::Kind;
using Tensors = std::vector<TensorInfo>;
using Entries = std::vector<Value::Entry>;

Tensors of_each_type() {
  Tensors tensors;
  for (std::size_t i = 0; i < sdk::dtypes.size(); ++i) {
    tensors.push_back(made_up(std::string(sdk::dtypes[i].name), {3, 5}, static_cast<DType>(i)));
  }
  for (const auto& [type, length] : {std::pair("f8_e4m3fn", 12), {"f4_e2m1", 6}, {"bool", 12}}) {
    tensors.push_back(
        {type, {3, 4}, "dense", {}, {holding({.type = type}, std::string(length, 1))}});
  }
  return tensors;
}

Tensors of_each_shape() {
  return {made_up("one byte", {1}, DType::I8),
          made_up("scalar", {}, DType::F32),
          made_up("empty", {0, 8}, DType::F32),
          made_up("longer than a piece", {1031, 601}, DType::F32),
          made_up("odd", {7}, DType::F16),
          made_up("rank 4", {2, 3, 4, 5}, DType::F32),
          made_up("rank 5", {2, 1, 3, 2, 5}, DType::F32),
          made_up("wide", {1, 65539}, DType::F16),
          made_up("empty last", {4, 0}, DType::F32)};
}

Tensors of_each_name() {
  Tensors tensors;
  for (const std::string& name :
       {std::string("z"), std::string("a \"b\" \\c"), std::string("\u6a21\u578b"),
        std::string(60, 'n'), std::string(300, 'n'), std::string("a/b")}) {
    tensors.push_back(made_up(name, {2, 4}, DType::F32));
  }
  tensors.push_back(tensors[0]);
  tensors.back().name = "tied";
  return tensors;
}

// In an order that is not that of their names, sizes or types.
Tensors many(std::size_t count) {
  Tensors tensors;
  for (std::size_t i = 0; i < count; ++i) {
    tensors.push_back(made_up(fmt::format("block.{}.weight", i * 7 % count), {1 + (i % 3), 32},
                              i % 2 == 0 ? DType::F16 : DType::F32));
  }
  return tensors;
}

// The attributes that try each claim of `holds`. What a sink does not claim is the host's to carry.
std::vector<std::pair<std::string_view, Entries>> attributes_by_claim() {
  const Value one = Value::integer(1);
  return {{"text and the order of keys",
           {{"z", "last"},
            {"empty", ""},
            {"a", "\"\\\n\u00e9"},
            {"nul", std::string("a\0b", 3)},
            {"long", std::string(70'000, 'x')},
            {"\u00e9 k", "v"}}},
          {"numbers",
           {{"least", Value::integer(INT64_MIN)},
            {"most", Value::integer(UINT64_MAX)},
            {"minus", Value::integer(-1)},
            {"tenth", Value::real(0.1)},
            {"whole", Value::real(2)},
            {"infinite", Value::real(INFINITY)},
            {"yes", Value::boolean(true)},
            {"list", Value::array({one, Value::integer(-2)})},
            {"words", Value::array({"a", ""})},
            {"nested", Value::array({Value::array({one}), Value::array({one, one})})}}},
          {"any value",
           {{"null", Value()},
            {"bytes", Value::bytes(as_bytes("\x01\x02"))},
            {"map", Value::map({{"b", one}, {"a", Value::map()}})},
            {"mixed", Value::array({one, "a"})}}},
          {"exact types",
           {{"u8", Value::integer(3, Kind::U8)},
            {"i16", Value::integer(-3, Kind::I16)},
            {"u32", Value::integer(3, Kind::U32)},
            {"i64", Value::integer(3, Kind::I64)},
            {"f32", Value::real(0.1, Kind::F32)},
            {"f64", Value::real(0.5, Kind::F64)},
            {"nan", Value::from_bits(Kind::F32, 0x7fc00123)},
            {"none", Value::array({}, Kind::U16)},
            {"latin", "caf\xe9"}}}};
}

// JSON shows no widths, and a long text may differ only far from its start.
std::string contrast(const Value& given, const Value& found) {
  const std::string first = abridged_json(given);
  const std::string second = abridged_json(found);
  const auto traits = [](const Value& value) {
    const Value form = form_of(value, true);
    return fmt::format("{}, {} bytes of JSON{}", to_string(value.kind()), to_json(value).size(),
                       form.is_null() ? "" : ", in the form " + abridged_json(form));
  };
  return first != second ? fmt::format("{} came back as {}", first, second)
                         : fmt::format("{} ({}) came back as another value ({})", first,
                                       traits(given), traits(found));
}

// A format with exact types gives a width to a number that states none.
bool is_kept(const Value& given, const Value& found) {
  const Kind kind = given.is_array() ? given.item_kind() : given.kind();
  const bool has_width = kind != Kind::Integer && kind != Kind::Float && kind != Kind::Null;
  return has_width ? found == given : found.equivalent(given);
}

void require_same_map(const Value& found, const Value& given) {
  for (const auto& [key, value] : given.entries()) {
    const Value* back = found.find(text_of(key));
    if (back == nullptr || !is_kept(value, *back)) {
      finding("the attribute '{}': {}; does the sink's `holds` promise too much?", text_of(key),
              back == nullptr ? "it is gone" : contrast(value, *back));
    }
  }
  if (found.size() != given.size()) {
    finding("{} attributes came back as {}", given.size(), found.size());
  }
}

void require_same_order(std::string_view what, const std::vector<std::string>& found,
                        const std::vector<std::string>& given) {
  if (const auto [is, should] = std::ranges::mismatch(found, given); is != found.end()) {
    finding("'{}' came back in the place of '{}'; does the sink's `holds` promise the order of {}?",
            *is, *should, what);
  }
}

void require_same_attachments(const Catalog& found, const Catalog& given) {
  for (const auto& [name, location] : given.attachments) {
    const Attachment* back = find_named(found.attachments, name);
    if (back == nullptr || read_all(back->location) != read_all(location)) {
      finding("the attachment '{}' {}", name, back == nullptr ? "is gone" : "has other bytes");
    }
  }
}

// Of the parts that lie in a file as they are.
void require_placed_as_asked(const Source& back, const ConvertOptions& options) {
  std::map<const Store*, std::uint64_t> shards;
  for (const Part& part : parts_of(back)) {
    const auto& [file, offset, length] = part.info().location;
    if (file && options.alignment != 0 && offset % options.alignment != 0) {
      finding("it says that it `aligns`, but put a part at offset {}", offset);
    }
    const std::uint64_t bytes = shards[file.get()] += length;
    if (file && options.max_shard_size != 0 && bytes > options.max_shard_size) {
      finding("a shard has {} or more bytes of tensors", bytes);
    }
  }
}

class SinkTrials {
 public:
  SinkTrials(const Subject& subject, Context context, const Entry& entry)
      : subject_(subject),
        context_(std::move(context)),
        entry_(entry),
        sink_(entry.load<zt_sink>()) {
    context_.allowed_losses.clear();
  }

  void run() {
    step("types", [&] { try_tensors(of_each_type()); });
    step("shapes", [&] { try_tensors(of_each_shape()); });
    step("names", [&] { try_tensors(of_each_name()); });
    step("many tensors, and none", [&] {
      write_and_read("many tensors", {.tensors = many(sink_.repository ? 26 : 260)});
      write_and_read("no tensor", {});
    });
    step("layouts", [&] { try_tensors(of_each_layout()); });
    for (const auto& claim : attributes_by_claim()) {
      if (holds(ZT_HOLDS_ATTRIBUTES)) {
        step(fmt::format("attributes: {}", claim.first), [&] { try_attributes(claim.second); });
      }
    }
    step("folders", [&] { write_and_read("a folder", {.tensors = many(5)}, {}, true); });
    step("attachments", [&] { try_attachments(); });
    if (sink_.shards) {
      step("shards", [&] { try_shards(); });
    }
    if (sink_.aligns) {
      step("alignment", [&] {
        write_and_read("an alignment of 8192", {.tensors = many(5)}, {.alignment = 8192});
      });
    }
    for (const OptionInfo& option : entry_.options) {
      for (const std::string& value : values_near_default(option)) {
        const Options given = {{option.name, value}};
        step("the option " + spelled(given),
             [&] { write_and_read(spelled(given), {.tensors = many(5)}, {.options = given}); });
      }
    }
  }

 private:
  bool holds(zt_holds what) const { return (sink_.holds & what) != 0; }

  bool is_read() const {
    return find_entry(context_.plugins, PluginKind::Provider, entry_.name) != nullptr;
  }

  // To refuse is a sink's right, but then nothing was tested.
  void step(const std::string& name, const std::function<void()>& body) {
    refused_.clear();
    taken_ = 0;
    check_with_note(entry_.name + ": " + name, [&] {
      body();
      if (refused_.empty() && !is_read()) {
        return std::string("nothing reads it back");
      }
      return refused_.empty()
                 ? ""
                 : fmt::format("it refuses {}{}", taken_ == 0 ? "all: " : "", join(refused_, 4));
    });
  }

  // The plugin's own, those with an alias in the format, and some of ours with several parts.
  Tensors of_each_layout() const {
    const Vocabulary& vocabulary = vocabulary_of(context_);
    std::set<std::string> ids = {"gguf.q8_0/1", "zt.mx/1", "zt.quant_group/1"};
    for (const Value& item : items_of(subject_.module().summary()["layouts"])) {
      ids.insert(profile_id(item));
    }
    Tensors tensors;
    for (const std::string& id : vocabulary.ids()) {
      const Value described = vocabulary.describe(id);
      if (text_of(described["kind"]) == "layout" &&
          (ids.contains(id) || described["aliases"][entry_.name].is_text())) {
        for (TensorInfo& tensor : samples_of(context_, id, ids.contains(id))) {
          tensor.name = fmt::format("{}.{}", id.substr(0, id.find('/')), tensors.size());
          tensors.push_back(std::move(tensor));
        }
      }
    }
    tensors.push_back({"unknown layout",
                       {4, 6},
                       "nobody.q4/1",
                       Value::map({{"group", Value::integer(6)}, {"by", "row"}}),
                       {holding({.name = "scales", .dtype = DType::F16}, noise(8, 1)),
                        holding({.name = "codes"}, noise(13, 2))}});
    tensors.push_back(made_up("with attributes", {4}, DType::F32));
    tensors.back().attributes = Value::map({{"note", "kept"}, {"step", Value::integer(7)}});
    return tensors;
  }

  void try_tensors(const Tensors& tensors) {
    const auto names = join(map_to_vector(tensors, &TensorInfo::name), 3);
    if (write_and_read("the tensors " + names, {.tensors = tensors})) {
      return;
    }
    refused_.clear();
    const auto taken = filtered(tensors, [&](const TensorInfo& tensor) {
      return write_and_read(fmt::format("'{}'", tensor.name.substr(0, 40)), {.tensors = {tensor}});
    });
    write_and_read("the tensors that it takes of " + names, {.tensors = taken});
  }

  void try_attributes(const Entries& entries) {
    const auto write = [&](const std::string& what, const Entries& some) {
      return write_and_read(what, {.tensors = many(1), .attributes = Value::map(some)});
    };
    if (!write("all attributes at once", entries)) {
      refused_.clear();
      write("the attributes that it takes", filtered(entries, [&](const Value::Entry& entry) {
              return write(to_json(entry.first), {entry});
            }));
    }
  }

  // A format for keeping gets one that is too large for its attributes as a tensor.
  void try_attachments() {
    const std::size_t large = sink_.repository || !holds(ZT_HOLDS_FILES) ? 70'000 : 17U << 20;
    const Catalog model{
        .tensors = many(1),
        .attachments = {{"config.json", holding({}, "{}").location},
                        {"tokenizer.model", holding({}, noise(large, 1)).location}}};
    write_and_read("attachments in a file", model);
    write_and_read("attachments in a folder", model, {}, true);
  }

  void try_shards() {
    for (const bool folder : {false, true}) {
      Catalog model{.tensors = many(12)};
      model.attributes =
          holds(ZT_HOLDS_ATTRIBUTES) ? Value::map({{"name", "in shards"}}) : Value::map();
      write_and_read(folder ? "shards of 600 bytes in a folder" : "shards of 600 bytes", model,
                     {.max_shard_size = 600}, folder);
    }
  }

  // Nothing if the sink refuses it.
  std::optional<ConvertReport> write_and_read(const std::string& what, Catalog catalog,
                                              ConvertOptions options = {}, bool as_folder = false) {
    const std::string folder = fmt::format("{}/sink-{}/", subject_.scratch, ++outputs_);
    const std::string path =
        folder +
        (as_folder ? "out/" : "model" + (entry_.extensions.empty() ? "" : entry_.extensions[0]));
    std::filesystem::create_directories(folder);
    report(Tag::Input, what + (subject_.keeps ? "; in " + folder : ""));
    const Source model(std::move(catalog), context_);
    if (subject_.keeps) {
      convert(model, folder + "input.zt", {.sync = false});
    }
    options.format = entry_.name;
    options.sync = false;
    std::optional<ConvertReport> written;
    try {
      written = convert(model, path, options);
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::Unsupported && error.kind() != ErrorKind::InvalidInput) {
        throw;
      }
      refused_.push_back(what);
      return std::nullopt;
    }
    ++taken_;
    if (options.max_shard_size != 0 && written->files.size() < 2) {
      finding("it says that it `shards`, but wrote {} bytes to one file", written->tensor_bytes);
    }
    if (is_read()) {
      // A folder must be recognized too, if anything tells its format.
      const bool detects = as_folder && !entry_.extensions.empty();
      compare(Source::open(as_folder ? path : written->files.at(0).path,
                           {.format = detects ? "" : entry_.name}, context_),
              model, options);
    }
    return written;
  }

  void compare(const Source& back, const Source& model, const ConvertOptions& options) const {
    const Catalog& found = back.catalog();
    const Catalog& given = model.catalog();
    require_same_tensors(back, model);
    require_same_attachments(found, given);
    require_placed_as_asked(back, options);
    for (const TensorInfo& tensor : given.tensors) {
      const Value attributes = back.tensor(tensor.name).info().attributes;
      if (attributes.size() + tensor.attributes.size() > 0 &&
          !attributes.equivalent(tensor.attributes)) {
        finding("the attributes of the tensor '{}': {}; does the sink's `holds` promise too much?",
                tensor.name, contrast(tensor.attributes, attributes));
      }
    }
    if (holds(ZT_HOLDS_ATTRIBUTES | ZT_HOLDS_TENSOR_ORDER)) {
      require_same_order("tensors", map_to_vector(found.tensors, &TensorInfo::name),
                         map_to_vector(given.tensors, &TensorInfo::name));
    }
    const bool may_add_keys = options.alignment != 0 || !options.options.empty();
    if (holds(ZT_HOLDS_ATTRIBUTES) && !may_add_keys) {
      const auto key_of = [](const Value::Entry& entry) { return text_of(entry.first); };
      require_same_map(found.attributes, given.attributes);
      require_same_order("keys", map_to_vector(found.attributes.entries(), key_of),
                         map_to_vector(given.attributes.entries(), key_of));
    }
  }

  const Subject& subject_;
  Context context_;
  const Entry& entry_;
  zt_sink sink_;
  unsigned outputs_ = 0;
  unsigned taken_ = 0;
  std::vector<std::string> refused_;
};

}  // namespace

void check_what_a_sink_holds(const Subject& subject, const Context& context, const Entry& sink) {
  SinkTrials(subject, context, sink).run();
}

}  // namespace zt::kit
