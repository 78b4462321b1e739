// The steps that go by tensors' names.
#include <boost/regex.hpp>

#include <unordered_map>

#include "base/containers.hpp"
#include "base/fail.hpp"
#include "base/text.hpp"
#include "transform/steps.hpp"

namespace zt {
namespace {

// An ECMAScript replacement in Boost's format, which would give a meaning to backslashes and to
// more uses of '$'. A second digit belongs to the number only if there is such a group.
std::string format_of(const RenameRule& rule, std::size_t groups) {
  const auto translate = [&](const boost::smatch& found) {
    if (!found[1].matched) {
      return found.length() == 1 ? "\\" + found.str() : found.str();
    }
    if (std::stoul(found.str(1)) > groups) {
      misuse("the regex '{}' has no group {} for '{}'", rule.pattern, found.str(1),
             rule.replacement);
    }
    const std::string number = found.str(1) + found.str(2);
    return std::stoul(number) <= groups ? "${" + number + "}"
                                        : "${" + found.str(1) + "}" + found.str(2);
  };
  const boost::regex special(R"(\$([0-9])([0-9]?)|\$[$&`']|[$\\])");
  return boost::regex_replace(rule.replacement, special, translate);
}

// Boost reads Perl's dialect, which lacks \uHHHH and makes anchors of \< \> \` and \'.
boost::regex compile(const RenameRule& rule) {
  try {
    const boost::regex escape(R"(\\(?:u([[:xdigit:]]{4})|([<>`'])|.))");
    return boost::regex(
        boost::regex_replace(rule.pattern, escape, R"(?1\\x{$1}:(?2$2:$&))", boost::format_all),
        boost::regex::ECMAScript | boost::regex::no_mod_m | boost::regex::no_mod_s);
  } catch (const std::runtime_error& error) {
    misuse("'{}' is not an ECMAScript regex: {}", rule.pattern, error.what());
  }
}

class Renamer {
 public:
  explicit Renamer(const RenameRule& rule)
      : rule_(rule), regex_(compile(rule)), format_(format_of(rule, regex_.mark_count())) {}

  const RenameRule& rule() const { return rule_; }

  // Whether the regex matched. As in sed, an empty match right behind another does not count, so
  // that "(.*)" matches a name once.
  bool apply(std::string& name) const {
    std::string result;
    bool matched = false;
    auto copied = name.cbegin();
    try {
      for (boost::sregex_iterator match(copied, name.cend(), regex_), end; match != end; ++match) {
        if (std::exchange(matched, true) && (*match)[0].second == copied) {
          continue;
        }
        result.append(copied, (*match)[0].first);
        match->format(std::back_inserter(result), format_);
        copied = (*match)[0].second;
      }
    } catch (const std::runtime_error&) {
      fail({"exclude", "GLOB"}, ErrorKind::LimitExceeded,
           "the regex '{}' backtracks too much on this name; write it without nested repeats, as "
           "in (a+)+",
           rule_.pattern);
    }
    name = result.append(copied, name.cend());
    return matched;
  }

 private:
  const RenameRule& rule_;
  boost::regex regex_;
  std::string format_;
};

void require_distinct(std::span<const TensorInfo> tensors, std::span<const std::string> names) {
  std::unordered_map<std::string_view, std::string_view> old_names;
  for (std::size_t i = 0; i < names.size(); ++i) {
    const std::string& old_name = tensors[i].name;
    if (names[i].empty() && !old_name.empty()) {
      fail(ErrorKind::InvalidInput, "renaming leaves tensor '{}' without a name", old_name);
    }
    if (const auto [other, is_new] = old_names.emplace(names[i], old_name); !is_new) {
      fail(ErrorKind::InvalidInput, "renaming gives tensors '{}' and '{}' the same name, '{}'",
           other->second, old_name, names[i]);
    }
  }
}

void rename(std::span<const Renamer> renamers, const Source& source, Catalog& catalog) {
  std::vector<std::string> names = map_to_vector(catalog.tensors, &TensorInfo::name);
  for (const Renamer& renamer : renamers) {
    bool matched = false;
    for (std::size_t i = 0; i < names.size(); ++i) {
      matched |= in_tensor(catalog.tensors[i].name, [&] { return renamer.apply(names[i]); });
    }
    if (!matched) {
      fail(ErrorKind::InvalidInput, "the regex '{}' matches no tensor to rename",
           renamer.rule().pattern);
    }
  }
  require_distinct(catalog.tensors, names);
  for (std::size_t i = 0; i < names.size(); ++i) {
    catalog.tensors[i].name = std::move(names[i]);
    validate_tensor(source.context(), catalog.tensors[i]);
  }
}

}  // namespace

void require_matches(const Catalog& catalog, std::span<const std::string> globs,
                     std::string_view purpose, std::string_view when) {
  for (const std::string& glob : globs) {
    const auto matches = [&](const TensorInfo& tensor) { return glob_matches(glob, tensor.name); };
    if (std::ranges::none_of(catalog.tensors, matches)) {
      fail(ErrorKind::InvalidInput, "'{}' matches no tensor to {}; a glob matches a whole name{}",
           glob, purpose, when);
    }
  }
}

Step select_step(std::span<const std::string> include, std::span<const std::string> exclude) {
  return editing([=](const Source& /*source*/, Catalog& catalog) {
    require_matches(catalog, include, "include");
    require_matches(catalog, exclude, "exclude");
    std::erase_if(catalog.tensors, [&](const TensorInfo& tensor) {
      const auto matches = [&](const std::string& glob) { return glob_matches(glob, tensor.name); };
      return (!include.empty() && std::ranges::none_of(include, matches)) ||
             std::ranges::any_of(exclude, matches);
    });
    require_matches(catalog, include, "include that is not excluded");
  });
}

Step rename_step(std::span<const RenameRule> rules) {
  return editing(std::bind_front(rename, std::vector<Renamer>(rules.begin(), rules.end())));
}

}  // namespace zt
