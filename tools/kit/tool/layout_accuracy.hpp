// Judging the values that come back from a layout.
#pragma once

#include <numeric>

#include "kit/tool/layout_inputs.hpp"
#include "kit/tool/report.hpp"
#include "zt/catalog.hpp"

namespace zt::kit {

using Floats = std::vector<float>;

// A known answer of this many elements states how a layout rounds.
inline constexpr std::size_t telling_vector = 32;

struct Result {
  Floats given{};
  Floats found{};   // empty without code to dequantize
  Floats scales{};  // of all parts that hold floats
  TensorInfo stored{};
  bool loses_range = false;  // as the host sees it
};

inline double rms_of(std::span<const float> values) {
  const auto add = [](double sum, double value) { return sum + (value * value); };
  return std::sqrt(std::accumulate(values.begin(), values.end(), 0.0, add) /
                   static_cast<double>(std::max<std::size_t>(values.size(), 1)));
}

inline Floats errors_of(const Result& result) {
  Floats errors(result.found.size());
  std::ranges::transform(result.found, result.given, errors.begin(),
                         [](float a, float b) { return std::abs(a - b); });
  return errors;
}

inline double relative_error(const Result& result) {
  return rms_of(errors_of(result)) / rms_of(result.given);
}

// What is usual for a layout with some options, from bell-shaped values in a plain shape.
struct Baseline {
  Shape shape{};
  double rms = 0;
  double upper_quartile = 0;
  double relative = 0;
  double bits = 0;  // for each element
};

inline void expect_finite(const Result& result) {
  const auto is_finite = [](float x) { return std::isfinite(x); };
  if (const auto bad = std::ranges::find_if_not(result.found, is_finite);
      bad != result.found.end()) {
    const std::size_t at = bad - result.found.begin();
    finding("element {} is {}, and comes back as {}", at, result.given[at], *bad);
  }
  if (const auto bad = std::ranges::find_if_not(result.scales, is_finite);
      bad != result.scales.end()) {
    finding("a part of floats holds {}", *bad);
  }
}

// A float type that saturates loses up to a quarter of a value, however fine it is elsewhere.
inline void expect_close(const Result& result, const Baseline& usual) {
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
inline void expect_usable(const Baseline& usual) {
  if (usual.relative > (usual.bits >= 4 ? 0.5 : 0.9)) {
    finding(
        "with {:.1f} bits an element, the values come back with an RMS error of {:.2f} times their "
        "own",
        usual.bits, usual.relative);
  }
}

// Such a scale holds any value, so that no infinity is its limit.
inline bool has_only_wide_floats(const TensorInfo& tensor) {
  const auto has = [&](DType dtype) {
    return std::ranges::count(tensor.parts, dtype, &PartInfo::dtype) != 0;
  };
  return (has(DType::F32) || has(DType::BF16)) && !has(DType::F16);
}

// One bit an element, or a codebook, promises nothing for values that are unlike weights.
inline void expect_plausible(const Result& result, const Baseline& usual, Expect expect,
                             float amplitude) {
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
  if (const double relative = relative_error(result); expect == Expect::Alike && relative > 0.5) {
    finding("the values come back with an RMS error of {:.2f} times their own", relative);
  }
}

// Sound rounding leaves an error that neither a factor nor an offset explains. A scale of bf16 is
// off by up to 0.4%.
inline void expect_unbiased(const Result& result) {
  const auto count = static_cast<double>(result.found.size());
  const double size = rms_of(result.given);
  const double error = rms_of(errors_of(result));
  double gain = 0;
  double offset = 0;
  for (std::size_t i = 0; i < result.found.size(); ++i) {
    const double difference = result.found[i] - result.given[i];
    gain += difference * result.given[i] / (size * size * count);
    offset += difference / count;
  }
  if (const double bias = std::hypot(gain * size, offset);
      error < 0.3 * size && bias > 0.6 * error && bias > 0.005 * size) {
    finding(
        "x comes back as about {:.3f} x {:+.2g}; round to the nearest code, and decode with the "
        "same scale. If the chip does not, show that in a vector of {} or more inputs and values",
        1 + gain, offset, telling_vector);
  }
}

// With two bits an element, one that is lost in every group is within the usual error.
inline void expect_every_position_kept(const Result& result) {
  constexpr std::size_t period = 64;
  const auto gain = [&](std::size_t first, std::size_t step) {
    double product = 0;
    double energy = 0;
    for (std::size_t i = first; i < result.found.size(); i += step) {
      product += double{result.found[i]} * result.given[i];
      energy += double{result.given[i]} * result.given[i];
    }
    return product / energy;
  };
  const double usual = gain(0, 1);
  for (std::size_t at = 0; at < period && result.found.size() >= period * period; ++at) {
    if (gain(at, period) < usual / 3) {
      finding("the elements {}, {}, {} and so on come back unrelated to what they were", at,
              at + period, at + (2 * period));
    }
  }
}

}  // namespace zt::kit
