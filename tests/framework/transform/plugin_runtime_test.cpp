// What the host does for a vendor's recipes, quantizers and runtimes.
#include <algorithm>
#include <atomic>
#include <numeric>

#include "bridge/registry.hpp"
#include "support/floats.hpp"
#include "zt/sdk/plugin.hpp"

namespace zt::testing {
namespace {

using Choices = std::optional<std::vector<sdk::Choice>>;

std::atomic<std::uint64_t> blocks_quantized = 0;

// acme.halves/1 keeps the two values of a block in a part each.
void split_blocks(const float* values, std::size_t blocks, void* const* parts) {
  for (std::size_t i = 0; i < 2 * blocks; ++i) {
    static_cast<float*>(parts[i % 2])[i / 2] = values[i];
  }
  blocks_quantized += blocks;
}

void join_blocks(const void* const* parts, std::size_t blocks, float* values) {
  for (std::size_t i = 0; i < 2 * blocks; ++i) {
    values[i] = static_cast<const float*>(parts[i % 2])[i / 2];
  }
}

// acme.shift/1 stores each value, times its importance if it has one, plus the option `by`.
struct Shift final : sdk::Quantizer {
  Plan plan() const override {
    return {.tensor = {.parts = {{.dtype = ZT_DTYPE_F32, .length = length}}},
            .slab = 1,
            .slab_bytes = {sizeof(float)},
            .weighted = true};
  }
  void quantize(std::uint64_t /*first*/, std::span<const float> values,
                void* const* parts) const override {
    std::ranges::transform(values, static_cast<float*>(parts[0]), [&](float x) { return x + by; });
  }
  void quantize_weighted(std::uint64_t /*first*/, std::span<const float> values,
                         const float* importance, void* const* parts) const override {
    std::transform(values.begin(), values.end(), importance, static_cast<float*>(parts[0]),
                   [&](float x, float weight) { return (x * weight) + by; });
  }

