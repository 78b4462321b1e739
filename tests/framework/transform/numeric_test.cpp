// --cast, --dequantize and --quantize, with a vendor's profiles.
#include <algorithm>
#include <cmath>
#include <cstring>

#include "base/text.hpp"
#include "support/testing.hpp"
#include "zt/sdk/plugin.hpp"
#include "zt/transform.hpp"

namespace zt {
namespace {

using testing::bytes_of;
using testing::dense;
using testing::mentions;
using testing::refusal;

// acme.pairs/1: each two values are a u8 each, in parts of their own.
void split(const float* values, std::size_t blocks, void* const* parts) {
  for (std::size_t i = 0; i < 2 * blocks; ++i) {
    static_cast<std::uint8_t*>(parts[i % 2])[i / 2] = static_cast<std::uint8_t>(values[i]);
  }
}

void join(const void* const* parts, std::size_t blocks, float* values) {
  for (std::size_t i = 0; i < 2 * blocks; ++i) {
    const std::uint8_t code = static_cast<const std::uint8_t*>(parts[i % 2])[i / 2];
    values[i] = code;
  }
}

// acme.peak/1: each value is a percentage of the tensor's largest.
struct Peak final : sdk::Quantizer {
  explicit Peak(const sdk::Tensor& tensor, const sdk::Value& options)
      : row(tensor.shape.back()),
        count(tensor.shape.front() * row),
        lies(options["lie"].as_bool()) {}

  Plan plan() const override {
    return {.tensor = {.parts = {{.length = count + (lies ? 1 : 0)},
                                 {.name = "peak", .dtype = ZT_DTYPE_F32, .length = 4}}},
            .slab = row,
            .slab_bytes = {row, 0},
            .scans = true};
  }
  void scan(std::span<const float> values) override {
    peak = std::max(peak, std::ranges::max(values));
  }
  void summarize(std::size_t /*part*/, void* out) const override { std::memcpy(out, &peak, 4); }
  void quantize(std::uint64_t /*first*/, std::span<const float> values,
                void* const* parts) const override {
    std::ranges::transform(values, static_cast<std::uint8_t*>(parts[0]),
                           [&](float x) { return static_cast<std::uint8_t>(x * 100 / peak); });
  }

  std::uint64_t row;
  std::uint64_t count;
  bool lies;
  float peak = 0;
};

void describe(sdk::Plugin& plugin) {
  plugin.add(sdk::Layout{.descriptor = R"(id: "acme.pairs/1" layout { block_elements: 2
                             parts { name: "even" block_bytes: 1 } parts { name: "odd" block_bytes: 1 }
                             attributes { name: "order" text: "even_first" } })",
                         .quantize_blocks = split,
                         .dequantize_blocks = join});
  plugin.add(
      sdk::Layout{.descriptor = R"(id: "acme.peak/1" layout { min_rank: 2 max_rank: 2
          parts { name: "data" per_element: true } parts { name: "peak" tensor_bytes: 4 } })",
                  .options = {{.name = "lie", .type = ZT_OPTION_BOOL, .default_value = "false"}},
                  .plan = [](const sdk::Tensor& tensor, const sdk::Value& options) {
                    return std::unique_ptr<sdk::Quantizer>(std::make_unique<Peak>(tensor, options));
                  }});
  plugin.add(sdk::LogicalType{
      .descriptor = R"(id: "acme.halves/1" type { dtype: "i8" bits: 8 })",
      .to_f32 =
          [](const void* in, std::size_t count, float* out) {
            std::transform(static_cast<const std::int8_t*>(in),
                           static_cast<const std::int8_t*>(in) + count, out,
                           [](std::int8_t x) { return static_cast<float>(x) / 2; });
          },
      .from_f32 =
          [](const float* in, std::size_t count, void* out) {
            std::transform(in, in + count, static_cast<std::int8_t*>(out), [](float x) {
              return static_cast<std::int8_t>(std::clamp(x * 2, -128.0F, 127.0F));
            });
          }});
}

