// Asking a layout how it would quantize a tensor, and following that plan a range at a time.
#include "compute/quantize.hpp"

#include "base/part.hpp"
#include "base/text.hpp"
#include "base/value.hpp"
#include "compute/computation.hpp"
#include "compute/float_kernels.hpp"
#include "profile.pb.h"
#include "profiles/rules.hpp"

namespace zt {
namespace {

void quantize_rows(const zt_layout& code, std::span<const float> values, std::size_t row,
                   std::span<const std::uint64_t> row_bytes, std::vector<void*> parts) {
  for (std::size_t at = 0; at < values.size(); at += row) {
    bridge::check(code.quantize_row(code.self, &values[at], row, parts.data()));
    for (std::size_t i = 0; i < parts.size(); ++i) {
      parts[i] = static_cast<std::byte*>(parts[i]) + row_bytes[i];
    }
  }
}

void check_plan(const QuantizePlan& plan, std::uint64_t count, std::string_view id) {
  require_of_plugin(plan.slab != 0, "the plan of {} is wrong: its slab has no elements", id);
  for (std::size_t i = 0; i < plan.parts.size(); ++i) {
    const PartInfo& part = plan.parts[i];
    const std::uint64_t each = plan.slab_bytes[i];
    require_of_plugin(
        each != 0 || plan.code->summarize != nullptr,
        "the plan of {} is wrong: the part '{}' has no slab_bytes, and there is no `summarize`", id,
        part.name);
    require_of_plugin(each == 0 || slabs_fill(count, plan.slab, each, part.length),
                      "the plan of {} is wrong: the slabs do not fill the {} bytes of '{}'", id,
                      part.length, part.name);
  }
}

// A layout's scales hold a block whose largest magnitude is between its `least_magnitude` and this.
// Other blocks are rare, and are decoded again to see what became of them.
constexpr float largest_ordinary = 0x1p14F;

class FunctionReader final : public Reader {
 public:
  using Read = std::function<void(std::uint64_t offset, MutableByteSpan out)>;
  explicit FunctionReader(Read read, std::uint64_t granule = 0)
      : read_(std::move(read)), granule_(granule) {}

  void read(std::uint64_t offset, MutableByteSpan out) const override { read_(offset, out); }
  std::uint64_t granule() const override { return granule_; }

 private:
  Read read_;
  std::uint64_t granule_;
};

// Reads a part that has `bytes` at `start`, with zeros around them.
void read_excerpt(std::uint64_t start, ByteSpan bytes, std::uint64_t offset, MutableByteSpan out) {
  for (std::byte& byte : out) {
    byte = offset - start < bytes.size() ? bytes[offset - start] : std::byte{0};
    ++offset;
  }
}

class Quantization {
 public:
  Quantization(const Context& context, std::shared_ptr<const TensorInfo> source, TensorInfo result,
               QuantizePlan plan)
      : context_(context),
        source_(std::move(source)),
        values_(open_values(context, *source_)),
        weights_(plan.importance ? open_values(context, *plan.importance) : nullptr),
        result_(std::move(result)),
        layout_(require_profile(vocabulary_of(context), PluginKind::Layout, result_.layout)),
        plan_(std::move(plan)) {}

  void compute(const Batch& batch, void* const* parts) const {
    quantize(batch.first, read_and_count(batch).floats(), parts);
  }

  Scratch read_and_count(const Batch& batch) const {
    Scratch values(batch.count * sizeof(float));
    values_->read(batch.first, values.floats());
    batch.count_losses([&](std::size_t at, std::size_t size) {
      const std::span<const float> some = values.floats().subspan(at, size);
      const Magnitudes found = require_finite(batch.first + at, some);
      const bool ordinary =
          found.largest == 0 || (found.largest >= layout_.layout().least_magnitude() &&
                                 found.largest <= largest_ordinary);
      return ordinary || !decodes_excerpts()
                 ? RangeCounts{found.nonzero}
                 : count_range_loss(some, round_trip(batch.first + at, some).floats());
    });
    return values;
  }

