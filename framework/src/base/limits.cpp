// Limits and options, as a user gives them.

#include <fmt/format.h>

#include <array>

#include "base/containers.hpp"
#include "base/context.hpp"
#include "base/fail.hpp"
#include "base/text.hpp"

namespace zt {
namespace {

// Values are walked by recursion, so their depth is capped whatever the user asks for.
constexpr std::uint64_t deepest = 512;

struct Field {
  std::string_view name;
  Limit member;
};

constexpr std::array<Field, 10> fields = {{{"tensors", &Limits::tensors},
                                           {"keys", &Limits::keys},
                                           {"string_bytes", &Limits::string_bytes},
                                           {"array_items", &Limits::array_items},
                                           {"metadata_bytes", &Limits::metadata_bytes},
                                           {"rank", &Limits::rank},
                                           {"depth", &Limits::depth},
                                           {"decoded_bytes", &Limits::decoded_bytes},
                                           {"scratch_bytes", &Limits::scratch_bytes},
                                           {"expanded_bytes", &Limits::expanded_bytes}}};

// What "", "b", "k", "kb", "kib" and so on multiply by.
Checked unit_of(std::string_view suffix) {
  if (suffix.empty() || suffix == "b") {
    return 1;
  }
  const std::size_t power = std::string_view("kmgt").find(suffix[0]);
  const std::string_view rest = suffix.substr(1);
  const bool binary = rest == "ib" || rest == "i";
  if (power == std::string_view::npos || !(binary || rest.empty() || rest == "b")) {
    return std::nullopt;
  }
  std::uint64_t unit = 1;
  for (std::size_t i = 0; i <= power; ++i) {
    unit *= binary ? 1024 : 1000;
  }
  return unit;
}

Value parse_typed(const OptionInfo& option, const std::string& text) {
  switch (option.type) {
    case ZT_OPTION_BOOL:
      if (text != "true" && text != "false") {
        fail(ErrorKind::InvalidInput, "'{}' is neither true nor false", text);
      }
      return Value::boolean(text == "true");
    case ZT_OPTION_INTEGER:
      return Value::integer(require_number<std::int64_t>(text, "is not an integer"));
    case ZT_OPTION_SIZE:
      return Value::integer(parse_size(text));
    case ZT_OPTION_FLOAT:
      return Value::real(require_number<double>(text, "is not a number"));
    default:
      if (!option.choices.empty() && std::ranges::count(option.choices, text) == 0) {
        fail(ErrorKind::InvalidInput, "'{}' is not one of {}", text, join(option.choices));
      }
      return text;
  }
}

Value parse_option(const OptionInfo& option, const std::string& text) {
  const auto number_in = [&](const std::string& given) {
    return parse_typed(option, given).as_double();
  };
  if (!option.minimum.empty() && !(number_in(text) >= number_in(option.minimum))) {
    fail(ErrorKind::InvalidInput, "it is {}, but must be at least {}", text, option.minimum);
  }
  if (!option.maximum.empty() && !(number_in(text) <= number_in(option.maximum))) {
    fail(ErrorKind::InvalidInput, "it is {}, but must be at most {}", text, option.maximum);
  }
  return parse_typed(option, text);
}

}  // namespace

Limits Limits::trusted() {
  Limits limits;
  for (const Field& field : fields) {
    limits.*field.member = UINT64_MAX;
  }
  return limits;
}

void Limits::set(std::string_view name, std::uint64_t value) {
  const Field* field = find_named(fields, name);
  if (field == nullptr) {
    fail(ErrorKind::InvalidInput, "there is no limit '{}'; the limits are {}", name,
         fmt::join(map_to_vector(fields, &Field::name), ", "));
  }
  this->*field->member = value;
}

std::uint64_t limit_of(const Limits& limits, Limit limit) {
  return limit == &Limits::depth ? std::min(limits.depth, deepest) : limits.*limit;
}

void check_limit(const Limits& limits, Limit limit, std::uint64_t amount, std::string_view what) {
  const std::uint64_t most = limit_of(limits, limit);
  if (amount <= most) {
    return;
  }
  if (limit == &Limits::depth && most == deepest) {
    fail(ErrorKind::LimitExceeded, "{}: {} is past {}, the most that the limit on depth can be",
         what, amount, most);
  }
  fail({"limit", fmt::format("{}=N", std::ranges::find(fields, limit, &Field::member)->name)},
       ErrorKind::LimitExceeded,
       "{}: {} is past the limit of {}, to be raised only if you trust the file", what, amount,
       most);
}

std::uint64_t parse_size(std::string_view text) {
  const std::size_t end = std::min(text.find_first_not_of("0123456789."), text.size());
  const std::size_t dot = std::min(text.find('.'), end);
  const std::string fraction(text.substr(0, end).substr(std::min(dot + 1, end)));
  const Checked digits = parse_number<std::uint64_t>(std::string(text.substr(0, dot)) + fraction);
  const Checked divisor = parse_number<std::uint64_t>("1" + std::string(fraction.size(), '0'));
  const Checked scaled = checked_mul(digits, unit_of(to_lower(text.substr(end))));
  if (!scaled || !divisor || *scaled % *divisor != 0) {
    fail(ErrorKind::InvalidInput, "'{}' is no size; write it as 4096, 40M or 40MiB", text);
  }
  return *scaled / *divisor;
}

Value resolve_options(std::span<const OptionInfo> declared, const Options& given,
                      std::string_view owner) {
  for (const auto& [name, text] : given) {
    if (find_named(declared, name) == nullptr) {
      misuse("{} has no option '{}'; it has {}", owner, name,
             declared.empty() ? "none" : join(map_to_vector(declared, &OptionInfo::name)));
    }
  }
  std::vector<Value::Entry> entries;
  for (const OptionInfo& option : declared) {
    std::vector<Value> values;
    try {
      for (const auto& [name, text] : given) {
        if (name == option.name) {
          values.push_back(parse_option(option, text));
        }
      }
      if (values.empty() && option.default_value) {
        values.push_back(parse_option(option, *option.default_value));
      }
    } catch (const Error& error) {
      misuse("the option '{}' of {}: {}", option.name, owner, error.cause());
    }
    if (values.size() > 1 && !option.repeats) {
      misuse("the option '{}' of {} is given twice{}", option.name, owner,
             option.name == "ref" ? "; it goes to every input, so name each one as REPO@REF" : "");
    }
    if (!values.empty()) {
      entries.emplace_back(option.name, option.repeats ? Value::array(values) : values[0]);
    }
  }
  return Value::map(std::move(entries));
}

Options take_options(Options& options, std::string_view prefix) {
  Options taken =
      take_if(options, [&](const auto& pair) { return pair.first.starts_with(prefix); });
  for (auto& [name, value] : taken) {
    name.erase(0, prefix.size());
  }
  return taken;
}

}  // namespace zt
