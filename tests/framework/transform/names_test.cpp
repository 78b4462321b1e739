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
  CHECK(transform(model({std::string(5000, 'a')}), transforms).find("short"));
  CHECK(refusal([&] { transform(model({std::string(1 << 20, 'a')}), transforms); }).kind() ==
        ErrorKind::LimitExceeded);
}

TEST_CASE("a regex that would backtrack without end is refused") {
  const Error error = refusal(
      [] { transform(model({std::string(60, 'a') + "!"}), {.rename = {{"^(a+)+$", "x"}}}); });
  CHECK(error.kind() == ErrorKind::LimitExceeded);
  CHECK(error.what() == mentions("'^(a+)+$' backtracks too much"));
}

TEST_CASE("patterns and replacements are ECMAScript's, where Perl's differ") {
  const auto renamed = [](const char* name, const char* pattern, const char* text) {
    return transform(model({name}), {.rename = {{pattern, text}}}).catalog().tensors[0].name;
  };
  CHECK(renamed("a\nb", "^|$", "-") == "-a\nb-");
  CHECK(renamed("a\nb", ".+", "x") == "x\nx");
  CHECK(renamed("<a>", R"(\<\u0061[\>])", "b") == "b");
  CHECK(renamed("\\u0061", R"(\\u0061)", "b") == "b");
  CHECK(renamed("abc", "b", "[$`$&$'$$]") == "a[abc$]c");
  CHECK(renamed("abc", "(b)", R"($10\n${1}$+$)") == R"(ab0\n${1}$+$c)");
  CHECK(renamed("abcdefghij", "(.)(.)(.)(.)(.)(.)(.)(.)(.)(.)", "$10$01") == "ja");
}

}  // namespace
}  // namespace zt::testing