  // For a part that belongs to the whole tensor.
  Scratch summarize(std::size_t part) const {
    scanned_.get();
    Scratch bytes(plan_.parts[part].length);
    bridge::check(plan_.code->summarize(plan_.code->self, part, bytes.bytes().data()));
    return bytes;
  }

 private:
  void quantize(std::uint64_t first, std::span<const float> values, void* const* parts) const {
    scanned_.get();
    const std::uint64_t row = row_length(result_);
    const Scratch scratch(weights_ ? values.size_bytes() : 0);
    const std::span<float> importance = scratch.floats();
    for (std::size_t at = 0, run = 0; at < importance.size(); at += run) {
      const std::uint64_t column = (first + at) % row;
      const std::uint64_t share = values_->count / (weights_->count / row);
      run = std::min(row - column, values.size() - at);
      if (at >= row && (first + at) % share >= row) {
        std::copy_n(&importance[at - row], run, &importance[at]);
      } else {
        weights_->read(((first + at) / share * row) + column, importance.subspan(at, run));
      }
    }
    plan_.quantize(first, values, weights_ ? importance.data() : nullptr, parts);
  }

  // Data rules would read the whole tensor.
  bool decodes_excerpts() const {
    return !layout_.has("data_rules") &&
           layout_
               .with(&zt_layout::dequantize_blocks, &zt_layout::dequantize,
                     &zt_layout::dequantize_row)
               .has_value();
  }

  Scratch round_trip(std::uint64_t first, std::span<const float> values) const {
    TensorInfo stored = result_;
    std::vector<Scratch> bytes;
    std::vector<void*> parts;
    for (const std::uint64_t each : plan_.slab_bytes) {
      const std::size_t part = parts.size();
      bytes.push_back(each == 0 ? summarize(part)
                                : Scratch(ceil_div(values.size(), plan_.slab) * each));
      parts.push_back(bytes.back().bytes().data());
      stored.parts[part].reader = std::make_shared<FunctionReader>(
          std::bind_front(read_excerpt, first / plan_.slab * each, bytes.back().bytes()));
    }
    quantize(first, values, parts.data());
    Scratch decoded(values.size_bytes());
    open_values(context_, stored)->read(first, decoded.floats());
    return decoded;
  }

  void scan() const {
    const std::uint64_t count = values_->count;
    const std::uint64_t step = ceil_div(batch_length, plan_.slab) * plan_.slab;
    for (std::uint64_t first = 0; plan_.code->scan != nullptr && first < count; first += step) {
      check_cancelled(context_);
      const Scratch values(std::min(step, count - first) * sizeof(float));
      values_->read(first, values.floats());
      require_finite(first, values.floats());
      bridge::check(
          plan_.code->scan(plan_.code->self, values.floats().data(), values.floats().size()));
    }
  }

  Magnitudes require_finite(std::uint64_t first, std::span<const float> values) const {
    const Magnitudes found = float_kernels().magnitudes(values.data(), values.size(), 0);
    if (!std::isfinite(found.largest)) {
      const auto bad = std::ranges::find_if(values, [](float x) { return !std::isfinite(x); });
      fail_in_tensor(result_.name, ErrorKind::InvalidInput,
                     "element {} is {}, which cannot be quantized; mend the weights, or give the "
                     "tensor a float type",
                     first + (bad - values.begin()), std::isnan(*bad) ? "NaN" : "infinity");
    }
    return found;
  }

