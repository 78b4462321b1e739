// Descriptors, claims on ids and aliases, and short names.

#include "profiles/profile.hpp"
#include "support/testing.hpp"

namespace zt {
namespace {

using testing::mentions;
using testing::refusal;

std::string layout(const std::string& id, const std::string& more = {}) {
  return "id: '" + id + "' layout { block_elements: 8 parts { name: 'data' block_bytes: 4 } } " +
         more;
}

void add(Vocabulary& vocabulary, Entry one) { add_profiles(vocabulary, {&one, 1}); }

Entry described(const std::string& descriptor, std::string file = {}, bool chosen = false) {
  return {.file = std::move(file),
          .chosen = chosen,
          .summary = Value::map({{"descriptor", descriptor}})};
}

void add_text(Vocabulary& vocabulary, const std::string& descriptor) {
  add(vocabulary, described(descriptor, "test.textproto"));
}

Entry code_for(std::string id, std::string file, bool chosen = false) {
  const auto load = [] {
    FAIL("the code was loaded");
    return nullptr;
  };
  return {.name = std::move(id),
          .file = std::move(file),
          .chosen = chosen,
          .kind = PluginKind::Layout,
          .slots = load};
}

std::string last_coder(const Vocabulary& vocabulary, std::string_view id) {
  const auto& code = require_profile(vocabulary, PluginKind::Layout, id).code;
  return code.empty() ? "none" : code.back()->file;
}

TEST_CASE("adding to a copy leaves the original as it was") {
  const Vocabulary original;
  Vocabulary copy = original;
  add_text(copy, layout("acme.q4/1"));
  CHECK(copy.describe("acme.q4/1")["block_elements"].as_unsigned() == 8);
  CHECK(original.describe("acme.q4/1").is_null());
  CHECK(Vocabulary().describe("acme.q4/1").is_null());
}

TEST_CASE(
    "a descriptor may have a byte order mark and any line ends, and one in UTF-16 is told so") {
  Vocabulary vocabulary;
  add_text(vocabulary, "\xef\xbb\xbf# one\r\n# two\r" + layout("acme.q4/1"));
  CHECK(vocabulary.describe("acme.q4/1")["block_elements"].as_unsigned() == 8);
  CHECK(refusal([&] { add_text(vocabulary, "\xff\xfei"); }).what() == mentions("save it as UTF-8"));
}

TEST_CASE("an unknown field is ignored, but an unknown required feature is refused by name") {
  Vocabulary vocabulary;
  add_text(vocabulary,
           layout("acme.a/1", "colour: 'red' sizes: [1, 2] later { deep { x: -1.5 } }"));
  CHECK(vocabulary.describe("acme.a/1").is_map());
  const Error error =
      refusal([&] { add_text(vocabulary, layout("acme.b/1", "required_features: 'z'")); });
  CHECK(error.kind() == ErrorKind::Unsupported);
  CHECK(error.what() == mentions("feature 'z'"));
}

TEST_CASE("a descriptor that cannot be relied on is refused, saying why") {
  std::string nested;
  for (int i = 0; i < 10'000; ++i) {
    nested += "x {";
  }
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"id: 'a.b/1'\nlayout {", "line 2"},
      {nested, "text format"},
      {"layout { parts { name: 'a' } }", "no id"},
      {"id: 'a.b/1'", "needs a layout, a type or an encoding"},
      {layout("q4"), "vendor.name/1"},
      {layout("acme.q4"), "vendor.name/1"},
      {layout("acme.q4/one"), "vendor.name/1"},
      {layout("dense"), "vendor.name/1"},
      {"id: 'a.b/1' layout {}", "at least one part"},
      {"id: 'a.b/1' layout { parts { name: 'a' } parts { name: 'a' } }", "declared twice"},
      {"id: 'a.b/1' layout { parts { name: 'a' dtype: 'u7' } }", "'u7'"},
      {"id: 'a.b/1' layout { parts { name: 'a' block_bytes: 2 } }", "block_elements"},
      {"id: 'a.b/1' layout { block_elements: 2 parts { name: 'a' block_bytes: 0 } }", "from 1"},
      {"id: 'a.b/1' layout { parts { name: 'a' per_index_in: 'b' } }", "required part"},
      {"id: 'a.b/1' type { dtype: 'u8' }", "bits"},
  };
  for (const auto& [text, words] : cases) {
    Vocabulary vocabulary;
    const Error error = refusal([&, &text = text] { add_text(vocabulary, text); });
    CHECK(error.kind() == ErrorKind::Plugin);
    CHECK(error.what() == mentions(words));
  }
}

