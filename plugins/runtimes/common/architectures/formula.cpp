#include "runtimes/common/architectures/formula.hpp"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>

namespace zt::architectures {
namespace {

using sdk::Value;

constexpr std::size_t deepest = 48;
constexpr std::size_t most_steps = 1U << 20;

struct Operator {
  std::string_view text;
  int precedence;
  Value (*apply)(double, double);  // null for those that take any value
};

// One comes before any that it starts with.
constexpr Operator operators[] = {
    {"||", 1, nullptr},
    {"&&", 2, nullptr},
    {"==", 3, nullptr},
    {"!=", 3, nullptr},
    {"<=", 3, [](double a, double b) { return Value::boolean(a <= b); }},
    {">=", 3, [](double a, double b) { return Value::boolean(a >= b); }},
    {"<", 3, [](double a, double b) { return Value::boolean(a < b); }},
    {">", 3, [](double a, double b) { return Value::boolean(a > b); }},
    {"+", 4, [](double a, double b) { return number(a + b); }},
    {"-", 4, [](double a, double b) { return number(a - b); }},
    {"*", 5, [](double a, double b) { return number(a * b); }},
    {"/", 5, [](double a, double b) { return number(a / b); }},
    {"%", 5, [](double a, double b) { return number(std::fmod(a, b)); }},
};

constexpr std::pair<std::string_view, double (*)(double)> numeric_functions[] = {
    {"floor", [](double x) { return std::floor(x); }},
    {"ceil", [](double x) { return std::ceil(x); }},
    {"sqrt", [](double x) { return std::sqrt(x); }},
};

// The position of an item, or else the list's length.
std::size_t index_in(const Value& list, const Value& item) {
  std::size_t i = 0;
  while (list.is_array() && i < list.size() && !are_equal(list.item(i), item)) {
    ++i;
  }
  return i;
}

// Evaluates as it parses. Where `live` is false, as in a branch that is not taken, it only parses.
class Evaluator {
 public:
  Evaluator(std::string_view formula, const Scope& scope, Position at)
      : formula_(formula), rest_(formula), scope_(scope), at_(at) {}

  Value run() && {
    Value value = conditional(true);
    require(rest_.find_first_not_of(' ') == std::string_view::npos, "has text after its end");
    return value;
  }

 private:
  void require(bool holds, std::string_view fault) const {
    if (!holds) {
      sdk::fail(ZT_ERROR_MALFORMED, "the formula \"", formula_, "\" ", fault);
    }
  }

  bool next_is(std::string_view text) {
    rest_.remove_prefix(std::min(rest_.find_first_not_of(' '), rest_.size()));
    return rest_.starts_with(text);
  }
  bool take(std::string_view text) {
    const bool found = next_is(text);
    rest_.remove_prefix(found ? text.size() : 0);
    return found;
  }
  void expect(std::string_view text) { require(take(text), sdk::concat("lacks a '", text, "'")); }

  double as_number(const Value& value) const {
    if (!is_number(value)) {
      require(false, sdk::concat("needs a number, and gets ", value.to_json(ZT_JSON_TAGGED)));
    }
    return value.as_double();
  }

  void count_steps(std::size_t count) const {
    *at_.steps += count;
    require(*at_.steps <= most_steps, "takes too many steps");
  }

  Value conditional(bool live) {
    count_steps(1);
    require(++at_.depth <= deepest, "is nested too deeply, or depends on itself");
    Value value = binary(1, live);
    if (take("?")) {
      const bool holds = is_true(value);
      const Value first = conditional(live && holds);
      expect(":");
      const Value second = conditional(live && !holds);
      value = holds ? first : second;
    }
    --at_.depth;
    return value;
  }

  Value binary(int least_precedence, bool live) {
    Value left = operand(live);
    for (;;) {
      const auto* found =
          std::ranges::find_if(operators, [&](const Operator& row) { return next_is(row.text); });
      if (found == std::end(operators) || found->precedence < least_precedence) {
        return left;
      }
      take(found->text);
      const bool is_logical = found->precedence <= 2;
      const bool needed = live && (!is_logical || is_true(left) == (found->text == "&&"));
      const Value right = binary(found->precedence + 1, needed);
      if (needed) {
        left = is_logical ? right
               : found->apply != nullptr
                   ? found->apply(as_number(left), as_number(right))
                   : Value::boolean(are_equal(left, right) == (found->text == "=="));
      }
    }
  }

  Value operand(bool live) {
    const bool negated = take("!");
    Value value = primary(live);
    while (take("[")) {
      const Value index = conditional(live);
      expect("]");
      const bool inside =
          value.is_array() && index.is_integer() && index.view().bits < value.size();
      value = inside ? value.item(index.as_unsigned()) : Value();
    }
    return negated ? Value::boolean(!is_true(value)) : value;
  }

