// The checks of a layout's code on many shapes, values and options.
#include <numeric>

#include <fmt/ranges.h>
#include "base/part.hpp"
#include "bridge/marshal.hpp"
#include "compute/computation.hpp"
#include "compute/quantize.hpp"
#include "kit/tool/guarded_layout.hpp"
#include "kit/tool/layout_inputs.hpp"
#include "kit/tool/report.hpp"
#include "kit/tool/samples.hpp"
#include "kit/tool/self_test/trial.hpp"
#include "kit/tool/steps.hpp"
#include "profile.pb.h"
#include "profiles/sizes.hpp"
#include "zt/convert.hpp"

namespace zt::kit {
namespace {

using Floats = std::vector<float>;

enum class Importance : std::uint8_t { None, Uneven, WithZeros };

struct Input {
  Shape shape{};
  const Pattern* pattern = &even_weights;
  Options options{};
  Importance importance = Importance::None;
};

struct Result {
  Floats given{};
  Floats found{};  // empty without code to dequantize
  TensorInfo stored{};
  bool loses_range = false;  // as the host sees it
};

double rms_of(std::span<const float> values) {
  const auto add = [](double sum, double value) { return sum + (value * value); };
  return std::sqrt(std::accumulate(values.begin(), values.end(), 0.0, add) /
                   static_cast<double>(std::max<std::size_t>(values.size(), 1)));
}

Floats errors_of(const Result& result) {
  Floats errors(result.found.size());
  std::ranges::transform(result.found, result.given, errors.begin(),
                         [](float a, float b) { return std::abs(a - b); });
  return errors;
}

// What is usual for a layout with some options, from bell-shaped values in a plain shape.
struct Baseline {
  Shape shape{};
  double rms = 0;
  double upper_quartile = 0;
  double relative = 0;
  double bits = 0;  // for each element
};

void expect_finite(const Result& result) {
  const auto bad = std::ranges::find_if(result.found, [](float x) { return !std::isfinite(x); });
  if (bad != result.found.end()) {
    const std::size_t at = bad - result.found.begin();
    finding("element {} is {}, and comes back as {}", at, result.given[at], *bad);
  }
}

// A float type that saturates loses up to a quarter of a value, however fine it is elsewhere.
void expect_close(const Result& result, const Baseline& usual) {
  const Floats errors = errors_of(result);
  for (std::size_t i = 0; i < errors.size(); ++i) {
    if (errors[i] > (8 * usual.upper_quartile) + (0.26 * std::abs(result.given[i]))) {
      finding("element {} is {}, and comes back as {}; the usual error is {:.2g}", i,
              result.given[i], result.found[i], usual.rms);
    }
  }
  if (errors.size() >= 256 && rms_of(errors) > (2 * usual.rms) + (0.1 * rms_of(result.given))) {
    finding("the RMS error is {:.2g}; the usual one is {:.2g}", rms_of(errors), usual.rms);
  }
}

// One bit an element leaves 0.6 of bell-shaped weights, and losing them altogether leaves 1.
void expect_usable(const Baseline& usual) {
  if (usual.relative > (usual.bits >= 4 ? 0.5 : 0.9)) {
    finding(
        "with {:.1f} bits an element, the values come back with an RMS error of {:.2f} times their "
        "own",
        usual.bits, usual.relative);
  }
}

// Such a scale holds any value, so that no infinity is its limit.
bool has_only_wide_floats(const TensorInfo& tensor) {
  const auto has = [&](DType dtype) {
    return std::ranges::count(tensor.parts, dtype, &PartInfo::dtype) != 0;
  };
  return (has(DType::F32) || has(DType::BF16)) && !has(DType::F16);
}

// One bit an element, or a codebook, promises nothing for values that are unlike weights.
void expect_plausible(const Result& result, const Baseline& usual, Expect expect, float amplitude) {
  if (expect == Expect::Close) {
    expect_close(result, usual);
  }
  if (usual.relative > 0.2 || result.found.empty()) {
    return;
  }
  const auto magnitude = [](float value) { return std::abs(value); };
  const Floats& searched = expect == Expect::Small ? result.found : result.given;
  const std::size_t peak = std::ranges::max_element(searched, {}, magnitude) - searched.begin();
  if ((expect == Expect::Small && magnitude(result.found[peak]) > amplitude / 2) ||
      (expect == Expect::SameSign && result.found[peak] * result.given[peak] <= 0)) {
    finding("element {} is {}, and comes back as {}", peak, result.given[peak], result.found[peak]);
  }
  if (const double relative = rms_of(errors_of(result)) / rms_of(result.given);
      expect == Expect::Alike && relative > 0.5) {
    finding("the values come back with an RMS error of {:.2f} times their own", relative);
  }
}

class QuantizerTrials {
 public:
  QuantizerTrials(const Subject& subject, Context context, std::string id, const zt_layout& code)
      : subject_(subject), id_(std::move(id)), code_(code) {
    context.allowed_losses = {"range"};
    context.threads = 1;
    for (const Fence fence : {Fence::Back, Fence::Front}) {
      contexts_.push_back(with_guarded_layout(context, id_, fence));
    }
    const Profile& profile = require_profile(vocabulary_of(context), ProfileKind::Layout, id_);
    const std::uint64_t block = std::max<std::uint64_t>(profile.layout().block_elements(), 1);
    const std::uint64_t row = ceil_div(512, block) * block;
    shapes_ =
        code.plan != nullptr || code.quantize_row != nullptr ? free_shapes() : block_shapes(block);
    plain_shapes_ = {{8, row}, {64, row}, {256, 256}, {8 * row}, {2, 128, row}};
    for (const KnownAnswer& vector : known_answers(*profile.descriptor)) {
      plain_shapes_.push_back(vector.shape);
    }
  }

