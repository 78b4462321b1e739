// The values are worked out by hand. tests/interop/test_transforms.py compares with PEFT.
#include "support/floats.hpp"

namespace zt::testing {
namespace {

// An adapter of rank 4 and alpha 8 for "layer.q". B times A is {{1, 0, -1}, {2, 0, -2}}.
struct Merge : Workbench {
  void add(const std::string& name, std::vector<std::uint64_t> shape, const Floats& values) {
    adapter.push_back(f32_tensor("base_model.model." + name, std::move(shape), values));
  }

  Merge() {
    add("layer.q.lora_A.weight", {4, 3}, {1, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 1});
    add("layer.q.lora_B.weight", {2, 4}, {1, 0, 0, -1, 2, 0, 0, -2});
  }

  // `settings` are further members of adapter_config.json, each after a comma.
  Source merged(const std::string& settings = {}, Options options = {}) const {
    write("adapter/adapter_config.json",
          R"({"peft_type": "LORA", "r": 4, "lora_alpha": 8, "target_modules": ["q"])" + settings +
              "}");
    save(Source({.tensors = adapter}, context), "adapter/adapter_model.safetensors",
         {.origin = false});
    options.emplace_back("adapter", path("adapter"));
    return transform(Source({.tensors = base}, context), {.apply = {{"lora", options}}});
  }

  Floats weight(const std::string& settings = {}, const Options& options = {}) const {
    return floats_of(merged(settings, options), "layer.q.weight");
  }

  std::string message(const std::string& settings = {}) const {
    return refusal([&] { merged(settings); }).what();
  }

  std::vector<TensorInfo> base = {f32_tensor("layer.q.weight", {2, 3}, {1, 2, 3, 4, 5, 6}),
                                  f32_tensor("head.weight", {2}, {7, 8})};
  std::vector<TensorInfo> adapter;
};

TEST_CASE_FIXTURE(Merge, "the update is scaled by alpha over the rank, or over its root") {
  CHECK(weight() == Floats{3, 2, 1, 8, 5, 2});
  CHECK(weight(R"(, "use_rslora": true)") == Floats{5, 2, -1, 12, 5, -2});
  CHECK(weight(R"(, "alpha_pattern": {"q": 4})") == Floats{2, 2, 2, 6, 5, 4});
  CHECK(weight({}, {{"scale", "-0.5"}}) == Floats{0, 2, 4, 2, 5, 8});
  CHECK(names_of(merged()) == "layer.q.weight head.weight ");
  CHECK(merged().tensor("head.weight").part().caps().locate);
}

TEST_CASE_FIXTURE(Merge, "a transposed weight gets the transposed update") {
  base[0].shape = {3, 2};
  CHECK(weight(R"(, "fan_in_fan_out": true)") == Floats{3, 6, 3, 4, 3, 2});
}

TEST_CASE_FIXTURE(Merge, "DoRA gives each merged row its magnitude") {
  base[0] = f32_tensor("layer.q.weight", {2, 3}, {1, 4, 2, -4, 0, 6});  // to {3, 4, 0}, {0, 0, 2}
  add("layer.q.lora_magnitude_vector", {2}, {10, 3});
  CHECK(weight(R"(, "use_dora": true)") == Floats{6, 8, 0, 0, 0, 3});
  CHECK(message() == mentions("use_dora is not set"));
}

TEST_CASE_FIXTURE(Merge, "the update's bias is added, and a saved module replaces the base's") {
  base.push_back(f32_tensor("layer.q.bias", {2}, {1, 1}));
  add("layer.q.lora_B.bias", {2}, {1, -2});
  add("head.weight", {2}, {9, 10});
  const Source result = merged(R"(, "lora_bias": true, "modules_to_save": ["head"])");
  CHECK(floats_of(result, "layer.q.bias") == Floats{3, -3});
  CHECK(floats_of(result, "head.weight") == Floats{9, 10});
}

TEST_CASE_FIXTURE(Merge,
                  "a setting that is not implemented, or that the tensors belie, is refused") {
  CHECK(message(R"(, "layer_replication": [[0, 1]])") == mentions("'layer_replication'"));
  CHECK(message(R"(, "init_lora_weights": "pissa")") == mentions("'pissa'"));
  CHECK(message(R"(, "rank_pattern": {"q": 2})") == mentions("does not have the rank"));
  adapter.pop_back();
  CHECK(message() == mentions("has no lora_B"));
}

TEST_CASE_FIXTURE(Merge, "another model's adapter, and a quantized base, are refused") {
  base[0] = f32_tensor("layer.q.weight", {2, 4}, Floats(8));
  CHECK(message() == mentions("adapter of another model"));
  base[0].name = "layer.k.weight";
  CHECK(message() == mentions("'layer.q.weight', which the model lacks"));
  base[0] = dense("layer.q.weight", {2, 3}, DType::U8, "abcdef", "f8_e4m3fn");
  CHECK(message() == mentions("quantized"));
}

TEST_CASE_FIXTURE(Merge, "an adapter is no second input") {
  merged();
  const std::vector sources = {Source({.tensors = base}, context), open("adapter")};
  CHECK(refusal([&] { Source::merge(sources); }).option() == "lora");
}

}  // namespace
}  // namespace zt::testing
