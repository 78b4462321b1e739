#include <map>

#include "store/folder.hpp"
#include "support/testing.hpp"

namespace zt::testing {
namespace {

Catalog input(const std::string& name) {
  return {.format = "gguf",
          .path = name + ".gguf",
          .tensors = {dense(name, {1}, DType::U8, name)},
          .attributes = Value::map({{"shared", Value::integer(1, Value::Kind::U8)}, {name, name}}),
          .attachments = {{"config.json", locate_in_memory("{}", "config.json")}},
          .losses = {{"graph", "the graph"}},
          .origin = Value::map({{"format", "gguf"}, {"formats", Value::map({{"gguf", name}})}})};
}

Source merged(const Catalog& a, const Catalog& b) {
  return Source::merge(std::vector{Source(a), Source(b)});
}

TEST_CASE("a merge has each tensor, attribute, attachment and loss once") {
  Catalog second = input("a");
  second.attributes = Value::map({{"shared", Value::integer(1, Value::Kind::U32)}, {"a", "a"}});
  const Source source = merged(input("b"), second);
  CHECK(source.catalog().kind == SourceKind::Merged);
  CHECK(source.catalog().tensors.at(0).name == "b");
  CHECK(bytes_of(source.tensor("a").part()) == "a");
  CHECK(to_json(source.catalog().attributes) == R"({"shared":1,"b":"b","a":"a"})");
  CHECK(source.catalog().attachments.size() == 1);
  CHECK(source.catalog().losses.size() == 1);
}

TEST_CASE("a merge keeps no hint about one input's files") {
  Catalog second = input("b");
  second.tensors[0].origin = Value::map({{"gguf", "shard 2"}});
  const Source source = merged(input("a"), second);
  CHECK(source.catalog().origin == Value::map({{"format", "gguf"}}));
  CHECK(source.tensor("b").info().origin.is_null());
  second.origin = Value::map({{"format", "safetensors"}});
  CHECK(merged(input("a"), second).catalog().origin.is_null());
}

TEST_CASE("a conflict names the item and both inputs") {
  std::map<std::string, Catalog> seconds = {
      {"'a'", input("b")}, {"'shared'", input("b")}, {"'config.json'", input("b")}};
  seconds["'a'"].tensors[0].name = "a";
  seconds["'shared'"].attributes = Value::map({{"shared", "1"}});
  seconds["'config.json'"].attachments[0].location = locate_in_memory("[]", "config.json");
  for (const auto& second : seconds) {
    const Error error = refusal([&] { merged(input("a"), second.second); });
    CHECK(error.what() == mentions(second.first));
    CHECK(error.what() == mentions("a.gguf and b.gguf"));
  }
}

TEST_CASE("one split that is named by each of its parts counts once") {
  const Scratch scratch;
  const auto opened_by = [&](const std::string& part) {
    Catalog catalog = input("a");
    catalog.path = part;
    catalog.files = {Store::open(scratch.path("1")), Store::open(scratch.path("2"))};
    return catalog;
  };
  scratch.write("1", "x");
  scratch.write("2", "y");
  CHECK(merged(opened_by("1"), opened_by("2")).tensors().size() == 1);
  CHECK(refusal([&] { merged(input("a"), input("a")); }).tensor() == "a");
}

}  // namespace
}  // namespace zt::testing
