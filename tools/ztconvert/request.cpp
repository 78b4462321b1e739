#include "request.hpp"

#include <utf8proc.h>
#include <algorithm>
#include <bit>
#include <cerrno>
#include <charconv>
#include <cstdio>
#include <system_error>

namespace zt::cli {
namespace {

constexpr std::uint64_t most_threads = 1024;
constexpr std::string_view byte_order_mark = "\xef\xbb\xbf";

[[noreturn]] void misspelled(std::string_view flag, std::string_view value) {
  misuse("'{}' does not have the form of {}", value, find_flag(flag)->spelling());
}

// For a library call on a flag's value alone, which no file can make right.
template <class Body>
auto for_flag(std::string_view flag, const Body& body) {
  try {
    return body();
  } catch (const Error& error) {
    misuse("{}: {}", flag, error.cause());
  }
}

std::pair<std::string, std::string> split_at(std::string_view flag, std::string_view text,
                                             std::size_t equals) {
  if (equals == 0 || equals == std::string_view::npos) {
    misspelled(flag, text);
  }
  return {std::string(text.substr(0, equals)), std::string(text.substr(equals + 1))};
}

std::pair<std::string, std::string> split_pair(std::string_view flag, std::string_view text) {
  return split_at(flag, text, text.find('='));
}

Options options_of(const Arguments& arguments, std::string_view flag) {
  Options options;
  for (const std::string& text : arguments.values(flag)) {
    options.push_back(split_pair(flag, text));
  }
  return options;
}

std::optional<std::uint64_t> number_of(const Arguments& arguments, std::string_view flag) {
  const auto text = arguments.value(flag);
  if (!text) {
    return std::nullopt;
  }
  std::uint64_t number = 0;
  const char* const end = text->data() + text->size();
  const auto parsed = std::from_chars(text->data(), end, number);
  if (parsed.ec != std::errc() || parsed.ptr != end) {
    misuse("{} takes a whole number, not '{}'", flag, *text);
  }
  return number;
}

// 0 if the flag is absent.
std::uint64_t size_of(const Arguments& arguments, std::string_view flag) {
  const auto text = arguments.value(flag);
  if (!text) {
    return 0;
  }
  const std::uint64_t size = for_flag(flag, [&] { return parse_size(*text); });
  if (size == 0) {
    misuse("{} must be more than 0", flag);
  }
  return size;
}

// PROFILE[,KEY=VALUE...]
ProfileChoice parse_profile(std::string_view flag, std::string_view text) {
  std::size_t end = text.find(',');
  ProfileChoice choice{.name = std::string(text.substr(0, end))};
  if (choice.name.empty()) {
    misspelled(flag, text);
  }
  while (end != std::string_view::npos) {
    const std::size_t start = end + 1;
    end = text.find(',', start);
    choice.options.push_back(split_pair(flag, text.substr(start, end - start)));
  }
  return choice;
}

// An '=' before any ',' ends the glob. A ',' within the glob's brackets is its own.
QuantizeRule parse_quantize(std::string_view text) {
  const std::size_t equals = text.find('=');
  const bool has_glob =
      equals != std::string_view::npos &&
      std::min(text.find(','), text.find('[')) >= std::min(equals, text.find('['));
  if (!has_glob) {
    return {.profile = parse_profile("--quantize", text)};
  }
  const auto [glob, profile] = split_at("--quantize", text, equals);
  return {.glob = glob, .profile = parse_profile("--quantize", profile)};
}

// The first '=' that is not the regex's own: escaped, in a class, or in the lookahead "(?=".
RenameRule parse_rename(std::string_view text) {
  bool in_class = false;
  for (std::size_t at = 0; at < text.size(); ++at) {
    if (text[at] == '\\') {
      ++at;
    } else if (text[at] == '[' || text[at] == ']') {
      in_class = text[at] == '[';
    } else if (text.substr(at).starts_with("(?=")) {
      at += 2;
    } else if (text[at] == '=' && !in_class) {
      auto [pattern, replacement] = split_at("--rename", text, at);
      return {std::move(pattern), std::move(replacement)};
    }
  }
  misspelled("--rename", text);
}

// The type follows the key's last ':', so a key that has one needs a type, if only an empty one.
Setting parse_setting(std::string_view text) {
  auto [key, value] = split_pair("--set", text);
  const std::size_t colon = key.rfind(':');
  if (colon == 0) {
    misspelled("--set", text);
  }
  std::string type = colon == std::string::npos ? "" : key.substr(colon + 1);
  return {.key = key.substr(0, colon), .text = std::move(value), .type = std::move(type)};
}

// UTF-16 without a byte order mark is valid UTF-8, but for its NULs.
bool is_utf8_text(std::string_view text) {
  const auto* bytes = reinterpret_cast<const utf8proc_uint8_t*>(text.data());
  return text.find('\0') == std::string_view::npos &&
         utf8proc_decompose(bytes, std::ssize(text), nullptr, 0, UTF8PROC_STABLE) >= 0;
}

// A stream and not a Store, so that it may be a pipe.
std::string read_text(std::string_view flag, const std::string& path, std::uint64_t limit) {
  const auto failure = [&](int code) {
    return Error(code == ENOENT ? ErrorKind::NotFound : ErrorKind::Io,
                 fmt::format("cannot read it for {}: {}", flag,
                             std::generic_category().message(code)))
        .in_file(path);
  };
  const std::unique_ptr<FILE, int (*)(FILE*)> file(std::fopen(path.c_str(), "rb"), std::fclose);
  if (!file) {
    throw failure(errno);
  }
  std::string text;
  while (std::feof(file.get()) == 0) {
    char block[1 << 16];
    text.append(block, std::fread(block, 1, sizeof block, file.get()));
    if (std::ferror(file.get()) != 0) {
      throw failure(errno);
    }
    if (text.size() > limit) {
      throw Error(ErrorKind::LimitExceeded,
                  fmt::format("it has more than {} bytes; raise --limit string_bytes", limit))
          .in_file(path);
    }
  }
  if (!is_utf8_text(text)) {
    throw Error(
        ErrorKind::InvalidInput,
        fmt::format("{} takes text in UTF-8, and this is in another encoding; save it as UTF-8",
                    flag))
        .in_file(path);
  }
  return text.erase(0, text.starts_with(byte_order_mark) ? byte_order_mark.size() : 0);
}

// Only the type "text" may follow the key, where it says that a new key is meant.
Setting parse_file_setting(std::string_view word, std::uint64_t limit) {
  const auto [key, path] = split_pair("--set-file", word);
  const bool typed = key.ends_with(":text");
  return {key.substr(0, key.size() - (typed ? 5 : 0)), read_text("--set-file", path, limit),
          typed ? "text" : "", true};
}

// Without its comment, and without the blanks at its ends and around '=' and ','.
std::string rule_in(std::string_view line) {
  constexpr std::string_view blanks = " \t\r";
  std::string rule;
  for (line = line.substr(0, line.find('#')); !line.empty();) {
    const std::size_t end = std::min(line.find_first_of("=,"), line.size());
    std::string_view word = line.substr(0, end);
    word = word.substr(0, word.find_last_not_of(blanks) + 1);
    rule.append(word.substr(std::min(word.find_first_not_of(blanks), word.size())))
        .append(line.substr(end, 1));
    line.remove_prefix(std::min(end + 1, line.size()));
  }
  return rule;
}

// The library takes an unknown name for a layout's, but one like q4_km was meant as a recipe's.
void check_rule(const QuantizeRule& rule, const Context& context) try {
  validate({.quantize = {rule}}, context);
} catch (const Error& error) {
  const std::string& name = rule.profile.name;
  const std::size_t digit = name.find_first_not_of("iqIQ");
  if (!rule.glob.empty() || !rule.profile.options.empty() || digit == 0 ||
      digit != name.find_first_of("12345678")) {
    throw;
  }
  throw error.with_cause(fmt::format("there is no recipe '{}' (the usual ones are {}), and {}",
                                     name, find_flag("--each")->words, error.cause()));
}

void read_rules(const std::string& path, const Context& context, std::vector<QuantizeRule>& rules) {
  if (path.empty()) {
    misuse("--quantize @FILE needs a file's name right after the @");
  }
  const std::string text = read_text("--quantize", path, context.limits.string_bytes);
  const std::size_t before = rules.size();
  std::size_t number = 1;
  for (std::size_t start = 0, end = 0; start < text.size(); start = end + 1) {
    end = std::min(text.find_first_of("\r\n", start), text.size());
    if (const std::string rule = rule_in(std::string_view(text).substr(start, end - start));
        !rule.empty()) {
      try {
        check_rule(rules.emplace_back(parse_quantize(rule)), context);
      } catch (const Error& error) {
        throw Error(error.kind(), fmt::format("line {}: {}", number, error.cause())).in_file(path);
      }
    }
    number += text.compare(end, 2, "\r\n") == 0 ? 0 : 1;
  }
  if (rules.size() == before) {
    throw Error(ErrorKind::InvalidInput, "it has no rule for --quantize").in_file(path);
  }
}

// An item with an '=' is an option of the recipe before it.
std::vector<ProfileChoice> recipes_of(const Arguments& arguments) {
  std::vector<ProfileChoice> recipes;
  const std::string text = arguments.value("--each").value_or("");
  for (std::size_t start = 0, end = 0; !text.empty() && start <= text.size(); start = end + 1) {
    end = std::min(text.find(',', start), text.size());
    const std::string item = rule_in(std::string_view(text).substr(start, end - start));
    const bool is_option = item.find('=') != std::string::npos;
    if (item.empty() || (is_option && recipes.empty())) {
      misspelled("--each", text);
    }
    if (is_option) {
      recipes.back().options.push_back(split_pair("--each", item));
    } else if (std::ranges::count(recipes, item, &ProfileChoice::name) != 0) {
      misuse("--each names {} twice", item);
    } else {
      recipes.push_back({item});
    }
  }
  if (!recipes.empty() &&
      (arguments.has("--in-place") || arguments.operands.back().find("{}") == std::string::npos)) {
    misuse("--each needs an OUTPUT with {{}} where the recipe goes, such as 'm-{{}}.gguf'");
  }
  return recipes;
}

// A path may hold commas, so only a last ",scale=S" is not part of it.
ProfileChoice parse_lora(std::string_view text) {
  const std::size_t comma = text.rfind(",scale=");
  ProfileChoice choice{"lora", {{"adapter", std::string(text.substr(0, comma))}}};
  if (comma != std::string_view::npos) {
    choice.options.push_back(split_pair("--lora", text.substr(comma + 1)));
  }
  return choice;
}

Transforms transforms_of(const Arguments& arguments, const Context& context,
                         std::span<const ProfileChoice> recipes) {
  Transforms transforms{.include = arguments.values("--include"),
                        .exclude = arguments.values("--exclude"),
                        .dequantize = arguments.value("--dequantize").value_or(""),
                        .cast = arguments.value("--cast").value_or(""),
                        .unset = arguments.values("--unset"),
                        .imatrix = arguments.value("--imatrix").value_or("")};
  for (const auto& [flag, value] : arguments.flags) {
    if (flag->name == "--apply" || flag->name == "--lora") {
      transforms.apply.push_back(flag->name == "--lora" ? parse_lora(value)
                                                        : parse_profile("--apply", value));
    }
    if (flag->name == "--for") {
      transforms.runtime = parse_profile("--for", value);
    }
    if (flag->name == "--rename") {
      transforms.rename.push_back(parse_rename(value));
    }
    if (flag->name == "--quantize" && value.starts_with('@')) {
      read_rules(value.substr(1), context, transforms.quantize);
    } else if (flag->name == "--quantize") {
      check_rule(transforms.quantize.emplace_back(parse_quantize(value)), context);
    }
    if (flag->name == "--set") {
      transforms.set.push_back(parse_setting(value));
    }
    if (flag->name == "--set-file") {
      transforms.set.push_back(parse_file_setting(value, context.limits.string_bytes));
    }
  }
  Transforms all = transforms;
  for (const ProfileChoice& recipe : recipes) {
    check_rule(all.quantize.emplace_back(QuantizeRule{.profile = recipe}), context);
  }
  validate(all, context);
  return transforms;
}

ConvertOptions writing_of(const Arguments& arguments) {
  const auto encoding = arguments.value("--encode");
  const std::uint64_t alignment = size_of(arguments, "--align");
  if (std::popcount(alignment) > 1) {
    misuse("--align takes a power of two, not {}", alignment);
  }
  if (arguments.command->takes(*find_flag("--to")) && arguments.operands.back() == "-") {
    misuse("the output cannot be standard output; ./- names a file");
  }
  std::vector<std::string> other_inputs = arguments.values("--plugin");
  for (const auto& [key, path] : options_of(arguments, "--set-file")) {
    other_inputs.push_back(path);
  }
  for (const std::string& rule : arguments.values("--quantize")) {
    if (rule.starts_with('@')) {
      other_inputs.push_back(rule.substr(1));
    }
  }
  return {.format = arguments.value("--to").value_or(""),
          .options = options_of(arguments, "-o"),
          .force = arguments.has("--force"),
          .dry_run = arguments.has("--dry-run"),
          .origin = !arguments.has("--no-origin"),
          .sync = !arguments.has("--no-sync"),
          .alignment = alignment,
          .max_shard_size = size_of(arguments, "--max-shard-size"),
          .encode = encoding ? parse_profile("--encode", *encoding) : ProfileChoice{},
          .other_inputs = std::move(other_inputs),
          .in_place = arguments.has("--in-place")};
}

Limits limits_of(const Arguments& arguments) {
  Limits limits;
  const Options given = options_of(arguments, "--limit");
  for (const auto& limit : given) {
    if (std::ranges::count(given, limit.first, &Options::value_type::first) > 1) {
      misuse("--limit {} is given twice", limit.first);
    }
    for_flag("--limit", [&] { limits.set(limit.first, parse_size(limit.second)); });
  }
  return limits;
}

Context context_of(const Arguments& arguments, Console& console) {
  const auto threads = number_of(arguments, "--threads");
  if (threads && (*threads == 0 || *threads > most_threads)) {
    misuse("--threads takes a number from 1 to {}, not {}", most_threads, *threads);
  }
  const Limits limits = limits_of(arguments);
  // The default set is sought on first use, so `plugins check` runs no plugin in this process.
  const PluginOptions plugins{.files = arguments.values("--plugin"),
                              .folders = console.plugin_folders()};
  return {
      .plugins = plugins.files.empty() && plugins.folders.empty() ? Plugins() : Plugins(plugins),
      .limits = limits,
      .threads = static_cast<unsigned>(threads.value_or(0)),
      .allowed_urls = arguments.values("--allow-url"),
      .allowed_losses = arguments.values("--allow-loss"),
      .warn = [&console](std::string_view message) { console.warn(message); },
      .progress = [&console](const Progress& progress) { console.show(progress); },
      .cancelled = [&console] { return console.cancelled(); }};
}

}  // namespace

Request::Request(const Arguments& given, Console& output)
    : arguments(given),
      operands(given.operands),
      console(output),
      json(given.has("--json")),
      context(context_of(given, output)),
      reading{.format = given.value("--from").value_or(""),
              .options = options_of(given, "-i"),
              .open_shards = !given.has("--no-shards")},
      recipes(recipes_of(given)),
      transforms(transforms_of(given, context, recipes)),
      writing(writing_of(given)) {}

std::optional<std::uint64_t> Request::number(std::string_view flag) const {
  return number_of(arguments, flag);
}

}  // namespace zt::cli
