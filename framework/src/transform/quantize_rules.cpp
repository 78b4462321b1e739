// Which tensors the rules of quantization take, and to what.

#include "base/fail.hpp"
#include "base/part.hpp"
#include "base/text.hpp"
#include "base/value_storage.hpp"
#include "compute/derived.hpp"
#include "compute/quantize.hpp"
#include "transform/model_job.hpp"
#include "transform/steps.hpp"

namespace zt {
namespace {

const Entry* find_recipe(const Context& context, const QuantizeRule& rule) {
  return find_entry(context.plugins, PluginKind::Recipe, to_lower(rule.profile.name));
}

bool names_float_type(const Context& context, std::string_view name) {
  const Vocabulary& vocabulary = vocabulary_of(context);
  return parse_dtype(float_type_name(name)) ||
         (!names_profile(vocabulary, ProfileKind::Layout, name) &&
          names_profile(vocabulary, ProfileKind::Type, float_type_name(name)));
}

// What one rule or one choice of a recipe makes of a tensor: a layout, or else plain floats.
class Target {
 public:
  Target(const Context& context, const ProfileChoice& choice)
      : has_options_(!choice.options.empty()) {
    if (names_float_type(context, choice.name) && !has_options_) {
      floats_ = choose_float_type(context, choice.name);
    } else {
      layout_.emplace(context, choice);
    }
  }

  const std::string& name() const { return layout_ ? layout_->id() : floats_.name(); }

  // Why this cannot take a tensor; empty if it can. Leaves the plan in `plan`.
  std::string decline(const Vocabulary& vocabulary, const TensorInfo& tensor,
                      QuantizePlan& plan) const {
    if (!is_quantized(vocabulary, tensor) &&
        (tensor.layout != "dense" || float_part(vocabulary, tensor) == nullptr)) {
      return "it is no dense tensor of floats";
    }
    const auto refusal = catch_error(
        ErrorKind::Unsupported, [&] { plan = layout_ ? layout_->plan(tensor) : QuantizePlan(); });
    return refusal ? refusal->cause() : "";
  }

  // Nothing if the tensor is that already.
  std::optional<TensorInfo> apply(const Context& context,
                                  const std::shared_ptr<const TensorInfo>& tensor,
                                  QuantizePlan plan) const {
    if (layout_) {
      return is_already(*tensor, plan)
                 ? std::nullopt
                 : std::optional(quantized(context, tensor, name(), std::move(plan)));
    }
    const PartInfo* part = float_part(vocabulary_of(context), *tensor);
    const bool same = part != nullptr && part->dtype == floats_.dtype && part->type == floats_.type;
    return same ? std::nullopt : std::optional(cast(context, tensor, floats_));
  }

 private:
  bool is_already(const TensorInfo& tensor, const QuantizePlan& plan) const {
    const auto has = [&](const PartInfo& planned) {
      const PartInfo* part = find_part(tensor, planned.name);
      return part != nullptr && part->dtype == planned.dtype && part->type == planned.type;
    };
    return tensor.layout == name() && !has_options_ && std::ranges::all_of(plan.parts, has) &&
           std::ranges::all_of(plan.attributes.entries(), [&](const Value::Entry& entry) {
             return tensor.attributes[entry.first.as_text().value_or("")].equivalent(entry.second);
           });
  }

  bool has_options_;
  std::optional<ChosenLayout> layout_;
  ElementType floats_;
};

// Applies rules in order, each to the tensors that no earlier one took.
class RuleRun {
 public:
  RuleRun(const Source& source, TypeChange& change)
      : source_(source),
        context_(source.context()),
        before_(source.catalog()),
        after_(before_),
        change_(change),
        taken_(before_.tensors.size()) {}

  Source finish() && {
    if (!requantized_.empty()) {
      after_.losses.push_back(
          {"requantize",
           fmt::format("precision in {}, quantized already, by rounding a second time",
                       join(requantized_, 3))});
    }
    if (!changed_) {
      warn_of_no_change(source_, "quantizing");
    }
    return SourceState::derive(source_, std::move(after_));
  }

  void apply(const QuantizeRule& rule) {
    const std::size_t won_before = won_;
    if (!rule.glob.empty()) {
      apply_to_matches(rule.glob, Target(context_, rule.profile));
    } else if (!apply_recipe(rule)) {
      apply_to_matrices(Target(context_, rule.profile));
    }
    if (won_ == won_before) {
      fail(ErrorKind::InvalidInput,
           "the rule '{}{}{}' wins no tensor to quantize, since the first rule that matches one "
           "takes it; put the narrower rule first",
           rule.glob, rule.glob.empty() ? "" : "=", rule.profile.name);
    }
  }

