// What the host does for a vendor's transform.
#include <algorithm>
#include <numeric>

#include "store/folder.hpp"
#include "support/floats.hpp"
#include "zt/sdk/plugin.hpp"

namespace zt::testing {
namespace {

using Shape = std::vector<std::uint64_t>;

struct Call {
  const sdk::Job& job;
  const sdk::Source& source;
  const sdk::Edit& edit;
};

// The body of the transform "script", which each test sets.
std::function<void(const Call&)> script;

void describe(sdk::Plugin& plugin) {
  plugin.add(sdk::Transform{
      .name = "script",
      .options = {{.name = "with", .type = ZT_OPTION_INPUT, .help = "a model", .repeats = true},
                  {.name = "note", .help = "any text"}},
      .apply = [](const sdk::Job& job, const sdk::Source& source, const sdk::Edit& edit) {
        script({job, source, edit});
      }});
}

const zt_plugin* entry(const zt_host* host) { return sdk::enter<describe>(host, "script", "1"); }

struct Scripted : Workbench {
  Scripted() { context.plugins = Plugins({.linked = {entry}}); }

  Source model(std::vector<TensorInfo> tensors) const {
    return Source({.tensors = std::move(tensors)}, context);
  }
};

Source scripted(const Source& source, std::function<void(const Call&)> body, Options options = {}) {
  script = std::move(body);
  return transform(source, {.apply = {{"script", std::move(options)}}});
}

// "out" is the first tensor of `inputs` times `factor`, as f16.
void put_product(const Call& call, const std::vector<sdk::Span>& inputs, float factor) {
  const sdk::TensorHandle input = inputs[0].tensor;
  const auto values = [input, factor](std::uint64_t first, std::span<float> out) {
    input.read_values(first, out);
    std::ranges::transform(out, out.begin(), [=](float value) { return value * factor; });
  };
  const sdk::Tensor result{.name = "out",
                           .shape = input->shape,
                           .parts = {{.dtype = ZT_DTYPE_F16, .length = 2 * input.elements()}}};
  call.edit.put(sdk::compute(call.job, {.tensor = result, .inputs = inputs, .values = values}));
}

constexpr std::uint64_t row = 64;

void put_views(const Call& call) {
  const sdk::TensorHandle a = call.source.find("a");
  const sdk::TensorHandle b = call.source.find("b");
  call.edit.put(sdk::renamed(a, "renamed"));
  call.edit.put(sdk::make_view("reshaped", Shape{2, 2, row}, {{a}}));
  call.edit.put(sdk::make_view("sliced", Shape{2, row}, {{a, row, 2 * row}}));
  call.edit.put(sdk::make_view("joined", Shape{5, row}, {{b, 3 * row}, {a}}));
  call.edit.put(sdk::make_view("stacked", Shape{2, 4, row}, {{a}, {b}}));
  call.edit.put(sdk::reordered_rows(b, Shape{2, 0, 3, 1}));
  call.edit.drop("a");
}

TEST_CASE_FIXTURE(Scripted, "views move whole rows of any layout, and one run stays located") {
  Floats ramp(4 * row);
  std::iota(ramp.begin(), ramp.end(), 1.0F);
  const Source plain = model(
      {f32_tensor("a", {4, row}, ramp), f32_tensor("b", {4, row}, {ramp.rbegin(), ramp.rend()})});
  for (const ProfileChoice& layout :
       {ProfileChoice{"f16"}, ProfileChoice{"gguf.q8_0/1"}, ProfileChoice{"mx"},
        ProfileChoice{"quant_group", {{"group_size", "32"}}}}) {
    INFO(layout.name);
    const Source source = through_zt(transform(plain, {.quantize = {{"*", layout}}}));
    Floats all = floats_of(source, "a");  // rows 0 to 3, and those of b as 4 to 7
    std::ranges::copy(floats_of(source, "b"), std::back_inserter(all));

    const Source viewed = scripted(source, put_views);
    const Source stored = through_zt(viewed);
    CHECK(names_of(viewed) == "b renamed reshaped sliced joined stacked ");
    const auto check = [&](const std::string& name, const Shape& rows, bool located) {
      INFO(name);
      Floats expected;
      for (const std::uint64_t index : rows) {
        std::ranges::copy(std::span(all).subspan(index * row, row), std::back_inserter(expected));
      }
      CHECK(floats_of(viewed, name) == expected);
      CHECK(floats_of(stored, name) == expected);
      CHECK(viewed.tensor(name).layout() == source.tensor("a").layout());
      for (const Part& part : viewed.tensor(name).parts()) {
        CHECK(part.caps().locate == located);
      }
    };
    check("renamed", {0, 1, 2, 3}, true);
    check("reshaped", {0, 1, 2, 3}, true);
    check("sliced", {1, 2}, true);
    check("joined", {7, 0, 1, 2, 3}, false);
    check("stacked", {0, 1, 2, 3, 4, 5, 6, 7}, false);
    check("b", {6, 4, 7, 5}, false);
  }
}

TEST_CASE_FIXTURE(Scripted,
                  "a view that cuts a block, mixes types or misses its shape is refused") {
  const Source source = transform(model({f32_tensor("q", {2, row}, Floats(2 * row, 1)),
                                         f32_tensor("f", {2, row}, Floats(2 * row, 1))}),
                                  {.quantize = {{"q", {"gguf.q8_0/1"}}}});
  const auto refused = [&](const Shape& shape, std::uint64_t first, std::uint64_t of_f) {
    return refusal([&] {
      scripted(source, [&](const Call& call) {
        std::vector<sdk::Span> spans = {{call.source.find("q"), first, row}};
        spans.resize(of_f == 0 ? 1 : 2, {call.source.find("f"), 0, of_f});
        call.edit.put(sdk::make_view("v", shape, spans));
      });
    });
  };
  CHECK(refused({row}, 16, 0).option() == "dequantize");
  CHECK(refused({2, row}, 0, row).what() == mentions("differ in layout or type"));
  CHECK(refused({2, row}, 0, 0).what() == mentions("do not fill its shape"));
  CHECK(refused({row}, 96, 0).kind() == ErrorKind::Plugin);
}

TEST_CASE_FIXTURE(Scripted, "computed values are rounded to their type, under the loss 'range'") {
  const auto times = [&](float factor) {
    return scripted(model({f32_tensor("w", {3}, {1, -2, 1024.5})}), [=](const Call& call) {
      put_product(call, {{call.source.find("w")}}, factor);
    });
  };
  CHECK(bytes_of(times(2), "out") == bytes_of(std::vector<std::uint16_t>{0x4000, 0xc400, 0x6800}));
  CHECK(remedies_of(refusal([&] { save(times(100), "m.zt"); })) == "allow_loss range");
  CHECK(entries().empty());
  context.allowed_losses = {"range"};
  CHECK(save(times(100), "m.zt").losses.at(0).what == mentions("1 finite values of tensor 'out'"));
}

TEST_CASE_FIXTURE(Scripted, "one call computes all the parts of a tensor") {
  const auto parts = [](std::uint64_t first, std::size_t count, void* const* out) {
    auto* letters = static_cast<char*>(out[0]);
    std::iota(letters, letters + count, static_cast<char>('a' + first));
    auto* digits = static_cast<char*>(out[1]);
    std::iota(digits, digits + (count / 2), static_cast<char>('0' + (first / 2)));
  };
  const sdk::Tensor tensor{
      .name = "t",
      .shape = {6},
      .layout = "acme.unknown/1",
      .parts = {{.name = "letters", .length = 6}, {.name = "digits", .length = 3}}};
  const auto computed = [&](std::uint64_t slab) {
    return scripted(model({}), [&](const Call& call) {
      call.edit.put(sdk::compute(
          call.job, {.tensor = tensor, .slab = slab, .slab_bytes = {2, 1}, .parts = parts}));
    });
  };
  const Tensor stored = through_zt(computed(2)).tensor("t");
  CHECK(bytes_of(stored.part("letters")) == "abcdef");
  CHECK(bytes_of(stored.part("digits")) == "012");
  CHECK(refusal([&] { computed(0); }).what() == mentions("a slab of no elements"));
  CHECK(refusal([&] { computed(3); }).what() == mentions("do not fill a part"));
}

TEST_CASE_FIXTURE(Scripted, "the digest of every declared input is checked") {
  TensorInfo corrupt = f32_tensor("corrupt", {2}, {1, 2});
  corrupt.parts[0].digest = "xxh3:0123456789abcdef";
  const Source source = model({f32_tensor("sound", {2}, {1, 2}), corrupt});
  const Source computed = scripted(source, [](const Call& call) {
    put_product(call, {{call.source.find("sound")}, {call.source.find("corrupt")}}, 1);
    call.edit.drop("corrupt");
  });
  const Source sliced = scripted(source, [](const Call& call) {
    call.edit.put(sdk::make_view("half", Shape{1}, {{call.source.find("corrupt"), 1}}));
    call.edit.drop("corrupt");
  });
  for (const Source& result : {computed, sliced}) {
    const Error error = refusal([&] { save(result, "m.zt"); });
    CHECK(error.rule() == "Digest");
    CHECK(error.tensor() == "corrupt");
  }
  CHECK(entries().empty());
}

TEST_CASE_FIXTURE(Scripted, "an option may repeat and name inputs, which no output replaces") {
  save(model({f32_tensor("x", {1}, {7})}), "x.gguf");
  save(model({f32_tensor("y", {1}, {8})}), "y.safetensors");
  const auto gather = [](const Call& call) {
    for (const std::string& other : sdk::names_in(call.job.option("with"))) {
      call.edit.put(sdk::Source::open(call.job, other).tensors().at(0));
    }
  };
  const Source gathered =
      scripted(model({}), gather, {{"with", path("y.safetensors")}, {"with", path("x.gguf")}});
  CHECK(names_of(gathered) == "y x ");
  CHECK(floats_of(gathered, "x") == Floats{7});

  const std::string before = read("x.gguf");
  CHECK(refusal([&] { save(transform(gathered, {.include = {"y"}}), "x.gguf"); }).what() ==
        mentions("is an input"));
  CHECK((read("x.gguf") == before));
  CHECK(refusal([&] { scripted(gathered, gather, {{"note", "a"}, {"note", "b"}}); }).rule() ==
        "Usage");
  CHECK(refusal([&] { scripted(gathered, gather, {{"colour", "red"}}); }).rule() == "Usage");
}

TEST_CASE_FIXTURE(Scripted, "a transform cannot open a path that no option names as an input") {
  save(model({}), "m.zt");
  const auto open_it = [&](const Call& call) { sdk::Source::open(call.job, path("m.zt")); };
  const Error error = refusal([&] { scripted(model({}), open_it, {{"note", path("m.zt")}}); });
  CHECK(error.kind() == ErrorKind::Plugin);
  CHECK(error.what() == mentions("no option names"));
}

TEST_CASE_FIXTURE(Scripted, "a transform edits attributes and attachments, and declares losses") {
  const auto edited = [&] {
    const Catalog catalog{.attributes = Value::map({{"kept", "k"}, {"dropped", "d"}}),
                          .attachments = {{"old.txt", locate_in_memory("old", "old.txt")}}};
    return scripted(Source(catalog, context), [](const Call& call) {
      call.edit.set_attribute("dropped", {});
      call.edit.set_attribute("added", call.source.attributes()["kept"]);
      call.edit.set_attachment(
          "new.txt",
          sdk::Value::text(call.source.attachment(call.job, "old.txt").value_or("") + "er"));
      call.edit.set_attachment("old.txt", {});
      call.edit.add_loss("towers", "the vision tower");
      call.edit.add_loss("notes", "a note", false);
    });
  };
  CHECK(remedies_of(refusal([&] { save(edited(), "m.zt"); })) == "allow_loss towers");
  context.allowed_losses = {"towers"};
  CHECK(save(edited(), "m.zt").losses.size() == 2);
  const Catalog stored = open("m.zt").catalog();
  CHECK(to_json(stored.attributes) == R"({"kept":"k","added":"k"})");
  REQUIRE(stored.attachments.size() == 1);
  CHECK(stored.attachments[0].name == "new.txt");
  CHECK(read_all(stored.attachments[0].location) == "older");

  const auto escape = [](const Call& call) {
    call.edit.set_attachment("../up", sdk::Value::text("x"));
  };
  CHECK(refusal([&] { scripted(model({}), escape); }).what() == mentions("../up"));
  CHECK(refusal([&] {
          scripted(model({}), [](const Call& call) { call.edit.drop("absent"); });
        }).kind() == ErrorKind::NotFound);
}

}  // namespace
}  // namespace zt::testing
