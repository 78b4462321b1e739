#include <algorithm>
#include <cmath>

#include "base/part.hpp"
#include "base/value.hpp"
#include "compute/quantize.hpp"
#include "kit/tool/self_test/trial.hpp"
#include "profile.pb.h"
#include "profiles/rules.hpp"

namespace zt {
namespace {

// One bit an element leaves 0.6 of bell-shaped weights, and losing them altogether leaves 1.
constexpr double worst_relative_error = 0.9;

bool dequantizes(const Profile& profile) {
  return profile.id() == "dense" || profile
                                        .with(&zt_layout::dequantize_blocks, &zt_layout::dequantize,
                                              &zt_layout::dequantize_row)
                                        .has_value();
}

bool quantizes(const Profile& profile) {
  return profile
      .with(&zt_layout::quantize_blocks, &zt_layout::quantize_blocks_weighted,
            &zt_layout::quantize_rows_weighted, &zt_layout::plan, &zt_layout::quantize_row)
      .has_value();
}

TensorInfo tensor_of(const Trial& trial, const KnownAnswer& vector) {
  TensorInfo tensor{.name = "sample",
                    .shape = vector.shape,
                    .layout = trial.profile.id(),
                    .attributes = fixed_attributes(trial.vocabulary, trial.profile.id())};
  if (!vector.attributes_json.empty()) {
    const Value given = parse_json(vector.attributes_json, trial.context.limits);
    for (const auto& [key, value] : given.entries()) {
      tensor.attributes = with_entry(tensor.attributes, key.as_text().value_or(""), value);
    }
  }
  for (const KnownAnswer::Part& part : vector.parts) {
    const PartSpec* spec = find_named(trial.profile.layout().parts(), part.name);
    const PartInfo usual = spec != nullptr ? usual_part(*spec) : PartInfo();
    const std::optional<DType> dtype = parse_dtype(part.dtype);
    if (!dtype && !part.dtype.empty()) {
      fail(ErrorKind::Plugin, "the dtype '{}' is no storage type, such as u8 or f16", part.dtype);
    }
    tensor.parts.push_back(holding({.name = part.name,
                                    .dtype = dtype.value_or(usual.dtype),
                                    .type = part.type.empty() ? usual.type : part.type},
                                   from_hex(part.hex)));
  }
  return tensor;
}

TensorInfo quantize(const Trial& trial, const std::shared_ptr<const TensorInfo>& source,
                    const std::vector<std::string>& options) {
  ProfileChoice choice{trial.profile.id()};
  for (const std::string& option : options) {
    const std::size_t equals = option.find('=');
    choice.options.emplace_back(option.substr(0, equals), option.substr(equals + 1));
  }
  const ChosenLayout layout(trial.context, choice);
  QuantizePlan plan = layout.plan(*source);
  if (plan.needs_importance) {
    const std::uint64_t row = source->shape.empty() ? 1 : source->shape.back();
    plan.importance = dense_f32({row}, std::vector<float>(row, 1));
  }
  return quantized(trial.context, source, layout.id(), std::move(plan));
}

void try_vector(const Trial& trial, const KnownAnswer& vector) {
  const TensorInfo tensor = tensor_of(trial, vector);
  apply_all_rules(trial.vocabulary, tensor);
  if (!vector.values.empty() && dequantizes(trial.profile)) {
    expect_values(all_values(trial.context, tensor), vector.values);
  }
  if (vector.inputs.empty() || !quantizes(trial.profile)) {
    return;
  }
  const TensorInfo made = quantize(trial, dense_f32(vector.shape, vector.inputs), vector.options);
  for (const PartInfo& part : made.parts) {
    const PartInfo* expected = find_part(tensor, part.name);
    expect_bytes(fmt::format("the part '{}'", part.name), bytes_of(made, part),
                 expected != nullptr ? bytes_of(tensor, *expected) : "");
  }
}

// Weights of the first shape that the layout takes, and their quantized form.
std::pair<std::vector<float>, TensorInfo> quantize_sample(const Trial& trial) {
  const std::uint64_t block = std::max<std::uint64_t>(trial.profile.layout().block_elements(), 1);
  std::vector<std::vector<std::uint64_t>> shapes = {
      {block > 1 ? 16U : 64U, ceil_div(512, block) * block},
      {256, 256},
      {ceil_div(4096, block) * block}};
  for (const KnownAnswer& vector : known_answers(*trial.profile.descriptor)) {
    if (!vector.inputs.empty() && element_count(vector.shape) == vector.inputs.size()) {
      shapes.push_back(vector.shape);
    }
  }
  for (std::size_t i = 0;; ++i) {
    std::vector<float> weights = sample_weights(element_count(shapes[i]).value_or(0));
    try {
      return {weights, quantize(trial, dense_f32(shapes[i], weights), {})};
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::Unsupported || i + 1 == shapes.size()) {
        throw;
      }
    }
  }
}

void expect_likeness(std::span<const float> found, std::span<const float> weights) {
  double error = 0;
  double energy = 0;
  for (std::size_t i = 0; i < weights.size(); ++i) {
    error += std::pow(found[i] - weights[i], 2);
    energy += std::pow(weights[i], 2);
  }
  if (const double relative = std::sqrt(error / energy); !(relative < worst_relative_error)) {
    fail(ErrorKind::Plugin, "the values come back with an RMS error of {:.2f} times their own",
         relative);
  }
}

void expect_short_parts_refused(const Vocabulary& vocabulary, const TensorInfo& tensor) {
  for (std::size_t i = 0; i < tensor.parts.size(); ++i) {
    TensorInfo cut = tensor;
    PartInfo& part = cut.parts[i];
    if (part.length == 0) {
      continue;
    }
    part.length -= std::min<std::uint64_t>(width(part.dtype), part.length);
    try {
      vocabulary.check(cut);
    } catch (const Error&) {
      continue;
    }
    fail(ErrorKind::Plugin,
         "a part '{}' that is too short is accepted; give its length in the descriptor, or in a "
         "`check` callback",
         part.name);
  }
}

void try_sample(Trial& trial) {
  std::vector<float> weights;
  TensorInfo lazy;
  TensorInfo stored;
  trial.check("quantizing", [&] {
    std::tie(weights, lazy) = quantize_sample(trial);
    stored = lazy;
    for (PartInfo& part : stored.parts) {
      part = holding(part, bytes_of(lazy, part));
    }
    apply_all_rules(trial.vocabulary, stored);
  });
  if (!trial.findings.back().failure.empty()) {
    return;
  }
  trial.check("quantizing ranges on many threads", [&] {
    for (const PartInfo& part : lazy.parts) {
      const std::string whole = bytes_of(stored, *find_part(stored, part.name));
      expect_ranges(std::as_bytes(std::span(whole)), 1,
                    [&](auto offset, MutableByteSpan out) { read_part(lazy, part, offset, out); });
    }
  });
  trial.check("truncated parts", [&] { expect_short_parts_refused(trial.vocabulary, stored); });
  if (dequantizes(trial.profile)) {
    trial.check("round trip", [&] { expect_likeness(all_values(trial.context, stored), weights); });
    trial.check("dequantizing ranges on many threads",
                [&] { expect_ranges(trial.context, stored, all_values(trial.context, stored)); });
  }
}

}  // namespace

std::optional<TensorInfo> sample_tensor(const Context& context, std::string_view layout) {
  const Vocabulary& vocabulary = vocabulary_of(context);
  const Trial trial{context, vocabulary, require_profile(vocabulary, PluginKind::Layout, layout)};
  for (const KnownAnswer& vector : known_answers(*trial.profile.descriptor)) {
    if (vector.breaks.empty()) {
      return tensor_of(trial, vector);
    }
  }
  return quantizes(trial.profile) ? std::optional(quantize_sample(trial).second) : std::nullopt;
}

void try_layout(Trial& trial) {
  trial.check_vectors([&](const KnownAnswer& vector) { try_vector(trial, vector); });
  if (quantizes(trial.profile)) {
    try_sample(trial);
  }
}

}  // namespace zt
