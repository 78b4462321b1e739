// The formulas of a descriptor, which docs/architectures.md specifies.
#pragma once

#include "zt/sdk/value.hpp"

namespace zt::architectures {

// Where a formula is evaluated.
struct Position {
  std::optional<std::uint64_t> layer{};
  std::size_t depth = 0;  // of brackets, and of settings that name others
  // Counts the work of the outermost formula, with that of the settings it names.
  std::size_t* steps = nullptr;
};

// What the names in a formula mean.
class Scope {
 public:
  virtual ~Scope() = default;
  virtual sdk::Value variable(std::string_view name, Position at) const = 0;
  // key(), has() and rows().
  virtual sdk::Value ask_gguf(std::string_view function, std::string_view name) const = 0;
  virtual std::uint64_t layer_count(Position at) const = 0;
};

sdk::Value evaluate(std::string_view formula, const Scope& scope, Position at);

inline bool is_number(const sdk::Value& value) { return value.is_integer() || value.is_float(); }
// All but null, false, zero, and what is empty.
bool is_true(const sdk::Value& value);
// Numbers are equal by value, whatever their kinds.
bool are_equal(const sdk::Value& a, const sdk::Value& b);
// An integer if it is a whole number.
sdk::Value number(double value);
// Rounded, and of the kind that a GGUF key has.
sdk::Value f32(double value);
// With the fewest decimal digits that give that f32: 1e-05, and not 9.99999974e-06.
double shortest_decimal(float value);

}  // namespace zt::architectures
