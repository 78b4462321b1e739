// Transforms and recipes: see zt/abi/transform.h, which explains every field.
#pragma once

#include "zt/sdk/option.hpp"
#include "zt/sdk/source.hpp"

namespace zt::sdk {

using Step = void (*)(const Job&, const Source&, const Edit&);

struct Transform {
  const char* name = nullptr;
  std::vector<Option> options{};
  Step apply = nullptr;
  bool lifts = false;
};

// What a recipe makes of one tensor. Without a profile it stays as it is.
struct Choice {
  std::string profile{};
  Value options{};  // a map of text, or null
  std::vector<float> importance{};
  bool needs_importance = false;
};

struct Recipe {
  const char* name = nullptr;
  std::vector<Option> options{};
  // One for each tensor; or nothing, if for this model the name means the layout of that name.
  std::function<std::optional<std::vector<Choice>>(const Job&, const Source&)> choose{};
};

namespace detail {

template <class Owner, Step Owner::* Member>
zt_error* call_step(void* self, const zt_job* job, const zt_source* source, zt_edit* edit) {
  return guard([&] { (static_cast<Owner*>(self)->*Member)(Job(job), Source(source), Edit(edit)); });
}

inline const zt_transform* lower(Arena& arena, const Transform& transform) {
  auto* raw = arena.keep(sized<zt_transform>());
  raw->self = arena.keep(transform);
  raw->name = transform.name;
  raw->options = arena.options(transform.options);
  raw->apply = transform.apply != nullptr ? call_step<Transform, &Transform::apply> : nullptr;
  raw->lifts = transform.lifts;
  return raw;
}

inline Value export_choices(const std::vector<Choice>& choices) {
  std::vector<Value> items;
  items.reserve(choices.size());
  for (const auto& [profile, options, importance, needs_importance] : choices) {
    items.push_back(
        profile.empty()
            ? Value()
            : hint_map({{"profile", Value::text(profile)},
                        {"options", options},
                        {"needs_importance", needs_importance ? Value::boolean(true) : Value()},
                        {"importance",
                         importance.empty()
                             ? Value()
                             : Value::packed(ZT_KIND_F32, importance.size(), importance.data())}}));
  }
  return Value::array(items);
}

inline const zt_recipe* lower(Arena& arena, const Recipe& recipe) {
  auto* raw = arena.keep(sized<zt_recipe>());
  raw->self = arena.keep(recipe);
  raw->name = recipe.name;
  raw->options = arena.options(recipe.options);
  raw->choose = [](void* self, const zt_job* job, const zt_source* source, zt_value** out) {
    return guard([&] {
      const auto choices = static_cast<Recipe*>(self)->choose(Job(job), Source(source));
      *out = choices ? export_choices(*choices).give() : nullptr;
    });
  };
  return raw;
}

}  // namespace detail
}  // namespace zt::sdk