TensorInfo floats(std::string name, std::vector<std::uint64_t> shape,
                  const std::vector<float>& values) {
  return dense(std::move(name), std::move(shape), DType::F32, bytes_of(values));
}

struct Model {
  Model() {
    const auto entry = [](const zt_host* host) { return sdk::enter<describe>(host, "acme", "1"); };
    context.plugins = Plugins({.linked = {entry}});
    context.warn = [this](std::string_view text) { warnings.emplace_back(text); };
  }
  Source changed(const Transforms& transforms) const {
    return transform(Source(catalog, context), transforms);
  }
  std::string refused(const Transforms& transforms) const {
    return refusal([&] { changed(transforms); }).what();
  }
  void attach_config(std::string_view text) {
    catalog.attachments = {{"config.json", {Store::from_memory(as_bytes(text)), 0, text.size()}}};
  }

  Context context;
  Catalog catalog;
  std::vector<std::string> warnings;
};

std::string data(const Source& source, std::string_view tensor, std::string_view part = "data") {
  return bytes_of(source.tensor(tensor).part(part));
}

TEST_CASE_FIXTURE(Model, "a cast takes floats alone, and drops what described the old bytes") {
  catalog.tensors = {floats("w", {2}, {1, -2.5}),
                     dense("i", {1}, DType::I16, "ab"),
                     dense("b", {1}, DType::U8, "\x01", "bool"),
                     dense("c", {1}, DType::F32, "12345678", "complex64"),
                     dense("u", {1}, DType::U8, "u", "nobody.f8/1"),
                     dense("same", {1}, DType::F16, "hh")};
  catalog.tensors[0].parts[0].digest = "xxh3:0123456789abcdef";
  catalog.tensors[0].native_type = "F32";
  const Source result = changed({.cast = "f16"});
  const TensorInfo& cast = result.tensor("w").info();
  CHECK(data(result, "w") == bytes_of<std::uint16_t>({0x3c00, 0xc100}));
  CHECK(cast.parts[0].digest + cast.native_type == "");
  CHECK(cast.parts[0].location.store == nullptr);
  CHECK(cast.inputs.at(0).tensor->parts[0].digest == "xxh3:0123456789abcdef");
  for (const char* name : {"i", "b", "c", "u", "same"}) {
    CHECK(result.tensor(name).info().inputs.empty());
  }
  REQUIRE(warnings.size() == 1);
  CHECK(warnings[0] == mentions("nobody.f8/1"));
}

TEST_CASE_FIXTURE(Model, "a double is rounded once") {
  // Each is a hair from a tie, and on it once it has been rounded to f32.
  const std::vector doubles = {1 + 0x1p-11 + 0x1p-40, 1 + 0x3p-11 - 0x1p-40, 0x1p-25 + 0x1p-70,
                               65520 - 0x1p-20, -1e-300};
  catalog.tensors = {dense("w", {5}, DType::F64, bytes_of(doubles))};
  CHECK(data(changed({.cast = "f16"}), "w") ==
        bytes_of<std::uint16_t>({0x3c01, 0x3c01, 1, 0x7bff, 0x8000}));
  CHECK(warnings.empty());
}

