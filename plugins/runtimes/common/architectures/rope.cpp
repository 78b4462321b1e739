#include "runtimes/common/architectures/rope.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "common/runtime/names.hpp"

namespace zt::architectures {
namespace {

using sdk::Value;
using Factors = std::vector<float>;  // each divides the frequency of one pair of dimensions

constexpr auto& freqs_name = rope_tensor_names[0];
constexpr auto& long_name = rope_tensor_names[1];
constexpr auto& short_name = rope_tensor_names[2];
constexpr const char* original_name = "original_max_position_embeddings";

bool applies(const Model& model, std::string_view scaling) {
  return common::any_glob_matches(model.family().rope_scalings(), scaling);
}

bool is_close(double a, double b) { return std::abs(a - b) <= 1e-5 * std::abs(b); }

double positive(const Value& value, std::string_view name) {
  if (!is_number(value) || !(value.as_double() > 0 && value.as_double() <= INT32_MAX)) {
    sdk::fail(ZT_ERROR_MALFORMED, "the rope's ", name, " is ", value.to_json(ZT_JSON_TAGGED),
              ", which is no positive number");
  }
  return value.as_double();
}

double positive_or(const Value& value, std::string_view name, double fallback) {
  return is_true(value) ? positive(value, name) : fallback;
}

double yarn_scale(double factor, double weight = 1) {
  return factor <= 1 ? 1 : 1 + (0.1 * weight * std::log(factor));
}

double longrope_scale(double factor, double original) {
  return factor <= 1 ? 1 : std::sqrt(1 + (std::log(factor) / std::log(original)));
}

// Short waves stay, long ones are stretched by `factor`, and those between are blended.
Factors llama3_factors(const Model& model, double factor, double low, double high,
                       double original) {
  Factors factors(model.count("rope_dimensions") / 2);
  const double base = model.real("rope_theta");
  for (std::size_t i = 0; i < factors.size(); ++i) {
    const double exponent = static_cast<double>(i) / static_cast<double>(factors.size());
    const double turns = original / (2 * std::numbers::pi * std::pow(base, exponent));
    const double kept = turns > high ? 1 : turns <= low ? 0 : (turns - low) / (high - low);
    factors[i] = static_cast<float>(1 / (((1 - kept) / factor) + kept));
  }
  return factors;
}

sdk::TensorHandle make_tensor(const Model& model, std::string_view name, Factors factors) {
  if (factors.empty() || factors.size() != model.count("rope_dimensions") / 2) {
    sdk::fail(ZT_ERROR_MALFORMED, "the rope has ", factors.size(), " factors, for ",
              model.count("rope_dimensions"), " rotated dimensions");
  }
  sdk::Tensor tensor{.name = std::string(name),
                     .shape = {factors.size()},
                     .parts = {{.dtype = ZT_DTYPE_F32, .length = factors.size() * sizeof(float)}}};
  return sdk::compute(
      model.job(),
      {.tensor = std::move(tensor),
       .values = [all = std::move(factors)](std::uint64_t first, std::span<float> out) {
         std::ranges::copy(std::span(all).subspan(first, out.size()), out.begin());
       }});
}

Factors factors_in(const Value& scaling, std::string_view name) {
  const Value list = scaling[name];
  Factors factors(list.is_array() ? list.size() : 0);
  for (std::size_t i = 0; i < factors.size(); ++i) {
    factors[i] = static_cast<float>(positive(list.item(i), name));
  }
  return factors;
}

Factors read_factors(const Model& model, std::string_view name) {
  const sdk::TensorHandle tensor = model.find(std::string(name));
  const std::uint64_t pairs = model.count("rope_dimensions") / 2;
  if (!tensor || tensor.elements() != pairs || pairs == 0) {
    sdk::fail(ZT_ERROR_MALFORMED, "the rope needs a tensor '", name, "' of ", pairs, " factors");
  }
  Factors factors(pairs);
  tensor.read_values(0, factors);
  std::ranges::for_each(factors, [&](float factor) { positive(Value::real(factor), name); });
  return factors;
}

Value list_of(const Factors& factors) {
  std::vector<Value> items(factors.size());
  std::ranges::transform(factors, items.begin(),
                         [](float factor) { return Value::real(shortest_decimal(factor)); });
  return Value::array(items);
}

// llama.cpp scales attention by yarn_scale(factor) times the key attn_factor. For DeepSeek it
// applies that both in the rope and to the whole product, so only a scale of one comes out right.
GgufRope yarn_to_gguf(const Model& model, const Value& scaling, double factor) {
  const double weight = positive_or(scaling["mscale"], "mscale", 0);
  const double whole = positive_or(scaling["mscale_all_dim"], "mscale_all_dim", 0);
  const double scale =
      positive_or(scaling["attention_factor"], "attention_factor",
                  weight > 0 && whole > 0 ? yarn_scale(factor, weight) / yarn_scale(factor, whole)
                                          : yarn_scale(factor));
  GgufRope rope{{{"rope.scaling.factor", f32(factor)}}};
  const bool deepseek = applies(model, "deepseek_yarn");
  if (deepseek && !is_close(scale, 1)) {
    sdk::fail(ZT_ERROR_UNSUPPORTED, "llama.cpp's ", model.family().architecture(),
              " follows YaRN only where mscale and mscale_all_dim are given and equal");
  }
  if (deepseek && whole > 0) {
    rope.keys.emplace_back("rope.scaling.yarn_log_multiplier", f32(0.1 * whole));
  } else if (!is_close(scale, yarn_scale(factor))) {
    rope.keys.emplace_back("rope.scaling.attn_factor", f32(scale / yarn_scale(factor)));
  }
  return rope;
}

Value::Entries yarn_to_transformers(const Model& model, double factor, double scale) {
  Value::Entries entries{{"rope_type", Value::text("yarn")}, {"factor", Value::real(factor)}};
  const bool deepseek = applies(model, "deepseek_yarn");
  const Value multiplier = deepseek ? model.key("rope.scaling.yarn_log_multiplier") : Value();
  if (deepseek && !is_close(is_true(multiplier) ? scale : scale * yarn_scale(factor), 1)) {
    sdk::fail(ZT_ERROR_UNSUPPORTED, "Transformers' ", model.family().model_types(0),
              " follows YaRN only with a yarn_log_multiplier and no attn_factor");
  }
  if (is_true(multiplier)) {
    const auto weight =
        static_cast<float>(std::round(positive(multiplier, "yarn_log_multiplier") * 1e7) / 1e6);
    entries.emplace_back("mscale", Value::real(shortest_decimal(weight)));
    entries.emplace_back("mscale_all_dim", entries.back().second);
  } else if (scale != 1) {
    entries.emplace_back("attention_factor", Value::real(scale * yarn_scale(factor)));
  }
  return entries;
}

// The GGUF keeps only the factors, so this tries the settings that models have. Any others are
// exactly a longrope whose two lists are the same.
Value::Entries frequencies_to_transformers(const Model& model) {
  const Factors factors = read_factors(model, freqs_name);
  const double factor = shortest_decimal(factors.back());
  for (const double high : {4.0, 1.0}) {
    for (std::uint64_t original = 1U << 20; original >= 16; original /= 2) {
      if (std::ranges::equal(llama3_factors(model, factor, 1, high, static_cast<double>(original)),
                             factors, is_close)) {
        return {{"rope_type", Value::text("llama3")},
                {"factor", Value::real(factor)},
                {"low_freq_factor", Value::real(1)},
                {"high_freq_factor", Value::real(high)},
                {original_name, Value::integer(original)}};
      }
    }
  }
  return {{"rope_type", Value::text("longrope")},
          {"long_factor", list_of(factors)},
          {"short_factor", list_of(factors)},
          {"factor", Value::real(1)},
          {"attention_factor", Value::real(1)},
          {original_name, model.evaluate("max_position_embeddings")}};
}

}  // namespace

GgufRope rope_to_gguf(const Model& model) {
  const Value scaling =
      model.find_setting("rope_scaling") != nullptr ? model.evaluate("rope_scaling") : Value();
  std::string kind = sdk::text_or(scaling["rope_type"], sdk::text_or(scaling["type"], "default"));
  // The first Phi-3 models call it "su" or "yarn".
  kind = kind == "su" || (kind == "yarn" && scaling.contains("long_factor")) ? "longrope" : kind;
  // A dynamic rope is the plain one within the trained length.
  if (kind == "default" || kind == "dynamic") {
    return {};
  }
  if (!applies(model, kind) || kind == "deepseek_yarn") {
    sdk::fail(ZT_ERROR_UNSUPPORTED, "the rope_type of rope_scaling is '", kind,
              "', which llama.cpp does not apply to ", model.family().architecture());
  }
  const double context = model.real("max_position_embeddings");
  const double original = positive_or(model.evaluate(original_name), original_name,
                                      positive_or(scaling[original_name], original_name, context));
  const auto given = [&](std::string_view name) { return positive(scaling[name], name); };
  if (kind == "llama3") {
    return {.tensors = {make_tensor(model, freqs_name,
                                    llama3_factors(model, given("factor"), given("low_freq_factor"),
                                                   given("high_freq_factor"), original))}};
  }
  GgufRope rope;
  const double factor = positive_or(scaling["factor"], "factor", context / original);
  if (kind == "linear") {
    rope.keys.emplace_back("rope.scaling.factor", f32(given("factor")));
  } else if (kind == "yarn") {
    rope = yarn_to_gguf(model, scaling, factor);
  } else {
    rope.keys.emplace_back("rope.scaling.attn_factor",
                           f32(positive_or(scaling["attention_factor"], "attention_factor",
                                           longrope_scale(factor, original))));
    rope.tensors = {make_tensor(model, long_name, factors_in(scaling, "long_factor")),
                    make_tensor(model, short_name, factors_in(scaling, "short_factor"))};
  }
  rope.keys.emplace_back("rope.scaling.type", Value::text(kind));
  if (kind != "linear") {
    rope.keys.emplace_back("rope.scaling.original_context_length",
                           Value::integer(static_cast<std::uint32_t>(original), ZT_KIND_U32));
  }
  return rope;
}

Value::Entries rope_to_transformers(const Model& model) {
  if (model.find_setting("rope_scaling") == nullptr) {
    return {};
  }
  const std::string type = sdk::text_or(model.key("rope.scaling.type"), "linear");
  const double factor =
      type == "none"
          ? 1
          : positive_or(model.evaluate("key('rope.scaling.factor') || key('rope.scale_linear')"),
                        "factor", 1);
  const double scale = positive_or(model.key("rope.scaling.attn_factor"), "attn_factor", 1);
  const double context = model.real("max_position_embeddings");
  const double original = positive_or(model.key("rope.scaling.original_context_length"),
                                      "original_context_length", context);
  const std::string kind = model.find(std::string(freqs_name))  ? "llama3"
                           : model.find(std::string(long_name)) ? "longrope"
                           : type == "yarn"                     ? "yarn"
                           : factor != 1                        ? "linear"
                                                                : "";
  const bool in_tensors = kind == "llama3" || kind == "longrope";
  if ((!kind.empty() && !applies(model, kind)) || (in_tensors && factor != 1) ||
      (scale != 1 && kind != "yarn" && kind != "longrope")) {
    sdk::fail(ZT_ERROR_UNSUPPORTED, "Transformers' ", model.family().model_types(0),
              " has no rope_scaling that means the GGUF's");
  }
  if (kind == "llama3") {
    return frequencies_to_transformers(model);
  }
  if (kind == "linear") {
    return {{"rope_type", Value::text(kind)}, {"factor", Value::real(factor)}};
  }
  Value::Entries entries;
  if (kind == "yarn") {
    entries = yarn_to_transformers(model, factor, scale);
  } else if (kind == "longrope") {
    entries = {{"rope_type", Value::text(kind)},
               {"long_factor", list_of(read_factors(model, long_name))},
               {"short_factor", list_of(read_factors(model, short_name))}};
    if (!is_close(scale, longrope_scale(context / original, original))) {
      entries.emplace_back("attention_factor", Value::real(scale));
    }
  }
  if (!entries.empty()) {
    entries.emplace_back(original_name, number(original));
  }
  return entries;
}

}  // namespace zt::architectures
