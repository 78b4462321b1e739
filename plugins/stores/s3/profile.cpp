#include "s3/profile.hpp"

#include <absl/strings/ascii.h>

#include <boost/property_tree/ini_parser.hpp>
#include <sstream>

#include "common/web/environment.hpp"
#include "zt/sdk/host.hpp"

namespace zt::s3 {
namespace {

using Section = Profile::Section;
using Sections = std::map<std::string, Section>;

// AWS's dialect as plain INI, with the line that each of its lines comes from.
struct PlainIni {
  std::string text;
  std::vector<std::size_t> sources;

  void add(std::string_view line, std::size_t source) {
    text += sdk::concat(line, "\n");
    sources.push_back(source);
  }
};

// An indented block's keys get their parent's in front. The parser would drop a section that is
// empty, so each gets a key.
PlainIni flatten(const std::string& content) {
  PlainIni plain;
  std::istringstream lines(content);
  std::string parent;
  std::size_t parent_indent = SIZE_MAX;
  std::size_t number = 1;
  for (std::string line; std::getline(lines, line); ++number) {
    const std::size_t indent = line.find_first_not_of(" \t\r");
    if (indent == std::string::npos || line[indent] == '#' || line[indent] == ';') {
      continue;
    }
    line.erase(0, indent);
    const std::size_t mark = line.find_first_of("=:");
    if (line.starts_with('[')) {
      plain.add(line, number);
      plain.add(".=", number);
      parent_indent = SIZE_MAX;
    } else if (mark != std::string::npos) {
      const std::string key =
          absl::AsciiStrToLower(absl::StripAsciiWhitespace(line.substr(0, mark)));
      const bool nested = indent > parent_indent;
      plain.add(sdk::concat(nested ? parent + "." : "", key, "=", line.substr(mark + 1)), number);
      parent = nested ? parent : key;
      parent_indent = nested ? parent_indent : indent;
    } else if (indent <= parent_indent) {
      plain.add(line, number);  // for the parser to refuse
    }
  }
  return plain;
}

// A message never quotes a line, which may hold a secret.
Sections read_sections(const std::string& path) {
  const PlainIni plain = flatten(web::read_settings_file(path).value_or(""));
  std::istringstream text(plain.text);
  boost::property_tree::ptree tree;
  try {
    boost::property_tree::read_ini(text, tree);
  } catch (const boost::property_tree::ini_parser_error& error) {
    sdk::fail(ZT_ERROR_INVALID_INPUT, "cannot read line ", plain.sources.at(error.line() - 1),
              " of ", path, ": ", error.message());
  }
  Sections sections;
  for (const auto& [name, entries] : tree) {
    for (const auto& [key, value] : entries) {
      sections[name][key] = value.data();
    }
  }
  return sections;
}

// [KIND NAME], where the name may be quoted. Empty if there is none.
Section find_section(const Sections& sections, const std::string& kind, const std::string& name) {
  Section found;
  for (const auto& [title, section] : sections) {
    if (split_words(title) == std::vector{kind, name} ||
        (kind == "profile" && name == "default" && title == name)) {
      found.insert(section.begin(), section.end());
    }
  }
  return found;
}

}  // namespace

Profile::Profile(const std::string& name) : name_(name.empty() ? "default" : name) {
  const std::string config_path = web::path_from_environment({"AWS_CONFIG_FILE"}, "~/.aws/config");
  const std::string credentials_path =
      web::path_from_environment({"AWS_SHARED_CREDENTIALS_FILE"}, "~/.aws/credentials");
  const Sections config = read_sections(config_path);
  config_ = find_section(config, "profile", name_);
  credentials_ = read_sections(credentials_path)[name_];
  if (!name.empty() && config_.empty() && credentials_.empty()) {
    sdk::fail(ZT_ERROR_INVALID_INPUT, "the AWS profile '", name, "' is neither in ", config_path,
              " nor in ", credentials_path, "; check AWS_PROFILE");
  }
  if (const std::string services = get("services"); !services.empty()) {
    services_ = find_section(config, "services", services);
    // Going on would send the model to another server.
    if (services_.empty()) {
      sdk::fail(ZT_ERROR_INVALID_INPUT, "the AWS profile '", name_, "' needs [services ", services,
                "], which is not in ", config_path);
    }
  }
}

std::string Profile::get(std::string_view key) const {
  return value_in(credentials_.contains(key) ? credentials_ : config_, key);
}

std::string Profile::endpoint() const {
  const std::string own = value_in(services_, "s3.endpoint_url");
  return own.empty() ? get("endpoint_url") : own;
}

std::string value_in(const Section& section, std::string_view key) {
  const auto found = section.find(key);
  return found != section.end() ? found->second : "";
}

std::vector<std::string> split_words(std::string_view line) {
  std::vector<std::string> words;
  bool in_word = false;
  char quote = 0;
  for (std::size_t at = 0; at < line.size(); ++at) {
    const char c = line[at];
    if (quote == 0 && absl::ascii_isspace(c)) {
      in_word = false;
      continue;
    }
    if (!std::exchange(in_word, true)) {
      words.emplace_back();
    }
    const char next = at + 1 < line.size() ? line[at + 1] : '\0';
    if (c == '\\' && next != 0 && (quote == 0 || (quote == '"' && (next == '"' || next == c)))) {
      words.back() += line[++at];
    } else if (c == quote || (quote == 0 && (c == '"' || c == '\''))) {
      quote = quote == 0 ? c : '\0';
    } else {
      words.back() += c;
    }
  }
  return quote == 0 ? words : std::vector<std::string>();
}

}  // namespace zt::s3
