#include "store/block_cache.hpp"

#include <algorithm>

namespace zt {
namespace {

// A block that is still unread after this many other bytes were read was a wrong guess.
constexpr std::uint64_t patience = 4 * BlockShelves::awaited_budget;

// With the rest of its last page, so that tiny blocks are bounded too.
std::uint64_t weight_of(const CacheBlock& block) { return block.range.length() + 4096; }

}  // namespace

BlockShelves::Key BlockShelves::key_of(const StoreRange& range) {
  return {reinterpret_cast<std::uintptr_t>(range.store), range.begin, range.end};
}

BlockShelves::Block BlockShelves::find(const Store& store, std::uint64_t offset) const {
  const auto first =
      index_.lower_bound(key_of({&store, offset - std::min(offset, CacheBlock::longest), 0}));
  for (auto at = index_.upper_bound(key_of({&store, offset, UINT64_MAX})); at != first;) {
    if (const Block& block = *(--at)->second.place; offset < block->range.end) {
      return block;
    }
  }
  return nullptr;
}

void BlockShelves::shelve(const Block& block, Shelf& shelf) {
  drop(*block);
  index_[key_of(block->range)] = {&shelf, shelf.blocks.insert(shelf.blocks.end(), block), clock_};
  shelf.bytes += weight_of(*block);
}

void BlockShelves::await(const Block& block) { shelve(block, awaited_); }

void BlockShelves::use(const Block& block, std::uint64_t count) {
  clock_ += count;
  shelve(block, used_);
  while (used_.bytes > used_budget) {
    drop(*used_.blocks.front());
  }
  while (!awaited_.blocks.empty() &&
         clock_ - index_.at(key_of(awaited_.blocks.front()->range)).since > patience) {
    drop(*awaited_.blocks.front());
  }
}

void BlockShelves::drop(const CacheBlock& block) {
  if (const auto node = index_.extract(key_of(block.range))) {
    node.mapped().shelf->bytes -= weight_of(block);
    node.mapped().shelf->blocks.erase(node.mapped().place);
  }
}

void BlockShelves::drop_all(const Store& store) {
  const auto last = index_.upper_bound(key_of({&store, UINT64_MAX, UINT64_MAX}));
  for (auto at = index_.lower_bound(key_of({&store, 0, 0})); at != last;) {
    drop(**(at++)->second.place);
  }
}

void BlockShelves::drop_planned() {
  for (auto at = awaited_.blocks.begin(); at != awaited_.blocks.end();) {
    if (const CacheBlock& block = **at++; block.planned) {
      drop(block);
    }
  }
}

}  // namespace zt
