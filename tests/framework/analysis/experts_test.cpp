#include <cstring>

#include "support/testing.hpp"
#include "zt/analysis.hpp"
#include "zt/verify.hpp"

namespace zt::testing {
namespace {

// Each tensor's bytes are its name.
Source model(const std::vector<std::string>& names) {
  Catalog catalog;
  for (const auto& name : names) {
    catalog.tensors.push_back(dense(name, {name.size()}, DType::U8, name));
  }
  return Source(catalog);
}

TensorInfo stack(const std::string& name = "blk.2.ffn_up_exps.weight") {
  return dense(name, {3, 1, 2}, DType::U8, "aabbcc");
}

Expert expert_of(const TensorInfo& tensor, std::uint64_t expert = 1) {
  return extract_expert(Source({.tensors = {tensor}}), 2, expert);
}

class Served final : public Reader {
 public:
  void read(std::uint64_t offset, MutableByteSpan out) const override {
    std::memcpy(out.data(), &"aabbcc"[offset], out.size());
  }
};

TEST_CASE("experts that are stored apart are found under every naming") {
  struct Naming {
    std::string gate, up, down, other_expert, router, bystander;
  };
  const Naming namings[] = {
      {"blk.10.ffn_gate.1.weight", "blk.10.ffn_up.1.weight", "blk.10.ffn_down.1.weight",
       "blk.10.ffn_up.11.weight", "blk.10.ffn_gate_inp.weight", "blk.10.ffn_up.weight"},
      {"blk.10.ffn_gate_1.weight", "blk.10.ffn_up_1.weight", "blk.10.ffn_down_1.weight",
       "blk.10.ffn_up_0.weight", "blk.10.ffn_gate_inp.weight", "blk.10.ffn_up_shexp.weight"},
      {"h.10.mlp.experts.1.gate_proj.weight", "h.10.mlp.experts.1.up_proj.weight",
       "h.10.mlp.experts.1.down_proj.weight", "h.10.mlp.experts.11.up_proj.weight",
       "h.10.mlp.router.weight", "h.10.mlp.shared_experts.up_proj.weight"},
      {"h.10.moe.experts.1.w1.weight", "h.10.moe.experts.1.w3.weight",
       "h.10.moe.experts.1.w2.weight", "h.10.moe.experts.0.w2.weight", "h.10.moe.gate.weight",
       "h.1.mlp.gate_proj.weight"}};
  for (const Naming& n : namings) {
    CAPTURE(n.gate);
    const Source source = model({n.gate, n.up, n.down, n.other_expert, n.router, n.bystander});
    const auto layers = expert_layers(source);
    REQUIRE(layers.size() == 1);
    CHECK(layers[0].layer == 10);
    CHECK(layers[0].experts == 2);
    CHECK(layers[0].router == n.router);
    CHECK(!layers[0].stacked);
    const Expert expert = extract_expert(source, 10, 1);
    CHECK(expert.source.tensors().size() == 3);
    CHECK(std::vector{expert.gate, expert.up, expert.down} == std::vector{n.gate, n.up, n.down});
  }
}

TEST_CASE("an expert's scales come with it") {
  const Source source = model({"h.0.experts.0.w1.weight", "h.0.experts.0.w1.weight_scale_inv"});
  const Expert expert = extract_expert(source, 0, 0);
  CHECK(expert.source.tensors().size() == 2);
  CHECK(expert.gate == "h.0.experts.0.w1.weight");
}

TEST_CASE("a slice of a quantized stack lies in the stack's own bytes") {
  TensorInfo quantized = dense("blk.2.ffn_up_exps.weight", {3, 2, 32}, DType::U8, noise(3 * 68));
  quantized.layout = "gguf.q8_0/1";
  quantized.attributes =
      Value::map({{"elems_per_block", Value::integer(32)}, {"block_bytes", Value::integer(34)}});
  const Expert expert = expert_of(quantized, 2);
  CHECK(expert.up == "blk.2.ffn_up.2.weight");
  const Tensor up = expert.source.tensor(expert.up);
  CHECK(up.shape() == std::vector<std::uint64_t>{2, 32});
  CHECK(up.part().locate().store == quantized.parts[0].location.store);
  CHECK(bytes_of(up.part()) == noise(3 * 68).substr(136));
}

TEST_CASE("codes and scales are sliced together if their groups run along the rows") {
  const auto grouped = [](int axis) {
    return TensorInfo{.name = "blk.2.ffn_up_exps.weight",
                      .shape = {2, 2, 2},
                      .layout = "zt.mx/1",
                      .attributes = Value::map({{"block_size", Value::integer(2)},
                                                {"axis", Value::integer(axis)},
                                                {"scale_form", "e8m0_exponent"}}),
                      .parts = {make_part("data", DType::U8, "abcd", "f4_e2m1"),
                                make_part("scales", DType::U8, "wxyz", "f8_e8m0")}};
  };
  const Tensor up = expert_of(grouped(2)).source.tensors().at(0);
  CHECK(bytes_of(up.part("data")) + bytes_of(up.part("scales")) == "cdyz");
  CHECK(up.info().attributes["axis"].as_unsigned() == 1);
  CHECK(refusal([&] { expert_of(grouped(0)); }).kind() == ErrorKind::Unsupported);
}

TEST_CASE("a fused stack that is served gives both gate and up") {
  TensorInfo served = stack("model.layers.2.mlp.experts.gate_up_proj");
  served.parts = {{.length = 6, .reader = std::make_shared<Served>()}};
  const Expert expert = expert_of(served);
  CHECK(expert.gate == "model.layers.2.mlp.experts.1.gate_up_proj");
  CHECK(expert.up == expert.gate);
  CHECK(bytes_of(expert.source.tensor(expert.gate).part()) == "bb");
}

TEST_CASE("a corrupt stack gives no clean expert") {
  TensorInfo corrupt = stack();
  corrupt.parts[0].digest = "xxh3:0123456789abcdef";
  CHECK(refusal([&] { content_digest(expert_of(corrupt).source); }).rule() == "Digest");
}

TEST_CASE("bytes that may not divide by expert are not sliced") {
  TensorInfo unknown = stack();
  unknown.layout = "acme.tiled/1";
  const TensorInfo nibbles = dense(unknown.name, {2, 1, 3}, DType::U8, "abc", "f4_e2m1");
  for (const TensorInfo& odd : {unknown, nibbles}) {
    const Error error = refusal([&] { expert_of(odd); });
    CHECK(error.kind() == ErrorKind::Unsupported);
    CHECK(error.tensor() == odd.name);
  }
}

TEST_CASE("a refusal says which experts there are") {
  CHECK(refusal([] { expert_of(stack(), 3); }).what() == mentions("no expert 3; it has 3"));
  CHECK(refusal([] { expert_of(stack("blk.5.ffn_up_exps.weight")); }).what() == mentions("are 5"));
  const Source twice = model({"encoder.0.experts.0.w1.weight", "decoder.0.experts.0.w1.weight"});
  CHECK(refusal([&] { extract_expert(twice, 0, 0); }).option() == "include");
}

TEST_CASE("stacks that disagree are refused") {
  const TensorInfo other = dense("blk.2.ffn_down_exps.weight", {2, 1, 1}, DType::U8, "ab");
  CHECK(refusal([&] { expert_layers(Source({.tensors = {stack(), other}})); }).kind() ==
        ErrorKind::Malformed);
}

}  // namespace
}  // namespace zt::testing