  std::uint64_t length = 0;
  float by = 0;
};

std::unique_ptr<sdk::Quantizer> plan_shift(const sdk::Tensor& tensor, const sdk::Value& options) {
  auto shift = std::make_unique<Shift>();
  shift->length = sdk::element_count(tensor.shape).value_or(0) * sizeof(float);
  shift->by = static_cast<float>(options["by"].as_double());
  return shift;
}

Choices choose_mixture(const sdk::Job& job, const sdk::Source& /*source*/) {
  return std::vector<sdk::Choice>{{},
                                  {"f16"},
                                  {"acme.shift/1", sdk::Value::map({{"by", job.option("shift")}})},
                                  {.profile = "acme.shift/1", .importance = {1, 10}},
                                  {.profile = "acme.shift/1", .importance = {1, 10, 100, 1000}}};
}

// acme.ratio/1 stores each value times its importance, over the sum of its row.
void quantize_ratios(const float* values, const float* importance, std::size_t rows,
                     std::size_t row, void* const* parts) {
  for (std::size_t first = 0; first < rows * row; first += row) {
    const float sum = std::accumulate(values + first, values + first + row, 0.0F);
    std::transform(values + first, values + first + row, importance + first,
                   static_cast<float*>(parts[0]) + first,
                   [&](float x, float weight) { return x * weight / sum; });
  }
}

Choices choose_ratios(const sdk::Job& /*job*/, const sdk::Source& /*source*/) {
  return std::vector<sdk::Choice>{{.profile = "acme.ratio/1", .importance = {8, 16, 24}}};
}

bool claims(const sdk::Job& /*job*/, const sdk::Source& source) {
  return source.attributes().contains("acme");
}

void prepare(const sdk::Job& job, const sdk::Source& source, const sdk::Edit& edit) {
  for (const sdk::TensorHandle& tensor : source.tensors()) {
    edit.put(sdk::renamed(tensor, "acme." + tensor->name));
    edit.drop(tensor->name);
  }
  edit.set_attribute("acme", job.option("level"));
}

void finish(const sdk::Job& /*job*/, const sdk::Source& source, const sdk::Edit& edit) {
  std::string seen;
  for (const sdk::TensorHandle& tensor : source.tensors()) {
    seen += sdk::concat(tensor->name, ":", sdk::dtypes.at(tensor->parts[0].dtype).name, " ");
  }
  edit.set_attribute("finished", sdk::Value::text(seen));
}

sdk::Value keep_wide(const sdk::Job& job, const sdk::Source& source) {
  return claims(job, source) ? sdk::Value::array({sdk::Value::text("acme.norm")}) : sdk::Value();
}

// Its matrices have weights for NAME under "NAME/weights".
void read_importance(const sdk::Job& /*job*/, const sdk::Source& source, const sdk::Source& matrix,
                     const sdk::Edit& edit) {
  for (const sdk::TensorHandle& tensor : source.tensors()) {
    if (const sdk::TensorHandle weights = matrix.find(tensor->name + "/weights")) {
      edit.set_importance(tensor->name, weights);
    }
  }
}

void describe(sdk::Plugin& plugin) {
  plugin.add(sdk::Layout{.descriptor = R"(id: "acme.halves/1" layout { block_elements: 2
                             parts { name: "even" dtype: "f32" block_bytes: 4 }
                             parts { name: "odd" dtype: "f32" block_bytes: 4 } })",
                         .quantize_blocks = split_blocks,
                         .dequantize_blocks = join_blocks});
  plugin.add(sdk::Layout{.descriptor = R"(id: "acme.shift/1" layout { block_elements: 1
                             parts { name: "data" dtype: "f32" block_bytes: 4 } })",
                         .options = {{"by", ZT_OPTION_FLOAT, "0", "is added"}},
                         .plan = plan_shift});
  plugin.add(sdk::Layout{.descriptor = R"(id: "acme.ratio/1" layout { block_elements: 1
                             parts { name: "data" dtype: "f32" block_bytes: 4 } })",
                         .quantize_rows_weighted = quantize_ratios});
  plugin.add(sdk::Recipe{"ratios", {}, choose_ratios});
  plugin.add(sdk::Recipe{"mixture", {{"shift", ZT_OPTION_TEXT, "1", "is added"}}, choose_mixture});
  plugin.add(
      sdk::Recipe{"halves", {}, [](const sdk::Job&, const sdk::Source&) { return Choices(); }});
  plugin.add(sdk::Runtime{.name = "acme",
                          .options = {{"level", ZT_OPTION_TEXT, "low", "is recorded"}},
                          .format = "safetensors",
                          .claims = claims,
                          .prepare = prepare,
                          .finish = finish,
                          .keep_wide = keep_wide,
                          .read_importance = read_importance});
  plugin.add(sdk::Runtime{.name = "picky", .claims = claims});
}

// A plugin that takes the name of one of ours. Each `Copy` is a plugin of its own.
template <PluginKind Kind, int Copy>
void describe_rival(sdk::Plugin& plugin) {
  if constexpr (Kind == PluginKind::Transform) {
    plugin.add(sdk::Transform{.name = "average", .apply = finish});
  } else if constexpr (Kind == PluginKind::Recipe) {
    plugin.add(sdk::Recipe{.name = "q4_k_m", .choose = choose_mixture});
  } else {
    plugin.add(sdk::Runtime{.name = "llama.cpp"});
  }
}

template <sdk::Plugin::Describe Describe>
const zt_plugin* entry(const zt_host* host) {
  return sdk::enter<Describe>(host, "acme", "1");
}

template <PluginKind Kind>
void check_clash(const std::string& name) {
  INFO(name);
  const auto first = entry<describe_rival<Kind, 1>>;
  const auto second = entry<describe_rival<Kind, 2>>;
  CHECK_FALSE(require_entry(Plugins(), Kind, name).chosen);
  const Plugins overridden({.linked = {first}});
  CHECK(require_entry(overridden, Kind, name).chosen);
  CHECK(std::ranges::count(entries(overridden, Kind), name, &Entry::name) == 1);
  const Error error = refusal([&] { Plugins({.linked = {first, second}, .search = false}); });
  CHECK(error.kind() == ErrorKind::Plugin);
  CHECK(error.what() == mentions("'" + name + "'"));
}