 private:
  // False if the rule names no recipe, for this model.
  bool apply_recipe(const QuantizeRule& rule) {
    const Entry* recipe = find_recipe(context_, rule);
    if (recipe == nullptr) {
      return false;
    }
    const auto slots = recipe->load<zt_recipe>();
    const auto job = std::make_shared<ModelJob>(source_, *recipe, rule.profile.options);
    const Value choices = job->query(slots.choose, slots.self);
    if (choices.is_null()) {
      return false;
    }
    require_of_plugin(choices.is_array() && choices.size() == taken_.size(),
                      "the recipe {} did not give one choice for each tensor", recipe->name);
    for (std::size_t i = 0; i < taken_.size(); ++i) {
      if (const Value choice = choices.item(i); !choice.is_null()) {
        ProfileChoice profile{text_of(choice["profile"])};
        for (const auto& [name, text] : choice["options"].entries()) {
          profile.options.emplace_back(text_of(name), text_of(text));
        }
        require_taken(i, Target(context_, profile), choice["importance"]);
      }
    }
    // A first rule that finds every tensor as it wants it has nothing to do, and is no mistake.
    won_ = std::max<std::size_t>(won_, 1);
    taken_.assign(taken_.size(), true);
    change_.recipe = recipe->name;
    return true;
  }

  void apply_to_matrices(const Target& target) {
    std::string reason = "there is no matrix";
    bool fits_one = false;
    for (std::size_t i = 0; i < taken_.size(); ++i) {
      if (before_.tensors[i].shape.size() > 1) {
        const std::string declined = offer(i, target);
        reason = fmt::format("'{}' is passed over, as {}", before_.tensors[i].name, declined);
        fits_one = fits_one || declined.empty();
      }
    }
    if (!fits_one) {
      fail(ErrorKind::InvalidInput, "no tensor can be quantized to {}: {}", target.name(), reason);
    }
  }

  void apply_to_matches(std::string_view glob, const Target& target) {
    bool matched = false;
    for (std::size_t i = 0; i < taken_.size(); ++i) {
      if (glob_matches(glob, before_.tensors[i].name)) {
        matched = true;
        require_taken(i, target);
      }
    }
    if (!matched) {
      fail(ErrorKind::InvalidInput,
           "'{}' matches no tensor to quantize; a glob matches a whole name, after renaming", glob);
    }
  }

  void require_taken(std::size_t index, const Target& target, const Value& importance = {}) {
    if (const std::string declined = taken_[index] ? "" : offer(index, target, importance);
        !declined.empty()) {
      fail_in_tensor(
          before_.tensors[index].name, ErrorKind::InvalidInput,
          "it cannot be quantized to {}, as {}; narrow the glob, or give it an earlier rule",
          target.name(), declined);
    }
  }

  // Gives the reason if the target declines.
  std::string offer(std::size_t index, const Target& target, const Value& importance = {}) {
    const TensorInfo& tensor = before_.tensors[index];
    require_readable(tensor);
    return in_tensor(tensor.name, [&] {
      QuantizePlan plan;
      std::string declined = target.decline(vocabulary_of(context_), tensor, plan);
      if (declined.empty() && !taken_[index]) {
        for (const Value& weight : items_of(importance)) {
          plan.importance.push_back(static_cast<float>(weight.as_double().value_or(0)));
        }
        if (auto result =
                target.apply(context_, SourceState::share(source_, tensor), std::move(plan))) {
          if (tensor.layout != "dense" && result->layout != "dense") {
            requantized_.push_back(tensor.name);
          }
          retype(context_, after_.tensors[index], *std::move(result));
          changed_ = true;
        }
        taken_[index] = true;
        ++won_;
      }
      return declined;
    });
  }

  const Source& source_;
  const Context& context_;
  const Catalog& before_;
  Catalog after_;
  TypeChange& change_;
  std::vector<bool> taken_;
  std::size_t won_ = 0;
  bool changed_ = false;
  std::vector<std::string> requantized_;
};

void check_rule(const Context& context, const QuantizeRule& rule) {
  const std::string& name = rule.profile.name;
  const Entry* recipe = find_recipe(context, rule);
  if (recipe != nullptr && rule.glob.empty()) {
    resolve_options(recipe->options, rule.profile.options, recipe->name);
    return;
  }
  if (recipe != nullptr && !names_profile(vocabulary_of(context), ProfileKind::Layout, name)) {
    misuse("{} is a recipe for a whole model, so it takes no glob", name);
  }
  if (rule.glob.empty() && names_float_type(context, name)) {
    misuse({"cast", name}, "{} is no quantized layout, so its rule needs a glob", name);
  }
  const Target checked(context, rule.profile);
}

}  // namespace

Step quantize_step(const Context& context, std::span<const QuantizeRule> rules,
                   TypeChange& change) {
  for (const QuantizeRule& rule : rules) {
    check_rule(context, rule);
  }
  return [rules, &change](const Source& source) {
    RuleRun run(source, change);
    for (const QuantizeRule& rule : rules) {
      run.apply(rule);
    }
    return std::move(run).finish();
  };
}

}  // namespace zt
