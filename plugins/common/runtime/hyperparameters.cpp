#include "common/runtime/hyperparameters.hpp"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <functional>

namespace zt::common {
namespace {

sdk::Value scalar_of(const sdk::Value& value, ValueSort sort) {
  if (sort == ValueSort::Text) {
    return value.is_text() && !value.as_text().empty() ? value : sdk::Value();
  }
  // A config that came through YAML or a spreadsheet may have "1e-05" in quotes, or 30.0 for 30.
  if (value.is_text()) {
    const std::string_view text = value.as_text();
    double number = 0;
    const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
    const bool is_number = error == std::errc() && end == text.data() + text.size();
    return is_number ? scalar_of(sdk::Value::real(number), sort) : sdk::Value();
  }
  if (sort == ValueSort::Count && value.is_float()) {
    const double number = value.as_double();
    const bool is_count = number >= 0 && number < 0x1p53 && std::trunc(number) == number;
    return is_count ? sdk::Value::integer(static_cast<std::uint64_t>(number)) : sdk::Value();
  }
  if (sort == ValueSort::Count) {
    return value.is_integer() && !value.view().negative ? sdk::Value::integer(value.as_unsigned())
                                                        : sdk::Value();
  }
  if (value.is_integer()) {
    return sdk::Value::real(value.as_double());
  }
  return value.is_float() ? value : sdk::Value();
}

}  // namespace

sdk::Value as_hyperparameter(const sdk::Value& value, ValueSort sort) {
  if (!value.is_array() || sort == ValueSort::Text) {
    return scalar_of(value, sort);
  }
  std::vector<sdk::Value> items(value.size());
  for (std::size_t i = 0; i < items.size(); ++i) {
    items[i] = scalar_of(value.item(i), sort);
  }
  if (items.empty() || std::ranges::any_of(items, &sdk::Value::is_null)) {
    return {};
  }
  const bool uniform = std::ranges::adjacent_find(items, std::not_equal_to{}) == items.end();
  return uniform ? items.front() : sdk::Value::array(items);
}

}  // namespace zt::common
