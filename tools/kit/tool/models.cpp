#include "kit/tool/models.hpp"

#include <array>
#include <limits>

#include "base/fail.hpp"
#include "base/text.hpp"
#include "base/value.hpp"
#include "compute/values.hpp"
#include "kit/tool/self_test/trial.hpp"
#include "profiles/rules.hpp"
#include "store/folder.hpp"

namespace zt::kit {
namespace {

using Shape = std::vector<std::uint64_t>;

// Rows are whole blocks of any usual layout, and a matrix is computed in several calls.
constexpr std::uint64_t hidden = 256;
constexpr std::uint64_t vocabulary_size = 64;

TensorInfo stored(std::string name, Shape shape, DType dtype, std::string bytes) {
  return {.name = std::move(name),
          .shape = std::move(shape),
          .parts = {holding({.dtype = dtype}, std::move(bytes))}};
}

TensorInfo floats(std::string name, Shape shape, DType dtype, std::span<const float> values) {
  std::vector<std::byte> bytes(values.size() * width(dtype));
  if (!values.empty()) {
    element_type(Vocabulary(), dtype).from_f32(values.data(), values.size(), bytes.data());
  }
  return stored(std::move(name), std::move(shape), dtype, std::string(as_text(bytes)));
}

TensorInfo weights(std::string name, Shape shape, DType dtype = DType::F32) {
  const std::vector<float> values = sample_weights(element_count(shape).value_or(0) + name.size());
  const std::span<const float> own = std::span(values).subspan(name.size());
  return floats(std::move(name), std::move(shape), dtype, own);
}

Attachment attachment(const std::string& name, std::string text) {
  return {name, locate_in_memory(std::move(text), name)};
}

struct LlamaTensor {
  const char* transformers;
  const char* gguf;
  std::uint64_t rows;  // 0 for a vector
};

constexpr std::array<LlamaTensor, 12> llama_tensors = {{
    {"model.embed_tokens", "token_embd", vocabulary_size},
    {"model.layers.0.input_layernorm", "blk.0.attn_norm", 0},
    {"model.layers.0.self_attn.q_proj", "blk.0.attn_q", hidden},
    {"model.layers.0.self_attn.k_proj", "blk.0.attn_k", hidden / 4},
    {"model.layers.0.self_attn.v_proj", "blk.0.attn_v", hidden / 4},
    {"model.layers.0.self_attn.o_proj", "blk.0.attn_output", hidden},
    {"model.layers.0.post_attention_layernorm", "blk.0.ffn_norm", 0},
    {"model.layers.0.mlp.gate_proj", "blk.0.ffn_gate", hidden},
    {"model.layers.0.mlp.up_proj", "blk.0.ffn_up", hidden},
    {"model.layers.0.mlp.down_proj", "blk.0.ffn_down", hidden},
    {"model.norm", "output_norm", 0},
    {"lm_head", "output", vocabulary_size},
}};

Catalog llama(const char* LlamaTensor::* names) {
  Catalog model;
  for (const LlamaTensor& tensor : llama_tensors) {
    const std::string name = std::string(tensor.*names) + ".weight";
    model.tensors.push_back(tensor.rows == 0 ? weights(name, {hidden})
                                             : weights(name, {tensor.rows, hidden}, DType::BF16));
  }
  return model;
}

Catalog transformers_llama() {
  Catalog model = llama(&LlamaTensor::transformers);
  model.attachments = {attachment("config.json", R"({
    "architectures": ["LlamaForCausalLM"], "model_type": "llama", "torch_dtype": "bfloat16",
    "num_hidden_layers": 1, "hidden_size": 256, "intermediate_size": 256, "vocab_size": 64,
    "num_attention_heads": 4, "num_key_value_heads": 1, "max_position_embeddings": 128,
    "rms_norm_eps": 1e-5, "rope_theta": 10000.0, "tie_word_embeddings": false})")};
  return model;
}

Catalog gguf_llama() {
  const auto u32 = [](std::uint64_t number) { return Value::integer(number, Value::Kind::U32); };
  Catalog model = llama(&LlamaTensor::gguf);
  model.attributes =
      Value::map({{"general.architecture", "llama"},
                  {"llama.block_count", u32(1)},
                  {"llama.context_length", u32(128)},
                  {"llama.embedding_length", u32(hidden)},
                  {"llama.feed_forward_length", u32(hidden)},
                  {"llama.attention.head_count", u32(4)},
                  {"llama.attention.head_count_kv", u32(1)},
                  {"llama.attention.layer_norm_rms_epsilon", Value::real(1e-5, Value::Kind::F32)}});
  return model;
}

Catalog with_tensors(Catalog model, const std::vector<TensorInfo>& more) {
  model.tensors.insert(model.tensors.end(), more.begin(), more.end());
  return model;
}

Catalog with_scalars(Catalog model) {
  for (TensorInfo& tensor : model.tensors) {
    tensor = weights(tensor.name, {});
  }
  return model;
}

// All numbers are 0, which is what a plugin may divide by.
Catalog with_zero_keys(Catalog model) {
  const auto zeroed = [](const Value& map) {
    std::vector<Value::Entry> entries(map.entries().begin(), map.entries().end());
    for (auto& [key, value] : entries) {
      value = value.is_integer() ? Value::integer(0, value.kind()) : value;
    }
    return Value::map(std::move(entries));
  };
  model.attributes = zeroed(model.attributes);
  for (Attachment& file : model.attachments) {
    file = attachment(file.name, to_json(zeroed(parse_json(read_all(file.location), {}))));
  }
  return model;
}

// Each beside a usual tensor, since one oddity that is refused would hide the next.
std::vector<Model> foreign_models() {
  const Catalog plain{
      .tensors = {weights("first.weight", {96, 2 * hidden}), weights("first.bias", {96}),
                  weights("second.weight", {33, hidden}, DType::F16)},
      .attributes = Value::map({{"remark", "a made-up model"}})};
  constexpr float infinity = std::numeric_limits<float>::infinity();
  const std::array not_finite = {infinity, -infinity, std::numeric_limits<float>::quiet_NaN(), 1.F};
  TensorInfo quantized = stored("odd.weight", {2, 32}, DType::U8, std::string(68, '\x11'));
  quantized.layout = "gguf.q8_0/1";
  quantized.attributes = fixed_attributes(Vocabulary(), quantized.layout);
  TensorInfo unknown = stored("odd.weight", {2, hidden}, DType::U8, "xyz");
  unknown.layout = "nobody.unknown/1";
  TensorInfo unreadable = weights("odd.weight", {2, hidden});
  unreadable.parts[0].location = {};
  unreadable.unreadable = "its file is missing";

  const auto with = [&](const std::string& what, const TensorInfo& tensor) {
    return Model{"a model with " + what, with_tensors(plain, {tensor}), true};
  };
  return {{"a plain model", plain, true},
          {"an empty model", {}, true},
          with("a scalar", weights("odd.weight", {})),
          with("a tensor without rows", weights("odd.weight", {0, hidden})),
          with("a tensor without columns", weights("odd.weight", {3, 0})),
          with("five dimensions", weights("odd.weight", {2, 1, 3, 5, 7})),
          with("a short name that is not ASCII", weights("\u00e9", {3, 5})),
          with("integers", stored("odd.weight", {2, 32}, DType::I16, std::string(128, '\x01'))),
          with("values that are not finite", floats("odd.weight", {2, 2}, DType::F32, not_finite)),
          with("a quantized tensor", quantized),
          with("an unknown layout", unknown),
          with("an unreadable tensor", unreadable)};
}

}  // namespace

std::vector<Model> built_in_models() {
  std::vector<Model> models = foreign_models();
  const std::array<Model, 2> llamas = {{{"a Llama with Transformers' names", transformers_llama()},
                                        {"a Llama with GGUF's names", gguf_llama()}}};
  for (const Model& model : llamas) {
    models.push_back(model);
    models.push_back({model.name + " and only scalars", with_scalars(model.catalog)});
    models.push_back({model.name + " and counts of 0", with_zero_keys(model.catalog)});
  }
  const std::vector<TensorInfo> experts = {
      weights("blk.0.ffn_gate_inp.weight", {2, hidden}),
      weights("blk.0.ffn_up_exps.weight", {2, 8, hidden}),
      weights("model.layers.1.mlp.experts.0.up_proj.weight", {8, hidden}),
      weights("model.layers.1.mlp.experts.1.up_proj.weight", {8, hidden})};
  models.push_back({"a model with experts", with_tensors(llamas[1].catalog, experts)});
  return models;
}

Catalog built_in_adapter() {
  const std::string module = "base_model.model.model.layers.0.self_attn.q_proj";
  return {.tensors = {weights(module + ".lora_A.weight", {4, hidden}),
                      weights(module + ".lora_B.weight", {hidden, 4})},
          .attachments = {attachment(
              "adapter_config.json",
              R"({"peft_type": "LORA", "r": 4, "lora_alpha": 8, "target_modules": ["q_proj"]})")}};
}

}  // namespace zt::kit
