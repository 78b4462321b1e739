#include "kit/tool/layout_ranges.hpp"

#include <chrono>

#include "base/containers.hpp"
#include "base/context.hpp"
#include "base/part.hpp"
#include "base/text.hpp"
#include "compute/computation.hpp"
#include "kit/tool/report.hpp"
#include "kit/tool/self_test/trial.hpp"
#include "profiles/rules.hpp"

namespace zt::kit {
namespace {

using Floats = std::vector<float>;
using Clock = std::chrono::steady_clock;

constexpr unsigned threads = 4;

struct View {
  std::string_view name;
  std::vector<std::uint64_t> shape;
  std::vector<TensorInput> spans;
};

std::vector<View> views_of(const std::shared_ptr<const TensorInfo>& tensor) {
  const std::vector<std::uint64_t>& shape = tensor->shape;
  const std::uint64_t count = elements_of(*tensor);
  const std::uint64_t row = row_length(*tensor);
  const std::uint64_t half = ceil_div(count / row, 2) * row;
  std::vector<View> views = {
      {"its rows in reverse", shape, {}},
      {"a stack of two", shape, {{tensor, 0, count}, {tensor, 0, count}}},
      {"the second half of its rows", {half / row, row}, {{tensor, count - half, half}}}};
  for (std::uint64_t end = count; end != 0; end -= row) {
    views[0].spans.push_back({tensor, end - row, row});
  }
  views[1].shape.insert(views[1].shape.begin(), 2);
  if (shape.size() > 2) {
    const std::uint64_t each = count / shape[0];
    views.push_back({"the last of its stack",
                     {shape.begin() + 1, shape.end()},
                     {{tensor, count - each, each}}});
  }
  return views;
}

// Repeats call(thread) on each thread until enough calls have met another, even on one core.
void overlap(const std::function<void(unsigned)>& call) {
  constexpr unsigned enough = 16;
  const Clock::time_point end = Clock::now() + std::chrono::seconds(1);
  std::atomic<unsigned> started = 0;
  std::atomic<unsigned> overlaps = 0;
  run_workers(threads, [&](unsigned thread) {
    do {
      const unsigned number = ++started;
      call(thread);
      overlaps += started != number ? 1 : 0;
    } while (overlaps < enough && Clock::now() < end);
  });
}

// The bytes that the slabs from `first` give to each part.
std::vector<std::string> quantize_slabs(const QuantizePlan& plan, std::uint64_t first,
                                        std::span<const float> values, bool weighted) {
  auto parts = map_to_vector(plan.slab_bytes, [&](std::uint64_t each) {
    return std::string(ceil_div(values.size(), plan.slab) * each, '\0');
  });
  std::vector<void*> starts;
  starts.reserve(parts.size());
  for (std::string& part : parts) {
    starts.push_back(part.data());
  }
  const Floats importance(values.size(), 1);
  plan.quantize(first, values, weighted || plan.needs_importance ? importance.data() : nullptr,
                starts.data());
  return parts;
}

// A part that has zeros before `start`.
class EndReader final : public Reader {
 public:
  EndReader(std::string name, std::uint64_t start, std::string bytes)
      : name_(std::move(name)), start_(start), bytes_(std::move(bytes)) {}

  void read(std::uint64_t offset, MutableByteSpan out) const override {
    if (out.size() > longest_read) {
      finding("it reads {} bytes of '{}' for a few rows; read only what the range needs",
              out.size(), name_);
    }
    const std::size_t zeros =
        std::min<std::uint64_t>(start_ - std::min(start_, offset), out.size());
    std::ranges::fill(out.first(zeros), std::byte{0});
    if (zeros < out.size()) {
      std::ranges::copy(as_bytes(bytes_).subspan(offset + zeros - start_, out.size() - zeros),
                        out.subspan(zeros).begin());
    }
  }

 private:
  static constexpr std::size_t longest_read = 64U << 20;

  std::string name_;
  std::uint64_t start_;
  std::string bytes_;
};

}  // namespace

void check_views(const Context& context, const TensorInfo& stored, std::span<const float> values) {
  constexpr std::size_t most_elements = 1U << 15;
  if (values.empty() || values.size() > most_elements) {
    return;
  }
  const Vocabulary& vocabulary = vocabulary_of(context);
  for (const View& view : views_of(std::make_shared<const TensorInfo>(stored))) {
    const std::optional<TensorInfo> made = or_nothing([&] {
      const TensorInfo tensor = make_view(vocabulary, stored.name, view.shape, view.spans);
      vocabulary.check(tensor);
      return std::optional(tensor);
    });
    if (!made) {
      continue;
    }
    Floats expected;
    for (const TensorInput& span : view.spans) {
      std::ranges::copy(values.subspan(span.first, span.count), std::back_inserter(expected));
    }
    try {
      expect_values(all_values(context, *made), expected);
    } catch (const Error& error) {
      finding("in a view of {}, {}; do its bytes lie as the descriptor says?", view.name,
              error.cause());
    }
  }
}

void check_quantizing_at_once(const QuantizePlan& plan, std::span<const float> values) {
  std::vector<Floats> inputs(threads, Floats(values.begin(), values.end()));
  const auto quantize = [&](unsigned thread) {
    return quantize_slabs(plan, 0, inputs[thread], thread >= threads / 2);
  };
  std::vector<std::vector<std::string>> alone;
  for (unsigned thread = 0; thread < threads; ++thread) {
    const auto shift = static_cast<std::ptrdiff_t>(values.size() * thread / (threads + 1));
    std::ranges::rotate(inputs[thread], inputs[thread].begin() + shift);
    alone.push_back(quantize(thread));
  }
  overlap([&](unsigned thread) {
    if (quantize(thread) != alone[thread]) {
      finding("it gives other bytes while another thread quantizes; calls may share no buffer");
    }
  });
}

void check_decoding_at_once(const Context& context, const TensorInfo& stored,
                            std::span<const float> values) {
  if (values.empty()) {
    return;
  }
  const std::unique_ptr<ValueReader> reader = open_values(context, stored);
  overlap([&](unsigned thread) {
    const std::size_t first = values.size() * thread / (threads + 1);
    Floats found(values.size() - first);
    reader->read(first, found);
    if (!std::ranges::equal(found, values.subspan(first))) {
      finding("it gives other values while another thread decodes; calls may share no buffer");
    }
  });
}

Floats round_trip_of_end(const Context& context, TensorInfo tensor, const QuantizePlan& plan,
                         std::span<const float> values) {
  const std::uint64_t first = elements_of(tensor) - values.size();
  std::vector<std::string> ends = quantize_slabs(plan, first, values, false);
  for (std::size_t i = 0; i < ends.size(); ++i) {
    tensor.parts[i].reader = std::make_shared<EndReader>(
        tensor.parts[i].name, first / plan.slab * plan.slab_bytes[i], std::move(ends[i]));
  }
  Floats found(values.size());
  open_values(context, tensor)->read(first, found);
  return found;
}

}  // namespace zt::kit
