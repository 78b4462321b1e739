#include "store/folder.hpp"
#include "support/testing.hpp"
#include "zt/analysis.hpp"

namespace zt::testing {
namespace {

Value u32(unsigned number) { return Value::integer(number, Value::Kind::U32); }

Catalog configured(const std::string& json) {
  return {.attachments = {{"config.json", locate_in_memory(json, "config.json")}}};
}

std::string from_config(const std::string& json) {
  return to_json(hyperparameters(Source(configured(json))));
}

TEST_CASE("GGUF's keys are those of the model's architecture, and come before a config's") {
  Catalog catalog = configured(R"({"num_hidden_layers": 9, "hidden_size": 64})");
  catalog.attributes = Value::map({{"general.architecture", "phi"},
                                   {"llama.block_count", u32(7)},
                                   {"phi.block_count", u32(2)},
                                   {"phi.attention.head_count", Value::array({u32(4), u32(4)})},
                                   {"phi.attention.head_count_kv", Value::array({u32(0), u32(2)})},
                                   {"phi.context_length", "long"},
                                   {"phi.vocab_size", u32(99)},
                                   {"tokenizer.ggml.tokens", Value::array({"a", "b", "c"})},
                                   {"phi.attention.layer_norm_epsilon", Value::real(0.25)}});
  CHECK(to_json(hyperparameters(Source(catalog))) ==
        R"({"architecture":"phi","n_layers":2,"n_heads":4,"n_kv_heads":[0,2],)"
        R"("vocab_size":3,"norm_epsilon":0.25,"embedding_length":64})");
}

TEST_CASE("GPT-2's older names are read, and a null is no value") {
  CHECK(from_config(R"({"model_type": "gpt2", "n_layer": 12, "n_head": 12, "n_embd": 768,
                        "n_inner": null, "n_positions": 1024, "_name_or_path": ""})") ==
        R"({"architecture":"gpt2","n_layers":12,"n_heads":12,"embedding_length":768,)"
        R"("context_length":1024})");
}

TEST_CASE("a number may be in quotes, and a count may have a point") {
  CHECK(from_config(R"({"n_layer": 30.0, "n_head": "9", "n_embd": 1.5, "n_inner": "4x",
                        "n_positions": -1.0, "rms_norm_eps": "1e-05"})") ==
        R"({"n_layers":30,"n_heads":9,"norm_epsilon":1e-05})");
}

TEST_CASE("a multimodal model has its own name and its language model's numbers") {
  CHECK(from_config(R"({"model_type": "llava", "hidden_size": 1, "vocab_size": 5,
                        "vision_config": {"num_hidden_layers": 24},
                        "text_config": {"model_type": "llama", "hidden_size": 64}})") ==
        R"({"architecture":"llava","embedding_length":64,"vocab_size":5})");
}

TEST_CASE("a model that turns sound or images into text has its decoder's numbers") {
  CHECK(from_config(R"({"model_type": "whisper", "max_source_positions": 1500,
                        "max_target_positions": 448})") ==
        R"({"architecture":"whisper","context_length":448})");
  CHECK(from_config(R"({"model_type": "vision-encoder-decoder", "encoder": {"hidden_size": 768},
                        "decoder": {"model_type": "trocr", "d_model": 1024}})") ==
        R"({"architecture":"vision-encoder-decoder","embedding_length":1024})");
}

TEST_CASE("the rotated dimensions are a share of a head's") {
  const std::string common = R"({"hidden_size": 64, "num_attention_heads": 4, )";
  const auto dimensions = [&](const std::string& rest) {
    return hyperparameters(Source(configured(common + rest)))["rope_dimension_count"].as_unsigned();
  };
  CHECK(dimensions(R"("rope_theta": 10000})") == 16);
  CHECK(dimensions(R"("rope_parameters": {"rope_theta": 1e6}, "head_dim": 128})") == 128);
  CHECK(dimensions(R"("rotary_emb_base": 10000, "rotary_pct": 0.25})") == 4);
  CHECK(!dimensions(R"("rope_theta": 10000, "partial_rotary_factor": 1e300})"));
  CHECK(!dimensions(R"("alibi": true})"));
}

TEST_CASE("a config that is no JSON is a warning") {
  std::string warnings;
  const Source source(configured("{"), {.warn = [&](std::string_view text) { warnings += text; }});
  CHECK(hyperparameters(source) == Value::map());
  CHECK(warnings.c_str() == mentions("config.json"));
}

}  // namespace
}  // namespace zt::testing
