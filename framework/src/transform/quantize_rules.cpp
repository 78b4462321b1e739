// Which tensors --quantize takes, and to what.
#include <algorithm>
#include <map>

#include "base/context.hpp"
#include "base/fail.hpp"
#include "base/part.hpp"
#include "base/text.hpp"
#include "compute/cast.hpp"
#include "transform/recipe.hpp"
#include "transform/retyping.hpp"

namespace zt {
namespace {

bool names_recipe(const QuantizeRule& rule, const Catalog& catalog) {
  return rule.glob.empty() && is_recipe(to_lower(rule.profile.name), catalog);
}

// What one rule or one choice of a recipe makes of a tensor: a layout, or else plain floats.
class Target {
 public:
  Target(const Context& context, const ProfileChoice& choice)
      : has_options_(!choice.options.empty()) {
    if (parse_dtype(choice.name) && !has_options_) {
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
    try {
      plan = layout_ ? layout_->plan(tensor) : QuantizePlan();
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::Unsupported) {
        throw;
      }
      return error.cause();
    }
    return {};
  }

  void apply(Retyping& model, std::size_t index, QuantizePlan plan,
             std::vector<std::string>& requantized) const {
    const TensorInfo& tensor = model.catalog().tensors[index];
    if (!layout_) {
      model.make_floats(index, floats_);
    } else if (!is_already(tensor, plan)) {
      if (tensor.layout != "dense") {
        requantized.push_back(tensor.name);
      }
      model.quantize(index, name(), std::move(plan));
    }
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
  explicit RuleRun(Retyping& model)
      : model_(model), before_(model.catalog()), taken_(before_.tensors.size()) {}

  std::optional<AppliedRecipe> finish() && {
    if (!requantized_.empty()) {
      model_.catalog().losses.push_back(
          {"requantize",
           fmt::format("precision in {}, quantized already, by rounding a second time",
                       join(requantized_, 3))});
    }
    return std::move(recipe_);
  }

  void apply(const QuantizeRule& rule) {
    const std::size_t won_before = won_;
    if (names_recipe(rule, before_)) {
      apply_recipe(to_lower(rule.profile.name));
    } else if (rule.glob.empty()) {
      apply_to_matrices(Target(model_.context(), rule.profile));
    } else {
      apply_to_matches(rule.glob, Target(model_.context(), rule.profile));
    }
    if (won_ == won_before) {
      fail(
          ErrorKind::InvalidInput,
          "--quantize '{}{}{}' wins no tensor, since the first rule that matches one takes it; put "
          "the narrower rule first",
          rule.glob, rule.glob.empty() ? "" : "=", rule.profile.name);
    }
  }

 private:
  void apply_recipe(std::string_view name) {
    const RecipePlan recipe = plan_recipe(model_.context(), before_, name);
    std::map<std::string, Target> targets;
    for (std::size_t i = 0; i < taken_.size(); ++i) {
      if (const std::string& id = recipe.targets[i]; !id.empty() && !taken_[i]) {
        insist(i, targets.try_emplace(id, model_.context(), ProfileChoice{id}).first->second);
      }
    }
    // A first rule that finds every tensor as it wants it has nothing to do, and is no mistake.
    won_ = std::max<std::size_t>(won_, 1);
    taken_.assign(taken_.size(), true);
    recipe_ = {recipe.name, recipe.file_type};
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
        insist(i, target);
      }
    }
    if (!matched) {
      fail(ErrorKind::InvalidInput,
           "--quantize '{}' matches no tensor; a glob matches a whole name, after --rename", glob);
    }
  }

  void insist(std::size_t index, const Target& target) {
    if (const std::string declined = taken_[index] ? "" : offer(index, target); !declined.empty()) {
      throw Error(ErrorKind::InvalidInput,
                  fmt::format("it cannot be quantized to {}, as {}; narrow the glob, or give it an "
                              "earlier --quantize rule",
                              target.name(), declined))
          .in_tensor(before_.tensors[index].name);
    }
  }

  // Gives the reason if the target declines.
  std::string offer(std::size_t index, const Target& target) {
    const TensorInfo& tensor = before_.tensors[index];
    require_readable(tensor);
    return in_tensor(tensor.name, [&] {
      QuantizePlan plan;
      std::string declined = target.decline(vocabulary_of(model_.context()), tensor, plan);
      if (declined.empty() && !taken_[index]) {
        target.apply(model_, index, std::move(plan), requantized_);
        taken_[index] = true;
        ++won_;
      }
      return declined;
    });
  }

  Retyping& model_;
  Catalog before_;
  std::vector<bool> taken_;
  std::size_t won_ = 0;
  std::vector<std::string> requantized_;
  std::optional<AppliedRecipe> recipe_;
};

}  // namespace

std::optional<AppliedRecipe> apply_quantize_rules(Retyping& model,
                                                  std::span<const QuantizeRule> rules) {
  if (rules.empty()) {
    return std::nullopt;
  }
  RuleRun run(model);
  for (const QuantizeRule& rule : rules) {
    run.apply(rule);
  }
  return std::move(run).finish();
}

void check_quantize_rule(const Context& context, const QuantizeRule& rule) {
  const std::string name = to_lower(rule.profile.name);
  const bool recipe = is_recipe(name, {});
  const bool layout = !vocabulary_of(context).describe(fmt::format("gguf.{}/1", name)).is_null();
  if (recipe && !layout && !rule.glob.empty()) {
    misuse("{} is a recipe for a whole model, so it takes no glob", name);
  }
  if (recipe && !rule.profile.options.empty()) {
    misuse("{} takes no options", name);
  }
  if (rule.glob.empty() && parse_dtype(name)) {
    misuse("{} is no quantized layout; use --cast {}, or give --quantize a glob", name, name);
  }
  if (!recipe || !rule.glob.empty()) {
    const Target checked(context, rule.profile);
  }
}

}  // namespace zt
