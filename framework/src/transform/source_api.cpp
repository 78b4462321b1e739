// The services that read a model's tensors, and make views and computed tensors of them.

#include "base/context.hpp"
#include "base/fail.hpp"
#include "base/part.hpp"
#include "compute/computation.hpp"
#include "source/state.hpp"
#include "transform/model_job.hpp"
#include "zt/analysis.hpp"

namespace zt::bridge {
namespace {

ModelJob& model_job(const zt_job* job) {
  require_of_plugin(job->on_models,
                    "only a transform, a recipe or a runtime may use zt_source_api");
  return const_cast<ModelJob&>(
      static_cast<const ModelJob&>(*job));  // NOLINT(*-static-cast-downcast)
}

zt_tensor_handle* give_tensor(const Context& context, std::shared_ptr<const TensorInfo> tensor) {
  return std::make_unique<zt_tensor_handle>(context, std::move(tensor)).release();
}

zt_tensor_handle* give_tensor(const Source& source, const TensorInfo& tensor) {
  return give_tensor(source.context(), SourceState::share(source, tensor));
}

std::vector<TensorInput> import_spans(const zt_span* const* spans, std::size_t count) {
  return map_to_vector(std::span(spans, count), [](const zt_span* theirs) {
    const zt_span span = read_struct(theirs);
    require_of_plugin(
        span.tensor != nullptr && within(span.first, span.count, elements_of(*span.tensor->tensor)),
        "the plugin gave a span that has no tensor, or passes its end");
    require_readable(*span.tensor->tensor);
    return TensorInput{span.tensor->tensor, span.first, span.count};
  });
}

TensorInfo computed(const Context& context, const std::shared_ptr<const zt_computation>& code,
                    TensorInfo tensor) {
  const Vocabulary& vocabulary = vocabulary_of(context);
  const Checked count = element_count(tensor.shape);
  const auto require = [](bool holds, std::string_view fault) {
    require_of_plugin(holds, "the plugin's computation {}", fault);
  };
  require(count && code->slab != 0, "has a slab of no elements, or too large a shape");
  check_limit(context.limits, &Limits::decoded_bytes,
              checked_mul(code->slab, sizeof(float)).value_or(UINT64_MAX),
              "one slab of the computation");
  vocabulary.check(tensor);
  Computation computation{import_spans(code->inputs, code->input_count), *count, code->slab};
  if (code->values != nullptr) {
    const PartInfo* part = tensor.layout == "dense" ? float_part(vocabulary, tensor) : nullptr;
    const ElementType type =
        part != nullptr ? element_type(vocabulary, part->dtype, part->type) : ElementType();
    require(type.from_f32 != nullptr, "gives values, so it needs a dense tensor of floats");
    const auto read = [code](std::uint64_t first, std::span<float> out) {
      check(code->values(code->self, first, out.size(), out.data()));
    };
    TensorInfo result = rounded(context, tensor, type, std::move(computation), read);
    result.attributes = tensor.attributes;
    return result;
  }
  require(code->parts != nullptr && code->slab_bytes != nullptr,
          "needs `values`, or `parts` and slab_bytes");
  for (std::size_t i = 0; i < tensor.parts.size(); ++i) {
    PartInfo& part = tensor.parts[i];
    require(slabs_fill(*count, code->slab, code->slab_bytes[i], part.length),
            "has slabs that do not fill a part");
    part = without_bytes(part);
  }
  computation.slab_bytes = {code->slab_bytes, code->slab_bytes + tensor.parts.size()};
  computation.compute = [code](const Batch& batch, void* const* parts) {
    check(code->parts(code->self, batch.first, batch.count, parts));
  };
  serve(context, std::move(computation), tensor);
  return tensor;
}

void open_source(const zt_job* job, zt_str path, const zt_source** out) {
  *out = model_job(job).open(view(path));
}

void describe_source(const zt_source* source, zt_source_info* out) noexcept {
  const Catalog& catalog = source->source.catalog();
  write_struct(out, {0, str(catalog.path), str(catalog.format), catalog.tensors.size(),
                     &source->attributes, &source->attachments, str(catalog.runtime)});
}

zt_tensor_handle* tensor_at(const zt_source* source, std::size_t index) {
  const std::vector<TensorInfo>& tensors = source->source.catalog().tensors;
  return index < tensors.size() ? give_tensor(source->source, tensors[index]) : nullptr;
}

zt_tensor_handle* find_tensor(const zt_source* source, zt_str name) {
  const std::optional<Tensor> found = source->source.find(view(name));
  return found ? give_tensor(source->source, found->info()) : nullptr;
}

zt_tensor_handle* find_importance(const zt_tensor_handle* handle) {
  const auto& weights = handle->tensor->importance;
  return weights ? give_tensor(handle->context, weights) : nullptr;
}

zt_file* find_attachment(const zt_source* source, zt_str name) {
  const Attachment* found = find_named(source->source.catalog().attachments, view(name));
  if (found == nullptr) {
    return nullptr;
  }
  // Only a record that was read whole has several attachments in one store.
  const auto& [store, offset, length] = found->location;
  const auto file = length == store->size()
                        ? store
                        : locate_in_memory(read_all(found->location), store->path()).store;
  return std::make_unique<zt_file>(file, &source->source.context()).release();
}

const zt_tensor* describe_tensor(const zt_tensor_handle* handle) noexcept {
  return handle->exported.get();
}

void read_values(const zt_tensor_handle* handle, std::uint64_t first, std::size_t count,
                 float* values) {
  require_of_plugin(within(first, count, elements_of(*handle->tensor)),
                    "the plugin reads {} values from {}, past the end of '{}'", count, first,
                    handle->tensor->name);
  check_cancelled(handle->context);
  handle->values.get()->read(first, {values, count});
}

void view_spans(zt_str name, const std::uint64_t* shape, std::size_t rank,
                const zt_span* const* spans, std::size_t count, zt_tensor_handle** out) {
  const std::vector<TensorInput> inputs = import_spans(spans, count);
  require_of_plugin(!inputs.empty(), "the view '{}' has no span", view(name));
  const Context& context = spans[0]->tensor->context;
  *out = give_tensor(context, std::make_shared<TensorInfo>(
                                  make_view(vocabulary_of(context), std::string(view(name)),
                                            {shape, shape + rank}, inputs)));
}

void compute_tensor(const zt_job* job, const zt_computation* computation, zt_tensor_handle** out) {
  const auto code = own(computation, job->on_models ? model_job(job).shared_from_this() : nullptr);
  const Context& context = model_job(job).context;
  require_of_plugin(code->tensor != nullptr, "the plugin's computation has no tensor");
  TensorInfo tensor = import_tensor(code->tensor, nullptr);
  tensor.origin = {};
  *out = give_tensor(context, std::make_shared<TensorInfo>(in_tensor(
                                  tensor.name, [&] { return computed(context, code, tensor); })));
}

void assemble(const zt_job* job, const zt_tensor* described, const zt_part_source* const* sources,
              zt_tensor_handle** out) {
  TensorInfo tensor = import_tensor(described, nullptr);
  for (PartInfo& part : tensor.parts) {
    const zt_part_source source = read_struct(*sources++);
    const TensorInfo& owner = *source.tensor->tensor;
    require_readable(owner);
    const PartInfo* lent = find_part(owner, view(source.part));
    require_of_plugin(lent != nullptr && lent->length == part.length,
                      "'{}' has no part '{}' of that length", owner.name, view(source.part));
    part = {part.name,    part.dtype,     part.type,      part.length,
            lent->digest, lent->location, lent->encoding, lent->reader};
    std::ranges::copy(owner.inputs, std::back_inserter(tensor.inputs));
  }
  vocabulary_of(job->context).check(tensor);
  *out = give_tensor(job->context, std::make_shared<TensorInfo>(std::move(tensor)));
}

void ask_hyperparameters(const zt_source* source, zt_value** out) {
  *out = give(hyperparameters(source->source));
}

zt_value* list_descriptors(const zt_job* job) {
  return give(architecture_files(job->context.plugins));
}

}  // namespace

const zt_source_api source_api = {sizeof(zt_source_api), guarded<open_source>,
                                  describe_source,       tensor_at,
                                  find_tensor,           find_attachment,
                                  describe_tensor,       guarded<read_values>,
                                  guarded<view_spans>,   guarded<compute_tensor>,
                                  release_handle,        list_descriptors,
                                  find_importance,       guarded<ask_hyperparameters>,
                                  guarded<assemble>};

}  // namespace zt::bridge
