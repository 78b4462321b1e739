// What a change of type loses is refused, listed by a dry run, and reported once it is allowed.
#include <cmath>

#include "support/workbench.hpp"

namespace zt::testing {
namespace {

// Two rows in three have the value, and the others are ordinary.
template <class Number>
Catalog matrix(Number value) {
  constexpr std::size_t row = 4096;
  std::vector<Number> values(3 * row, value);
  std::fill_n(values.begin(), row, Number{0.5});
  const DType dtype = sizeof(Number) == sizeof(float) ? DType::F32 : DType::F64;
  return {.tensors = {dense("culprit", {3, row}, dtype, bytes_of(values))}};
}

Transforms to(const std::string& profile) { return {.quantize = {{"*", {profile}}}}; }

void check_loss(const Catalog& catalog, const Transforms& edit, const std::string& kind,
                const std::string& words) {
  INFO(words);
  Workbench bench;
  const auto save = [&](bool dry_run) {
    return bench.save(transform(Source(catalog, bench.context), edit), "m.zt", {.dry_run = dry_run})
        .losses;
  };
  const Error error = refusal([&] { save(false); });
  CHECK(error.what() == mentions("culprit"));
  CHECK(remedies_of(error) == "allow_loss " + kind);

  std::vector<Loss> losses = save(true);
  CHECK(bench.entries().empty());
  bench.context.allowed_losses = {kind};
  std::ranges::copy(save(false), std::back_inserter(losses));
  REQUIRE(losses.size() == 2);
  for (const Loss& loss : losses) {
    CHECK(loss.kind == kind);
    CHECK(loss.what == mentions(words));
  }
}

TEST_CASE("values that leave a type's range are a loss, on every route") {
  const std::string overflow = "8192 finite values";
  const std::string underflow = "8192 of the 12288 non-zero values";
  check_loss(matrix(500.0F), {.cast = "f8_e4m3fn"}, "range", overflow);
  check_loss(matrix(-1.0F), {.cast = "f8_e8m0"}, "range", overflow);
  check_loss(matrix(1e300), {.cast = "f32"}, "range", overflow);
  check_loss(matrix(1e-300), {.cast = "f32"}, "range", underflow);
  check_loss(matrix(1e-300), {.cast = "bf16"}, "range", underflow);
  for (const Transforms& edit :
       {Transforms{.cast = "f16"}, to("f16"), to("gguf.q8_0/1"), to("q4_k")}) {
    check_loss(matrix(1e10F), edit, "range", overflow);
    check_loss(matrix(1e-10F), edit, "range", underflow);
  }
  const Source wide = transform(Source(matrix(1e10F)), to("mx"));
  check_loss(wide.catalog(), {.dequantize = "f16"}, "range", overflow);
}

TEST_CASE("the edges of a type's range, a few zeros and what was not finite are no loss") {
  Workbench bench;
  const auto losses = [&](const Catalog& catalog) {
    return bench.save(transform(Source(catalog), {.cast = "f16"}), "m.zt", {.dry_run = true})
        .losses.size();
  };
  for (const float kept : {65519.0F, std::nextafter(0x1p-25F, 1.0F), 0.0F, HUGE_VALF, NAN}) {
    CHECK(losses(matrix(kept)) == 0);
  }
  CHECK(losses(matrix(65520.0F)) == 1);
  CHECK(losses(matrix(0x1p-25F)) == 1);
  CHECK(losses({.tensors = {dense("w", {2}, DType::F32, bytes_of(std::vector{1.0F, 1e-10F}))}}) ==
        0);
}

TEST_CASE("quantizing a second time is a loss") {
  check_loss(transform(Source(matrix(1.0F)), to("gguf.q8_0/1")).catalog(), to("q4_0"), "requantize",
             "second time");
}

TEST_CASE("words that do nothing are refused, or said to") {
  Workbench bench;
  Catalog catalog = matrix(1.0F);
  catalog.attributes = Value::map({{"llama.context_length", Value::integer(1)},
                                   {"tokenizer.ggml.eos_token_id", Value::integer(1)},
                                   {"base.0.name", "a"}});
  const Source source(catalog, bench.context);
  const auto message = [&](const Transforms& edit) -> std::string {
    return refusal([&] { transform(source, edit); }).what();
  };
  CHECK(message({.quantize = {{"", {"gguf.q8_0/1"}}, {"culprit", {"f16"}}}}) ==
        mentions("'culprit=f16' wins no tensor"));
  CHECK(message({.include = {"c*"}, .exclude = {"*t"}}) == mentions("'c*' matches no tensor"));
  CHECK(message({.set = {{"a", "1"}, {"a", "2"}}}) == mentions("set twice"));
  for (const char* key :
       {"llama.context_lenght", "lama.context_length", "llama.Context-Length", "context_length"}) {
    CHECK(message({.set = {{key, "2"}}}) == mentions("there is 'llama.context_length'"));
    CHECK(transform(source, {.set = {{key, "2", "u32"}}}).attribute(key).bits() == 2);
  }
  transform(source, {.set = {{"tokenizer.ggml.eot_token_id", "2"}, {"base.1.name", "b"}}});
  CHECK(bench.warnings.empty());
  transform(source, {.dequantize = "f16", .cast = "f32"});
  CHECK(bench.warnings == mentions("dequantizing to f16 has nothing to do"));
  CHECK(bench.warnings == mentions("the cast to f32 has nothing to do"));
}

TEST_CASE("a config.json that does not parse stops a change of type") {
  for (const std::string_view text : {R"({"a": 1,})", "[]", "\xff\xfe{"}) {
    Catalog catalog = matrix(1.0F);
    catalog.attachments = {{"config.json", make_part("", DType::U8, std::string(text)).location}};
    CHECK(refusal([&] { transform(Source(catalog), {.cast = "f16"}); }).what() ==
          mentions("config.json"));
  }
}

}  // namespace
}  // namespace zt::testing
