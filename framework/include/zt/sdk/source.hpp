// Models and their tensors: see zt/abi/source.h, which explains every call.
#pragma once

#include <functional>

#include "zt/sdk/checked.hpp"
#include "zt/sdk/detail/marshal.hpp"
#include "zt/sdk/hints.hpp"
#include "zt/sdk/job.hpp"

namespace zt::sdk {

// Cheap to copy, and safe to keep in a computation. The default is no tensor.
class TensorHandle {
 public:
  TensorHandle() = default;
  static TensorHandle adopt(zt_tensor_handle* handle) {
    TensorHandle result;
    if (handle != nullptr) {
      result.state_ = std::make_shared<const State>(handle);
    }
    return result;
  }

  explicit operator bool() const { return state_ != nullptr; }
  const zt_tensor_handle* get() const { return state_->handle.get(); }
  const Tensor& operator*() const { return state_->tensor; }
  const Tensor* operator->() const { return &state_->tensor; }

  std::uint64_t elements() const { return element_count(state_->tensor.shape).value_or(0); }
  // The elements along the last dimension.
  std::uint64_t row_length() const {
    return state_->tensor.shape.empty() ? 1 : state_->tensor.shape.back();
  }

  void read_values(std::uint64_t first, std::span<float> out) const {
    detail::check(host().source->read_values(get(), first, out.size(), out.data()));
  }
  // No tensor if it was given no importance weights.
  TensorHandle importance() const { return adopt(host().source->importance(get())); }

 private:
  struct State {
    explicit State(zt_tensor_handle* owned)
        : handle(owned, host().source->release),
          tensor(detail::import_tensor(*host().source->describe(owned))) {}

    std::unique_ptr<zt_tensor_handle, void (*)(zt_tensor_handle*)> handle;
    Tensor tensor;
  };

  std::shared_ptr<const State> state_;
};

// A borrowed handle that lives as long as the job.
class Source {
 public:
  explicit Source(const zt_source* handle) : handle_(handle) {
    host().source->info(handle, &info_);
  }
  // `path` is the value of an option of the type ZT_OPTION_INPUT.
  static Source open(const Job& job, std::string_view path) {
    const zt_source* handle = nullptr;
    detail::check(host().source->open(job.get(), detail::str(path), &handle));
    return Source(handle);
  }

  std::string_view path() const { return detail::view(info_.path); }
  std::string_view format() const { return detail::view(info_.format); }
  std::string_view runtime() const { return detail::view(info_.runtime); }
  Value attributes() const { return Value::copy_of(info_.attributes); }
  // A map of those that the model states, such as "n_layers".
  Value hyperparameters() const {
    zt_value* out = nullptr;
    detail::check(host().source->hyperparameters(handle_, &out));
    return Value::adopt(out);
  }

  // In the file's own order.
  std::vector<TensorHandle> tensors() const {
    std::vector<TensorHandle> all(info_.tensor_count);
    for (std::size_t i = 0; i < all.size(); ++i) {
      all[i] = TensorHandle::adopt(host().source->tensor_at(handle_, i));
    }
    return all;
  }
  // No tensor if there is none by that name.
  TensorHandle find(std::string_view name) const {
    return TensorHandle::adopt(host().source->find_tensor(handle_, detail::str(name)));
  }

  std::vector<std::string> attachment_names() const {
    return names_in(Value::copy_of(info_.attachments));
  }
  // All its bytes, within the limit on metadata. Nothing if there is none by that name.
  std::optional<std::string> attachment(const Job& job, std::string_view name) const {
    zt_file* handle = host().source->find_attachment(handle_, detail::str(name));
    if (handle == nullptr) {
      return std::nullopt;
    }
    const File file = File::adopt(handle);
    job.check_limit(ZT_LIMIT_METADATA_BYTES, file.length(), name);
    std::string bytes(file.length(), '\0');
    file.read(0, std::as_writable_bytes(std::span(bytes)));
    return bytes;
  }

 private:
  const zt_source* handle_;
  zt_source_info info_ = detail::sized<zt_source_info>();
};

inline Value architecture_files(const Job& job) {
  return Value::adopt(host().source->architecture_files(job.get()));
}

// The parts that the descriptor of the tensor's layout gives it, without their bytes.
inline std::vector<Part> parts_of(const Job& job, const Tensor& tensor) {
  const Value described = job.describe_parts(tensor.layout, tensor.shape, tensor.attributes);
  std::vector<Part> parts(described.size());
  for (std::size_t i = 0; i < parts.size(); ++i) {
    const Value part = described.item(i);
    parts[i] = {.name = std::string(part["name"].as_text()),
                .dtype = parse_dtype(part["dtype"].as_text()).value_or(ZT_DTYPE_U8),
                .type = std::string(part["type"].is_null() ? "" : part["type"].as_text()),
                .length = part["length"].as_unsigned()};
  }
  return parts;
}

struct Span {
  TensorHandle tensor;
  std::uint64_t first = 0;
  std::uint64_t count = tensor.elements() - first;
};

namespace detail {

class ExportedSpans {
 public:
  explicit ExportedSpans(const std::vector<Span>& spans)
      : raw_(spans.size()), pointers_(spans.size()) {
    for (std::size_t i = 0; i < spans.size(); ++i) {
      raw_[i] = {sizeof(zt_span), spans[i].tensor.get(), spans[i].first, spans[i].count};
      pointers_[i] = &raw_[i];
    }
  }
  const zt_span* const* get() const { return pointers_.data(); }

