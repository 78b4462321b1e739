// Finding and sorting many texts, without a cache miss for each comparison.
#pragma once

#include <bit>
#include <cstdint>
#include <optional>
#include <string>

#include "base/containers.hpp"

namespace zt {

// Finds a text among many that are stored elsewhere, in one flat table.
// `text_at(position)` gives the text at a position that was added, as a std::string_view.
class TextIndex {
 public:
  TextIndex() = default;
  // For the positions below `count`.
  explicit TextIndex(std::size_t count)
      : slots_(std::bit_ceil(count + (count / 2) + 1)), mask_(slots_.size() - 1) {}

  // False if an equal text is there already.
  template <class TextAt>
  bool add(std::size_t position, const TextAt& text_at) {
    const std::string_view text = text_at(position);
    const std::size_t hash = std::hash<std::string_view>()(text);
    std::size_t& slot = slots_[probe(text, hash, text_at)];
    if (slot != 0) {
      return false;
    }
    slot = (hash & ~mask_) | (position + 1);
    return true;
  }

  template <class TextAt>
  std::optional<std::size_t> find(std::string_view text, const TextAt& text_at) const {
    const std::size_t slot =
        slots_.empty() ? 0 : slots_[probe(text, std::hash<std::string_view>()(text), text_at)];
    return slot != 0 ? std::optional((slot & mask_) - 1) : std::nullopt;
  }

 private:
  // The text's slot, or the empty one where it belongs.
  template <class TextAt>
  std::size_t probe(std::string_view text, std::size_t hash, const TextAt& text_at) const {
    for (std::size_t at = hash & mask_;; at = (at + 1) & mask_) {
      const std::size_t slot = slots_[at];
      if (slot == 0 || ((slot ^ hash) <= mask_ && text_at((slot & mask_) - 1) == text)) {
        return at;
      }
    }
  }

  std::vector<std::size_t> slots_;  // the hash's bits above the mask, and the position plus one
  std::size_t mask_ = 0;
};

// Stable. The names are compared in a copy that has them side by side.
template <class Named>
std::vector<const Named*> pointers_by_name(const std::vector<Named>& items) {
  if (std::ranges::is_sorted(items, {}, &Named::name)) {
    return map_to_vector(items, [](const Named& item) { return &item; });
  }
  std::string names;
  for (const Named& item : items) {
    names += item.name;
  }
  std::string_view rest = names;
  auto keyed = map_to_vector(items, [&](const Named& item) {
    return std::pair(std::exchange(rest, rest.substr(item.name.size())).substr(0, item.name.size()),
                     &item);
  });
  std::ranges::stable_sort(keyed, {}, [](const auto& entry) { return entry.first; });
  return map_to_vector(keyed, [](const auto& entry) { return entry.second; });
}

}  // namespace zt
