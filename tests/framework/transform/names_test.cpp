#include "support/testing.hpp"
#include "zt/transform.hpp"

namespace zt::testing {
namespace {

using Names = std::vector<std::string>;

// Each tensor's bytes are its first name.
Source model(const Names& names) {
  Catalog catalog{.path = "m.zt"};
  for (const auto& name : names) {
    catalog.tensors.push_back(dense(name, {name.size()}, DType::U8, name));
  }
  return Source(catalog);
}

Names names_after(const Transforms& transforms) {
  const Source edited = transform(model({"out", "blk.1.w", "blk.0.w", "blk.0/b"}), transforms);
  Names names;
  for (const TensorInfo& tensor : edited.catalog().tensors) {
    names.push_back(tensor.name);
  }
  return names;
}

TEST_CASE("selection keeps the file's order, and exclusion wins") {
  CHECK(names_after({.include = {"blk.0*", "out"}}) == Names{"out", "blk.0.w", "blk.0/b"});
  CHECK(names_after({.include = {"blk*"}, .exclude = {"*.1.*"}}) == Names{"blk.0.w", "blk.0/b"});
  CHECK(names_after({.exclude = {"*"}}).empty());
}

TEST_CASE("a pattern that matches nothing is refused by name") {
  for (const Transforms& transforms :
       {Transforms{.include = {"out", "blk.7"}}, Transforms{.exclude = {"blk.7"}},
        Transforms{.rename = {{"blk.7", "x"}}}}) {
    const Error error = refusal([&] { names_after(transforms); });
    CHECK(error.what() == mentions("'blk.7' matches no tensor"));
    CHECK(error.path() == "m.zt");
    CHECK(error.rule().empty());
  }
}

TEST_CASE("renaming follows selection, rule after rule, at every match") {
  CHECK(names_after({.include = {"blk.?.w"},
                     .rename = {{R"(^blk\.(\d+))", "layers.$1"}, {R"(\.)", "_"}}}) ==
        Names{"layers_1_w", "layers_0_w"});
}

TEST_CASE("a regex that takes a whole name does not match again at its end") {
  const auto out = [](const char* pattern, const char* text) {
    return names_after({.include = {"out"}, .rename = {{pattern, text}}}).at(0);
  };
  CHECK(out("(.*)", "model.$1") == "model.out");
  CHECK(out(".*", "x") == "x");
  CHECK(out("t?$", "T") == "ouT");
  CHECK(out("^", "a.") == "a.out");
  CHECK(out("$", ".z") == "out.z");
  CHECK(out("u*", "-") == "-o-t-");
}

TEST_CASE("two tensors can swap names") {
  const Source swapped =
      transform(model({"a", "b"}), {.rename = {{"^a$", "t"}, {"^b$", "a"}, {"^t$", "b"}}});
  CHECK(bytes_of(swapped.tensor("a").part()) == "b");
}

TEST_CASE("a collision names both tensors, and no tensor loses its name") {
  CHECK(refusal([] { names_after({.rename = {{R"(\d)", "N"}}}); }).what() ==
        mentions("'blk.1.w' and 'blk.0.w'"));
  CHECK(refusal([] { names_after({.rename = {{"^out$", ""}}}); }).what() == mentions("'out'"));
}

TEST_CASE("a bad regex or group is refused without a source") {
  for (const RenameRule& rule :
       {RenameRule{"(", "x"}, RenameRule{"(a)", "$2"}, RenameRule{std::string(50'000, '('), "x"}}) {
    CHECK(refusal([&] { validate({.rename = {rule}}); }).rule() == "Usage");
  }
  CHECK_NOTHROW(validate({.rename = {{"a", "$$2$"}}}));
}

TEST_CASE("a long name does not overflow the stack") {
  const Transforms transforms{.rename = {{"^((a)|b)+$", "short"}}};
  CHECK(transform(model({std::string(1024, 'a')}), transforms).find("short"));
  CHECK(refusal([&] { transform(model({std::string(1 << 20, 'a')}), transforms); }).kind() ==
        ErrorKind::LimitExceeded);
}

}  // namespace
}  // namespace zt::testing
