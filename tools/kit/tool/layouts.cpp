// The checks of a layout's code on many shapes, values and options.

#include <fmt/ranges.h>
#include "base/part.hpp"
#include "bridge/services.hpp"
#include "compute/computation.hpp"
#include "compute/quantize.hpp"
#include "kit/tool/guarded_layout.hpp"
#include "kit/tool/layout_accuracy.hpp"
#include "kit/tool/layout_ranges.hpp"
#include "kit/tool/report.hpp"
#include "kit/tool/samples.hpp"
#include "kit/tool/self_test/trial.hpp"
#include "kit/tool/steps.hpp"
#include "profile.pb.h"
#include "profiles/rules.hpp"
#include "zt/convert.hpp"

namespace zt::kit {
namespace {

enum class Importance : std::uint8_t { None, Uneven, WithZeros };

struct Input {
  Shape shape{};
  const Pattern* pattern = &even_weights;
  Options options{};
  Importance importance = Importance::None;
};

Floats floats_in(const Context& context, const TensorInfo& tensor) {
  Floats all;
  for (PartInfo part : tensor.parts) {
    if (part.dtype >= DType::F16 && part.dtype <= DType::F32 && part.type.empty()) {
      part.name = "data";
      const TensorInfo dense{.shape = {part.length / width(part.dtype)}, .parts = {part}};
      std::ranges::copy(all_values(context, dense), std::back_inserter(all));
    }
  }
  return all;
}

class QuantizerTrials {
 public:
  QuantizerTrials(const Subject& subject, Context context, std::string id, const zt_layout& code)
      : subject_(subject), context_(std::move(context)), id_(std::move(id)), code_(code) {
    context_.allowed_losses = {"range"};
    context_.threads = 1;
    for (const Fence fence : {Fence::Back, Fence::Front}) {
      guarded_.push_back(with_guarded_layout(context_, id_, fence));
    }
    const Profile& profile = require_profile(vocabulary_of(context_), PluginKind::Layout, id_);
    const std::uint64_t block = std::max<std::uint64_t>(profile.layout().block_elements(), 1);
    const std::uint64_t row = ceil_div(512, block) * block;
    shapes_ =
        code.plan != nullptr || code.quantize_row != nullptr ? free_shapes() : block_shapes(block);
    plain_shapes_ = {{8, row}, {64, row}, {256, 256}, {8 * row}, {2, 128, row}};
    for (const KnownAnswer& vector : known_answers(*profile.descriptor)) {
      plain_shapes_.push_back(vector.shape);
      states_rounding_ |= std::min(vector.inputs.size(), vector.values.size()) >= telling_vector;
    }
  }

  void run() {
    if (!step("ordinary values", [&] { choose_amplitude(); })) {
      return;
    }
    check_with_note(begin("rounding"), [&] { return try_rounding(); });
    check_with_note(begin("shapes"), [&] {
      const std::size_t taken = try_shapes({}, usual_, UINT64_MAX);
      return fmt::format("it took {} of {}", taken, shapes_.size());
    });
    step("hard values", [&] { try_hard_values({}, usual_); });
    step("calls at once", [&] { try_threads(); });
    if (counts_elements()) {
      check_with_note(begin("elements past 2^32"), [&] { return try_far_elements(); });
    }
    if (takes_importance()) {
      step("importance weights", [&] {
        try_shapes({.importance = Importance::Uneven}, usual_, small_tensor);
        judge({usual_.shape, &ordinary_weights, {}, Importance::WithZeros}, usual_, Expect::Finite);
      });
    }
    const Profile& profile = require_profile(vocabulary_of(context_), PluginKind::Layout, id_);
    for (const OptionInfo& option : profile.code.back()->options) {
      step("the option " + option.name, [&] { try_option(option); });
    }
  }

 private:
  static constexpr std::uint64_t small_tensor = 2200;  // elements

  std::string begin(const std::string& name) {
    input_file_ = fmt::format("{}/input-{}.zt", subject_.scratch, ++steps_);
    return id_ + ": " + name;
  }
  bool step(const std::string& name, const std::function<void()>& body) {
    return check(begin(name), body);
  }

  bool decodes() const {
    return code_.dequantize != nullptr || code_.dequantize_blocks != nullptr ||
           code_.dequantize_row != nullptr;
  }
  // Else the host finds each block or row, and the code cannot know where it is.
  bool counts_elements() const { return code_.plan != nullptr || code_.dequantize != nullptr; }
  bool takes_importance() const {
    const std::optional<QuantizePlan> planned = plan(context_, {usual_.shape});
    return code_.quantize_blocks_weighted != nullptr || code_.quantize_rows_weighted != nullptr ||
           (planned && planned->code->quantize_weighted != nullptr);
  }