 private:
  std::vector<zt_span> raw_;
  std::vector<const zt_span*> pointers_;
};

}  // namespace detail

// One whole span renames or reshapes, and a shorter one slices. Several concatenate or stack.
inline TensorHandle make_view(std::string_view name, std::span<const std::uint64_t> shape,
                              const std::vector<Span>& spans) {
  zt_tensor_handle* out = nullptr;
  detail::check(host().source->view(detail::str(name), shape.data(), shape.size(),
                                    detail::ExportedSpans(spans).get(), spans.size(), &out));
  return TensorHandle::adopt(out);
}

inline TensorHandle renamed(const TensorHandle& tensor, std::string_view name) {
  return make_view(name, tensor->shape, {{tensor}});
}

// Row i of the result is row `order[i]` of the tensor.
inline TensorHandle reordered_rows(const TensorHandle& tensor,
                                   std::span<const std::uint64_t> order) {
  std::vector<Span> spans;
  spans.reserve(order.size());
  for (const std::uint64_t row : order) {
    spans.push_back({tensor, row * tensor.row_length(), tensor.row_length()});
  }
  return make_view(tensor->name, tensor->shape, spans);
}

struct PartSource {
  TensorHandle tensor;
  std::string part = "data";
};

// Of the parts of `tensor`, only the names and types count. `sources` has one for each.
inline TensorHandle assemble(const Job& job, Tensor tensor, std::span<const PartSource> sources) {
  if (sources.size() != tensor.parts.size()) {
    fail(ZT_ERROR_PLUGIN, "an assembled tensor needs a source for each of its parts");
  }
  std::vector<zt_part_source> raw(sources.size());
  std::vector<const zt_part_source*> pointers(sources.size());
  for (std::size_t i = 0; i < sources.size(); ++i) {
    const Part* lent = sources[i].tensor->find(sources[i].part);
    Part& part = tensor.parts[i];
    part = {.name = part.name, .dtype = part.dtype, .type = part.type};
    part.length = lent != nullptr ? lent->length : 0;
    raw[i] = {sizeof(zt_part_source), sources[i].tensor.get(), detail::str(sources[i].part)};
    pointers[i] = &raw[i];
  }
  zt_tensor_handle* out = nullptr;
  detail::check(host().source->assemble(job.get(), detail::ExportedTensor(tensor).get(),
                                        pointers.data(), &out));
  return TensorHandle::adopt(out);
}

// Set `values`, or `slab_bytes` and `parts`.
struct Computation {
  Tensor tensor{};  // only the types and lengths of its parts count, so a copy of an input will do
  std::vector<Span> inputs{};
  std::uint64_t slab = 1;
  std::function<void(std::uint64_t first, std::span<float> values)> values{};
  std::vector<std::uint64_t> slab_bytes{};
  std::function<void(std::uint64_t first, std::size_t count, void* const* parts)> parts{};
};

inline TensorHandle compute(const Job& job, Computation computation) {
  if (computation.parts && computation.slab_bytes.size() != computation.tensor.parts.size()) {
    fail(ZT_ERROR_PLUGIN, "a computation needs slab_bytes for each of its parts");
  }
  for (Part& part : computation.tensor.parts) {
    part = {.name = part.name, .dtype = part.dtype, .type = part.type, .length = part.length};
  }
  auto owned = std::make_unique<Computation>(std::move(computation));
  const detail::ExportedTensor tensor(owned->tensor);
  const detail::ExportedSpans inputs(owned->inputs);
  auto raw = detail::sized<zt_computation>();
  raw.tensor = tensor.get();
  raw.inputs = inputs.get();
  raw.input_count = owned->inputs.size();
  raw.slab = owned->slab;
  raw.slab_bytes = owned->slab_bytes.data();
  if (owned->values) {
    raw.values = [](void* self, std::uint64_t first, std::size_t count, float* values) {
      return detail::guard(
          [&] { static_cast<Computation*>(self)->values(first, {values, count}); });
    };
  }
  if (owned->parts) {
    raw.parts = [](void* self, std::uint64_t first, std::size_t count, void* const* parts) {
      return detail::guard([&] { static_cast<Computation*>(self)->parts(first, count, parts); });
    };
  }
  raw.release = detail::destroy<Computation>;
  raw.self = owned.release();
  zt_tensor_handle* out = nullptr;
  detail::check(host().source->compute(job.get(), &raw, &out));
  return TensorHandle::adopt(out);
}

class Edit {
 public:
  explicit Edit(zt_edit* handle) : handle_(handle) {}

  void put(const TensorHandle& tensor) const {
    detail::check(host().edit->put_tensor(handle_, tensor.get()));
  }
  void drop(std::string_view tensor) const {
    detail::check(host().edit->drop_tensor(handle_, detail::str(tensor)));
  }
  // Null drops it.
  void set_attribute(std::string_view key, const Value& value) const {
    detail::check(host().edit->set_attribute(handle_, detail::str(key), value.get()));
  }
  void set_attachment(std::string_view name, const Value& bytes) const {
    detail::check(host().edit->set_attachment(handle_, detail::str(name), bytes.get()));
  }
  void add_loss(std::string_view kind, std::string_view what, bool needs_consent = true) const {
    detail::check(
        host().edit->add_loss(handle_, detail::str(kind), detail::str(what), needs_consent));
  }
  void set_importance(std::string_view tensor, const TensorHandle& weights) const {
    detail::check(host().edit->set_importance(handle_, detail::str(tensor), weights.get()));
  }

 private:
  zt_edit* handle_;
};

}  // namespace zt::sdk
