#include "craft.hpp"

namespace zt::testing {
namespace {

using Kind = Value::Kind;

Source with_keys(std::vector<Value::Entry> keys, const Context& context) {
  keys.emplace_back("general.architecture", "llama");
  return Source({.tensors = {dense("token_embd.weight", {2}, DType::F32, noise(8))},
                 .attributes = Value::map(std::move(keys))},
                context);
}

TEST_CASE_FIXTURE(Workbench, "a file's quirks come back through .zt") {
  Gguf older;
  older.version = 2;
  Gguf unpadded;
  unpadded.padded = false;
  Gguf wide;
  wide.alignment = 256;
  wide.key("general.alignment", value_type::U32, wide.number(256, 4));
  const Gguf plain;
  for (const Gguf& file :
       {older.floats("z", 3).floats("a", 1), Gguf(unpadded).floats("a", 3),
        Gguf(unpadded).floats("a", 3).floats("empty", 0), Gguf(unpadded).text("vocab", "only"),
        wide.floats("z", 3).floats("a", 1), Gguf().text("k", "v").split(0, 0, 1).floats("a", 2),
        Gguf().text("bytes", "\xff\xfe").tensor("scalar", {}, 0, noise(4)),
        Gguf().key("nan", value_type::F32, plain.number(0x7f800001, 4)),
        Gguf().key("none", value_type::Array, plain.array(value_type::U16, 0, ""))}) {
    save(through_zt(open_bytes("m.gguf", file.bytes())), "back.gguf");
    CHECK(read("back.gguf") == file.bytes());
  }
}

TEST_CASE_FIXTURE(Workbench, "version 1 and big-endian files are written as ggml loads them") {
  Gguf file;
  file.version = 1;
  file.big_endian = true;
  save(open_bytes("m.gguf", file.text("k", "v").tensor("w", {1}, 0, "abcd").bytes()), "out.gguf");
  CHECK(read("out.gguf") == Gguf().text("k", "v").tensor("w", {1}, 0, "dcba").bytes());
}

TEST_CASE_FIXTURE(Workbench, "what ggml does not load is written only on request") {
  const Gguf plain;
  const std::string inner = plain.array(value_type::U8, 1, "x") +
                            plain.array(value_type::Array, 0, "") +
                            plain.array(value_type::String, 1, plain.string("y"));
  for (const Gguf& file :
       {Gguf().floats(std::string(64, 'n'), 1), Gguf().tensor("w", {1, 1, 1, 1, 1}, 0, noise(4)),
        Gguf().key("nest", value_type::Array, plain.array(value_type::Array, 3, inner)),
        Gguf().key("nest", value_type::Array, plain.array(value_type::Array, 0, ""))}) {
    const Source source = through_zt(open_bytes("m.gguf", file.bytes()));
    CHECK(refusal([&] { save(source, "back.gguf"); }).what() ==
          mentions("output_options to strict=false"));
    save(source, "back.gguf", {.options = {{"strict", "false"}}});
    CHECK(read("back.gguf") == file.bytes());
  }
}

TEST_CASE_FIXTURE(Workbench, "nor is what ggml would misread: a NUL in a name, a negative size") {
  using namespace std::string_literals;
  for (const Gguf& file : {Gguf().floats("w\0x"s, 1), Gguf().text("general.alignment\0x"s, "v"),
                           Gguf().tensor("w", {0, 1ULL << 63}, 0, "")}) {
    const Source source = open_bytes("m.gguf", file.bytes());
    CHECK(refusal([&] { save(source, "back.gguf"); }).what() ==
          mentions("output_options to strict=false"));
    save(source, "back.gguf", {.options = {{"strict", "false"}}});
    CHECK(read("back.gguf") == file.bytes());
  }
}

TEST_CASE_FIXTURE(Workbench, "a value of no stated width gets the type that llama.cpp reads") {
  const Value seven = Value::integer(7);
  const Value sevens = Value::array({seven, seven});
  const std::vector<std::tuple<const char*, Value, Kind>> cases = {
      {"llama.block_count", seven, Kind::U32},
      {"llama.context_length", Value::real(4096), Kind::U32},
      {"llama.rope.freq_base", Value::integer(10000), Kind::F32},
      {"llama.attention.layer_norm_rms_epsilon", Value::real(1e-5), Kind::F32},
      {"llama.attention.head_count_kv", sevens, Kind::I32},
      {"general.sampling.top_k", seven, Kind::I32},
      {"general.version", seven, Kind::Text},
      {"tokenizer.ggml.add_bos_token", Value::integer(1), Kind::Bool},
      {"tokenizer.ggml.scores", sevens, Kind::F32},
      {"tokenizer.ggml.token_type", sevens, Kind::I32},
      {"tokenizer.ggml.precompiled_charsmap", sevens, Kind::U8},
      {"tokenizer.ggml.merges", Value::array({}), Kind::Text},
      {"other.small", seven, Kind::U32},
      {"other.negative", Value::integer(-(1LL << 31)), Kind::I32},
      {"other.large", Value::integer(1ULL << 32), Kind::U64},
      {"other.low", Value::integer(-(1LL << 31) - 1), Kind::I64},
      {"other.half", Value::real(0.5), Kind::F32},
      {"other.tenth", Value::real(0.1), Kind::F64}};
  for (const auto& row : cases) {
    const std::string key = std::get<0>(row);
    CAPTURE(key);
    save(with_keys({{key, std::get<1>(row)}}, context), "m.gguf", {.origin = false});
    const Value found = open("m.gguf").attribute(key);
    CHECK(to_string(found.is_array() ? found.item_kind() : found.kind()) ==
          to_string(std::get<2>(row)));
    if (key.starts_with("other.")) {
      CHECK(found.equivalent(std::get<1>(row)));
    }
  }
}

TEST_CASE_FIXTURE(Workbench, "a warning says why llama.cpp will not run the result") {
  save(with_keys({}, context), "fine.gguf");
  CHECK(warnings == "");
  save(with_keys({{"llama.block_count", Value::integer(2, Kind::U64)}}, context), "wide.gguf");
  CHECK(warnings.c_str() == mentions("'llama.block_count' has the type u64"));
  save(transform(with_keys({}, context), {.rename = {{"token_embd", "model.embed"}}}), "hf.gguf");
  CHECK(warnings.c_str() == mentions("llama.cpp will not run"));
}

TEST_CASE_FIXTURE(Workbench, "a type that ggml lacks is refused, naming a cast where that helps") {
  const auto message = [&](const std::string& type) {
    const Source source({.tensors = {dense("w", {1}, DType::U8, "\1", type)}}, context);
    return std::string(refusal([&] { save(source, "m.gguf"); }).what());
  };
  CHECK(message("f8_e4m3fn").c_str() == mentions("option cast to f16"));
  CHECK(message("bool").find("option cast") == std::string::npos);
  CHECK(message("").c_str() == mentions("no type for u8"));
}

TEST_CASE_FIXTURE(Workbench, "an alignment is stated in every part") {
  const Source source = open_bytes("m.gguf", Gguf().floats("a", 3).floats("b", 3).bytes());
  save(source, "out.gguf", {.alignment = 4096, .max_shard_size = 1});
  const Source split = open("out-00002-of-00002.gguf");
  CHECK(split.tensor("a").part().locate().offset == 4096);
  CHECK(split.tensor("b").part().locate().offset == 4096);
}

}  // namespace
}  // namespace zt::testing
