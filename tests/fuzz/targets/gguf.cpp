// GGUF files and their splits.
#include <fmt/format.h>

#include "fuzz/targets/harness.hpp"
#include "fuzz/targets/models.hpp"
#include "plugins/gguf/craft.hpp"

namespace zt::fuzz {
namespace {

// One file, or the parts of a split.
void parse_gguf(std::string_view input) {
  const std::vector<std::string> pieces = split(input);
  if (pieces.size() == 1) {
    exercise(open_bytes(input, "gguf"), input.size());
    return;
  }
  Files files;
  for (const std::string& piece : pieces) {
    files.emplace_back(fmt::format("m-{:05}-of-{:05}.gguf", files.size() + 1, pieces.size()),
                       piece);
  }
  exercise(Source::open(lay_out(files), {.format = "gguf"}, context()), input.size());
}

// What we read and never write.
std::string dialect(std::uint32_t version, bool big_endian) {
  namespace type = testing::value_type;
  testing::Gguf file;
  file.version = version;
  file.big_endian = big_endian;
  file.alignment = 8;
  file.padded = !big_endian;
  const std::string inner = file.array(type::I16, 1, file.number(7, 2));
  return file.key("general.alignment", type::U32, file.number(8, 4))
      .key("nested", type::Array, file.array(type::Array, 2, inner + inner))
      .key("words", type::Array, file.array(type::String, 1, file.string("word")))
      .key("flag", type::Bool, "\1")
      .floats("f", 3)
      .tensor("q", {32}, testing::ggml_type::Q8_0, testing::noise(34))
      .bytes();
}

Seeds gguf_seeds() {
  Seeds seeds = {dialect(1, false), dialect(2, false), dialect(3, true)};
  for (const Catalog& model : {dense_model(), block_model()}) {
    for (const std::uint64_t most : {0, 64}) {
      std::vector<std::string> parts;
      for (const auto& file : written(source_of(model), "m.gguf", {.max_shard_size = most})) {
        parts.push_back(file.second);
      }
      seeds.push_back(joined(parts));
    }
  }
  return seeds;
}

}  // namespace

const Target gguf_target{"gguf", "plugins/formats/gguf/", parse_gguf, gguf_seeds};

}  // namespace zt::fuzz
