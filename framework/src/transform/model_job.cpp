#include "transform/model_job.hpp"

#include <unordered_map>

#include "base/fail.hpp"
#include "base/value.hpp"
#include "source/state.hpp"

struct zt_edit {
  const zt::Context& context;
  zt::Catalog catalog;
  std::unordered_map<std::string, std::size_t> positions{};  // of the tensors that were not dropped
};

namespace zt {
namespace bridge {
namespace {

// A tensor in the place of another lies in the same file, if the format goes by that.
void put_tensor(zt_edit* edit, const zt_tensor_handle* handle) {
  TensorInfo tensor = *handle->tensor;
  validate_tensor(edit->context, tensor);
  // It may be a slice of another's bytes, or come from a source that has such.
  edit->catalog.views |= std::ranges::any_of(
      tensor.parts, [](const PartInfo& part) { return part.location.store != nullptr; });
  std::vector<TensorInfo>& tensors = edit->catalog.tensors;
  if (const auto [known, is_new] = edit->positions.emplace(tensor.name, tensors.size()); is_new) {
    tensors.push_back(std::move(tensor));
  } else {
    tensor.origin = tensors[known->second].origin;
    tensor.native_reversed = tensors[known->second].native_reversed;
    tensors[known->second] = std::move(tensor);
  }
}

auto position_of(zt_edit* edit, zt_str name) {
  const auto found = edit->positions.find(std::string(view(name)));
  if (found == edit->positions.end()) {
    fail(ErrorKind::NotFound, "there is no tensor '{}'", view(name));
  }
  return found;
}

void drop_tensor(zt_edit* edit, zt_str name) { edit->positions.erase(position_of(edit, name)); }

void set_importance(zt_edit* edit, zt_str name, const zt_tensor_handle* weights) {
  edit->catalog.tensors[position_of(edit, name)->second].importance = weights->tensor;
}

void set_attribute(zt_edit* edit, zt_str key, const zt_value* value) {
  validate_new_key(view(key));
  validate_attributes(edit->context, Value::map({{view(key), value_of(value)}}));
  Value& all = edit->catalog.attributes;
  all = value != nullptr ? with_entry(all, view(key), value->value) : without_entry(all, view(key));
}

void set_attachment(zt_edit* edit, zt_str name, const zt_value* bytes) {
  std::vector<Attachment>& all = edit->catalog.attachments;
  const auto found = std::ranges::find(all, view(name), &Attachment::name);
  if (bytes == nullptr) {
    all.erase(found, found + (found != all.end() ? 1 : 0));
    return;
  }
  check_name(view(name));
  require_of_plugin(name.size != 0 && bytes->value.as_text(),
                    "an attachment needs a name, and text or bytes");
  const std::string path(view(name));
  // GCC 12 miscompiles the assignment of a braced list to a conditional expression.
  Attachment& attachment = found != all.end() ? *found : all.emplace_back();
  attachment = {path, locate_in_memory(text_of(bytes->value), path)};
}

void add_loss(zt_edit* edit, zt_str kind, zt_str what, bool needs_consent) {
  edit->catalog.losses.push_back({std::string(view(kind)), std::string(view(what)), needs_consent});
}

}  // namespace

const zt_edit_api edit_api = {sizeof(zt_edit_api),    guarded<put_tensor>,     guarded<drop_tensor>,
                              guarded<set_attribute>, guarded<set_attachment>, guarded<add_loss>,
                              guarded<set_importance>};

}  // namespace bridge

ModelJob::ModelJob(const Source& model, const Entry& plugin, const Options& given)
    : zt_job{model.context(), {resolve_options(plugin.options, given, plugin.name)}, true} {
  lend(model);
  for (const auto& [name, text] : given) {
    if (find_named(plugin.options, name)->type == ZT_OPTION_INPUT) {
      inputs_[text] = nullptr;
    }
  }
}

const zt_source* ModelJob::lend(const Source& source) {
  return &sources_.emplace_back(zt_source{source});
}

const zt_source* ModelJob::open(std::string_view path) {
  const auto named = inputs_.find(path);
  require_of_plugin(named != inputs_.end(),
                    "the plugin tried to open '{}', which no option names as an input", path);
  if (named->second == nullptr) {
    named->second = lend(Source::open(path, {}, context));
  }
  return named->second;
}

Value ModelJob::query(zt_error* (*slot)(void*, const zt_job*, const zt_source*, zt_value**),
                      void* self) const {
  zt_value* answer = nullptr;
  bridge::check(slot != nullptr ? slot(self, this, input(), &answer) : nullptr);
  return bridge::take(answer);
}

Source ModelJob::edit(const std::function<zt_error*(zt_edit*)>& call) const {
  zt_edit edit{context, input()->source.catalog()};
  Catalog& catalog = edit.catalog;
  for (const TensorInfo& tensor : catalog.tensors) {
    edit.positions.emplace(tensor.name, edit.positions.size());
  }
  bridge::check(call(&edit));

  std::erase_if(catalog.tensors, [&](const TensorInfo& tensor) {
    const auto kept = edit.positions.find(tensor.name);
    return kept == edit.positions.end() || &catalog.tensors[kept->second] != &tensor;
  });
  for (const auto& [path, opened] : inputs_) {
    if (opened != nullptr) {
      const Catalog& other = opened->source.catalog();
      std::ranges::copy(other.input_files, std::back_inserter(catalog.input_files));
      std::ranges::copy(other.losses, std::back_inserter(catalog.losses));
    }
  }
  return SourceState::derive(input()->source, std::move(catalog));
}

std::vector<Value> query_runtimes(const Source& source,
                                  decltype(zt_runtime::experts) zt_runtime::* slot) {
  std::vector<Value> items;
  ask_runtimes(source, slot, [&](const zt_runtime& runtime, const ModelJob& job) {
    std::ranges::copy(items_of(job.query(runtime.*slot, runtime.self)), std::back_inserter(items));
  });
  return items;
}

bool is_claimed(const Source& source, std::string_view name) {
  bool claimed = false;
  ask_runtimes(source, &zt_runtime::claims, [&](const zt_runtime& runtime, const ModelJob& job) {
    const bool asked = !claimed && (name.empty() || name == runtime.name);
    bridge::check(asked ? runtime.claims(runtime.self, &job, job.input(), &claimed) : nullptr);
  });
  return claimed;
}

Source check_change(bool merges, const Source& source) {
  const zt_change change = {sizeof(zt_change), merges, !merges, {}, {}};
  ask_runtimes(source, &zt_runtime::check_change,
               [&](const zt_runtime& runtime, const ModelJob& job) {
                 bridge::check(runtime.check_change(runtime.self, &job, job.input(), &change));
               });
  return source;
}

}  // namespace zt
