#include "runtimes/common/architectures/descriptors.hpp"

#include <google/protobuf/descriptor.pb.h>
#include <google/protobuf/dynamic_message.h>
#include <google/protobuf/io/tokenizer.h>
#include <google/protobuf/text_format.h>

#include <algorithm>

namespace zt::architectures {
namespace {

namespace pb = google::protobuf;

#include "embedded.inc"

// The text format needs reflection, which the lite classes lack. The pool is this object's own.
class TextParser : pb::io::ErrorCollector {
 public:
  TextParser() {
    pb::FileDescriptorSet files;
    files.ParseFromArray(schema.data(), static_cast<int>(schema.size()));
    prototype_ =
        factory_.GetPrototype(pool_.BuildFile(files.file(0))->FindMessageTypeByName("Family"));
  }

  Family parse(std::string_view text) {
    const std::unique_ptr<pb::Message> message(prototype_->New());
    pb::TextFormat::Parser parser;
    parser.RecordErrorsTo(this);
    Family family;
    if (!parser.ParseFromString(std::string(text), message.get()) ||
        !family.ParseFromString(message->SerializeAsString())) {
      sdk::fail(ZT_ERROR_MALFORMED, "it is no descriptor of an architecture: ", error_);
    }
    if (family.model_types_size() > 0 &&
        (family.architecture().empty() || family.class_name().empty())) {
      sdk::fail(ZT_ERROR_MALFORMED,
                "a descriptor with model_types needs an architecture and a class_name");
    }
    return family;
  }

 private:
  void AddError(int line, pb::io::ColumnNumber /*column*/, const std::string& message) override {
    error_ = error_.empty() ? sdk::concat("line ", line + 1, ": ", message) : error_;
  }

  pb::DescriptorPool pool_;
  pb::DynamicMessageFactory factory_;
  const pb::Message* prototype_;
  std::string error_;
};

bool is_same(const Setting& a, const Setting& b) {
  return a.name() == b.name() && (!a.name().empty() || a.key() == b.key());
}

bool is_same(const Tensor& a, const Tensor& b) {
  return a.transformers() == b.transformers() && a.has_variant() == b.has_variant() &&
         a.variant() == b.variant();
}

template <class Item>
void merge_items(pb::RepeatedPtrField<Item>& items, const pb::RepeatedPtrField<Item>& later) {
  for (const Item& item : later) {
    const auto known = std::find_if(items.begin(), items.end(),
                                    [&](const Item& old) { return is_same(old, item); });
    (known != items.end() ? *known : *items.Add()).MergeFrom(item);
  }
}

}  // namespace

Descriptors::Descriptors(const sdk::Job& job) {
  TextParser parser;
  for (const auto& entry : sdk::entries_of(sdk::architecture_files(job))) {
    const std::string& path = entry.first;
    const std::string file = path.substr(path.rfind('/') + 1);
    all_.push_back({file.substr(0, file.rfind('.')), path,
                    sdk::add_error_context(&sdk::Error::path, path,
                                           [&] { return parser.parse(entry.second.as_text()); })});
  }
  for (const auto& [name, text] : embedded) {
    all_.push_back({std::string(name), "", parser.parse(text)});
  }
}

void Descriptors::inherit(Family& family, const Descriptor& from,
                          std::set<const Descriptor*>& seen) const {
  if (!seen.insert(&from).second) {
    return;
  }
  for (const std::string& name : from.family.extends()) {
    const auto base = std::ranges::find_if(all_, [&](const Descriptor& other) {
      return other.name == name && (name != from.name || &other > &from);
    });
    if (base == all_.end()) {
      sdk::fail(ZT_ERROR_MALFORMED, "the descriptor '", from.name, "' extends '", name,
                "', and there is none of that name");
    }
    inherit(family, *base, seen);
  }
  Family rest = from.family;
  rest.clear_settings();
  rest.clear_tensors();
  family.clear_model_types();
  family.clear_when();
  family.MergeFrom(rest);
  merge_items(*family.mutable_settings(), from.family.settings());
  merge_items(*family.mutable_tensors(), from.family.tensors());
}

Descriptor Descriptors::complete(const Descriptor& descriptor) const {
  Descriptor result{descriptor.name, descriptor.path, {}};
  std::set<const Descriptor*> seen;
  inherit(result.family, descriptor, seen);
  return result;
}

sdk::Value list_architectures(const sdk::Job& job) try {
  const Descriptors descriptors(job);
  std::vector<sdk::Value> items;
  for (const auto& [name, path, family] : descriptors.all()) {
    if (family.model_types_size() > 0) {
      items.push_back(sdk::Value::map(
          {{"name", sdk::Value::text(name)},
           {"model_types",
            sdk::hint_names({family.model_types().begin(), family.model_types().end()})},
           {"architecture", sdk::Value::text(family.architecture())},
           {"path", path.empty() ? sdk::Value() : sdk::Value::text(path)}}));
    }
  }
  return sdk::Value::array(items);
} catch (const sdk::Error& error) {
  return sdk::Value::array({sdk::Value::map(
      {{"path", sdk::Value::text(error.path)}, {"error", sdk::Value::text(error.cause)}})});
}

}  // namespace zt::architectures
