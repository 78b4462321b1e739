#include "compute/scratch.hpp"

#include <new>

namespace zt {
namespace {

constexpr std::align_val_t cache_line{64};
constexpr std::size_t most_kept = 8;
constexpr std::size_t largest_kept = std::size_t{1} << 20;

}  // namespace

void Scratch::Free::operator()(std::byte* bytes) const { ::operator delete(bytes, cache_line); }

std::vector<Scratch::Block>& Scratch::spare() {
  thread_local std::vector<Block> blocks;
  return blocks;
}

Scratch::Scratch(std::size_t size) : size_(size) {
  std::vector<Block>& blocks = spare();
  blocks.reserve(most_kept);
  if (!blocks.empty() && size <= largest_kept) {
    block_ = std::move(blocks.back());
    blocks.pop_back();
  }
  if (!block_.bytes || block_.capacity < size) {
    block_.bytes.reset(static_cast<std::byte*>(::operator new(size, cache_line)));
    block_.capacity = size;
  }
}

Scratch::~Scratch() {
  std::vector<Block>& blocks = spare();
  if (block_.bytes && block_.capacity <= largest_kept && blocks.size() < blocks.capacity()) {
    blocks.push_back(std::move(block_));
  }
}

}  // namespace zt
