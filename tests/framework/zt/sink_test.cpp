#include "framework/zt/memory_sink.hpp"
#include "zt/verify.hpp"

namespace zt::testing {
namespace {

constexpr std::uint64_t page = 65536;

Model large_model() {
  return {.tensors = {bytes_tensor("d", noise(3000000, 1)), bytes_tensor("b", noise(70000, 2)),
                      bytes_tensor("e", noise(70000, 2)), bytes_tensor("c", ""),
                      bytes_tensor("a", noise(100, 3)), bytes_tensor("f", noise(5, 4))},
          .attributes = quoted("{'k': 1}")};
}

void check_holds(const Source& source, const Model& model) {
  CHECK(source.tensors().size() == model.tensors.size());
  for (const TensorInfo& tensor : model.tensors) {
    CHECK((bytes_of(source.tensor(tensor.name).part()) == read_all(tensor.parts[0].location)));
  }
  CHECK(verify(source, {.deep = true}).checked == model.tensors.size());
}

TEST_CASE("the sink writes the canonical bytes") {
  const auto object = [](const std::string& type, std::uint64_t offset, const std::string& bytes) {
    return "{'layout': 'dense', " + type + ", 'blob': [" + std::to_string(offset) + ", " +
           std::to_string(bytes.size()) + "], 'digest': '" + xxh3_of(bytes) + "'}}}";
  };
  const std::string u8 = ", 'parts': {'data': {'dtype': 'u8'";
  const Image expected{
      cbor_of(quoted("{'objects': {'aa': " + object("'shape': [4]" + u8, page, "same") +
                     ", 'b': " + object("'shape': [0]" + u8, 2 * page, "") +
                     ", 'c': " + object("'shape': [2]" + u8, 2 * page, "xy") + ", 'd': " +
                     object("'shape': [], 'parts': {'data': {'dtype': 'f32'", page, "same") +
                     ", 'e': " + object("'shape': [0]" + u8, 2 * page, "") + "}}")),
      3 * page,
      {{page, "same"}, {2 * page, "xy"}}};
  Model model{.tensors = {bytes_tensor("e", ""), dense("d", {}, DType::F32, "same"),
                          bytes_tensor("c", "xy"), bytes_tensor("b", ""),
                          bytes_tensor("aa", "same")}};
  model.tensors[0].attributes = Value::map();
  MemorySink sink;
  CHECK((sink.run(model) == expected.bytes()));
  CHECK(sink.planned.at(0).size == expected.bytes().size());
}

TEST_CASE("threads and ordered outputs change no byte") {
  for (const std::uint64_t max_shard_size : {0, 200000}) {
    MemorySink sink;
    sink.target.options.max_shard_size = max_shard_size;
    sink.context.threads = 1;
    const std::string first = sink.run(large_model());
    sink.context.threads = 5;
    for (const bool ordered : {false, true}) {
      sink.ordered = ordered;
      CHECK((sink.run(large_model()) == first));
      check_holds(sink.reopen(), large_model());
    }
  }
}

TEST_CASE("another alignment is any multiple of 4096") {
  MemorySink sink;
  sink.target.options.alignment = 12288;
  sink.run(large_model());
  CHECK(entry_of(sink.reopen(), "b").offset == 24576);
  check_holds(sink.reopen(), large_model());
  sink.target.options.alignment = 512;
  CHECK(refusal([&] { sink.run({}); }).what() == mentions("4096"));
}

TEST_CASE("shards keep to their size, but for a blob that is larger") {
  MemorySink sink;
  sink.target = {.options = {.options = {{"shard_digest", "sha256"}},
                             .max_shard_size = (2 * page) + 70000 + 40}};
  sink.run(large_model());
  const std::vector<std::pair<std::string, std::uint64_t>> expected = {
      {"model-00001-of-00003.zt", (2 * page) + 70000 + 40},
      {"model-00002-of-00003.zt", page + 3000000 + 40},
      {"model-00003-of-00003.zt", page + 5 + 40}};
  REQUIRE(sink.files.size() == 4);
  const Source source = sink.reopen();
  for (std::size_t index = 0; index < expected.size(); ++index) {
    const MemoryFile& file = sink.files[index + 1];
    CHECK(std::pair(file.name, file.bytes.size()) == expected[index]);
    CHECK(sink.planned[index + 1].size == expected[index].second);
    CHECK(source.manifest()->shards[index].digest ==
          digest_of(DigestAlgorithm::Sha256, as_bytes(file.bytes)));
  }
  CHECK(sink.files[0].name == "model.zt");
  CHECK(entry_of(source, "e") == entry_of(source, "b"));
}

TEST_CASE("a model that fits its shard size stays one canonical file") {
  MemorySink sink;
  const std::string whole = sink.run(large_model());
  sink.target.options.max_shard_size = whole.size();
  CHECK((sink.run(large_model()) == whole));
}

TEST_CASE("a duplicate is checked although it is not written") {
  for (const std::uint64_t max_shard_size : {0, 1}) {
    MemorySink sink;
    sink.target.options.max_shard_size = max_shard_size;
    Model model{.tensors = {bytes_tensor("a", "same"), bytes_tensor("b", "same")}};
    model.tensors[1].parts[0].digest = xxh3_of("else");
    CHECK(refusal([&] { sink.run(model); }).rule() == "Digest");
    model.tensors[1] = bytes_tensor("b", "same", "bool");
    CHECK(refusal([&] { sink.run(model); }).rule() == "LayoutData");
  }
}

TEST_CASE("what a manifest cannot hold is refused before any file is made") {
  const auto deep = [](std::size_t levels) {
    return quoted("{'deep': " + std::string(levels, '[') + "0" + std::string(levels, ']') + "}");
  };
  TensorInfo nested = bytes_tensor("t", "x");
  nested.attributes = deep(29);
  const std::vector<std::pair<Model, std::string>> cases = {
      {{.tensors = {bytes_tensor("", "x")}}, "Name"},
      {{.tensors = {bytes_tensor("\xff", "x")}}, "Name"},
      {{.tensors = {bytes_tensor(std::string(1025, 'n'), "x")}}, "Name"},
      {{.attributes = Value::map({{"", "empty key"}})}, "Name"},
      {{.attributes = deep(31)}, "CborDepth"},
      {{.tensors = {nested}}, "CborDepth"},
      {{.tensors = {dense("t", std::vector<std::uint64_t>(65, 1), DType::U8, "x")}}, "Shape"},
      {{.tensors = {dense("t", {1ULL << 40, 1ULL << 40, 0}, DType::U8, "")}}, "Shape"},
  };
  MemorySink sink;
  for (const auto& bad : cases) {
    const Error error = refusal([&] { sink.run(bad.first); });
    CHECK(error.kind() == ErrorKind::Unsupported);
    CHECK(error.rule() == bad.second);
    CHECK(sink.files.empty());
  }
  nested.attributes = deep(28);
  sink.run({.tensors = {nested}, .attributes = deep(30)});
  CHECK(sink.reopen().catalog().attributes.equivalent(deep(30)));
}

TEST_CASE("a name that is not NFC is kept, with a warning") {
  MemorySink sink;
  std::string warnings;
  sink.context.warn = [&](std::string_view text) { warnings += text; };
  sink.run({.tensors = {bytes_tensor("e\u0301", "x")}});
  CHECK(warnings.c_str() == mentions("not canonical"));
  CHECK(sink.reopen().find("e\u0301"));
}

}  // namespace
}  // namespace zt::testing