TEST_CASE("two files that claim one id, alias or profile's code are both named") {
  Vocabulary vocabulary;
  const std::string alias = "aliases { format: 'gguf' name: '900' }";
  add(vocabulary, described(layout("acme.q4/1", alias), "first.so"));
  add(vocabulary, code_for("gguf.q4_0/1", "first.so"));
  for (const Entry& rival : {described(layout("acme.q4/1")), described(layout("other.q4/1", alias)),
                             code_for("gguf.q4_0/1", "")}) {
    Entry second = rival;
    second.file = "second.so";
    CHECK(refusal([&] { add(vocabulary, second); }).what() == mentions("first.so and second.so"));
  }
}

TEST_CASE("a plugin's entries are added all or none") {
  Vocabulary vocabulary;
  const std::vector<Entry> entries = {described(layout("acme.q4/1"), "a.so"),
                                      code_for("acme.missing/1", "a.so")};
  CHECK(refusal([&] { add_profiles(vocabulary, entries); }).what() == mentions("acme.missing/1"));
  CHECK(vocabulary.describe("acme.q4/1").is_null());
  CHECK(refusal([&] { add(vocabulary, code_for("bool", "a.so")); }).what() == mentions("kind"));
}

TEST_CASE("an override wins whether it comes first or last") {
  for (const bool first : {true, false}) {
    Vocabulary vocabulary;
    add(vocabulary, code_for("gguf.q4_0/1", first ? "mine.so" : "ggml.so", first));
    add(vocabulary, code_for("gguf.q4_0/1", first ? "ggml.so" : "mine.so", !first));
    CHECK(last_coder(vocabulary, "gguf.q4_0/1") == "mine.so");
  }
}

TEST_CASE("code for a descriptor is not used under one that overrides it") {
  Vocabulary vocabulary;
  add(vocabulary, described(layout("gguf.q4_0/1"), "mine", true));
  add(vocabulary, code_for("gguf.q4_0/1", "ggml.so"));
  CHECK(last_coder(vocabulary, "gguf.q4_0/1") == "none");
}

TEST_CASE("a fork takes over a ggml type id, which its old owner then lacks") {
  Vocabulary vocabulary;
  const std::string fork = layout("fork.i2/1", "aliases { format: 'gguf' name: '42' }");
  add(vocabulary, described(fork, "fork.textproto", true));
  CHECK(vocabulary.describe_alias("gguf", "42")["id"] == Value("fork.i2/1"));
  CHECK(vocabulary.describe("gguf.q2_0/1")["aliases"].size() == 0);
}

TEST_CASE("a short name finds ours first, and is otherwise unambiguous") {
  Vocabulary vocabulary;
  for (const char* id : {"acme.q4_k/1", "acme.nf4/1", "acme.tile/1", "acme.tile/2"}) {
    add_text(vocabulary, layout(id));
  }
  Vocabulary::Impl::edit(vocabulary).search_note = "searched /plugins";
  const auto choose = [&](std::string_view name, PluginKind kind = PluginKind::Layout) {
    return choose_profile(vocabulary, kind, name).id();
  };
  CHECK(choose("q4_k") == "gguf.q4_k/1");
  CHECK(choose("Q4_K") == "gguf.q4_k/1");
  CHECK(choose("acme.q4_k") == "acme.q4_k/1");
  CHECK(choose("nf4") == "acme.nf4/1");
  CHECK(choose("tile/2") == "acme.tile/2");
  CHECK(choose("zstd", PluginKind::Encoding) == "zt.zstd-seekable/1");
  CHECK(refusal([&] { choose("tile"); }).what() == mentions("acme.tile/1 or acme.tile/2"));
  CHECK(refusal([&] { choose("q4"); }).what() == mentions("searched /plugins"));
  CHECK(refusal([&] { choose("planes"); }).option() == "encode");
  CHECK(refusal([&] { choose("mx", PluginKind::Encoding); }).option() == "quantize");
}

}  // namespace
}  // namespace zt
