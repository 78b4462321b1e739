#include "base/options.hpp"

#include "base/containers.hpp"
#include "base/fail.hpp"
#include "base/text.hpp"

namespace zt {
namespace {

template <class Number>
Number require_number(std::string_view text, std::string_view wanted) {
  const auto number = parse_number<Number>(text.substr(text.starts_with('+') ? 1 : 0));
  if (!number) {
    fail(ErrorKind::InvalidInput, "'{}' is not {}", text, wanted);
  }
  return *number;
}

Value parse_option(const OptionInfo& option, const std::string& text) {
  switch (option.type) {
    case ZT_OPTION_BOOL:
      if (text != "true" && text != "false") {
        fail(ErrorKind::InvalidInput, "'{}' is neither true nor false", text);
      }
      return Value::boolean(text == "true");
    case ZT_OPTION_INTEGER:
      return Value::integer(require_number<std::int64_t>(text, "an integer"));
    case ZT_OPTION_SIZE:
      return Value::integer(parse_size(text));
    case ZT_OPTION_FLOAT:
      return Value::real(require_number<double>(text, "a number"));
    default:
      if (!option.choices.empty() && std::ranges::count(option.choices, text) == 0) {
        fail(ErrorKind::InvalidInput, "'{}' is not one of {}", text, join(option.choices));
      }
      return text;
  }
}

}  // namespace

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
  Options taken;
  for (const auto& [name, value] : options) {
    if (name.starts_with(prefix)) {
      taken.emplace_back(name.substr(prefix.size()), value);
    }
  }
  std::erase_if(options, [&](const auto& option) { return option.first.starts_with(prefix); });
  return taken;
}

}  // namespace zt