  Floats values_of(const Input& input) const {
    Floats values = sample_weights(element_count(input.shape).value_or(0));
    const std::uint64_t columns = input.shape.empty() ? 1 : input.shape.back();
    for (std::size_t i = 0; i < values.size(); ++i) {
      values[i] = input.pattern->at({i, values.size(), columns, values[i]}) *
                  (input.pattern->absolute ? 1 : amplitude_);
    }
    return values;
  }

  // Nothing if the layout declines the shape or the options.
  std::optional<QuantizePlan> plan(const Context& context, const Input& input) const {
    std::optional<QuantizePlan> planned;
    try {
      planned = ChosenLayout(context, {id_, input.options}).plan({"sample", input.shape});
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::Unsupported &&
          (input.options.empty() || error.kind() == ErrorKind::Plugin)) {
        throw;
      }
      return std::nullopt;
    }
    const bool weighs = input.importance != Importance::None || planned->needs_importance;
    if (weighs && element_count(input.shape) != 0U) {
      Floats weights(input.shape.empty() ? 1 : input.shape.back());
      for (std::size_t i = 0; i < weights.size(); ++i) {
        const bool is_zero = input.importance == Importance::WithZeros && (i < 256 || i % 3 == 0);
        weights[i] = is_zero ? 0 : 1 + (static_cast<float>(i % 5) / 4);
      }
      planned->importance = dense_f32({weights.size()}, weights);
    } else if (weighs) {
      return std::nullopt;
    }
    return planned;
  }

  Result quantize(const Context& context, const Input& input, QuantizePlan planned) const {
    Result result{.given = values_of(input)};
    const auto source = dense_f32(input.shape, result.given);
    if (subject_.keeps) {
      convert(Source({.tensors = {*source}}, context), input_file_, {.force = true, .sync = false});
    }
    const TensorInfo lazy = quantized(context, source, id_, std::move(planned));
    result.stored = in_memory(lazy);
    result.loses_range = !range_losses(context, {.tensors = {lazy}}, false).empty();
    apply_all_rules(vocabulary_of(context), result.stored);
    result.scales = floats_in(context, result.stored);
    if (decodes()) {
      result.found = all_values(context, result.stored);
    }
    return result;
  }

  void announce(const Input& input) const {
    report(Tag::Input,
           fmt::format("shape [{}], {}{}{}{}", fmt::join(input.shape, ", "), input.pattern->name,
                       input.options.empty() ? "" : ", " + spelled(input.options),
                       input.importance != Importance::None ? ", with importance weights" : "",
                       subject_.keeps ? "; in " + input_file_ : ""));
  }

  std::optional<Result> try_input(const Input& input) const {
    announce(input);
    std::vector<Result> results;
    for (const Context& context : guarded_) {
      std::optional<QuantizePlan> planned = plan(context, input);
      if (!planned) {
        return std::nullopt;
      }
      results.push_back(quantize(context, input, *std::move(planned)));
    }
    constexpr std::string_view cause = "is not filled, or depends on how a range is cut into calls";
    for (std::size_t i = 0; i < results[0].stored.parts.size(); ++i) {
      const auto bytes = [&](const Result& r) { return bytes_of(r.stored, r.stored.parts.at(i)); };
      expect_bytes(fmt::format("the part '{}' {}", results[0].stored.parts[i].name, cause),
                   bytes(results[1]), bytes(results[0]));
    }
    expect_same_values(results[0].found, results[1].found);
    return std::move(results[0]);
  }

  // Says whether the layout took it.
  bool judge(const Input& input, const Baseline& usual, Expect expect) const {
    std::optional<Result> result;
    try {
      result = try_input(input);
    } catch (const Error& error) {
      if (expect != Expect::Refusable || error.kind() == ErrorKind::Plugin) {
        throw;
      }
    }
    if (result && (expect != Expect::Refusable || (decodes() && !result->loses_range) ||
                   has_only_wide_floats(result->stored))) {
      expect_finite(*result);
      expect_plausible(*result, usual, expect, amplitude_);
    }
    if (result && expect == Expect::Close && counts_elements()) {
      check_views(context_, result->stored, result->found);
    }
    return result.has_value();
  }

  // Nothing if no plain shape is taken.
  std::optional<Baseline> measure(const Options& options) const {
    for (const Shape& shape : plain_shapes_) {
      if (const std::optional<Result> result = try_input({shape, &even_weights, options})) {
        expect_finite(*result);
        Floats errors = errors_of(*result);
        std::ranges::sort(errors);
        const double bits = 8.0 * static_cast<double>(stored_bytes(result->stored)) /
                            static_cast<double>(result->given.size());
        return Baseline{shape, rms_of(errors), errors.empty() ? 0 : errors[errors.size() / 4 * 3],
                        relative_error(*result), bits};
      }
    }
    return std::nullopt;
  }