struct Vendor : Workbench {
  Vendor() { context.plugins = Plugins({.linked = {entry<describe>}}); }

  Source model(const std::vector<std::string>& names) const {
    Catalog catalog;
    for (const std::string& name : names) {
      catalog.tensors.push_back(f32_tensor(name, {2, 2}, {1, 2, 3, 4}));
    }
    return Source(catalog, context);
  }
};

TEST_CASE_FIXTURE(Vendor, "a recipe picks each tensor's type, options and importance") {
  const Source mixed = transform(model({"kept", "half", "shifted", "weighted", "experts"}),
                                 {.quantize = {{"", {"MIXTURE", {{"shift", "5"}}}}}});
  CHECK(bytes_of(mixed, "kept") == bytes_of(Floats{1, 2, 3, 4}));
  CHECK(bytes_of(mixed, "half") ==
        bytes_of(std::vector<std::uint16_t>{0x3c00, 0x4000, 0x4200, 0x4400}));
  CHECK(bytes_of(mixed, "shifted") == bytes_of(Floats{6, 7, 8, 9}));
  CHECK(bytes_of(mixed, "weighted") == bytes_of(Floats{1, 20, 3, 40}));
  CHECK(bytes_of(mixed, "experts") == bytes_of(Floats{1, 20, 300, 4000}));
}

TEST_CASE_FIXTURE(Vendor,
                  "a recipe that gives nothing means the layout, and a short answer is refused") {
  CHECK(transform(model({"w"}), {.quantize = {{"", {"halves"}}}}).tensor("w").layout() ==
        "acme.halves/1");
  CHECK(refusal([&] { transform(model({"w"}), {.quantize = {{"", {"mixture"}}}}); }).what() ==
        mentions("one choice for each tensor"));
  CHECK(refusal([&] { validate({.quantize = {{"w", {"mixture"}}}}, context); }).rule() == "Usage");
  CHECK(refusal([&] {
          validate({.quantize = {{"", {"mixture", {{"bits", "4"}}}}}}, context);
        }).rule() == "Usage");
}

TEST_CASE_FIXTURE(Vendor, "a vendor's quantizer gets the weights of our matrices and of its own") {
  const auto weighted = [&](const std::vector<TensorInfo>& matrix) {
    save(Source({.tensors = matrix}), "i.zt", {.force = true});
    const Source result =
        transform(model({"w", "plain"}), {.quantize = {{"", {"shift"}}}, .imatrix = path("i.zt")});
    CHECK(bytes_of(result, "plain") == bytes_of(Floats{1, 2, 3, 4}));
    return bytes_of(result, "w");
  };
  CHECK(weighted({f32_tensor("w.in_sum2", {1, 2}, {4, 40}), f32_tensor("w.counts", {1, 1}, {4})}) ==
        bytes_of(Floats{1, 20, 3, 40}));
  CHECK(weighted({f32_tensor("w/weights", {2}, {5, 7})}) == bytes_of(Floats{5, 14, 15, 28}));
}

TEST_CASE_FIXTURE(Vendor, "recipes that agree on a tensor compute it once") {
  const std::vector<ProfileChoice> recipes = {
      {"halves"}, {"shift", {{"by", "1"}}}, {"acme.halves/1"}, {"shift", {{"by", "2"}}}};
  const auto name = [](std::size_t index) {
    return std::to_string(index) + (index % 2 == 0 ? ".safetensors" : ".zt");
  };
  std::vector<Plan> plans;
  for (const Source& each : transform_each(model({"w"}), {}, recipes, path(name(0)))) {
    plans.emplace_back(each, path(name(plans.size())), ConvertOptions{.sync = false});
  }
  blocks_quantized = 0;
  Plan::publish_all(plans);
  CHECK(blocks_quantized.load() == 2);
  CHECK((floats_of(open(name(2)), "w") == Floats{1, 2, 3, 4}));
  CHECK(bytes_of(open(name(1)), "w") == bytes_of(Floats{2, 3, 4, 5}));
  CHECK(bytes_of(open(name(3)), "w") == bytes_of(Floats{3, 4, 5, 6}));
}

