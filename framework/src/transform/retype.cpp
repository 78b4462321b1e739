// The steps that give tensors a float type, and the one that follows any change of type.
#include <fmt/format.h>
#include <boost/regex.hpp>
#include <cctype>

#include "base/part.hpp"
#include "base/text.hpp"
#include "base/value.hpp"
#include "compute/computation.hpp"
#include "profile.pb.h"
#include "profiles/rules.hpp"
#include "transform/model_job.hpp"
#include "transform/steps.hpp"

namespace zt {
namespace {

// "q4_k" for "vendor.q4_k/1".
std::string short_name(std::string_view id) {
  id.remove_prefix(id.find('.') + 1);
  return std::string(id.substr(0, id.find('/')));
}

// Finds a type that stands as a word in a file's name, with any suffix of a mixture: "q4_k_m".
boost::regex type_pattern(const Context& context) {
  auto names = map_to_vector(entries(context.plugins, PluginKind::Recipe), &Entry::name);
  std::ranges::transform(vocabulary_of(context).ids(), std::back_inserter(names), short_name);
  std::erase_if(names, [](const std::string& name) { return !glob_matches("*[0-9]*", name); });
  std::ranges::sort(names, std::greater(), &std::string::size);
  return boost::regex(
      fmt::format(R"((?<![^-_.])(\Q{}\E|bf16|fp?(16|32|64)|fp8)(_([sml]|xl|moe))?(?=[-_.]))",
                  fmt::join(names, R"(\E|\Q)")));
}

// The last type in the name gives way, and the new one is spelled in its manner.
std::string retyped(std::string name, const boost::regex& types, std::string type) {
  const std::string lower = to_lower(name);
  std::size_t at = 0;
  std::size_t length = 0;
  for (boost::sregex_iterator match(lower.begin(), lower.end(), types), end; match != end;
       ++match) {
    at = match->position();
    length = match->length();
  }
  if (lower.compare(at, 2, "fp") == 0 && parse_dtype(type) && type[0] == 'f') {
    type.insert(1, "p");
  }
  if (name.compare(at, length, lower, at, length) != 0) {
    std::ranges::transform(type, type.begin(), [](unsigned char c) { return std::toupper(c); });
  }
  return length != 0 ? name.replace(at, length, type) : name;
}

// Puts `type` into each file's name that states a type, such as "model-Q8_0.EXT", where the origin
// record has it under the key "name".
Value with_names(const Value& entry, const boost::regex& types, const std::string& type) {
  std::vector<Value::Entry> entries(entry.entries().begin(), entry.entries().end());
  for (auto& [key, item] : entries) {
    item = key.as_text() == "name" && item.is_text()
               ? Value(retyped(std::string(*item.as_text()), types, type))
               : with_names(item, types, type);
  }
  if (!entry.is_array() || entry.item_kind() != Value::Kind::Null) {
    return entry.is_map() ? Value::map(std::move(entries)) : entry;
  }
  return map_to_array(items_of(entry),
                      [&](const Value& item) { return with_names(item, types, type); });
}

// Its layout, or the type of its elements if it is dense.
std::string_view type_of(const TensorInfo& tensor) {
  if (tensor.layout != "dense" || tensor.parts.empty()) {
    return tensor.layout;
  }
  const PartInfo& part = tensor.parts.front();
  return part.type.empty() ? to_string(part.dtype) : std::string_view(part.type);
}

// The type that most elements of the matrices have, or of all tensors if there is no matrix.
std::string_view main_type(const Source& source) {
  std::map<std::string_view, std::pair<double, double>> counts;
  for (const TensorInfo& tensor : source.catalog().tensors) {
    auto& [in_matrices, in_others] = counts[type_of(tensor)];
    (tensor.shape.size() > 1 ? in_matrices : in_others) += static_cast<double>(elements_of(tensor));
  }
  const auto most = std::ranges::max_element(counts, {}, [](auto& row) { return row.second; });
  return most != counts.end() ? most->first : "";
}

// Gives the tensors that `wanted` picks another float type, but for those that a runtime keeps
// wide. An unreadable one is left for whoever needs its bytes to refuse.
Source make_floats(const Source& source, const ElementType& type, std::string_view verb,
                   TypeChange& change, const std::function<bool(const TensorInfo&)>& wanted) {
  auto kept = change.stays_packed ? change.packed : std::set<std::string>();
  if (change.follows_runtimes) {
    std::ranges::transform(query_runtimes(source, &zt_runtime::keep_wide),
                           std::inserter(kept, kept.end()), text_of);
  }
  Catalog catalog = source.catalog();
  bool changed = false;
  for (std::size_t i = 0; i < catalog.tensors.size(); ++i) {
    const TensorInfo& tensor = source.catalog().tensors[i];
    if (tensor.unreadable.empty() && !kept.contains(tensor.name) && wanted(tensor)) {
      change.float_type = type.name();
      changed |= in_tensor(tensor.name, [&] { return give_float_type(source, catalog, i, type); });
      changed |= was_quantized(source.context(), change, tensor);
    }
  }
  if (!changed) {
    warn_of_no_change(source, fmt::format("{} to {}", verb, type.name()));
  }
  return SourceState::derive(source, std::move(catalog));
}

}  // namespace

bool was_quantized(const Context& context, const TypeChange& change, const TensorInfo& tensor) {
  const Vocabulary& vocabulary = vocabulary_of(context);
  const bool may_be = !change.packed.empty() && float_part(vocabulary, tensor) != nullptr;
  bool found = is_quantized(vocabulary, tensor);
  for_each_input(tensor, [&](const TensorInput& input) {
    found = found || (may_be && is_quantized(vocabulary, *input.tensor));
    return !found;
  });
  return found;
}

// It keeps the attributes that neither layout gives a meaning.
void retype(const Context& context, TensorInfo& tensor, TensorInfo result) {
  Value merged = tensor.attributes;
  for (const std::string& id : {tensor.layout, result.layout}) {
    const Profile& layout = require_profile(vocabulary_of(context), PluginKind::Layout, id);
    for (const registry::Attribute& spec : layout.layout().attributes()) {
      merged = without_entry(merged, spec.name());
    }
  }
  merged = with_entries(merged, result.attributes);
  result.attributes = merged.size() != 0 ? merged : Value();
  result.native_type.clear();
  result.native_reversed = tensor.native_reversed;
  result.origin = tensor.origin;
  tensor = std::move(result);
}

bool give_float_type(const Source& source, Catalog& catalog, std::size_t index,
                     const ElementType& type) {
  const auto tensor = SourceState::share(source, source.catalog().tensors[index]);
  const PartInfo* part = float_part(vocabulary_of(source.context()), *tensor);
  const bool differs = part == nullptr || part->dtype != type.dtype || part->type != type.type;
  if (differs) {
    retype(source.context(), catalog.tensors[index], cast(source.context(), tensor, type));
  }
  return differs;
}

void warn_of_no_change(const Source& source, std::string_view request) {
  warn(source.context(), fmt::format("{}: {} has nothing to do: no tensor changes its type",
                                     source.catalog().path, request));
}

Step dequantize_step(const Context& context, std::string_view type, TypeChange& change) {
  const std::optional<DType> dtype = parse_dtype(float_type_name(type));
  if (dtype != DType::F32 && dtype != DType::F16 && dtype != DType::BF16) {
    misuse({"cast", std::string(type)},
           "dequantizing gives f32, f16 or bf16, not '{}'; a cast may follow it", type);
  }
  return [&, target = choose_float_type(context, type)](const Source& source) {
    return make_floats(source, target, "dequantizing", change,
                       std::bind_front(was_quantized, std::cref(context), std::cref(change)));
  };
}

Step cast_step(const Context& context, std::string_view type, TypeChange& change) {
  return [&, target = choose_float_type(context, type)](const Source& source) {
    return make_floats(source, target, "the cast", change, [&](const TensorInfo& tensor) {
      if (tensor.layout == "dense" && !interprets(vocabulary_of(context), tensor)) {
        warn(context, fmt::format("tensor '{}' is not cast, since its type {} is unknown",
                                  tensor.name, tensor.parts.at(0).type));
      }
      return float_part(vocabulary_of(context), tensor) != nullptr;
    });
  };
}

Step update_types_step(const TypeChange& change) {
  return [&](Source source) {
    const Source& before = change.before.value_or(source);
    const zt_change told = {sizeof(zt_change), false, true, bridge::str(change.float_type),
                            bridge::str(change.recipe)};
    const auto update = [&](const zt_runtime& runtime, ModelJob& job, zt_edit* edit) {
      return runtime.update_types(runtime.self, &job, job.lend(before), job.input(), &told, edit);
    };
    source = edit_by_runtimes(source, &zt_runtime::update_types, update);
    const std::string_view type = change.recipe.empty() ? main_type(source) : change.recipe;
    if (source.catalog().origin["formats"].size() == 0 ||
        (change.recipe.empty() && type == main_type(before))) {
      return source;
    }
    Catalog catalog = source.catalog();
    catalog.origin = with_names(catalog.origin, type_pattern(source.context()), short_name(type));
    return SourceState::derive(source, std::move(catalog));
  };
}

}  // namespace zt
