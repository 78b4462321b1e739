// Which ranges of distant stores are in memory, and which of them go first.
#pragma once

#include <exception>
#include <list>
#include <map>
#include <tuple>

#include "store/page_buffer.hpp"
#include "zt/store.hpp"

namespace zt {

struct StoreRange {
  const Store* store = nullptr;
  std::uint64_t begin = 0;
  std::uint64_t end = 0;

  std::uint64_t length() const { return end - begin; }
};

// The bytes of one request.
struct CacheBlock {
  enum class State : std::uint8_t { Queued, Fetching, Done };
  static constexpr std::uint64_t longest = 2U << 20;

  StoreRange range;
  PageBuffer buffer;  // empty while it is queued
  State state = State::Queued;
  std::exception_ptr error;
  std::uint64_t run = 0;  // bytes that were read in a row just before it
  bool planned = false;
};

// A block is awaited until it is first read, and then is kept a little longer for its neighbours'
// sake. Each kind has a budget of its own, so neither crowds the other out. Not thread-safe.
class BlockShelves {
 public:
  using Block = std::shared_ptr<CacheBlock>;
  static constexpr std::uint64_t awaited_budget = 20U << 20;
  static constexpr std::uint64_t used_budget = 6U << 20;

  // One that holds the byte at `offset`, or null. Blocks may overlap.
  Block find(const Store& store, std::uint64_t offset) const;
  bool has_room(std::uint64_t length) const { return awaited_.bytes + length <= awaited_budget; }

  // Shelves a block as awaited, whether it is new or not.
  void await(const Block& block);
  // Notes that `count` of its bytes were read, and drops what is then over budget or overdue.
  void use(const Block& block, std::uint64_t count);

  void drop(const CacheBlock& block);
  void drop_all(const Store& store);
  void drop_planned();

 private:
  using Key = std::tuple<std::uintptr_t, std::uint64_t, std::uint64_t>;
  struct Shelf {
    std::list<Block> blocks;  // the oldest first
    std::uint64_t bytes = 0;
  };
  struct Entry {
    Shelf* shelf = nullptr;
    std::list<Block>::iterator place;
    std::uint64_t since = 0;  // by clock_
  };

  static Key key_of(const StoreRange& range);
  void shelve(const Block& block, Shelf& shelf);

  std::map<Key, Entry> index_;
  Shelf awaited_;
  Shelf used_;
  std::uint64_t clock_ = 0;  // bytes read
};

}  // namespace zt