  // A layout without scales suits values of only one size.
  void choose_amplitude() {
    const std::optional<Baseline> large = measure({});
    if (!large) {
      throw Skip{"it takes no plain shape; give its descriptor a vector with one that it does"};
    }
    amplitude_ = 1.0F / 16;
    usual_ = measure({}).value_or(*large);
    if (usual_.relative > 1.2 * large->relative) {
      amplitude_ = 1;
      usual_ = *large;
    }
    expect_usable(usual_);
    judge({usual_.shape, &even_weights}, usual_, Expect::Close);
  }

  // Only a layout with scales follows large values.
  bool has_scales(const Shape& shape, const Options& options, const Baseline& usual) const {
    const std::optional<Result> large = try_input({shape, &large_weights, options});
    return large && relative_error(*large) < 2 * usual.relative;
  }

  std::string try_rounding() const {
    if (!decodes()) {
      throw Skip{"it has no code to dequantize, so no error is measured"};
    }
    const bool scaled = has_scales(usual_.shape, {}, usual_);
    const Result result = try_input({usual_.shape}).value_or(Result());
    expect_every_position_kept(result);
    // A cast to fixed point may truncate.
    if (!states_rounding_ && scaled) {
      expect_unbiased(result);
    }
    return fmt::format("with {:.1f} bits an element, the RMS error is {:.2g} of the values",
                       usual_.bits, usual_.relative);
  }

  // With the options and the importance of `input`. Gives how many the layout took.
  std::size_t try_shapes(Input input, const Baseline& usual, std::uint64_t most) const {
    const auto takes = [&](const Shape& shape) {
      input.shape = shape;
      return judge(input, usual, Expect::Close);
    };
    input.pattern = &ordinary_weights;
    takes(usual.shape);
    return std::ranges::count_if(
        shapes_, [&](const Shape& shape) { return element_count(shape) <= most && takes(shape); });
  }

  void try_hard_values(const Options& options, const Baseline& usual) const {
    const Shape small = {2, usual.shape.empty() ? 1 : usual.shape.back()};
    const Shape& shape = plan(context_, {small, &zeros, options}) ? small : usual.shape;
    for (const Pattern& pattern : hard_patterns) {
      judge({shape, &pattern, options}, usual, pattern.expect);
    }
    if (has_scales(shape, options, usual)) {
      judge({shape, &small_weights, options}, usual, small_weights.expect);
    }
  }

  void try_threads() const {
    const Input input{usual_.shape};
    announce(input);
    if (const std::optional<QuantizePlan> planned = plan(context_, input)) {
      const Result result = quantize(context_, input, *planned);
      check_quantizing_at_once(*planned, result.given);
      check_decoding_at_once(context_, result.stored, result.found);
    }
  }

  // Stacked experts have that many. Only the tensor's end is computed.
  std::string try_far_elements() const {
    const Shape shape = {(1U << 22) + 256, 1024};
    report(Tag::Input, fmt::format("the end of shape [{}]", fmt::join(shape, ", ")));
    const std::optional<QuantizePlan> planned = plan(context_, {shape});
    if (!planned) {
      return "it declines such a tensor";
    }
    const TensorInfo tensor{"sample", shape, id_, planned->attributes, planned->parts};
    vocabulary_of(context_).check(tensor);
    const std::uint64_t slabs = ceil_div(4096, planned->slab) * planned->slab;
    if (slabs > 1U << 18 || planned->code->scan != nullptr || code_.check_data != nullptr ||
        std::ranges::count(planned->slab_bytes, 0) != 0 || !decodes()) {
      return "only the sizes of its parts were tried";
    }
    Result result{.given = values_of({{((elements_of(tensor) - 1) % slabs) + 1}})};
    result.found = round_trip_of_end(context_, tensor, *planned, result.given);
    expect_finite(result);
    expect_close(result, usual_);
    return {};
  }

  // A float tunes, and the end of a range may be of no use: either may cost any accuracy.
  void try_option(const OptionInfo& option) const {
    for (const std::string& value : values_near_default(option)) {
      const Options options = {{option.name, value}};
      const std::optional<Baseline> usual = measure(options);
      if (usual && option.type != ZT_OPTION_FLOAT) {
        expect_usable(*usual);
        try_shapes({.options = options}, *usual, small_tensor);
        try_hard_values(options, *usual);
      }
    }
    for (const std::string& value : extreme_values(option)) {
      judge({usual_.shape, &ordinary_weights, {{option.name, value}}}, usual_, Expect::Finite);
    }
  }

  const Subject& subject_;
  Context context_;
  std::string id_;
  zt_layout code_;
  std::vector<Context> guarded_;  // one for each fence
  std::vector<Shape> shapes_;
  std::vector<Shape> plain_shapes_;
  bool states_rounding_ = false;

  float amplitude_ = 1;
  Baseline usual_;
  unsigned steps_ = 0;
  std::string input_file_;
};

}  // namespace

void check_quantizer(const Subject& subject, const Context& context, const std::string& id,
                     const zt_layout& code) {
  QuantizerTrials(subject, context, id, code).run();
}

}  // namespace zt::kit