TEST_CASE_FIXTURE(Vendor,
                  "a quantizer of weighted rows gets them whole, and never without weights") {
  constexpr std::uint64_t rows = 30000;  // Several batches, whose usual length is no multiple of 3.
  Floats values;
  Floats expected;
  for (std::uint64_t row = 0; row < rows; ++row) {
    values.insert(values.end(), {1, 2, 5});
    expected.insert(expected.end(), {1, 4, 15});
  }
  const Source source({.tensors = {f32_tensor("w", {rows, 3}, values)}}, context);
  CHECK(bytes_of(transform(source, {.quantize = {{"", {"ratios"}}}}), "w") == bytes_of(expected));
  const Error error = refusal([&] { transform(source, {.quantize = {{"", {"acme.ratio/1"}}}}); });
  CHECK(error.what() == mentions("acme.ratio/1"));
  CHECK(error.option() == "imatrix");
}

TEST_CASE_FIXTURE(Vendor, "a quantizer runs once over a tensor of several parts") {
  constexpr std::uint64_t blocks = 1U << 20;
  Floats ramp(2 * blocks);
  // Values near the edge of a type's range would be quantized once more, to count the loss.
  std::ranges::generate(ramp, [next = 1.0F]() mutable { return next += 0x1p-21F; });
  const Source source({.tensors = {f32_tensor("w", {blocks / 512, 1024}, ramp)}}, context);
  for (const std::string name : {"m.zt", "m.safetensors"}) {
    INFO(name);
    blocks_quantized = 0;
    save(transform(source, {.quantize = {{"w", {"acme.halves/1"}}}}), name);
    // .zt first compares the starts of parts of one length, to find duplicates.
    CHECK(blocks_quantized.load() <= (name == "m.zt" ? blocks + (blocks / 16) : blocks));
    CHECK((floats_of(open(name), "w") == ramp));
  }
}

TEST_CASE_FIXTURE(Vendor,
                  "a runtime prepares a model before other edits, and finishes after them") {
  const Source made = transform(
      model({"w", "norm", "extra"}),
      {.exclude = {"acme.extra"}, .cast = "f16", .runtime = {"acme", {{"level", "high"}}}});
  CHECK(made.attribute("acme") == Value("high"));
  CHECK(made.attribute("finished") == Value("acme.w:f16 acme.norm:f32 "));
  CHECK(save(made, "out/").format == "safetensors");
  CHECK(save(made, "other/", {.format = "zt"}).format == "zt");

  const Source claimed = transform(open("out"), {.include = {"*.w"}, .runtime = {"acme"}});
  CHECK(claimed.attribute("acme") == Value("high"));
  CHECK(claimed.attribute("finished") == Value("acme.w:f16 "));
}

TEST_CASE_FIXTURE(Vendor,
                  "a cast keeps wide what the model's runtime says, unless it is for none") {
  const Source own = through_zt(transform(model({"norm"}), {.runtime = {"acme"}}));
  const auto cast_for = [&](const std::string& runtime) {
    return transform(own, {.cast = "f16", .runtime = {runtime}})
        .tensor("acme.norm")
        .part()
        .info()
        .dtype;
  };
  CHECK(cast_for("") == DType::F32);
  CHECK(cast_for("none") == DType::F16);
}

TEST_CASE_FIXTURE(Vendor, "a runtime that is unknown, or cannot convert a model, is refused") {
  CHECK(remedies_of(refusal([&] { transform(model({"w"}), {.runtime = {"picky"}}); })) ==
        "for none");
  const Error unknown = refusal([&] { validate({.runtime = {"nobody"}}, context); });
  CHECK(unknown.rule() == "Usage");
  CHECK(unknown.what() == mentions("picky"));
}

TEST_CASE("a chosen plugin overrides a transform, recipe or runtime, and two are refused") {
  check_clash<PluginKind::Transform>("average");
  check_clash<PluginKind::Recipe>("q4_k_m");
  check_clash<PluginKind::Runtime>("llama.cpp");
}

}  // namespace
}  // namespace zt::testing
