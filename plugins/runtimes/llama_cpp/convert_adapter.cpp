// llama.cpp adds B · A, times adapter.lora.alpha over the pair's rank, to a matrix of the base.
#include <algorithm>
#include <cmath>

#include "common/peft/adapter.hpp"
#include "common/runtime/gguf_names.hpp"
#include "llama_cpp/conversion.hpp"
#include "runtimes/common/architectures/tensor_map.hpp"

namespace zt::llama_cpp {
namespace {

using architectures::Mapping;
using architectures::Model;
using architectures::Shape;
using architectures::Step;
using architectures::Steps;
using sdk::TensorHandle;

constexpr std::string_view config_name = "adapter_config.json";

template <class... Pieces>
[[noreturn]] void refuse(const Pieces&... pieces) {
  sdk::fail({"lora", "PATH"}, ZT_ERROR_UNSUPPORTED, pieces...,
            "; merge the adapter into its base instead");
}

class AdapterConverter {
 public:
  AdapterConverter(const Model& base, const sdk::Edit& edit)
      : base_(base), edit_(edit), rearranger_(base.job()), mappings_(mappings_of(base)) {
    for (const Mapping& mapping : mappings_) {
      for (const std::string& name : mapping.transformers) {
        by_name_.emplace(base.canonical(name), &mapping);
      }
    }
  }

  // PEFT saves the embeddings beside their update, whether or not they changed.
  void check_unchanged(const lora::SavedTensor& saved) const {
    const TensorHandle original = base_.is_gguf() ? TensorHandle() : base_.find(saved.name);
    if (!original || !architectures::have_equal_values(original, saved.tensor)) {
      refuse("a GGUF adapter has no place for the whole tensor '", saved.tensor->name, "'");
    }
  }

  void put(const lora::Update& update, double alpha) const {
    const Mapping& mapping = find_matrix(update);
    const auto& all = mapping.rule->steps();
    const bool transposed = std::any_of(all.begin(), all.end(), std::mem_fn(&Step::has_transpose));
    const Shape& shape = mapping.steps.inputs()[0];
    const std::uint64_t rank = update.a->shape[0];
    const Shape a{rank, shape[transposed || update.is_embedding ? 0 : 1]};
    const Shape b{shape[transposed || update.is_embedding ? 1 : 0], rank};
    if (update.a->shape != a || update.b->shape != b) {
      sdk::fail(ZT_ERROR_INVALID_INPUT, "the pair of '", update.module,
                "' does not fit the base's ", architectures::shape_text(shape),
                ", so the adapter is another model's");
    }
    Steps columns({a});
    Steps rows({b});
    for (const Step& step : all) {
      if (step.has_swap() || step.has_split() || step.has_concatenate()) {
        (step.axis() == 0 ? rows : columns).add(step, base_, mapping.at);
      }
    }
    TensorHandle first = columns.apply(rearranger_, {update.a}).at(0);
    if (update.is_embedding) {
      first = rearranger_.swap_axes(first, 1, a[0], a[1], {a[1], a[0]});
    }
    const auto factor =
        static_cast<float>(double{update.scaling} * static_cast<double>(rank) / alpha);
    const TensorHandle second =
        std::abs(factor - 1) < 1e-6
            ? update.b
            : rearranger_.map(update.b, [factor](float x) { return x * factor; });
    const std::vector<TensorHandle> seconds = rows.apply(rearranger_, {second});
    for (std::size_t i = 0; i < mapping.gguf.size(); ++i) {
      edit_.put(sdk::renamed(first, mapping.gguf[i] + ".lora_a"));
      edit_.put(sdk::renamed(seconds.at(i), mapping.gguf[i] + ".lora_b"));
    }
  }

 private:
  const Mapping& find_matrix(const lora::Update& update) const {
    if (update.magnitude || update.bias) {
      refuse("llama.cpp does not apply an adapter with ", update.bias ? "lora_bias" : "use_dora");
    }
    const auto found = by_name_.find(base_.canonical(update.module + ".weight"));
    if (found == by_name_.end()) {
      refuse("llama.cpp's form of the base has no matrix of its own for '", update.module, "'");
    }
    const Mapping& mapping = *found->second;
    // A tied head has the embeddings' name in llama.cpp, which would apply their pair to it too.
    const bool embeds = mapping.gguf[0] == architectures::embeddings_name;
    if (mapping.rule->ignores_adapter() || mapping.transformers.size() != 1 ||
        mapping.steps.inputs()[0].size() != 2 || mapping.steps.outputs()[0].size() > 2 ||
        embeds != update.is_embedding || (embeds && base_.holds("tied"))) {
      refuse("llama.cpp would not apply the update of '", update.module, "'");
    }
    return mapping;
  }

  const Model& base_;
  sdk::Edit edit_;
  architectures::Rearranger rearranger_;
  std::vector<Mapping> mappings_;
  std::map<std::string, const Mapping*> by_name_;
};

}  // namespace

bool is_peft_adapter(const sdk::Source& source) {
  return std::ranges::count(source.attachment_names(), config_name) != 0 &&
         std::ranges::any_of(source.tensors(), [](const TensorHandle& tensor) {
           return tensor->name.find(".lora_") != std::string::npos;
         });
}

void convert_adapter(const sdk::Job& job, const sdk::Source& source, const sdk::Edit& edit) {
  const sdk::Value path = job.option("base");
  if (path.is_null()) {
    sdk::fail({"for", "llama.cpp,base=PATH"}, ZT_ERROR_INVALID_INPUT,
              "this is a PEFT adapter, whose GGUF depends on its base model");
  }
  const sdk::Source base_source = sdk::Source::open(job, path.as_text());
  const Model base = sdk::add_error_context(&sdk::Error::path, base_source.path(), [&] {
    return Model(job, base_source,
                 common::is_for_llama_cpp(base_source) ? architectures::Tensor::GGUF
                                                       : architectures::Tensor::TRANSFORMERS);
  });
  const lora::Adapter adapter = lora::read_adapter(job, source, 1);
  const AdapterConverter converter(base, edit);
  std::ranges::for_each(adapter.saved,
                        std::bind_front(&AdapterConverter::check_unchanged, &converter));
  for (const TensorHandle& old : source.tensors()) {
    edit.drop(old->name);
  }
  // To llama.cpp an alpha of zero means a scale of one.
  const lora::Update& first = adapter.updates[0];
  const float alpha =
      (first.scaling != 0 ? first.scaling : 1) * static_cast<float>(first.a->shape[0]);
  for (const lora::Update& update : adapter.updates) {
    converter.put(update, alpha);
  }
  edit.set_attribute("format", {});
  edit.set_attribute("general.architecture", sdk::Value::text(base.family().architecture()));
  edit.set_attribute("general.type", sdk::Value::text("adapter"));
  edit.set_attribute("adapter.type", sdk::Value::text("lora"));
  edit.set_attribute("adapter.lora.alpha", architectures::f32(alpha));
  edit.set_attachment(config_name, {});
}

}  // namespace zt::llama_cpp
