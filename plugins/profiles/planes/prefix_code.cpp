#include "planes/prefix_code.hpp"

#include <algorithm>

#include "planes/dispatch.hpp"

namespace zt::planes {
namespace {

// Huffman's algorithm with two queues: the leaves, which ascend, and the nodes made from them.
std::vector<std::uint8_t> leaf_depths(std::vector<std::uint64_t> weights) {
  const std::size_t leaves = weights.size();
  std::vector<std::size_t> parents((2 * leaves) - 1);
  std::size_t leaf = 0;
  std::size_t node = leaves;
  const auto adopt_lightest = [&] {
    const bool is_leaf =
        leaf < leaves && (node == weights.size() || weights[leaf] <= weights[node]);
    const std::size_t child = is_leaf ? leaf++ : node++;
    parents[child] = weights.size();
    return weights[child];
  };
  while (weights.size() < parents.size()) {
    const std::uint64_t first = adopt_lightest();
    weights.push_back(first + adopt_lightest());
  }
  std::vector<std::uint8_t> depths(parents.size());
  for (std::size_t child = parents.size() - 1; child-- > 0;) {
    depths[child] = static_cast<std::uint8_t>(depths[parents[child]] + 1);
  }
  depths.resize(leaves);
  return depths;
}

struct Range {
  std::uint8_t lowest = UINT8_MAX;
  std::uint8_t highest = 0;
};

Range range_of(const std::byte* values, std::size_t count) {
  std::uint8_t lowest = UINT8_MAX;
  std::uint8_t highest = 0;
#pragma omp simd reduction(min : lowest) reduction(max : highest)
  for (std::size_t i = 0; i < count; ++i) {
    const auto value = std::to_integer<std::uint8_t>(values[i]);
    lowest = value < lowest ? value : lowest;
    highest = value > highest ? value : highest;
  }
  return {lowest, highest};
}

// Half as many additions as counting singly, and few of them wait for the one before.
void add_pairs(Bytes pairs, Range range, Histogram& counts) {
  thread_local std::vector<std::uint32_t> kept(1 << 16);  // all zero between calls
  std::uint32_t* const table = kept.data();
#pragma GCC unroll 8
  for (std::size_t at = 0; at < pairs.size(); at += 2) {
    ++table[frames::load<std::uint16_t>(pairs.data() + at)];
  }
  const std::size_t end = range.highest + 1U;
  for (std::size_t second = range.lowest; second < end; ++second) {
    std::uint32_t* const row = table + (second << 8);
    std::uint32_t sum = 0;
#pragma omp simd reduction(+ : sum)
    for (std::size_t first = range.lowest; first < end; ++first) {
      counts[first] += row[first];
      sum += row[first];
      row[first] = 0;
    }
    counts[second] += sum;
  }
}

}  // namespace

Histogram count_values(Bytes bytes) {
  Histogram counts{};
  const Range range = dispatch<range_of>(bytes.data(), bytes.size());
  const std::size_t values = bytes.empty() ? 0 : range.highest - range.lowest + 1;
  const std::size_t paired = values * values < bytes.size() / 2 ? bytes.size() / 2 * 2 : 0;
  if (paired != 0) {
    add_pairs(bytes.first(paired), range, counts);
  }
  for (const std::byte value : bytes.subspan(paired)) {
    ++counts[std::to_integer<std::size_t>(value)];
  }
  return counts;
}

CodeLengths choose_lengths(const Histogram& counts) {
  std::vector<std::pair<std::uint64_t, std::size_t>> leaves;
  std::uint64_t total = 0;
  for (std::size_t value = 0; value < counts.size(); ++value) {
    if (counts[value] != 0) {
      leaves.emplace_back(counts[value], value);
      total += counts[value];
    }
  }
  std::ranges::sort(leaves);
  // The rarest values are taken to be more common until no code is too long.
  for (std::uint64_t floor = total >> max_code_length;; floor = (2 * floor) + 1) {
    std::vector<std::uint64_t> weights(leaves.size());
    std::ranges::transform(leaves, weights.begin(),
                           [&](const auto& leaf) { return std::max(leaf.first, floor); });
    const std::vector<std::uint8_t> depths = leaf_depths(std::move(weights));
    if (std::ranges::max(depths) <= max_code_length) {
      CodeLengths lengths{};
      for (std::size_t leaf = 0; leaf < leaves.size(); ++leaf) {
        lengths[leaves[leaf].second] = depths[leaf];
      }
      return lengths;
    }
  }
}

bool is_complete(const CodeLengths& lengths) {
  std::uint32_t covered = 0;
  for (const unsigned length : lengths) {
    if (length > max_code_length) {
      return false;
    }
    covered += length == 0 ? 0 : 1U << (max_code_length - length);
  }
  return covered == 1U << max_code_length;
}

std::vector<Code> assign_codes(const CodeLengths& lengths) {
  std::vector<Code> codes;
  for (std::size_t value = 0; value < lengths.size(); ++value) {
    if (lengths[value] != 0) {
      codes.push_back({.value = static_cast<std::uint8_t>(value), .length = lengths[value]});
    }
  }
  std::ranges::sort(codes, {}, [](const Code& code) { return (code.length << 8) | code.value; });
  std::uint32_t covered = 0;
  for (Code& code : codes) {
    code.bits = static_cast<std::uint16_t>(covered >> (max_code_length - code.length));
    covered += 1U << (max_code_length - code.length);
  }
  return codes;
}

}  // namespace zt::planes