  std::vector<Value> items_up_to(std::string_view end, bool live) {
    std::vector<Value> items;
    while (!take(end)) {
      if (!items.empty()) {
        expect(",");
      }
      items.push_back(conditional(live));
    }
    return items;
  }

  Value primary(bool live) {
    if (take("(")) {
      Value value = conditional(live);
      expect(")");
      return value;
    }
    if (take("[")) {
      return Value::array(items_up_to("]", live));
    }
    if (take("'")) {
      const std::string_view text = rest_.substr(0, rest_.find('\''));
      rest_.remove_prefix(text.size());
      expect("'");
      return Value::text(text);
    }
    const std::string_view name =
        rest_.substr(0, rest_.find_first_not_of("abcdefghijklmnopqrstuvwxyz_0123456789"));
    if (name.empty() || name[0] <= '9') {
      double literal = 0;
      const auto parsed = std::from_chars(rest_.data(), rest_.data() + rest_.size(), literal);
      require(parsed.ec == std::errc(), "lacks an operand");
      rest_.remove_prefix(parsed.ptr - rest_.data());
      return number(literal);
    }
    rest_.remove_prefix(name.size());
    return take("(") ? call(name, live) : live ? variable(name) : Value();
  }

  Value variable(std::string_view name) const {
    if (name == "layer") {
      require(at_.layer.has_value(), "names a layer outside any");
      return Value::integer(*at_.layer);
    }
    if (name == "true" || name == "false") {
      return Value::boolean(name == "true");
    }
    return name == "null" ? Value() : scope_.variable(name, at_);
  }

  // The argument's value in each layer, or the layers where it is true.
  Value over_layers(bool gives_layers, bool live) {
    const std::string_view argument = rest_;
    const auto outer_layer = at_.layer;
    std::vector<Value> items;
    for (std::uint64_t layer = 0, count = live ? scope_.layer_count(at_) : 0; layer < count;
         ++layer) {
      at_.layer = layer;
      const Value value = conditional(true);
      if (!gives_layers || is_true(value)) {
        items.push_back(gives_layers ? Value::integer(layer) : value);
      }
      rest_ = argument;
    }
    at_.layer = outer_layer;
    items_up_to(")", false);
    return Value::array(items);
  }

  Value call(std::string_view name, bool live) {
    if (name == "each_layer" || name == "layers_where") {
      return over_layers(name == "layers_where", live);
    }
    const std::vector<Value> arguments = items_up_to(")", live);
    const bool searches = name == "index" || name == "contains";
    require(arguments.size() == (searches ? 2 : 1), "has a call with the wrong count of arguments");
    if (!live) {
      return {};
    }
    if (searches) {
      const std::size_t index = index_in(arguments[0], arguments[1]);
      count_steps(index);
      return name == "index"
                 ? Value::integer(index)
                 : Value::boolean(arguments[0].is_array() && index < arguments[0].size());
    }
    for (const auto& [known, function] : numeric_functions) {
      if (name == known) {
        return number(function(as_number(arguments[0])));
      }
    }
    return scope_.ask_gguf(name, arguments[0].as_text("the argument of key, has or rows"));
  }

  std::string_view formula_;
  std::string_view rest_;
  const Scope& scope_;
  Position at_;
};

}  // namespace

Value evaluate(std::string_view formula, const Scope& scope, Position at) {
  std::size_t steps = 0;
  at.steps = at.steps != nullptr ? at.steps : &steps;
  return Evaluator(formula, scope, at).run();
}

bool is_true(const Value& value) {
  if (is_number(value)) {
    return value.as_double() != 0;
  }
  return value.kind() == ZT_KIND_BOOL ? value.as_bool()
         : value.is_text()            ? !value.as_text().empty()
                                      : value.size() != 0;
}

bool are_equal(const Value& a, const Value& b) {
  if (is_number(a) && is_number(b)) {
    return a.as_double() == b.as_double();
  }
  if (!a.is_array() || !b.is_array() || a.size() != b.size()) {
    return a == b;
  }
  for (std::size_t i = 0; i < a.size(); ++i) {
    if (!are_equal(a.item(i), b.item(i))) {
      return false;
    }
  }
  return true;
}

Value number(double value) {
  const bool whole = std::abs(value) < 0x1p53 && std::trunc(value) == value;
  return whole ? Value::integer(static_cast<std::int64_t>(value)) : Value::real(value);
}

Value f32(double value) {
  return Value::scalar(ZT_KIND_F32, std::bit_cast<std::uint32_t>(static_cast<float>(value)));
}

double shortest_decimal(float value) {
  std::array<char, 32> text{};
  double result = value;
  std::from_chars(text.data(), std::to_chars(text.data(), text.data() + text.size(), value).ptr,
                  result);
  return result;
}

}  // namespace zt::architectures
