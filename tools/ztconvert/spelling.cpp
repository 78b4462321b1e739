#include "spelling.hpp"

#include <algorithm>
#include <numeric>

#include "syntax.hpp"

namespace zt::cli {
namespace {

// What other tools call our commands.
constexpr std::pair<std::string_view, std::string_view> synonyms[] = {
    {"list", "ls"},
    {"show", "info"},
    {"inspect", "info"},
    {"check", "verify"},
    {"compare", "diff"},
    {"history", "log"},
    {"quantize", "--quantize"},
    {"dump", "cat"},
    {"merge", "convert"},
    {"help", "--help"},
    {"version", "--version"},
    {"split", "--max-shard-size"},
};

std::size_t edit_distance(std::string_view from, std::string_view to) {
  std::vector<std::size_t> row(to.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : from) {
    std::size_t diagonal = row[0]++;
    for (std::size_t i = 1; i < row.size(); ++i) {
      const std::size_t replaced = diagonal + (letter == to[i - 1] ? 0 : 1);
      diagonal = row[i];
      row[i] = std::min({replaced, row[i] + 1, row[i - 1] + 1});
    }
  }
  return row.back();
}

template <class Syntax>
std::string_view nearest(std::span<const Syntax> table, std::string_view word) {
  std::string_view best;
  std::size_t least = std::min<std::size_t>(word.size() / 2, 2) + 1;
  for (const Syntax& entry : table) {
    const bool abbreviated = word.size() > 3 && entry.name.starts_with(word);
    const std::size_t distance = abbreviated ? 1 : edit_distance(word, entry.name);
    if (distance < least) {
      least = distance;
      best = entry.name;
    }
  }
  return best;
}

}  // namespace

std::string_view nearest_command(std::string_view word) {
  for (const auto& [synonym, meant] : synonyms) {
    if (word == synonym) {
      return meant;
    }
  }
  return nearest(all_commands(), word);
}

std::string_view nearest_flag(std::string_view word) {
  return word.starts_with("--") ? nearest(all_flags(), word) : "";
}

std::string suggestion(std::string_view meant) {
  return meant.empty() ? "; see 'ztconvert --help'"
                       : ". Did you mean '" + std::string(meant) + "'?";
}

}  // namespace zt::cli
