// Finding and sorting many texts, without a cache miss for each comparison.
#pragma once

#include <atomic>
#include <bit>
#include <string>

#include "base/containers.hpp"

namespace zt {

// The positions of texts that are stored elsewhere, in one flat table.
class TextIndex {
 public:
  TextIndex() = default;
  // A view whose data() is null only takes up its position.
  explicit TextIndex(std::vector<std::string_view> texts)
      : texts_(std::move(texts)),
        slots_(std::bit_ceil((texts_.size() * 3 / 2) + 1)),
        mask_(slots_.size() - 1) {
    // With the hashes known, the misses of several probes overlap.
    const auto hashes = map_to_vector(texts_, hash_);
    for (std::size_t i = 0; i < texts_.size(); ++i) {
      if (std::size_t& slot = slots_[probe(texts_[i], hashes[i])]; slot == 0 && texts_[i].data()) {
        slot = (hashes[i] & ~mask_) | (i + 1);
        ++distinct_;
      }
    }
  }

  std::size_t distinct() const { return distinct_; }
  // That of the first equal text, or SIZE_MAX.
  std::size_t operator[](std::string_view text) const {
    // Texts are mostly sought in their order, which spares the table's cache misses.
    const std::atomic_ref next(next_);
    std::size_t found = next.load(std::memory_order_relaxed);
    if (found >= distinct_ || distinct_ != texts_.size() || texts_[found] != text) {
      found = (distinct_ != 0 ? slots_[probe(text, hash_(text))] & mask_ : 0) - 1;
    }
    next.store(found + 1, std::memory_order_relaxed);
    return found;
  }

 private:
  // The text's slot, or the empty one where it belongs.
  std::size_t probe(std::string_view text, std::size_t hash) const {
    for (std::size_t at = hash & mask_;; at = (at + 1) & mask_) {
      const std::size_t slot = slots_[at];
      if (slot == 0 || ((slot ^ hash) <= mask_ && texts_[(slot & mask_) - 1] == text)) {
        return at;
      }
    }
  }

  std::vector<std::string_view> texts_;
  std::vector<std::size_t> slots_;  // the hash's bits above the mask, and the position plus one
  std::size_t mask_ = 0;
  std::size_t distinct_ = 0;
  std::hash<std::string_view> hash_;
  mutable std::size_t next_ = 0;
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