  void run() {
    if (!step("ordinary values", [&] { choose_amplitude(); })) {
      return;
    }
    step("shapes", [&] { try_shapes({}, usual_, UINT64_MAX); });
    step("hard values", [&] { try_hard_values(); });
    if (code_.quantize_blocks_weighted != nullptr || code_.quantize_rows_weighted != nullptr ||
        code_.plan != nullptr) {
      step("importance weights", [&] {
        judge({usual_.shape, &ordinary_weights, {}, Importance::Uneven}, usual_, Expect::Alike);
        judge({usual_.shape, &ordinary_weights, {}, Importance::WithZeros}, usual_, Expect::Finite);
      });
    }
    for (const OptionInfo& option : bridge::import_options(code_.options)) {
      step("the option " + option.name, [&] { try_option(option); });
    }
  }

 private:
  bool step(const std::string& name, const std::function<void()>& body) {
    input_file_ = fmt::format("{}/input-{}.zt", subject_.scratch, ++steps_);
    return check(id_ + ": " + name, body);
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
    if (code_.dequantize != nullptr || code_.dequantize_blocks != nullptr ||
        code_.dequantize_row != nullptr) {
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
    for (const Context& context : contexts_) {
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
    if (result && (expect != Expect::Refusable || !result->loses_range ||
                   has_only_wide_floats(result->stored))) {
      expect_finite(*result);
      expect_plausible(*result, usual, expect, amplitude_);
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
                        rms_of(errors) / rms_of(result->given), bits};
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

  void try_shapes(const Options& options, const Baseline& usual, std::uint64_t most) const {
    judge({usual.shape, &ordinary_weights, options}, usual, Expect::Close);
    for (const Shape& shape : shapes_) {
      if (element_count(shape) <= most) {
        judge({shape, &ordinary_weights, options}, usual, Expect::Close);
      }
    }
  }

  void try_hard_values() const {
    const Shape small = {2, usual_.shape.empty() ? 1 : usual_.shape.back()};
    for (const Pattern& pattern : hard_patterns) {
      if (!judge({small, &pattern}, usual_, pattern.expect)) {
        judge({usual_.shape, &pattern}, usual_, pattern.expect);
      }
    }
  }

  // A float tunes, and the end of a range may be of no use: either may cost any accuracy.
  void try_option(const OptionInfo& option) const {
    for (const std::string& value : values_near_default(option)) {
      const Options options = {{option.name, value}};
      const std::optional<Baseline> usual = measure(options);
      if (usual && option.type != ZT_OPTION_FLOAT) {
        expect_usable(*usual);
        try_shapes(options, *usual, 2200);
        judge({usual->shape, &zeros, options}, *usual, Expect::Finite);
      }
    }
    for (const std::string& value : extreme_values(option)) {
      judge({usual_.shape, &ordinary_weights, {{option.name, value}}}, usual_, Expect::Finite);
    }
  }

  const Subject& subject_;
  std::string id_;
  zt_layout code_;
  std::vector<Context> contexts_;  // one for each fence
  std::vector<Shape> shapes_;
  std::vector<Shape> plain_shapes_;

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
