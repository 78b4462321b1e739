#include "runtimes/common/architectures/rearranger.hpp"

#include <algorithm>
#include <cstring>
#include <numeric>

#include "runtimes/common/architectures/exact_blocks.hpp"

namespace zt::architectures {
namespace {

using sdk::TensorHandle;
using Shape = Rearranger::Shape;

// A view keeps a record of each run, and reads each by itself. Shorter ones are gathered in memory.
constexpr std::uint64_t shortest_viewed_run = 64U << 10;
constexpr std::uint64_t largest_tile = 4U << 20;
constexpr std::uint64_t cache_bytes = 12U << 20;

std::uint64_t elements_of(const Shape& shape) { return sdk::element_count(shape).value_or(0); }

// Of `count` elements, in whole blocks, of a tensor with one part.
std::uint64_t bytes_of(const TensorHandle& tensor, std::uint64_t count) {
  const std::uint64_t common = std::gcd(tensor.elements(), tensor->parts[0].length);
  return count / (tensor.elements() / common) * (tensor->parts[0].length / common);
}

bool suits_view(const TensorHandle& tensor, std::uint64_t run) {
  return tensor->parts.size() != 1 || bytes_of(tensor, run) >= shortest_viewed_run;
}

sdk::Tensor reshaped(const TensorHandle& like, const Shape& shape) {
  sdk::Tensor tensor = *like;
  tensor.shape = shape;
  tensor.parts[0].length = bytes_of(like, elements_of(shape));
  return tensor;
}

sdk::Tensor dense(std::string name, const Shape& shape, zt_dtype dtype) {
  return {.name = std::move(name),
          .shape = shape,
          .parts = {{.dtype = dtype, .length = elements_of(shape) * sdk::dtypes.at(dtype).width}}};
}

bool have_same_type(const sdk::Tensor& a, const sdk::Tensor& b) {
  return a.layout == b.layout && a.parts[0].dtype == b.parts[0].dtype &&
         a.parts[0].type == b.parts[0].type;
}

void copy_strided(const std::byte* in, std::size_t in_stride, std::byte* out,
                  std::size_t out_stride, std::size_t size, std::size_t count) {
  for (std::size_t i = 0; i < count; ++i) {
    std::memcpy(out + (i * out_stride), in + (i * in_stride), size);
  }
}

// The `run` elements from `first` of every `stride`.
TensorHandle gather(const sdk::Job& job, const TensorHandle& tensor, std::uint64_t first,
                    std::uint64_t run, std::uint64_t stride, const Shape& shape) {
  const std::uint64_t skipped = bytes_of(tensor, first);
  const std::uint64_t size = bytes_of(tensor, run);
  const std::uint64_t step = bytes_of(tensor, stride);
  const auto parts = [=](std::uint64_t at, std::size_t count, void* const* out) {
    const std::uint64_t batch = sdk::ceil_div(4 * shortest_viewed_run, step);
    std::vector<std::byte> groups;
    for (std::uint64_t done = 0; done < count / run; done += batch) {
      const std::uint64_t now = std::min(batch, (count / run) - done);
      groups.resize(now * step);
      tensor->parts[0].reader->read(((at / run) + done) * step, groups);
      copy_strided(&groups[skipped], step, static_cast<std::byte*>(out[0]) + (done * size), size,
                   size, now);
    }
  };
  return sdk::compute(job, {.tensor = reshaped(tensor, shape),
                            .inputs = {{tensor}},
                            .slab = run,
                            .slab_bytes = {size},
                            .parts = parts});
}

TensorHandle interleave(const sdk::Job& job, const std::vector<TensorHandle>& tensors,
                        std::uint64_t groups, const Shape& shape) {
  const std::uint64_t slab = elements_of(shape) / groups;
  const std::uint64_t step = bytes_of(tensors[0], slab);
  const auto parts = [=](std::uint64_t at, std::size_t count, void* const* out) {
    auto* next = static_cast<std::byte*>(out[0]);
    std::vector<std::byte> runs;
    for (const TensorHandle& tensor : tensors) {
      const std::uint64_t size = tensor->parts[0].length / groups;
      runs.resize(count / slab * size);
      tensor->parts[0].reader->read(at / slab * size, runs);
      copy_strided(runs.data(), size, next, step, size, count / slab);
      next += size;
    }
  };
  std::vector<sdk::Span> inputs;
  inputs.reserve(tensors.size());
  for (const TensorHandle& tensor : tensors) {
    inputs.push_back({tensor});
  }
  return sdk::compute(job, {.tensor = reshaped(tensors[0], shape),
                            .inputs = inputs,
                            .slab = slab,
                            .slab_bytes = {step},
                            .parts = parts});
}

// As gpt-oss's experts have them.
bool has_blocks_down_columns(const sdk::Tensor& tensor) {
  return scaled::is_mxfp4(tensor) && scaled::Format(tensor).blocks.columns == 1 &&
         tensor.shape.back() % 8 == 0 && scaled::Format(tensor).rows % 8 == 0;
}

}  // namespace

bool has_dtype(const sdk::Tensor& tensor, zt_dtype dtype) {
  return tensor.layout == "dense" && tensor.parts.size() == 1 && tensor.parts[0].dtype == dtype &&
         tensor.parts[0].type.empty();
}

bool is_plain_float(const sdk::Tensor& tensor) {
  return has_dtype(tensor, ZT_DTYPE_F32) || has_dtype(tensor, ZT_DTYPE_F16) ||
         has_dtype(tensor, ZT_DTYPE_BF16);
}

Rearranger::Rearranger(const sdk::Job& job)
    : job_(job),
      cache_(std::make_shared<common::TileCache>(largest_tile, cache_bytes)),
      transposer_(job) {}

std::uint64_t Rearranger::block_of(const TensorHandle& tensor) const {
  if (tensor->layout == "dense") {
    return tensor.elements() / std::gcd(tensor.elements(), tensor->parts.at(0).length);
  }
  // No ggml type holds it, so it becomes f32 sooner or later.
  if (scaled::is_lifted(*tensor)) {
    return UINT64_MAX;
  }
  const std::uint64_t block =
      sdk::number_or(job_.describe_profile(tensor->layout)["block_elements"], 0);
  return block != 0 ? block : tensor.row_length();
}

TensorHandle Rearranger::swap_axes(TensorHandle tensor, std::uint64_t groups, std::uint64_t a,
                                   std::uint64_t b, const Shape& shape) const {
  if (has_blocks_down_columns(*tensor) && tensor->shape == Shape{groups, a, b} &&
      shape == Shape{groups, b, a}) {
    return exact_blocks(job_, {transposer_.mxfp4(tensor)})[0];
  }
  if (a == 1 || b == 1) {
    return join({tensor}, 1, shape);
  }
  const std::uint64_t run = tensor.elements() / groups / a / b;
  if (std::gcd(run, shape.back()) % block_of(tensor) != 0) {
    tensor = map(tensor);
  }
  if (suits_view(tensor, run)) {
    std::vector<sdk::Span> spans;
    spans.reserve(groups * a * b);
    for (std::uint64_t i = 0; i < groups * a * b; ++i) {
      spans.push_back({tensor, ((i / (a * b) * a * b) + (i % a * b) + (i / a % b)) * run, run});
    }
    return sdk::make_view(tensor->name, shape, spans);
  }
  const std::uint64_t size = bytes_of(tensor, run);
  const auto reader = std::make_shared<common::SwappedReader>(tensor, a, b, size, cache_);
  const auto parts = [=](std::uint64_t first, std::size_t count, void* const* out) {
    reader->read(first / run * size, {static_cast<std::byte*>(out[0]), count / run * size});
  };
  return sdk::compute(job_, {.tensor = reshaped(tensor, shape),
                             .inputs = {{tensor}},
                             .slab = run,
                             .slab_bytes = {size},
                             .parts = parts});
}

std::vector<TensorHandle> Rearranger::split(TensorHandle tensor, std::uint64_t groups,
                                            std::span<const Shape> shapes) const {
  const std::uint64_t block = block_of(tensor);
  if (std::ranges::any_of(shapes, [&](const Shape& shape) {
        return std::gcd(elements_of(shape) / groups, shape.back()) % block != 0;
      })) {
    tensor = map(tensor);
  }
  const std::uint64_t stride = tensor.elements() / groups;
  std::vector<TensorHandle> parts;
  std::uint64_t first = 0;
  for (const Shape& shape : shapes) {
    const std::uint64_t run = elements_of(shape) / groups;
    if (groups == 1 || suits_view(tensor, stride)) {
      std::vector<sdk::Span> spans;
      spans.reserve(groups);
      for (std::uint64_t group = 0; group < groups; ++group) {
        spans.push_back({tensor, (group * stride) + first, run});
      }
      parts.push_back(sdk::make_view(tensor->name, shape, spans));
    } else {
      parts.push_back(gather(job_, tensor, first, run, stride, shape));
    }
    first += run;
  }
  return parts;
}

TensorHandle Rearranger::join(std::vector<TensorHandle> tensors, std::uint64_t groups,
                              const Shape& shape) const {
  const std::uint64_t block = block_of(tensors[0]);
  if (std::ranges::any_of(tensors, [&](const TensorHandle& tensor) {
        return !have_same_type(*tensor, *tensors[0]) ||
               std::gcd(tensor.elements() / groups, shape.back()) % block != 0;
      })) {
    std::ranges::transform(tensors, tensors.begin(),
                           [&](const auto& tensor) { return map(tensor); });
  }
  if (groups > 1 && !suits_view(tensors[0], elements_of(shape) / groups)) {
    return interleave(job_, tensors, groups, shape);
  }
  std::vector<sdk::Span> spans;
  for (std::uint64_t group = 0; group < groups; ++group) {
    for (const TensorHandle& tensor : tensors) {
      spans.push_back({tensor, tensor.elements() / groups * group, tensor.elements() / groups});
    }
  }
  return sdk::make_view(tensors[0]->name, shape, spans);
}

TensorHandle Rearranger::map(const TensorHandle& tensor,
                             std::function<float(float)> function) const {
  if (!function && has_dtype(*tensor, ZT_DTYPE_F32)) {
    return tensor;
  }
  const auto values = [tensor, function = std::move(function)](std::uint64_t first,
                                                               std::span<float> out) {
    tensor.read_values(first, out);
    if (function) {
      std::ranges::transform(out, out.begin(), function);
    }
  };
  return sdk::compute(job_, {.tensor = dense(tensor->name, tensor->shape, ZT_DTYPE_F32),
                             .inputs = {{tensor}},
                             .values = values});
}

TensorHandle Rearranger::zeros(const TensorHandle& like, const Shape& shape) const {
  const zt_dtype dtype = is_plain_float(*like) ? like->parts[0].dtype : zt_dtype{ZT_DTYPE_F32};
  return sdk::compute(job_, {.tensor = dense(like->name, shape, dtype),
                             .values = [](std::uint64_t /*first*/, std::span<float> out) {
                               std::ranges::fill(out, 0);
                             }});
}

}  // namespace zt::architectures
