// Steps and formulas, through a descriptor with one rule. The expected order is worked out from the
// indices. tests/interop/test_runtimes.py runs the real families.
#include <numeric>

#include "support/floats.hpp"

namespace zt::testing {
namespace {

using Shape = std::vector<std::uint64_t>;

Floats counting(const Shape& shape) {
  Floats values(std::reduce(shape.begin(), shape.end(), std::uint64_t{1}, std::multiplies()));
  std::iota(values.begin(), values.end(), 0);
  return values;
}

struct Family : Workbench {
  // Converts a model whose tensor "w" counts up from zero. `more` is the rest of the descriptor.
  Source converted(const Shape& shape, const std::string& more) {
    write("toy.architecture", R"(
      model_types: "toy" class_name: "Toy" architecture: "toy"
      settings { name: "num_hidden_layers" key: "block_count" }
      tensors { transformers: "embed" gguf: "token_embd.weight" shape: "6, 2" })" +
                                  more);
    context.plugins = Plugins({.files = {path("toy.architecture")}});
    write("hub/config.json", R"({"model_type": "toy", "num_hidden_layers": 4, "list": [5, 7]})");
    write("hub/vocab.txt", "[PAD]\n[UNK]\n[CLS]\n[SEP]\n[MASK]\nword\n");
    const std::vector tensors{f32_tensor("embed", {6, 2}, counting({6, 2})),
                              f32_tensor("w", shape, counting(shape))};
    save(Source({.tensors = tensors}, context), "hub/model.safetensors");
    save(transform_for(open("hub"), {}, path("m.gguf")), "m.gguf");
    return open("m.gguf");
  }

  // `source_of` gives, for each element of the GGUF's "a", its position in "w".
  template <class SourceOf>
  void check(const Shape& shape, const std::string& rule, const SourceOf& source_of) {
    const Source gguf = converted(shape, "tensors { transformers: 'w' " + rule + " }");
    const Floats found = floats_of(gguf, "a");
    Floats expected(found.size());
    for (std::size_t i = 0; i < found.size(); ++i) {
      expected[i] = static_cast<float>(source_of(i));
    }
    CHECK((found == expected));
    CHECK((floats_of(transform(gguf, {.runtime = {"transformers"}}), "w") == counting(shape)));
  }

  double value_of(const std::string& formula) {
    const Source gguf = converted({1}, R"(drops: "w" settings { name: "list" }
      settings { key: "x" type: REAL value: ")" +
                                           formula + "\" }");
    return gguf.attribute("toy.x").as_double().value();
  }
};

TEST_CASE_FIXTURE(Family, "a transposed stack comes back, also where a matrix spans tiles") {
  check({3, 5, 7}, "gguf: 'a' shape: '3, 5, 7' steps { transpose: true }",
        [](std::size_t i) { return (i / 35 * 35) + (i % 5 * 7) + (i % 35 / 5); });
  constexpr std::size_t size = 1100 * 1001;
  check({2, 1100, 1001}, "gguf: 'a' shape: '2, 1100, 1001' steps { transpose: true }",
        [](std::size_t i) { return (i / size * size) + (i % 1100 * 1001) + (i % size / 1100); });
}

TEST_CASE_FIXTURE(Family, "rows are swapped within their groups, whether they are short or long") {
  for (const std::size_t row : {3, 20000}) {
    const std::string shape = "shape: '12, " + std::to_string(row) + "'";
    check({12, row}, "gguf: 'a' steps { groups: '2' swap: '2, 3' } " + shape, [row](std::size_t i) {
      constexpr std::size_t order[] = {0, 3, 1, 4, 2, 5, 6, 9, 7, 10, 8, 11};
      return (order[i / row] * row) + (i % row);
    });
  }
}

TEST_CASE_FIXTURE(Family, "a split takes its share of every group, and is interleaved again") {
  for (const std::size_t row : {3, 20000}) {
    const std::string shape = "shape: '6, " + std::to_string(row) + "'";
    check({6, row}, "gguf: 'b a' steps { groups: '2' split: '1, 2' } " + shape,
          [row](std::size_t i) {
            constexpr std::size_t order[] = {1, 2, 4, 5};
            return (order[i / row] * row) + (i % row);
          });
  }
}

TEST_CASE_FIXTURE(Family, "formulas have the precedence and the functions of the manual") {
  CHECK(value_of("1 + 2 * 3 - 7 % 4 / 2") == 5.5);
  CHECK(value_of("0 || 2 && 3") == 3);
  CHECK(value_of("!0 == true ? floor(2.5) + ceil(2.5) + sqrt(16) : unknown") == 9);
  CHECK(value_of("index(list, 7) + index(list, 8) + (contains(list, 5) ? list[1] : 0)") == 10);
  CHECK(value_of("each_layer(layer * 2)[3] + layers_where(layer % 2)[1]") == 9);
  CHECK(std::string(refusal([&] { value_of("1 + 'one'"); }).what()) == mentions("needs a number"));
  CHECK(std::string(refusal([&] { value_of(std::string(999, '(')); }).what()) ==
        mentions("too deeply"));
}

}  // namespace
}  // namespace zt::testing
