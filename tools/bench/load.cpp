// usage: zt_bench_load FILE
// Opens a checkpoint, touches every page of every tensor, and prints the seconds that took.
#include <chrono>
#include <cstdio>

#include "zt/source.hpp"

namespace {

constexpr std::size_t page = 4096;

unsigned touch_every_page(const zt::Source& source) {
  unsigned sum = 0;
  for (const zt::Tensor& tensor : source.tensors()) {
    for (const zt::Part& part : tensor.parts()) {
      const zt::Bytes bytes = part.bytes();
      for (std::size_t offset = 0; offset < bytes.span.size(); offset += page) {
        sum += static_cast<unsigned>(bytes.span[offset]);
      }
    }
  }
  return sum;
}

}  // namespace

int main(int count, char** words) try {
  if (count != 2) {
    std::fputs("usage: zt_bench_load FILE\n", stderr);
    return 2;
  }
  const auto start = std::chrono::steady_clock::now();
  const zt::Source source = zt::Source::open(words[1]);
  const unsigned sum = touch_every_page(source);
  const std::chrono::duration<double> taken = std::chrono::steady_clock::now() - start;
  std::printf("%f %u\n", taken.count(), sum);
  return 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
