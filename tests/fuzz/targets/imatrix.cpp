// The older form of an importance matrix.
#include "fuzz/targets/harness.hpp"
#include "support/damage.hpp"

namespace zt::fuzz {
namespace {

void parse_imatrix(std::string_view input) { exercise(open_bytes(input, "imatrix"), input.size()); }

Seeds imatrix_seeds() {
  const auto number = [](std::uint64_t value) { return testing::little(value, 4); };
  const auto entry = [&](const std::string& name, std::uint64_t calls) {
    return number(name.size()) + name + number(calls) + number(2) + std::string(8, '\x3f');
  };
  return {number(1) + entry("w", 0),
          number(2) + entry("a.weight", 3) + entry("b.weight", 1) + number(9) + number(4) + "wiki"};
}

}  // namespace

const Target imatrix_target{"imatrix", "plugins/runtimes/llama_cpp/imatrix_dat", parse_imatrix,
                            imatrix_seeds};

}  // namespace zt::fuzz