  Context context_;
  std::shared_ptr<const TensorInfo> source_;
  std::unique_ptr<ValueReader> values_;
  std::unique_ptr<ValueReader> weights_;
  TensorInfo result_;  // without its bytes
  Profile layout_;
  QuantizePlan plan_;
  std::shared_future<void> scanned_ = lazily([this] { scan(); });
};

void check_memory(const Limits& limits, const QuantizePlan& plan) {
  Checked bytes = checked_mul(plan.slab, sizeof(float));
  for (std::size_t i = 0; i < plan.parts.size(); ++i) {
    bytes = checked_add(bytes, plan.slab_bytes[i] != 0 ? plan.slab_bytes[i] : plan.parts[i].length);
  }
  check_limit(limits, &Limits::decoded_bytes, bytes.value_or(UINT64_MAX),
              "one slab of the quantizer");
}

}  // namespace

ChosenLayout::ChosenLayout(const Context& context, const ProfileChoice& choice)
    : vocabulary_(vocabulary_of(context)),
      profile_(choose_profile(vocabulary_of(context), PluginKind::Layout, choice.name)) {
  auto code = profile_.with(&zt_layout::plan);
  if (!code && std::ranges::all_of(profile_.layout().parts(), &PartSpec::has_block_bytes)) {
    code = profile_.with(&zt_layout::quantize_blocks, &zt_layout::quantize_blocks_weighted,
                         &zt_layout::quantize_rows_weighted);
  }
  if (!code && locates_rows(profile_.layout())) {
    code = profile_.with(&zt_layout::quantize_row);
  }
  if (!code) {
    fail_without_code(vocabulary_of(context), profile_, "quantize to");
  }
  code_ = *code;
  code_.quantize_row = locates_rows(profile_.layout()) ? code_.quantize_row : nullptr;
  options_ = resolve_options(profile_.code.back()->options, choice.options, id());
}

QuantizePlan ChosenLayout::plan(const TensorInfo& tensor) const {
  const LayoutSpec& layout = profile_.layout();
  const std::size_t rank = tensor.shape.size();
  if (rank < layout.min_rank() || (layout.has_max_rank() && rank > layout.max_rank())) {
    fail(ErrorKind::Unsupported, "the layout does not take the rank {}", rank);
  }
  QuantizePlan plan = code_.plan != nullptr ? ask_for_plan(tensor) : plan_units(tensor);
  plan.attributes = with_entries(plan.attributes, fixed_attributes(vocabulary_, id()));
  return plan;
}

QuantizePlan ChosenLayout::plan_units(const TensorInfo& tensor) const {
  const LayoutSpec& layout = profile_.layout();
  const std::uint64_t block = std::max<std::uint64_t>(layout.block_elements(), 1);
  const std::uint64_t row = row_length(tensor);
  if (row % block != 0) {
    fail(ErrorKind::Unsupported, "its rows of {} elements are no whole number of blocks of {}", row,
         block);
  }
  const bool by_rows = code_.quantize_row != nullptr;
  QuantizePlan plan{.slab = by_rows ? std::max(row, block) : block,
                    .needs_importance = !by_rows && code_.quantize_blocks == nullptr,
                    .weighs_rows = code_.quantize_rows_weighted != nullptr && row != 0};
  const TensorInfo unit{.shape = {plan.slab}};
  for (const PartSpec& spec : layout.parts()) {
    PartInfo& part = plan.parts.emplace_back(usual_part(spec));
    const std::uint64_t group = parse_number<std::uint64_t>(spec.by_row().columns()).value_or(0);
    if (spec.by_row().exact() && group != 0 && row % group != 0) {
      fail(ErrorKind::Unsupported, "its rows of {} elements are no whole number of groups", row);
    }
    plan.slab_bytes.push_back(described_length(vocabulary_, layout, unit, part).value_or(0));
    part.length = elements_of(tensor) / plan.slab * plan.slab_bytes.back();
  }
  plan.quantize = [code = code_, block, row, each = plan.slab_bytes](
                      std::uint64_t /*first*/, std::span<const float> values,
                      const float* importance, void* const* parts) {
    const std::size_t count = values.size() / block;
    if (importance != nullptr && code.quantize_rows_weighted != nullptr) {
      bridge::check(code.quantize_rows_weighted(code.self, values.data(), importance,
                                                values.size() / row, row, parts));
    } else if (code.quantize_row != nullptr) {
      quantize_rows(code, values, row, each, {parts, parts + each.size()});
    } else if (importance != nullptr && code.quantize_blocks_weighted != nullptr) {
      bridge::check(
          code.quantize_blocks_weighted(code.self, values.data(), importance, count, parts));
    } else {
      bridge::check(code.quantize_blocks(code.self, values.data(), count, parts));
    }
  };
  return plan;
}

QuantizePlan ChosenLayout::ask_for_plan(const TensorInfo& tensor) const {
  const TensorInfo bare{.name = tensor.name, .shape = tensor.shape};
  const zt_value options{options_};
  const zt_quantizer* given = nullptr;
  bridge::check(code_.plan(code_.self, bridge::ExportedTensor(bare).get(), &options, &given));
  const auto code = given != nullptr ? bridge::own(given) : nullptr;
  require_of_plugin(
      code && code->tensor && code->slab_bytes && (code->quantize || code->quantize_weighted),
      "the plan of {} needs a tensor, slab_bytes and `quantize`", id());
  const TensorInfo result = bridge::import_tensor(code->tensor, code);
  QuantizePlan plan{.attributes = result.attributes,
                    .parts = map_to_vector(result.parts, without_bytes),
                    .slab = code->slab,
                    .slab_bytes = {code->slab_bytes, code->slab_bytes + result.parts.size()},
                    .code = code,
                    .needs_importance = code->quantize == nullptr};
  plan.quantize = [code](std::uint64_t first, std::span<const float> values,
                         const float* importance, void* const* parts) {
    bridge::check(importance != nullptr && code->quantize_weighted != nullptr
                      ? code->quantize_weighted(code->self, first, values.data(), importance,
                                                values.size(), parts)
                      : code->quantize(code->self, first, values.data(), values.size(), parts));
  };
  check_plan(plan, elements_of(tensor), id());
  return plan;
}

TensorInfo quantized(const Context& context, const std::shared_ptr<const TensorInfo>& source,
                     std::string_view layout, QuantizePlan plan) {
  const std::uint64_t row = row_length(*source);
  const std::uint64_t weights = plan.importance ? elements_of(*plan.importance) : 0;
  if (plan.importance &&
      (row == 0 || weights == 0 || weights % row != 0 || elements_of(*source) % weights != 0)) {
    fail(ErrorKind::InvalidInput, "{} importance weights do not fit its rows of {}", weights, row);
  }
  if (plan.needs_importance && !plan.importance) {
    fail({"imatrix", "FILE"}, ErrorKind::InvalidInput,
         "{} needs an importance matrix with weights for this tensor", layout);
  }
  if (plan.weighs_rows && plan.importance) {
    std::ranges::for_each(plan.slab_bytes, [&](std::uint64_t& bytes) { bytes *= row / plan.slab; });
    plan.slab = row;
  }
  check_memory(context.limits, plan);
  TensorInfo result{.name = source->name,
                    .shape = source->shape,
                    .layout = std::string(layout),
                    .attributes = plan.attributes,
                    .parts = plan.parts};
  vocabulary_of(context).check(result);
  const auto shared = std::make_shared<const Quantization>(context, source, result, plan);
  serve(context,
        {.inputs = {{source, 0, elements_of(result)}},
         .count = elements_of(result),
         .slab = plan.slab,
         .slab_bytes = plan.slab_bytes,
         .compute = std::bind_front(&Quantization::compute, shared),
         .inspect = std::bind_front(&Quantization::read_and_count, shared),
         .rounds_to = result.layout},
        result);
  if (plan.importance) {
    result.inputs.push_back({plan.importance, 0, weights});
  }
  for (std::size_t i = 0; i < result.parts.size(); ++i) {
    const auto read = [shared, i](std::uint64_t offset, MutableByteSpan out) {
      std::ranges::copy(shared->summarize(i).bytes().subspan(offset, out.size()), out.begin());
    };
    if (PartInfo& part = result.parts[i]; !part.reader) {
      part.reader = std::make_shared<FunctionReader>(read, part.length);
    }
  }
  return result;
}

}  // namespace zt
