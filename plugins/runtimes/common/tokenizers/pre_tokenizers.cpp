#include "pre_tokenizers.hpp"

#include <absl/strings/str_replace.h>

#include <algorithm>

#include "zt/sdk/hints.hpp"

namespace zt::tokenizers {
namespace {

using sdk::Value;
using enum Step::Type;

constexpr std::string_view gpt2_pattern =
    R"('s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+)";

// Parts of patterns.
constexpr std::string_view endings = "(?i:'s|'t|'re|'ve|'m|'ll|'d)";
constexpr std::string_view lead = R"([^\r\n\p{L}\p{N}]?)";
constexpr std::string_view upper = R"([\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}])";
constexpr std::string_view lower = R"([\p{Ll}\p{Lm}\p{Lo}\p{M}])";
constexpr std::string_view signs = R"( ?[^\s\p{L}\p{N}]+)";
constexpr std::string_view spaces = R"(|\s*[\r\n]+|\s+(?!\S)|\s+)";
constexpr std::string_view line_ends = R"([\r\n])";
constexpr std::string_view deepseek_cjk = "[\u4E00-\u9FA5\u0800-\u4E00\uAC00-\uD7FF]+";
constexpr std::string_view deepseek_letters =
    "[A-Za-z\u00B5\u00C0-\u00D6\u00D8-\u00F6\u00F8-\u01BA\u01BC-\u01BF\u01C4-\u0293\u0295-\u02AF"
    "\u0370-\u0373\u0376\u0377\u037B-\u037D\u037F\u0386\u0388-\u038A\u038C\u038E-\u03A1"
    "\u03A3-\u03F5\u03F7-\u0481\u048A-\u052F\u0531-\u0556\u10A0-\u10C5\u13A0-\u13F5\u13F8-\u13FD"
    "\u1C90-\u1CBA\u1CBD-\u1CBF\u1D00-\u1D2B\u1D6B-\u1D77\u1D79-\u1D9A\u1E00-\u1F15\u1F18-\u1F1D"
    "\u1F20-\u1F45\u1F48-\u1F4D\u1F50-\u1F57\u1F59\u1F5B\u1F5D\u1F5F-\u1F7D\u1F80-\u1FB4"
    "\u1FB6-\u1FBC\u1FBE\u1FC2-\u1FC4\u1FC6-\u1FCC\u1FD0-\u1FD3\u1FD6-\u1FDB\u1FE0-\u1FEC"
    "\u1FF2-\u1FF4\u1FF6-\u1FFC\u2102\u2107\u210A-\u2113\u2115\u2119-\u211D\u2124\u2126\u2128"
    "\u212A-\u212D\u212F-\u2134\u2139\u213C-\u213F\u2145-\u2149\u214E\u2183\u2184\u2C00-\u2C7B"
    "\u2C7E-\u2CE4\u2CEB-\u2CEE\u2CF2\u2CF3\uA640-\uA66D\uA680-\uA69B\uA722-\uA76F\uA771-\uA787"
    "\uA78B-\uA78E\uAB70-\uABBF\uFB00-\uFB06\uFB13-\uFB17\uFF21-\uFF3A\uFF41-\uFF5A"
    "\U00010400-\U0001044F\U000104B0-\U000104D3\U000104D8-\U000104FB\U00010C80-\U00010CB2"
    "\U00010CC0-\U00010CF2\U000118A0-\U000118DF\U0001E900-\U0001E943]+";

template <class... Pieces>
Step split(const Pieces&... pieces) {
  return {Split, sdk::concat(pieces...)};
}

Step cl100k(std::string_view digits) {
  return split(endings, "|", lead, R"(\p{L}+|)", digits, "|", signs, R"([\r\n]*)", spaces);
}

Step o200k(std::string_view ending, std::string_view digits) {
  return split(lead, upper, "*", lower, "+", ending, "|", lead, upper, "+", lower, "*", ending, "|",
               digits, "|", signs, R"([\r\n/]*)", spaces);
}

std::vector<Step> deepseek_llm(Step::Type digits) {
  return {split(line_ends),
          split(R"(\s?)", deepseek_letters),
          split("\\s?[!-/:-~\uFF01-\uFF0F\uFF1A-\uFF5E\u2018-\u201F\u3000-\u3002]+"),
          split(R"(\s+$)"),
          split(deepseek_cjk),
          {digits},
          {Bytes}};
}

std::vector<PreTokenizer> make_table() {
  const Step bytes{Bytes};
  const Step words{WordBytes};
  const Step three_digits = split("[0-9][0-9][0-9]");
  const Step gpt4 = cl100k(R"(\p{N}{1,3})");
  const Step qwen = cl100k(R"(\p{N})");
  const Step gpt4o = o200k(sdk::concat(endings, "?"), R"(\p{N}{1,3})");
  const Step bloom = split(" ?[^(\\s|[.,!?\u2026\u3002\uFF0C\u3001\u0964\u06D4\u060C])]+");
  return {
      {"gpt-2 phi-2 roberta-bpe jina-es jina-de jina-v1-en jina-v2-es jina-v2-de jina-v2-code "
       "gigachat a.x-4.0 mellum modern-bert exaone4 jais trillion granite-docling",
       {words}},
      {.names = "olmo mpt", .steps = {words}, .nfc = true},
      {"smollm starcoder refact codeshell exaone minerva-7b", {{Digits}, words}},
      {.names = "command-r", .steps = {{Digits}, words}, .nfc = true},
      {"falcon", {{Punctuation}, words, {DigitRuns}, three_digits}},
      {.names = "llama-bpe llama3 llama-v3 falcon3 falcon-h1 pixtral midm-2.0 lfm2 jina-v5-nano",
       .steps = {gpt4, bytes},
       .ignore_merges = true,
       .add_bos = true},
      {"dbrx smaug-bpe glm4 chatglm-bpe", {gpt4, bytes}},
      {.names = "qwen2 deepseek-r1-qwen kormo f2llmv2 megrez", .steps = {qwen, bytes}, .nfc = true},
      {"stablelm2 hunyuan solar-open grok-2", {qwen, bytes}},
      {.names = "qwen35",
       .steps = {split(endings, "|", lead, R"([\p{L}\p{M}]+|\p{N}| ?[^\s\p{L}\p{M}\p{N}]+[\r\n]*)",
                       spaces),
                 bytes},
       .nfc = true},
      {.names = "gpt-4o llama4 kanana2 minimax-m2",
       .steps = {gpt4o, bytes},
       .merges_reach_all = true},
      {.names = "tekken",
       .steps = {o200k("", R"(\p{N})"), bytes},
       .ignore_merges = true,
       .add_bos = true},
      {"deepseek-v3 hunyuan-dense joyai-llm",
       {split(R"(\p{N}{1,3})"), split("[\u4E00-\u9FA5\u3040-\u309F\u30A0-\u30FF]+"),
        split(R"([!"#$%&'()*+,\-./:;<=>?@\[\\\]^_`{|}~][A-Za-z]+|)",
              R"([^\r\n\p{L}\p{P}\p{S}]?[\p{L}\p{M}]+| ?[\p{P}\p{S}]+[\r\n]*)", spaces),
        bytes}},
      // llama.cpp keeps runs of digits together, but no token of the published models has two.
      {"deepseek-llm", deepseek_llm(DigitRuns)},
      {"deepseek-llm", deepseek_llm(Digits)},
      {"deepseek-coder",
       {split(line_ends),
        split(R"(\s?\p{L}+)"),
        split(R"(\s?\p{P}+)"),
        split(deepseek_cjk),
        {Digits},
        bytes}},
      {.names = "seed-coder",
       .steps = {split(endings, "|", lead, R"(\p{L}+|\p{N}| ?[^\s\p{L}\p{N}\r\n]+)", spaces),
                 bytes},
       .nfc = true},
      {.names = "bailingmoe bailingmoe2 llada-moe",
       .steps = {split("'(?i:[sdmt]|ll|ve|re)|", lead, R"(+\p{L}+|\p{N}|)", signs,
                       R"(+[\r\n]*|\s*[\r\n]|\s+(?!\S)|\s+)"),
                 bytes},
       .nfc = true},
      {"bloom poro-chat gpt3-finnish", {bloom, bytes}},
      {"viking", {bloom, {Digits}, bytes}},
      // What llama.cpp does for a file that names none.
      {"default",
       {split(R"([\p{P}\$\+<=>\^~\|]+)"), split(gpt2_pattern), {DigitRuns}, three_digits, bytes}},
  };
}

const std::vector<PreTokenizer>& table() {
  static const std::vector<PreTokenizer> rows = make_table();
  return rows;
}

// One spelling for patterns that are written in several.
std::string respelled(const std::string& pattern) {
  const absl::string_view short_endings(endings.data(), endings.size());
  return absl::StrReplaceAll(
      pattern, {{"\r", R"(\r)"},
                {"\n", R"(\n)"},
                {R"(\p{N}{1})", R"(\p{N})"},
                {"(?:'[sS]|'[tT]|'[rR][eE]|'[vV][eE]|'[mM]|'[lL][lL]|'[dD])", short_endings}});
}

Step read_split(const Value& entry) {
  const std::string pattern = respelled(sdk::text_or(entry["pattern"]["Regex"], ""));
  const std::string behavior = sdk::text_or(entry["behavior"], "");
  // A pattern that ends so matches all of a text, so removing what it leaves removes nothing.
  const bool keeps_matches =
      behavior == "Removed" && sdk::is_set(entry["invert"]) && pattern.ends_with(R"(|\s+)");
  if (behavior != "Isolated" && !keeps_matches) {
    return {Other};
  }
  return pattern == R"(\p{N})" ? Step{Digits} : Step{Split, pattern};
}

}  // namespace

Step read_step(const Value& entry) {
  const std::string type = sdk::text_or(entry["type"], "");
  if (type == "Split") {
    return read_split(entry);
  }
  if (type == "Digits") {
    return {sdk::is_set(entry["individual_digits"]) ? Digits : DigitRuns};
  }
  if (type == "Punctuation" && sdk::text_or(entry["behavior"], "") == "Contiguous") {
    return {Punctuation};
  }
  if (type == "ByteLevel" && !sdk::is_set(entry["add_prefix_space"])) {
    return {entry["use_regex"] == Value::boolean(false) ? Bytes : WordBytes};
  }
  return {Other};
}

Value write_step(const Step& step) {
  switch (step.type) {
    case Digits:
    case DigitRuns:
      return Value::map({{"type", Value::text("Digits")},
                         {"individual_digits", Value::boolean(step.type == Digits)}});
    case Punctuation:
      return Value::map(
          {{"type", Value::text("Punctuation")}, {"behavior", Value::text("Contiguous")}});
    case Bytes:
    case WordBytes:
      return Value::map({{"type", Value::text("ByteLevel")},
                         {"add_prefix_space", Value::boolean(false)},
                         {"trim_offsets", Value::boolean(false)},
                         {"use_regex", Value::boolean(step.type == WordBytes)}});
    default:
      return Value::map({{"type", Value::text("Split")},
                         {"pattern", Value::map({{"Regex", Value::text(step.pattern)}})},
                         {"behavior", Value::text("Isolated")},
                         {"invert", Value::boolean(false)}});
  }
}

const PreTokenizer* find_pre_tokenizer(std::string_view name) {
  const auto found = std::ranges::find_if(table(), [&](const PreTokenizer& row) {
    return sdk::concat(" ", row.names, " ").find(sdk::concat(" ", name, " ")) != std::string::npos;
  });
  return found == table().end() || name.find(' ') != std::string_view::npos ? nullptr : &*found;
}

const PreTokenizer* match_pre_tokenizer(std::vector<Step> steps, bool ignore_merges, bool nfc) {
  const std::size_t count = steps.size();
  if (count >= 2 && steps[count - 2] == split(gpt2_pattern) && steps.back().type == Bytes) {
    steps.pop_back();
    steps.back() = {WordBytes};
  }
  const PreTokenizer* best = nullptr;
  for (const PreTokenizer& row : table()) {
    const bool fits =
        row.steps == steps && (row.ignore_merges == ignore_merges || row.merges_reach_all);
    best = fits && (best == nullptr || row.nfc == nfc) ? &row : best;
  }
  return best;
}

}  // namespace zt::tokenizers
