#include <regex>
#include <unordered_map>

#include "base/fail.hpp"
#include "transform/names.hpp"

namespace zt {
namespace {

// std::regex recurses on each byte of a pattern and of a name, so long ones would overflow the
// stack. This is also the longest name that .zt holds.
constexpr std::size_t longest_text = 1024;

void check_groups(const RenameRule& rule, unsigned groups) {
  const std::string& text = rule.replacement;
  for (std::size_t at = text.find('$'); at < text.size(); at = text.find('$', at + 2)) {
    const char next = text[at + 1];
    if (next >= '1' && next <= '9' && static_cast<unsigned>(next - '0') > groups) {
      misuse("--rename '{}' has no group {} for '{}'", rule.pattern, next, text);
    }
  }
}

std::regex compile(const RenameRule& rule) {
  if (rule.pattern.size() > longest_text) {
    misuse("a --rename regex may have at most {} bytes", longest_text);
  }
  try {
    std::regex regex(rule.pattern, std::regex::ECMAScript);
    check_groups(rule, static_cast<unsigned>(regex.mark_count()));
    return regex;
  } catch (const std::regex_error& error) {
    misuse("--rename '{}' is not an ECMAScript regex: {}", rule.pattern, error.what());
  }
}

// Nothing if the regex does not match. As in sed, an empty match right behind another does not
// count, so that "(.*)" matches a name once.
std::optional<std::string> replaced(const std::string& name, const std::regex& regex,
                                    const std::string& replacement) {
  std::optional<std::string> result;
  auto copied = name.begin();
  for (std::sregex_iterator match(name.begin(), name.end(), regex), end; match != end; ++match) {
    if (!result || (*match)[0].second != copied) {
      result = result.value_or("").append(copied, (*match)[0].first) + match->format(replacement);
      copied = (*match)[0].second;
    }
  }
  return result ? result->append(copied, name.end()) : result;
}

// Whether the regex matched.
bool replace_in(std::string& name, const std::regex& regex, const RenameRule& rule) {
  if (name.size() > longest_text) {
    fail(ErrorKind::LimitExceeded,
         "--rename takes names of up to {} bytes, and this has {}; leave it out with --exclude",
         longest_text, name.size());
  }
  try {
    const auto result = replaced(name, regex, rule.replacement);
    name = result.value_or(name);
    return result.has_value();
  } catch (const std::regex_error& error) {
    fail(ErrorKind::InvalidInput, "--rename '{}' cannot be applied: {}", rule.pattern,
         error.what());
  }
}

void require_distinct(std::span<const TensorInfo> tensors, std::span<const std::string> names) {
  std::unordered_map<std::string_view, std::string_view> old_names;
  for (std::size_t i = 0; i < names.size(); ++i) {
    const std::string& old_name = tensors[i].name;
    if (names[i].empty() && !old_name.empty()) {
      fail(ErrorKind::InvalidInput, "--rename leaves tensor '{}' without a name", old_name);
    }
    if (const auto [other, is_new] = old_names.emplace(names[i], old_name); !is_new) {
      fail(ErrorKind::InvalidInput, "--rename gives tensors '{}' and '{}' the same name, '{}'",
           other->second, old_name, names[i]);
    }
  }
}

}  // namespace

void rename_tensors(std::vector<TensorInfo>& tensors, std::span<const RenameRule> rules) {
  if (rules.empty()) {
    return;
  }
  std::vector<std::string> names;
  names.reserve(tensors.size());
  for (const TensorInfo& tensor : tensors) {
    names.push_back(tensor.name);
  }
  for (const RenameRule& rule : rules) {
    const std::regex regex = compile(rule);
    bool matched = false;
    for (std::size_t i = 0; i < names.size(); ++i) {
      matched |= in_tensor(tensors[i].name, [&] { return replace_in(names[i], regex, rule); });
    }
    if (!matched) {
      fail(ErrorKind::InvalidInput, "--rename '{}' matches no tensor; 'ztconvert ls' lists them",
           rule.pattern);
    }
  }
  require_distinct(tensors, names);
  for (std::size_t i = 0; i < names.size(); ++i) {
    tensors[i].name = std::move(names[i]);
  }
}

void check_rename_rule(const RenameRule& rule) { compile(rule); }

}  // namespace zt
