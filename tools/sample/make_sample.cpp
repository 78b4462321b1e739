// usage: zt_make_sample FILE
// Writes a miniature llama-style GGUF with random weights, the same every time. It does not use the
// library, so the sample is there whichever plugins are switched off.
#include <bit>
#include <cstdint>
#include <fstream>
#include <random>
#include <string>
#include <vector>

namespace {

constexpr std::uint32_t layers = 2;
constexpr std::uint32_t width = 256;
constexpr std::uint32_t hidden = 512;
constexpr std::uint32_t heads = 4;
constexpr std::size_t alignment = 32;

enum class ValueType : std::uint32_t { U32 = 4, F32 = 6, Text = 8, Array = 9 };
enum class TensorType : std::uint32_t { F32 = 0, F16 = 1, Q8 = 8 };

template <class Number>
std::string little_endian(Number number) {
  std::string bytes;
  for (std::size_t i = 0; i < sizeof number; ++i) {
    bytes += static_cast<char>(static_cast<std::uint64_t>(number) >> (8 * i));
  }
  return bytes;
}

std::string f32(float number) { return little_endian(std::bit_cast<std::uint32_t>(number)); }
std::string text(const std::string& s) { return little_endian<std::uint64_t>(s.size()) + s; }
void pad(std::string& bytes) { bytes.append(-bytes.size() % alignment, '\0'); }

class Model {
 public:
  void key(const std::string& name, ValueType type, const std::string& value) {
    keys_ += text(name) + little_endian(type) + value;
    ++key_count_;
  }
  void count(const std::string& name, std::uint32_t value) {
    key(name, ValueType::U32, little_endian(value));
  }

  // The dimensions are innermost first.
  void tensor(const std::string& name, TensorType type, const std::vector<std::uint64_t>& dims) {
    table_ += text(name + ".weight") + little_endian(static_cast<std::uint32_t>(dims.size()));
    std::uint64_t elements = 1;
    for (const std::uint64_t extent : dims) {
      table_ += little_endian(extent);
      elements *= extent;
    }
    table_ += little_endian(type) + little_endian<std::uint64_t>(data_.size());
    ++tensor_count_;
    for (std::uint64_t index = 0; index < elements; ++index) {
      data_ += element(type, index);
    }
    pad(data_);
  }

  std::string file() const {
    std::string head = "GGUF" + little_endian<std::uint32_t>(3) + little_endian(tensor_count_) +
                       little_endian(key_count_) + keys_ + table_;
    pad(head);
    return head + data_;
  }

 private:
  std::string element(TensorType type, std::uint64_t index) {
    constexpr std::uint16_t sign_and_fraction = 0x87FF;  // and the exponent's lowest bit
    constexpr std::uint16_t small_exponent = 0x2000;     // 2^-7, in f16
    constexpr std::uint16_t q8_scale = 0x0C00;           // 2^-12, before each 32 codes
    const auto bits = static_cast<std::uint16_t>(random_());
    if (type == TensorType::F32) {
      return f32(1);
    }
    if (type == TensorType::F16) {
      return little_endian<std::uint16_t>((bits & sign_and_fraction) | small_exponent);
    }
    return (index % 32 == 0 ? little_endian(q8_scale) : "") + static_cast<char>((bits % 255) - 127);
  }

  std::mt19937 random_;
  std::string keys_;
  std::string table_;
  std::string data_;
  std::uint64_t key_count_ = 0;
  std::uint64_t tensor_count_ = 0;
};

// Gives the number of tokens.
std::uint64_t add_metadata(Model& model) {
  model.key("general.architecture", ValueType::Text, text("llama"));
  model.key("general.name", ValueType::Text, text("ztconvert sample"));
  model.count("general.quantization_version", 2);
  model.count("llama.block_count", layers);
  model.count("llama.context_length", 128);
  model.count("llama.embedding_length", width);
  model.count("llama.feed_forward_length", hidden);
  model.count("llama.attention.head_count", heads);
  model.count("llama.attention.head_count_kv", heads);
  model.key("llama.attention.layer_norm_rms_epsilon", ValueType::F32, f32(1e-5F));
  model.key("llama.rope.freq_base", ValueType::F32, f32(10000));

  std::vector<std::string> tokens = {"<unk>", "<s>", "</s>"};
  for (char letter = 'a'; letter <= 'z'; ++letter) {
    tokens.emplace_back(1, letter);
  }
  std::string array = little_endian(ValueType::Text) + little_endian<std::uint64_t>(tokens.size());
  for (const std::string& token : tokens) {
    array += text(token);
  }
  model.key("tokenizer.ggml.model", ValueType::Text, text("llama"));
  model.key("tokenizer.ggml.tokens", ValueType::Array, array);
  return tokens.size();
}

void add_block(Model& model, const std::string& block) {
  model.tensor(block + "attn_norm", TensorType::F32, {width});
  for (const char* name : {"attn_q", "attn_k", "attn_v", "attn_output"}) {
    model.tensor(block + name, TensorType::F16, {width, width});
  }
  model.tensor(block + "ffn_norm", TensorType::F32, {width});
  model.tensor(block + "ffn_gate", TensorType::F16, {width, hidden});
  model.tensor(block + "ffn_up", TensorType::F16, {width, hidden});
  model.tensor(block + "ffn_down", TensorType::F16, {hidden, width});
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 2) {
    return 2;
  }
  Model model;
  model.tensor("token_embd", TensorType::Q8, {width, add_metadata(model)});
  for (std::uint32_t layer = 0; layer < layers; ++layer) {
    add_block(model, "blk." + std::to_string(layer) + '.');
  }
  model.tensor("output_norm", TensorType::F32, {width});
  return std::ofstream(argv[1], std::ios::binary) << model.file() << std::flush ? 0 : 1;
}
