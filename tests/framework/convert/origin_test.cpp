#include "base/text.hpp"
#include "base/value.hpp"
#include "origin/record.hpp"
#include "support/workbench.hpp"

namespace zt::testing {
namespace {

using Kind = Value::Kind;

Value json(std::string_view text) { return parse_json(text, {}, JsonTags::Exact); }

Model fit(const Catalog& catalog, const SinkTraits& sink) {
  return fit_model(
      {}, catalog, sink,
      {.attachments = catalog.attachments, .keeps_order = [](const Model&) { return true; }});
}

Catalog restored(const char* format, std::vector<TensorInfo> tensors, const Value& attributes,
                 const Context& context = {}) {
  Catalog catalog{.format = format, .tensors = std::move(tensors), .attributes = attributes};
  restore_catalog(context, catalog);
  return catalog;
}

TEST_CASE("a form gives back what JSON loses") {
  const Value odd_nan = Value::from_bits(Kind::F32, 0xffc00123);
  for (const Value& value :
       {Value::integer(7, Kind::U16), Value::real(0.1, Kind::F32), odd_nan,
        Value::array({odd_nan, Value::real(1, Kind::F32)}), Value::array({}, Kind::I8),
        Value::array({Value::array({Value::integer(1, Kind::U8)}), Value::array({}, Kind::Text)}),
        Value::map({{"z", Value::integer(1, Kind::I64)}, {"a", Value()}})}) {
    const Value form = json(write_json(form_of(value, true), {}, JsonTags::Exact));
    CHECK(with_form(json(write_json(value, {}, JsonTags::Exact)), form) == value);
  }
}

TEST_CASE("a form never changes a value that was edited since") {
  CHECK(with_form(json("300"), "u8") == json("300"));
  CHECK(with_form(json("0.1"), "f32") == json("0.1"));
  CHECK(with_form("text", "[u32") == Value("text"));
  CHECK(with_form(json("1.5"), form_of(Value::from_bits(Kind::F32, 0x7fc00001), true)) ==
        Value::real(1.5, Kind::F32));
}

TEST_CASE("a form that is far larger than the items it is for is passed over") {
  std::vector<Value> entries = {json(R"(["n", "u8"])")};
  const Value items = json(R"([{"n": 1}, {"n": 2}])");
  const auto formed = [&] {
    return with_form(items,
                     Value::map({{"each", Value::map({{"entries", Value::array(entries)}})}}));
  };
  CHECK(formed().item(1)["n"].kind() == Kind::U8);
  entries.resize(1000, json(R"(["absent", null])"));
  CHECK(formed() == items);
}

TEST_CASE("a number or a bool that is set in a format of strings keeps its type") {
  const SinkTraits plain{.format = "plain", .holds = ZT_HOLDS_ATTRIBUTES};
  for (const Value& set : {json(R"({"n": 7, "x": 0.5, "b": true})"),
                           Value::map({{"n", Value::integer(7, Kind::U8)}})}) {
    const Value stored = fit(restored("plain", {}, set), plain).attributes;
    CHECK(stored["n"] == Value("7"));
    CHECK(restored("plain", {}, stored).attributes == set);
  }
}

TEST_CASE("the record is stored as documented") {
  const Catalog catalog =
      restored("gguf", {dense("b", {1}, DType::U8, "b"), dense("a", {1}, DType::U8, "a")},
               Value::map({{"n", Value::integer(7, Kind::U32)}, {"s", "text"}}));
  const Model model = fit(catalog, {.format = "plain",
                                    .holds = ZT_HOLDS_ATTRIBUTES,
                                    .default_attributes = json(R"({"format":"pt"})")});
  CHECK(to_json(json(*model.attributes["ztconvert.origin"].as_text())) ==
        R"({"version":1,"format":"gguf","json":["n"],"forms":{"n":"u32"},"added":["format"],)"
        R"("keys":["n","s"],"tensors":["b","a"]})");
  CHECK(model.attributes["n"] == Value("7"));

  const Catalog back = restored("plain", {model.tensors[1], model.tensors[0]}, model.attributes);
  CHECK(back.attributes == catalog.attributes);
  CHECK(back.tensors[0].name == "b");
  CHECK(fit(back, {.format = "gguf", .holds = 255}).attributes == catalog.attributes);
}

TEST_CASE("a format's hints reach its own sink, by way of any other") {
  TensorInfo tensor = dense("t", {1}, DType::U8, "t");
  tensor.origin = Value::integer(3, Kind::U16);
  Catalog catalog{.format = "acme", .tensors = {tensor}, .origin = "padding"};
  restore_catalog({}, catalog);

  const Model away = fit(catalog, {.format = "plain", .holds = ZT_HOLDS_ATTRIBUTES});
  CHECK(away.tensors[0].origin.is_null());
  Catalog back = restored("plain", away.tensors, away.attributes);
  back.tensors[0].name = "renamed";

  const Model home = fit(back, {.format = "acme", .holds = ZT_HOLDS_ATTRIBUTES});
  CHECK(home.homecoming);
  CHECK(home.origin == Value("padding"));
  CHECK(home.tensors[0].origin == Value::integer(3, Kind::U16));
  CHECK(home.attributes.size() == 0);
}

TEST_CASE("parts become tensors and come back, or stay apart with a warning") {
  const TensorInfo tensor{
      .name = "w",
      .shape = {2, 2},
      .layout = "acme.q/1",
      .attributes = json(R"({"group":2})"),
      .parts = {make_part("codes", DType::U8, "ab"), make_part("scales", DType::F16, "cdef")}};
  const Model model = fit(restored("zt", {tensor}, Value::map()),
                          {.format = "plain", .holds = ZT_HOLDS_ATTRIBUTES});
  REQUIRE(model.tensors.size() == 2);
  CHECK(model.tensors[1].name == "w.scales");
  CHECK(model.tensors[1].shape == std::vector<std::uint64_t>{2});

  const Source back(restored("plain", model.tensors, model.attributes));
  CHECK(back.tensor("w").info().attributes == tensor.attributes);
  CHECK(bytes_of(back.tensor("w").part("scales")) == "cdef");

  const Workbench bench;
  CHECK(restored("plain", {model.tensors[0]}, model.attributes, bench.context).tensors[0].name ==
        "w.codes");
  CHECK(bench.warnings == mentions("'scales' is missing"));
}

TEST_CASE("a record that cannot be used is a loss, and no obstacle to reading") {
  for (const char* record : {"{", R"({"version":2})"}) {
    const Catalog catalog = restored("plain", {}, Value::map({{"ztconvert.origin", record}}));
    REQUIRE(catalog.losses.size() == 1);
    CHECK(catalog.losses[0].kind == "origin");
  }
}

TEST_CASE("an attachment's name cannot leave the output folder") {
  const Value files = Value::map({{"../escaped", Value::bytes(as_bytes("x"))}});
  const Catalog catalog = restored("zt", {}, Value::map({{"ztconvert.attachments", files}}));
  CHECK(catalog.attachments.empty());
  CHECK(catalog.losses.at(0).what == mentions("../escaped"));
}

}  // namespace
}  // namespace zt::testing
