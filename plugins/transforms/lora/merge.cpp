#include "transforms/lora/merge.hpp"

#include <algorithm>
#include <cmath>

#include "common/peft/tensor_checks.hpp"
#include "common/scaled/tensors.hpp"
#include "transforms/lora/embeddings.hpp"
#include "transforms/lora/merged_weight.hpp"

namespace zt::lora {
namespace {

Adapter open_adapter(const sdk::Job& job) {
  const sdk::Value path = job.option("adapter");
  if (path.is_null()) {
    sdk::misuse("lora needs its option 'adapter'");
  }
  const double scale = job.option("scale").as_double();
  if (!std::isfinite(scale)) {
    sdk::misuse("lora's option 'scale' must be a finite number");
  }
  const sdk::Source source = sdk::Source::open(job, path.as_text());
  return sdk::add_error_context(&sdk::Error::path, source.path(),
                                [&] { return read_adapter(job, source, scale); });
}

Changes plan_changes(const BaseModel& base, const Adapter& adapter) {
  Changes changes;
  for (const SavedTensor& saved : adapter.saved) {
    Change& change = changes[base.name_of(saved.name)];
    if (change.saved != nullptr) {
      sdk::fail(ZT_ERROR_MALFORMED, "the adapter holds one tensor twice, as '",
                change.saved->tensor->name, "' and '", saved.tensor->name, "'");
    }
    change.saved = &saved;
  }
  for (const Update& update : adapter.updates) {
    const std::string weight = base.name_of(update.module + ".weight");
    changes[weight].updates.push_back(&update);
    if (update.bias) {
      const std::string bias = base.name_of(update.module + ".bias");
      if (base.find(weight) && !base.find(bias)) {
        sdk::fail(ZT_ERROR_INVALID_INPUT, "lora_bias is set, but the model has no '", bias,
                  "' to add it to");
      }
      changes[bias].bias_update = &update;
    }
  }
  return changes;
}

// PEFT would pass over such tensors in silence.
void require_targeted(const Adapter& adapter) {
  for (const Update& update : adapter.updates) {
    if (!adapter.config.is_target(update.module)) {
      sdk::fail(ZT_ERROR_INVALID_INPUT, "the adapter has tensors for '", update.module,
                "', which its target_modules, exclude_modules or layers_to_transform leave out");
    }
  }
}

void require_fit(const Update& update, const sdk::TensorHandle& weight, bool transposed) {
  const Shape& shape = weight->shape;
  if (shape.size() < 2 || (transposed && shape.size() != 2) || weight.elements() == 0) {
    sdk::fail_tensor(weight->name, ZT_ERROR_INVALID_INPUT, "the adapter updates it, but its shape ",
                     shape_text(shape), " is no matrix; is this the adapter of another model?");
  }
  const std::uint64_t rank = update.a->shape[0];
  const std::uint64_t outputs = shape[transposed ? 1 : 0];
  // A convolution's A has its kernel's dimensions too, and its B a 1 for each of them.
  Shape a = transposed ? Shape{rank, shape[0]} : shape;
  a[0] = rank;
  Shape b(shape.size(), 1);
  b[0] = outputs;
  b[1] = rank;
  require_shape(*update.a, a, *weight);
  require_shape(*update.b, b, *weight);
  if (update.magnitude) {
    Shape magnitude(shape.size(), 1);
    magnitude[1] = outputs;
    require_shape(*update.magnitude, shape.size() == 2 ? Shape{outputs} : magnitude, *weight);
  }
}

// Describes the tensors of the result.
class Merger {
 public:
  Merger(const sdk::Job& job, const BaseModel& base, bool fan_in_fan_out)
      : job_(job), base_(base), fan_in_fan_out_(fan_in_fan_out) {}

  sdk::TensorHandle changed(const std::string& name, const Change& change) const {
    sdk::TensorHandle tensor =
        change.stand_in ? sdk::renamed(change.stand_in, name) : base_.require(name);
    tensor = scaled::is_lifted(*tensor) ? scaled::widened(job_, tensor) : tensor;
    if (change.saved != nullptr) {
      tensor = replaced(tensor, change.saved->tensor, change.may_resize);
    }
    for (const Update* update : change.updates) {
      require_plain_floats(*tensor);
      const bool transposed = is_transposed(*tensor, *update);
      require_fit(*update, tensor, transposed);
      tensor = merged_weight(job_, tensor, *update, transposed, recent_);
    }
    return change.bias_update != nullptr ? merged_bias(tensor, *change.bias_update) : tensor;
  }

 private:
  bool is_transposed(const sdk::Tensor& weight, const Update& update) const {
    if (update.is_embedding || weight.shape.size() != 2) {
      return update.is_embedding;
    }
    if (weight.shape[0] == weight.shape[1]) {
      return base_.is_transposed(weight.name, fan_in_fan_out_);
    }
    return update.a->shape[1] == weight.shape[0];
  }

  // The saved values, in the base's type.
  sdk::TensorHandle replaced(const sdk::TensorHandle& base, const sdk::TensorHandle& saved,
                             bool may_resize) const {
    const bool same_type = have_same_type(*base, *saved);
    if (!same_type) {
      require_plain_floats(*base);
    }
    sdk::Tensor result = *base;
    if (may_resize && !result.shape.empty()) {
      result.shape[0] = saved->shape[0];
    }
    require_shape(*saved, result.shape, *base);
    if (same_type) {
      return sdk::renamed(saved, base->name);
    }
    result.parts[0].length = saved.elements() * sdk::dtypes.at(result.parts[0].dtype).width;
    return sdk::compute(job_, {.tensor = std::move(result),
                               .inputs = {{saved}},
                               .values = [saved](std::uint64_t first, std::span<float> values) {
                                 saved.read_values(first, values);
                               }});
  }

  sdk::TensorHandle merged_bias(const sdk::TensorHandle& base, const Update& update) const {
    require_plain_floats(*base);
    require_shape(*update.bias, base->shape, *base);
    const auto add = [base, bias = update.bias, scaling = update.scaling](std::uint64_t first,
                                                                          std::span<float> values) {
      std::vector<float> added(values.size());
      base.read_values(first, values);
      bias.read_values(first, added);
      std::ranges::transform(values, added, values.begin(),
                             [=](float value, float more) { return value + (more * scaling); });
    };
    return sdk::compute(job_, {.tensor = *base, .inputs = {{base}, {update.bias}}, .values = add});
  }

  const sdk::Job& job_;
  const BaseModel& base_;
  bool fan_in_fan_out_;
  std::shared_ptr<RecentlyLoaded> recent_ = std::make_shared<RecentlyLoaded>();
};

}  // namespace

void merge_adapter(const sdk::Job& job, const sdk::Source& source, const sdk::Edit& edit) {
  const Adapter adapter = open_adapter(job);
  const BaseModel base(source, adapter);
  Changes changes = plan_changes(base, adapter);
  plan_embeddings(job, source, base, adapter.config, changes, edit);
  require_targeted(adapter);

  const Merger merger(job, base, adapter.config.fan_in_fan_out);
  for (const auto& [name, change] : changes) {
    const sdk::TensorHandle tensor = merger.changed(name, change);
    edit.put(tensor);
    if (!change.tied_copy.empty()) {
      edit.put(sdk::renamed(tensor, change.tied_copy));
    }
  }
  if (source.attachment(job, "adapter_config.json")) {
    sdk::fail(
        ZT_ERROR_INVALID_INPUT,
        "the base has an adapter_config.json, so Transformers would apply that adapter on top "
        "of the merged weights; move the adapter's files to a folder of their own");
  }
}

}  // namespace zt::lora
