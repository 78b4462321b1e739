#include "common/shards.hpp"

#include <algorithm>
#include <locale>

#include "zt/sdk/checked.hpp"

namespace zt::common {
namespace {

constexpr std::string_view decimal = "0123456789";
constexpr std::string_view separator = "-of-";
constexpr std::size_t usual_digits = 5;  // which a number from 10000 on fills without a zero
constexpr std::size_t most_digits = 6;

std::string padded(std::uint64_t number, std::size_t digits) {
  const std::string text = std::to_string(number);
  return std::string(digits - std::min(digits, text.size()), '0') + text;
}

}  // namespace

std::optional<ShardName> ShardName::parse(std::string_view name) {
  const std::size_t middle = name.rfind(separator);
  if (middle == std::string_view::npos || middle == 0) {
    return std::nullopt;
  }
  const std::size_t dash = name.find_last_not_of(decimal, middle - 1);
  if (dash == std::string_view::npos || name[dash] != '-') {
    return std::nullopt;
  }
  const std::string_view rest = name.substr(middle + separator.size());
  const std::string number(name.substr(dash + 1, middle - dash - 1));
  const std::string count(rest.substr(0, rest.find_first_not_of(decimal)));
  if (number.empty() || count.empty() || std::max(number.size(), count.size()) > most_digits) {
    return std::nullopt;
  }
  return ShardName{.head = std::string(name.substr(0, dash)),
                   .number = std::stoull(number),
                   .count = std::stoull(count),
                   .tail = std::string(rest.substr(count.size())),
                   .digits = number.starts_with('0')         ? number.size()
                             : number.size() >= usual_digits ? usual_digits
                                                             : 1,
                   .count_digits = count.size()};
}

std::string ShardName::file_name(std::uint64_t which) const {
  return sdk::concat(head, "-", padded(which, digits), separator, padded(count, count_digits),
                     tail);
}

sdk::Value parse_shard_name(std::string_view name) {
  const std::optional<ShardName> shard = ShardName::parse(name);
  if (!shard) {
    return {};
  }
  const std::string set =
      sdk::concat(shard->head, separator, padded(shard->count, shard->count_digits), shard->tail);
  return sdk::Value::map(
      {{"output", sdk::Value::text(shard->head + shard->tail)}, {"set", sdk::Value::text(set)}});
}

bool has_suffix(std::string_view name, std::string_view suffix) {
  const auto lower = [](char c) { return std::tolower(c, std::locale::classic()); };
  return std::ranges::equal(name.substr(name.size() - std::min(name.size(), suffix.size())), suffix,
                            {}, lower, lower);
}

std::vector<std::string> shard_names(std::string_view name, std::size_t count) {
  if (count == 1) {
    return {std::string(name)};
  }
  const std::size_t dot = std::min(name.rfind('.'), name.size());
  const ShardName set{.head = std::string(name.substr(0, dot)),
                      .count = count,
                      .tail = std::string(name.substr(dot))};
  std::vector<std::string> names(count);
  for (std::size_t i = 0; i < count; ++i) {
    names[i] = set.file_name(i + 1);
  }
  return names;
}

std::uint64_t length_of(const sdk::Tensor& tensor) {
  sdk::Checked length = 0;
  for (const sdk::Part& part : tensor.parts) {
    length = sdk::checked_add(length, part.length);
  }
  return length.value_or(UINT64_MAX);
}

Cuts cut_by_size(std::span<const sdk::Tensor> tensors, std::uint64_t limit,
                 std::uint64_t alignment) {
  Cuts cuts(1);
  std::uint64_t room = limit;
  for (std::size_t i = 0; i < tensors.size(); ++i) {
    const std::uint64_t size = sdk::round_up(length_of(tensors[i]), alignment).value_or(UINT64_MAX);
    if (limit != 0 && size > room && !cuts.back().empty()) {
      cuts.emplace_back();
      room = limit;
    }
    cuts.back().push_back(i);
    room -= std::min(room, size);
  }
  return cuts;
}

Cuts cut_by_hints(std::span<const sdk::Tensor> tensors, std::size_t count,
                  sdk::Value (*hint)(const sdk::Tensor&)) {
  Cuts cuts(count);
  std::size_t file = 0;
  for (std::size_t i = 0; i < tensors.size(); ++i) {
    const sdk::Value wanted = hint(tensors[i]);
    if (wanted.is_integer() && wanted.view().bits < count) {
      file = wanted.view().bits;
    }
    cuts[file].push_back(i);
  }
  return cuts;
}

}  // namespace zt::common
