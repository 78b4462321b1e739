// What -o keep=true leaves of the root's attributes.
#include "fixture.hpp"
#include "icechunk/mapping/root_merge.hpp"
#include "store/folder.hpp"
#include "support/workbench.hpp"

namespace zt::icechunk::test {
namespace {

using testing::dense;
using testing::Workbench;

Source commit(const Workbench& bench, const Catalog& catalog, bool origin = true) {
  bench.save(Source(catalog), "repo",
             {.format = "icechunk", .options = {{"keep", "true"}}, .origin = origin});
  return bench.open("repo");
}

Catalog with_files(const std::map<std::string, std::string>& files) {
  Catalog catalog;
  for (const auto& [name, bytes] : files) {
    catalog.attachments.push_back({name, locate_in_memory(bytes, name)});
  }
  return catalog;
}

TEST_CASE("keep merges attachments by name") {
  const Workbench bench;
  commit(bench, with_files({{"config.json", "old"}, {"tokenizer.json", "words"}}));
  commit(bench, with_files({{"adapter_config.json", "rank"}, {"config.json", "new"}}));
  const Source stored = commit(bench, {});
  std::string found;
  for (const auto& [name, location] : stored.catalog().attachments) {
    found += name + "=" + read_all(location) + " ";
  }
  CHECK(found == "adapter_config.json=rank config.json=new tokenizer.json=words ");
}

TEST_CASE("what is kept has its exact type, and what is replaced has the new one") {
  const Value u8 = Value::from_bits(Value::Kind::U8, 7);
  const Value i16 = Value::from_bits(Value::Kind::I16, 7);
  const Value plain = Value::integer(7);
  Catalog first{.attributes = Value::map({{"kept", u8}, {"replaced", u8}})};
  first.tensors = {dense("kept", {1}, DType::U8, "k"), dense("replaced", {1}, DType::U8, "r")};
  for (TensorInfo& tensor : first.tensors) {
    tensor.attributes = Value::map({{"n", u8}});
  }
  for (const bool origin : {true, false}) {
    Catalog second{.attributes = Value::map({{"replaced", plain}, {"new", i16}})};
    second.tensors = {first.tensors[1]};
    second.tensors[0].attributes = Value::map({{"n", plain}});
    const Workbench bench;
    commit(bench, first);
    const Source stored = commit(bench, second, origin);
    const Catalog& both = stored.catalog();
    CHECK(both.attributes["kept"].kind() == Value::Kind::U8);
    CHECK(both.attributes["replaced"].kind() == Value::Kind::Integer);
    CHECK(both.attributes["new"].kind() == (origin ? Value::Kind::I16 : Value::Kind::Integer));
    CHECK(both.tensors.at(0).attributes["n"].kind() == Value::Kind::U8);
    CHECK(both.tensors.at(1).attributes["n"].kind() == Value::Kind::Integer);
  }
}

TEST_CASE("a record that was copied from Safetensors still explains its JSON and its splits") {
  const Host host;
  const sdk::Value record =
      host.json(R"({"version": 1, "json": ["a", "b"], "splits": [{"name": "v"}, {"name": "w"}]})");
  const sdk::Value branch =
      sdk::Value::map({{"a", sdk::Value::text("[1]")},
                       {"b", sdk::Value::text("[2]")},
                       {"ztconvert.origin", sdk::Value::text(record.to_json())}});
  const sdk::Value model = host.json(R"({"b": "[3]", "ztconvert.origin": {"version": 1}})");
  const MergedRoot root = merge_root_attributes(host.job(), branch, model, {"w"}, true);
  CHECK((host.json(root.attributes["ztconvert.origin"].as_text()) ==
         host.json(R"({"version": 1, "json": ["a"], "splits": [{"name": "v"}]})")));
}

TEST_CASE("the branch's record goes once nothing that it describes is kept") {
  const Host host;
  const sdk::Value branch = host.json(R"({"a": 1, "ztconvert.origin": {"version": 1}})");
  const sdk::Value model = host.json(R"({"a": 2})");
  CHECK((merge_root_attributes(host.job(), branch, model, {}, false).attributes == model));
}

TEST_CASE("a record or attachments that cannot be merged are reported as dropped") {
  const Host host;
  const sdk::Value branch =
      host.json(R"({"ztconvert.attachments": 5, "ztconvert.origin": {"version": 2}})");
  const sdk::Value model =
      host.json(R"({"ztconvert.attachments": {}, "ztconvert.origin": {"version": 1}})");
  CHECK(merge_root_attributes(host.job(), branch, model, {}, true).dropped.size() == 2);
  const MergedRoot untouched = merge_root_attributes(host.job(), branch, host.json("{}"), {}, true);
  CHECK((untouched.dropped.empty() && untouched.attributes == branch));
}

}  // namespace
}  // namespace zt::icechunk::test
