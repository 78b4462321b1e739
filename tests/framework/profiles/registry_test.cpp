// One suite over every profile of the registry, with the code of the plugins that were built.
#include <algorithm>
#include <filesystem>
#include <fstream>
#include <sstream>

#include "kit/tool/self_test.hpp"
#include "kit/tool/self_test/known_answers.hpp"
#include "profiles/profile.hpp"
#include "support/testing.hpp"

namespace zt {
namespace {

TEST_CASE("every profile gives its known answers and keeps the interface's contracts") {
  const Context context;
  for (const std::string& id : Vocabulary().ids()) {
    for (const ProfileFinding& finding : test_profile(context, id)) {
      INFO(id, ": ", finding.check);
      CHECK(finding.failure == "");
    }
  }
}

TEST_CASE("every entry is embedded, is named for its id, and has a summary and a vector") {
  const Vocabulary vocabulary;
  std::size_t entries = 0;
  for (const auto& file : std::filesystem::recursive_directory_iterator(ZT_REGISTRY_DIR)) {
    if (file.path().extension() != ".textproto") {
      continue;
    }
    std::ostringstream text;
    text << std::ifstream(file.path()).rdbuf();
    const Descriptor descriptor = parse_descriptor(text.str());
    INFO(descriptor.id);
    std::string name = descriptor.id;
    std::ranges::replace(name, '/', '-');
    CHECK(file.path().stem().string() == name);
    const Value described = vocabulary.describe(descriptor.id);
    CHECK(file.path().parent_path().filename().string() ==
          std::string(described["kind"].as_text().value_or("")) + "s");
    CHECK(described["summary"] != Value(""));
    // A complex number has no real value to know.
    CHECK(known_answers(descriptor).empty() == descriptor.id.starts_with("complex"));
    ++entries;
  }
  CHECK(entries == vocabulary.ids().size());
}

TEST_CASE("an alias leads to all that a format's plugin needs") {
  const Vocabulary vocabulary;
  CHECK(
      to_json(vocabulary.describe_alias("gguf", "12")) ==
      R"({"id":"gguf.q4_k/1","kind":"layout","summary":"ggml's q4_k blocks, as GGUF stores them",)"
      R"("aliases":{"gguf":"12"},"block_elements":256,)"
      R"("parts":[{"name":"data","dtype":"u8","type":null,"block_bytes":144}],)"
      R"("attributes":{"elems_per_block":256,"block_bytes":144}})");
  const Value complex = vocabulary.describe_alias("safetensors", "C64");
  CHECK(complex["id"] == Value("complex64"));
  CHECK(complex["dtype"] == Value("f32"));
  CHECK(complex["bits"].as_unsigned() == 64);
  CHECK(vocabulary.describe_alias("gguf", "4").is_null());
  CHECK(vocabulary.describe("nobody.q4/1").is_null());
}

}  // namespace
}  // namespace zt