TEST_CASE_FIXTURE(Model, "overflows are counted once, however the bytes are read") {
  std::vector<double> doubles(70'000, 1);
  doubles[0] = doubles[5000] = doubles.back() = -1e300;
  doubles[7] = INFINITY;
  doubles[8] = NAN;
  catalog.tensors = {dense("w", {doubles.size()}, DType::F64, bytes_of(doubles))};
  context.allowed_losses = {"range"};
  for (const char* type : {"f32", "bf16", "f8_e4m3fn"}) {
    warnings.clear();
    const Part part = changed({.cast = type}).tensor("w").part();
    std::vector<std::byte> piece(30'001);
    part.read(1, std::span(piece).subspan(1));
    part.read(0, piece);
    CHECK(warnings.empty());
    CHECK(bytes_of(part).starts_with(as_text(piece)));
    bytes_of(part);
    REQUIRE(warnings.size() == 1);
    CHECK(warnings[0] == mentions("3 finite values of tensor 'w', which " + std::string(type)));
  }
}

TEST_CASE_FIXTURE(Model, "a vendor's logical type is cast to and from") {
  catalog.tensors = {floats("w", {2}, {1, -2.5}),
                     dense("h", {1}, DType::I8, "\x03", "acme.halves/1")};
  CHECK(data(changed({.cast = "halves"}), "w") == "\x02\xfb");
  CHECK(data(changed({.cast = "f32"}), "h") == bytes_of<float>({1.5}));
}

TEST_CASE_FIXTURE(Model, "a sparse tensor's values are cast, and it is not dequantized") {
  catalog.tensors = {{.name = "s",
                      .shape = {9},
                      .layout = "zt.sparse_coo/1",
                      .parts = {testing::make_part("values", DType::F32, bytes_of<float>({2})),
                                testing::make_part("coords", DType::U32, bytes_of<int>({4}))}}};
  const Source result = changed({.dequantize = "f32", .cast = "f16"});
  CHECK(data(result, "s", "values") == bytes_of<std::uint16_t>({0x4000}));
  CHECK(data(result, "s", "coords") == bytes_of<int>({4}));
}

TEST_CASE_FIXTURE(Model, "blocks fill several parts, and come back") {
  catalog.tensors = {floats("w", {2, 2}, {1, 2, 3, 4}), floats("odd", {2, 1}, {1, 2}),
                     floats("bias", {2}, {1, 2}), dense("ids", {1, 2}, DType::U8, "ab"),
                     floats("empty", {0, 2}, {})};
  catalog.tensors[0].attributes = Value::map({{"note", "mine"}});
  const Source result = changed({.quantize = {{"", {"pairs"}}}});
  CHECK(data(result, "w", "even") + data(result, "w", "odd") == "\x01\x03\x02\x04");
  CHECK(data(result, "empty", "odd") == "");
  CHECK(to_json(result.tensor("w").info().attributes) == R"({"note":"mine","order":"even_first"})");
  for (const char* name : {"odd", "bias", "ids"}) {
    CHECK(result.tensor(name).layout() == "dense");
  }
  const Source back = transform(result, {.dequantize = "bf16", .cast = "f64"});
  CHECK(data(back, "w") == bytes_of<double>({1, 2, 3, 4}));
  CHECK(to_json(back.tensor("w").info().attributes) == R"({"note":"mine"})");
  CHECK(transform(result, {.cast = "f16"}).tensor("w").layout() == "acme.pairs/1");
}

TEST_CASE_FIXTURE(Model, "a scan sees the whole tensor before the first slab is quantized") {
  std::vector<float> values(200'000, 4);
  values.back() = 8;
  catalog.tensors = {floats("w", {1000, 200}, values)};
  const Source result = changed({.quantize = {{"w", {"peak"}}}});
  std::byte first{};
  result.tensor("w").part().read(0, {&first, 1});
  CHECK(first == std::byte{50});
  CHECK(data(result, "w", "peak") == bytes_of<float>({8}));
  CHECK(refused({.quantize = {{"w", {"peak", {{"lie", "true"}}}}}}) ==
        mentions("plan of acme.peak"));
}

TEST_CASE_FIXTURE(Model, "the first rule that matches wins, and a rule must be of use") {
  catalog.tensors = {floats("a", {1, 2}, {1, 2}), floats("b", {1, 2}, {1, 2}),
                     floats("c", {3}, {1, 2, 3})};
  const Source result = changed({.quantize = {{"a", {"peak"}}, {"c", {"f16"}}, {"*", {"pairs"}}}});
  CHECK(result.tensor("a").layout() == "acme.peak/1");
  CHECK(result.tensor("b").layout() == "acme.pairs/1");
  CHECK(result.tensor("c").part().info().dtype == DType::F16);
  CHECK(refused({.quantize = {{"*", {"pairs"}}}}) == mentions("'c': it cannot be quantized"));
  CHECK(refused({.quantize = {{"z*", {"pairs"}}}}) == mentions("'z*' matches no tensor"));
  CHECK(refused({.include = {"c"}, .quantize = {{"", {"pairs"}}}}) == mentions("no matrix"));
}

TEST_CASE_FIXTURE(Model, "a request that is wrong for any model is a misuse") {
  for (const Transforms& wrong :
       std::vector<Transforms>{{.dequantize = "f64"},
                               {.cast = "i8"},
                               {.cast = "bool"},
                               {.cast = "f4_e2m1"},
                               {.cast = "half"},
                               {.quantize = {{"", {"f64"}}}},
                               {.quantize = {{"", {"q9"}}}},
                               {.quantize = {{"", {"zstd"}}}},
                               {.quantize = {{"*", {"q4_k_m"}}}},
                               {.quantize = {{"", {"peak", {{"x", "1"}}}}}}}) {
    CHECK(refusal([&] { changed(wrong); }).rule() == "Usage");
  }
}

TEST_CASE_FIXTURE(Model, "quantizing twice is a loss, unless it changes nothing") {
  catalog.tensors = {floats("w", {1, 2}, {1, 2})};
  catalog = changed({.quantize = {{"", {"pairs"}}}}).catalog();
  CHECK(changed({.quantize = {{"", {"pairs"}}}}).tensor("w").part("odd").info().reader ==
        catalog.tensors[0].parts[1].reader);
  CHECK(changed({.quantize = {{"", {"pairs"}}}}).catalog().losses.empty());
  const Source twice = changed({.quantize = {{"", {"peak"}}}});
  REQUIRE(twice.catalog().losses.size() == 1);
  CHECK(twice.catalog().losses[0].kind == "requantize");
  CHECK(data(twice, "w") == "\x32\x64");
  const Source by_floats = changed({.dequantize = "f32", .quantize = {{"", {"peak"}}}});
  CHECK(by_floats.catalog().losses.empty());
  CHECK(data(by_floats, "w") == "\x32\x64");
}

TEST_CASE_FIXTURE(Model, "what is not finite is not quantized") {
  for (const auto& [value, words] : {std::pair(NAN, "3 is NaN"), {-INFINITY, "3 is infinity"}}) {
    catalog.tensors = {floats("w", {2, 2}, {1, 2, 3, value})};
    for (const auto& [layout, part] : {std::pair("pairs", "even"), {"peak", "peak"}}) {
      const Part read = changed({.quantize = {{"", {layout}}}}).tensor("w").part(part);
      const Error error = refusal([&] { bytes_of(read); });
      CHECK(error.tensor() == "w");
      CHECK(error.what() == mentions(words));
    }
  }
}

TEST_CASE_FIXTURE(Model, "a type may go by a format's name for it") {
  catalog.tensors = {floats("w", {1}, {1})};
  for (const char* name : {"F8_E4M3", "f8_e4m3"}) {
    CHECK(changed({.cast = name}).tensor("w").part().info().type == "f8_e4m3fn");
  }
  CHECK(refusal([&] { changed({.cast = "f17"}); }).what() == mentions("f16, bf16"));
}

TEST_CASE_FIXTURE(Model, "the metadata follows the type, and config.json changes in nothing else") {
  catalog.tensors = {floats("w", {1, 2}, {1, 2})};
  catalog.attributes = Value::map({{"general.file_type", Value::integer(0, Value::Kind::I32)}});
  const auto config = [](const std::string& type) {
    return "{\"torch_dtype\" :\t\"" + type +
           R"(", "a": ["dtype", "float32"], "b": "\"dtype\": \"",)" +
           "\r\n\"c\": 1.0e-05, \"text_config\": {\"dtype\":\"" + type + "\"}}\n";
  };
  const std::string before = config("float32");
  attach_config(before);
  const Source result = changed({.cast = "bf16"});
  CHECK(result.attribute("general.file_type") == Value::integer(32, Value::Kind::I32));
  const Location& place = result.catalog().attachments.at(0).location;
  std::string after(place.length, '\0');
  place.store->read(place.offset, std::as_writable_bytes(std::span(after)));
  CHECK(after == config("bfloat16"));
  CHECK(changed({.quantize = {{"", {"pairs"}}}}).attribute("general.file_type").is_null());
}

}  // namespace
}  // namespace zt
