#include "store/block_cache.hpp"

#include <sys/mman.h>

#include <algorithm>

namespace zt {
namespace {

// A block that is still unread after this many other bytes were read was a wrong guess.
constexpr std::uint64_t longest_unread = 4 * BlockCache::prefetched_budget;

// With the rest of its last page, so that tiny blocks are bounded too.
std::uint64_t weight_of(const CacheBlock& block) { return block.range.length() + 4096; }

}  // namespace

PageBuffer::PageBuffer(std::size_t length) {
  void* const pages = mmap(nullptr, length, PROT_READ | PROT_WRITE,
                           MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);
  if (pages == MAP_FAILED) {
    throw std::bad_alloc();
  }
  pages_ = {static_cast<std::byte*>(pages), Unmap{length}};
}

void PageBuffer::Unmap::operator()(std::byte* pages) const { munmap(pages, length); }

BlockCache::Key BlockCache::key_of(const StoreRange& range) {
  return {reinterpret_cast<std::uintptr_t>(range.store), range.begin, range.end};
}

BlockCache::Block BlockCache::find(const Store& store, std::uint64_t offset) const {
  const auto first =
      index_.lower_bound(key_of({&store, offset - std::min(offset, CacheBlock::longest), 0}));
  for (auto at = index_.upper_bound(key_of({&store, offset, UINT64_MAX})); at != first;) {
    if (const Block& block = *(--at)->second.place; offset < block->range.end) {
      return block;
    }
  }
  return nullptr;
}

void BlockCache::move_to(const Block& block, LruList& lru) {
  drop(*block);
  index_[key_of(block->range)] = {&lru, lru.blocks.insert(lru.blocks.end(), block), clock_};
  lru.bytes += weight_of(*block);
}

void BlockCache::insert_prefetched(const Block& block) { move_to(block, prefetched_); }

void BlockCache::use(const Block& block, std::uint64_t count) {
  clock_ += count;
  move_to(block, used_);
  while (used_.bytes > used_budget) {
    drop(*used_.blocks.front());
  }
  while (!prefetched_.blocks.empty() &&
         clock_ - index_.at(key_of(prefetched_.blocks.front()->range)).since > longest_unread) {
    drop(*prefetched_.blocks.front());
  }
}

void BlockCache::drop(const CacheBlock& block) {
  if (const auto node = index_.extract(key_of(block.range))) {
    node.mapped().lru->bytes -= weight_of(block);
    node.mapped().lru->blocks.erase(node.mapped().place);
  }
}

void BlockCache::drop_all(const Store& store) {
  const auto last = index_.upper_bound(key_of({&store, UINT64_MAX, UINT64_MAX}));
  for (auto at = index_.lower_bound(key_of({&store, 0, 0})); at != last;) {
    drop(**(at++)->second.place);
  }
}

void BlockCache::drop_planned() {
  for (auto at = prefetched_.blocks.begin(); at != prefetched_.blocks.end();) {
    if (const CacheBlock& block = **at++; block.planned) {
      drop(block);
    }
  }
}

}  // namespace zt
