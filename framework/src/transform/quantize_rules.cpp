// Which tensors the rules of quantization take, and to what.

#include "base/fail.hpp"
#include "base/part.hpp"
#include "base/text.hpp"
#include "base/value.hpp"
#include "compute/computation.hpp"
#include "compute/quantize.hpp"
#include "store/folder.hpp"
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
         (!names_profile(vocabulary, PluginKind::Layout, name) &&
          names_profile(vocabulary, PluginKind::Type, float_type_name(name)));
}

// What one rule or one choice of a recipe makes of a tensor: a layout, or else plain floats.
struct Target {
  Target(const Context& context, const ProfileChoice& choice) : options(choice.options) {
    if (names_float_type(context, choice.name) && options.empty()) {
      floats = choose_float_type(context, choice.name);
    } else {
      layout.emplace(context, choice);
    }
  }

  std::string name() const { return layout ? layout->id() : floats.name(); }

  Options options;
  std::optional<ChosenLayout> layout;
  ElementType floats;
};

bool follows_plan(const TensorInfo& tensor, const QuantizePlan& plan) {
  const auto has = [&](const PartInfo& planned) {
    const PartInfo* part = find_part(tensor, planned.name);
    return part != nullptr && part->dtype == planned.dtype && part->type == planned.type;
  };
  return std::ranges::all_of(plan.parts, has) &&
         std::ranges::all_of(plan.attributes.entries(), [&](const Value::Entry& entry) {
           return tensor.attributes[text_of(entry.first)].equivalent(entry.second);
         });
}

std::shared_ptr<const TensorInfo> tensor_of_floats(const Value& array) {
  const auto floats = map_to_vector(items_of(array), [](const Value& item) {
    return static_cast<float>(item.as_double().value_or(0));
  });
  const Location bytes =
      locate_in_memory(std::string(as_text(std::as_bytes(std::span(floats)))), "");
  return std::make_shared<TensorInfo>(
      TensorInfo{.shape = {floats.size()},
                 .parts = {{.dtype = DType::F32, .length = bytes.length, .location = bytes}}});
}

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
        require_taken(i, Target(context_, profile), choice);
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

  void apply_to_matches(const std::string& glob, const Target& target) {
    require_matches(before_, {&glob, 1}, "quantize", ", after renaming");
    for (std::size_t i = 0; i < taken_.size(); ++i) {
      if (glob_matches(glob, before_.tensors[i].name)) {
        require_taken(i, target);
      }
    }
  }

  void require_taken(std::size_t index, const Target& target, const Value& choice = {}) {
    if (const std::string declined = taken_[index] ? "" : offer(index, target, choice);
        !declined.empty()) {
      fail_in_tensor(
          before_.tensors[index].name, ErrorKind::InvalidInput,
          "it cannot be quantized to {}, as {}; narrow the glob, or give it an earlier rule",
          target.name(), declined);
    }
  }

  // Gives the reason if the target declines.
  std::string offer(std::size_t index, const Target& target, const Value& choice = {}) {
    const TensorInfo& tensor = before_.tensors[index];
    require_readable(tensor);
    const Vocabulary& vocabulary = vocabulary_of(context_);
    if (!is_quantized(vocabulary, tensor) &&
        (tensor.layout != "dense" || float_part(vocabulary, tensor) == nullptr)) {
      return "it is no dense tensor of floats";
    }
    return in_tensor(tensor.name, [&] {
      QuantizePlan plan;
      const auto refusal = catch_error(ErrorKind::Unsupported, [&] {
        plan = target.layout ? target.layout->plan(tensor) : plan;
      });
      if (!refusal && !taken_[index]) {
        changed_ |= target.layout ? quantize(index, target, plan, choice)
                                  : give_float_type(source_, after_, index, target.floats);
        taken_[index] = true;
        ++won_;
      }
      return refusal ? refusal->cause() : "";
    });
  }

  // False if the tensor is that already.
  bool quantize(std::size_t index, const Target& target, QuantizePlan& plan, const Value& choice) {
    const auto tensor = SourceState::share(source_, before_.tensors[index]);
    if (tensor->layout == target.name() && target.options.empty() && follows_plan(*tensor, plan)) {
      return false;
    }
    if (tensor->layout != "dense" ||
        (change_.float_type.empty() && was_quantized(context_, change_, *tensor))) {
      requantized_.push_back(tensor->name);
    }
    const bool own_weights = choice["importance"].size() != 0;
    plan.importance = own_weights ? tensor_of_floats(choice["importance"]) : tensor->importance;
    plan.needs_importance |= choice["needs_importance"] == Value::boolean(true);
    const TensorInfo made = quantized(context_, tensor, target.name(), std::move(plan));
    const std::tuple key(index, target.name(), target.options);
    retype(context_, after_.tensors[index],
           own_weights ? made : change_.made.emplace(key, made).first->second);
    return true;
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
  if (recipe != nullptr && !names_profile(vocabulary_of(context), PluginKind::Layout, name) &&
      !names_float_type(context, name)) {
    misuse("{} is a recipe for a whole model, so it takes no glob", name);
  }
  if (rule.glob.empty() && names_float_type(context, name)) {
    misuse({"cast", name}, "{} is no quantized layout, so its rule needs a glob", name);
  }
  const Target checked(context, rule.profile);
}

}  // namespace

Step importance_step(const std::string& path) {
  return [&](const Source& source) {
    const Source matrix = Source::open(path, {}, source.context());
    return in_file(matrix.catalog().path, [&] {
      const auto read = [&](const zt_runtime& runtime, ModelJob& job, zt_edit* edit) {
        return runtime.read_importance(runtime.self, &job, job.input(), job.lend(matrix), edit);
      };
      Catalog catalog = edit_by_runtimes(source, &zt_runtime::read_importance, read).catalog();
      if (std::ranges::all_of(catalog.tensors, [](const TensorInfo& t) { return !t.importance; })) {
        fail(ErrorKind::InvalidInput,
             "it is no importance matrix, or another model's: it has weights for no tensor of {}",
             catalog.path);
      }
      std::ranges::copy(matrix.catalog().input_files, std::back_inserter(catalog.input_files));
      return SourceState::derive(source, std::move(catalog));
    });
  };
}

Step quantize_step(const Context& context, std::span<const QuantizeRule> rules,
                   TypeChange& change) {
  for (const QuantizeRule& rule : rules) {
    check_rule(context, rule);
  }
  return [rules, &change](const Source& source) {
    change.recipe.clear();
    RuleRun run(source, change);
    for (const QuantizeRule& rule : rules) {
      run.apply(rule);
    }
    return std::move(run).finish();
  };
}

}  // namespace zt
