#include "transforms/average/averaged_tensor.hpp"

#include <algorithm>
#include <cmath>

namespace zt::average {
namespace {

std::string_view type_name(const sdk::Tensor& tensor) {
  if (tensor.layout != "dense") {
    return tensor.layout;
  }
  const sdk::Part& data = tensor.parts.at(0);
  return data.type.empty() ? sdk::dtypes.at(data.dtype).name : std::string_view(data.type);
}

bool is_float(const sdk::Tensor& tensor) {
  const std::string_view type = type_name(tensor);
  return type == "f16" || type == "bf16" || type == "f32" || type == "f64";
}

// The narrow types count too: their scales lie in other tensors.
bool is_quantized(const sdk::Tensor& tensor) {
  const std::string_view type = type_name(tensor);
  return !sdk::parse_dtype(type) && type != "bool" && !type.starts_with("complex");
}

// "f32 [5, 7] in a.safetensors"
std::string describe(const Term& term) {
  std::string shape;
  for (const std::uint64_t dimension : term.tensor->shape) {
    shape += sdk::concat(shape.empty() ? "" : ", ", dimension);
  }
  return sdk::concat(type_name(*term.tensor), " [", shape, "] in ", term.path);
}

void require_compatible(const Term& first, const Term& term) {
  const sdk::Tensor& tensor = *term.tensor;
  if (!tensor.unreadable.empty()) {
    sdk::fail(ZT_ERROR_UNSUPPORTED, "it cannot be read from ", term.path, ": ", tensor.unreadable);
  }
  if (is_quantized(tensor)) {
    sdk::fail(ZT_ERROR_UNSUPPORTED, "it is ", describe(term),
              "; a quantized or sparse model must be dequantized before it is averaged");
  }
  const bool types_fit =
      is_float(tensor) ? is_float(*first.tensor) : type_name(tensor) == type_name(*first.tensor);
  if (!types_fit || tensor.shape != first.tensor->shape) {
    sdk::fail(ZT_ERROR_INVALID_INPUT, "it cannot be averaged, being ", describe(first), " and ",
              describe(term));
  }
}

// Moves a running mean by `share` of the way. A value on which both agree stays exact, so frozen
// weights and masks of the lowest f32 come through unchanged.
void blend(std::span<float> mean, std::span<const float> next, double share) {
  const auto kept = static_cast<float>(1 - share);
  const auto taken = static_cast<float>(share);
  for (std::size_t i = 0; i < mean.size(); ++i) {
    const float blended = (kept * mean[i]) + (taken * next[i]);
    mean[i] = mean[i] == next[i] ? mean[i] : blended;
  }
}

// As f32, a large f64 would pass for infinity.
void read_term(const Term& term, std::uint64_t first, std::span<float> values) {
  term.tensor.read_values(first, values);
  const auto is_infinite = [](float value) { return std::isinf(value); };
  if (type_name(*term.tensor) != "f64" || std::ranges::none_of(values, is_infinite)) {
    return;
  }
  std::vector<double> stored(values.size());
  term.tensor->parts[0].reader->read(first * sizeof(double),
                                     std::as_writable_bytes(std::span(stored)));
  for (std::size_t i = 0; i < values.size(); ++i) {
    if (std::isinf(values[i]) && std::isfinite(stored[i])) {
      sdk::fail_tensor(term.tensor->name, ZT_ERROR_UNSUPPORTED, "it has a value in ", term.path,
                       " that is too large for f32, in which models are averaged");
    }
  }
}

void read_mean(std::span<const Term> terms, std::uint64_t first, std::span<float> mean) {
  read_term(terms[0], first, mean);
  double total = terms[0].weight;
  std::vector<float> next(mean.size());
  for (const Term& term : terms.subspan(1)) {
    read_term(term, first, next);
    total += term.weight;
    blend(mean, next, term.weight / total);
  }
}

void read_common_bytes(std::span<const Term> terms, std::uint64_t offset, sdk::MutableBytes bytes) {
  terms[0].tensor->parts[0].reader->read(offset, bytes);
  std::vector<std::byte> other(bytes.size());
  for (const Term& term : terms.subspan(1)) {
    term.tensor->parts[0].reader->read(offset, other);
    if (!std::ranges::equal(bytes, other)) {
      sdk::fail_tensor(term.tensor->name, ZT_ERROR_INVALID_INPUT, "its ", type_name(*term.tensor),
                       " values differ between ", terms[0].path, " and ", term.path,
                       ", and only floats can be averaged");
    }
  }
}

}  // namespace

sdk::TensorHandle averaged_tensor(const sdk::Job& job, const std::vector<Term>& terms) {
  const sdk::TensorHandle& input = terms[0].tensor;
  for (const Term& term : terms) {
    require_compatible(terms[0], term);
  }
  if (input.elements() == 0) {
    return input;
  }
  sdk::Computation computation{.tensor = *input};
  std::vector<Term> read = terms;
  if (is_float(*input)) {
    // Zero times an infinity would be NaN.
    std::erase_if(read, [](const Term& term) { return term.weight == 0; });
    computation.values = [read](std::uint64_t first, std::span<float> values) {
      read_mean(read, first, values);
    };
  } else {
    const std::uint64_t width = input->parts[0].length / input.elements();
    computation.slab_bytes = {width};
    computation.parts = [read, width](std::uint64_t first, std::size_t count, void* const* parts) {
      read_common_bytes(read, first * width, {static_cast<std::byte*>(parts[0]), count * width});
    };
  }
  for (const Term& term : read) {
    computation.inputs.push_back({term.tensor});
  }
  return sdk::compute(job, std::move(computation));
}

}  // namespace zt::average
