#include <cstdio>

#include "craft.hpp"

namespace zt::testing {
namespace {

constexpr const char* first = "model-00001-of-00002.safetensors";
constexpr const char* second = "model-00002-of-00002.safetensors";
constexpr const char* index_name = "model.safetensors.index.json";

// As Transformers writes it.
constexpr const char* usual_index = R"({
  "metadata": {
    "total_size": 6
  },
  "weight_map": {
    "a": "model-00002-of-00002.safetensors",
    "b": "model-00001-of-00002.safetensors",
    "c": "model-00002-of-00002.safetensors"
  }
}
)";

std::string replace_all(std::string text, const std::string& old, const std::string& with) {
  for (auto at = text.find(old); at != std::string::npos; at = text.find(old, at + with.size())) {
    text.replace(at, old.size(), with);
  }
  return text;
}

struct Sharded : Workbench {
  Sharded() {
    put(first, letters("b"));
    put(second, letters("ac"));
    put(index_name, usual_index);
  }
  void put(const std::string& name, const std::string& bytes) const { write("m/" + name, bytes); }
  void drop(const std::string& name) const { std::remove(path("m/" + name).c_str()); }

  void check_comes_back() {
    put("config.json", "{}");
    save(through_zt(open("m")), "back/", {.format = "safetensors"});
    CHECK(files_in("back/") == files_in("m/"));
  }
};

TEST_CASE_FIXTURE(Sharded, "a folder of Transformers' comes back") { check_comes_back(); }

TEST_CASE_FIXTURE(Sharded, "an index saved on Windows comes back") {
  put(index_name, "\xEF\xBB\xBF" + replace_all(usual_index, "\n", "\r\n"));
  check_comes_back();
}

TEST_CASE_FIXTURE(Sharded, "an unsorted index that misstates its total comes back") {
  put(index_name, R"({"weight_map": {"c": "model-00002-of-00002.safetensors", )"
                  R"("b": "model-00001-of-00002.safetensors", )"
                  R"("a": "model-00002-of-00002.safetensors"}, )"
                  R"("metadata": {"total_size": 999.0, "total_parameters": 6, "by": "é"}})");
  check_comes_back();
}

TEST_CASE_FIXTURE(Sharded, "each shard's own metadata comes back") {
  put(first, letters("b", R"({"shard":"1","format":"pt"})"));
  put(second, letters("ca", R"({"only":"here","shard":"2"})"));
  check_comes_back();
}

TEST_CASE_FIXTURE(Sharded, "shards with names of their own come back") {
  drop(second);
  put("extra.safetensors", letters("ac"));
  put(index_name, replace_all(usual_index, second, "extra.safetensors"));
  check_comes_back();
}

TEST_CASE_FIXTURE(Sharded, "shards without an index come back without one") {
  drop(index_name);
  check_comes_back();
}

TEST_CASE_FIXTURE(Sharded, "a file name merges the shards, and a size limit cuts them again") {
  save(open(std::string("m/") + index_name), "whole.safetensors");
  CHECK(read("whole.safetensors") == letters("bac"));
  save(open("whole.safetensors"), "out/", {.format = "safetensors", .max_shard_size = 5});
  CHECK(files_in("out/") ==
        std::map<std::string, std::string>{
            {first, letters("ba")},
            {second, letters("c")},
            {index_name, replace_all(usual_index, "a\": \"model-00002", "a\": \"model-00001")}});
}

TEST_CASE_FIXTURE(Sharded, "shards that become one file take the index's name") {
  const std::string odd = "model.safetensors-00001-of-00002.safetensors";
  drop(first);
  put(odd, letters("b"));
  put(index_name, replace_all(usual_index, first, odd));
  save(open("m"), "out/", {.format = "safetensors", .max_shard_size = 100});
  CHECK(files_in("out/") ==
        std::map<std::string, std::string>{{"model.safetensors", letters("acb")}});
}

TEST_CASE_FIXTURE(Sharded, "merging leaves no tensor misaligned") {
  put(second, padded(R"({"__metadata__":{"format":"pt"},)"
                     R"("a":{"dtype":"F32","shape":[],"data_offsets":[0,4]},)"
                     R"("c":{"dtype":"U8","shape":[],"data_offsets":[4,5]}})",
                     "aaaac"));
  const Source files[] = {open(std::string("m/") + first), open(std::string("m/") + second)};
  for (const Source& source : {open("m"), Source::merge(files)}) {
    save(source, "whole.safetensors");
    CHECK(read("whole.safetensors").ends_with("aaaabbc"));
  }
}

TEST_CASE_FIXTURE(Workbench, "new shards repeat the format, but not any amount of metadata") {
  std::string metadata = "{";
  for (int key = 0; key < 100; ++key) {
    metadata += "\"" + std::to_string(key) + "\":\"" + std::string(1000, 'v') + "\",";
  }
  const Source source = open_bytes("m.safetensors", letters("ab", metadata + R"("format":"pt"})"));
  save(source, "out/", {.format = "safetensors", .max_shard_size = 2});
  const std::string later = std::string("out/") + second;
  CHECK(read(later).size() < 20'000);
  CHECK(open(later).attribute("format") == "pt");
  CHECK(open("out").catalog().attributes == source.catalog().attributes);
}

TEST_CASE_FIXTURE(Sharded, "the index follows an edit") {
  save(transform(open("m"), {.exclude = {"c"}, .rename = {{"a", "d"}}}), "out/",
       {.format = "safetensors"});
  const std::string index = read(std::string("out/") + index_name);
  CHECK(index.c_str() == mentions("\"total_size\": 4"));
  CHECK(index.c_str() == mentions("\"d\": \"model-00002-of-00002.safetensors\"\n  }"));

  save(transform(open("m"), {.exclude = {"b"}}), "one/", {.format = "safetensors"});
  CHECK(files_in("one/") ==
        std::map<std::string, std::string>{{"model.safetensors", letters("ac")}});
}

TEST_CASE_FIXTURE(Sharded, "merging shards whose metadata differs is a loss") {
  put(second, letters("ac", R"({"format":"np"})"));
  CHECK(refusal([&] { save(open("m"), "out.safetensors"); }).what() ==
        mentions("allow_loss to attributes"));
}

TEST_CASE_FIXTURE(Sharded, "every missing shard is named, with or without an index") {
  drop(second);
  CHECK(refusal_of("m").what() == mentions(second));
  drop(first);
  CHECK(refusal_of("m").what() == mentions(std::string(first) + "' and '" + second));
  drop(index_name);
  put(second, letters("ac"));
  CHECK(refusal_of("m").what() == mentions(first));
}

TEST_CASE_FIXTURE(Sharded, "a shard stands for its set, and is read alone only on request") {
  CHECK(names_of(open(std::string("m/") + second)) == "b a c ");
  CHECK(warnings.empty());
  CHECK(names_of(open(std::string("m/") + second, {{"shards", "one"}})) == "a c ");
}

TEST_CASE_FIXTURE(Workbench, "numbered shards may count from zero, with any number of digits") {
  write("m/model-00000-of-000002.safetensors", letters("a"));
  write("m/model-00002-of-000002.safetensors", letters("c"));
  CHECK(refusal_of("m").what() == mentions("'model-00001-of-000002.safetensors'"));
  write("m/model-00001-of-000002.safetensors", letters("b"));
  CHECK(names_of(open("m")) == "a b c ");
}

TEST_CASE_FIXTURE(Sharded, "a stale or broken index can be ignored") {
  put(second, letters("ad"));
  CHECK(refusal_of("m").tensor() == "c");
  CHECK(refusal_of("m").what() == mentions("input_options to index=ignore"));
  CHECK(names_of(open("m", {{"index", "ignore"}})) == "b a d ");
  put(index_name, "{\"weight_map\": {");
  CHECK(refusal_of("m").what() == mentions(index_name));
  CHECK(names_of(open("m", {{"index", "ignore"}})) == "b a d ");
}

TEST_CASE_FIXTURE(Sharded, "a tensor that the index omits is kept and named") {
  put(second, letters("acd"));
  CHECK(bytes_of(open("m"), "d") == "dd");
  CHECK(warnings.c_str() == mentions("'d'"));
}

TEST_CASE_FIXTURE(Sharded, "one name in two shards names both") {
  put(first, letters("ba"));
  CHECK(refusal_of("m").tensor() == "a");
  CHECK(refusal_of("m").what() == mentions(std::string(first) + "' and '" + second));
}

TEST_CASE_FIXTURE(Sharded, "a shard must lie in the index's folder") {
  const std::string outside = write("outside.safetensors", letters("b"));
  for (const std::string& name : {std::string("../outside.safetensors"), outside}) {
    put(index_name, replace_all(usual_index, first, name));
    CHECK(refusal_of("m").what() == mentions(name));
  }
}

TEST_CASE_FIXTURE(Sharded, "other weight files are named and left") {
  put("consolidated.safetensors", letters("x"));
  put("pytorch_model.bin", "PK");
  put("copy.gguf", "GGUF");
  const Source source = open("m");
  CHECK(names_of(source) == "b a c ");
  CHECK(source.catalog().attachments.empty());
  for (const char* name : {"consolidated.safetensors", "pytorch_model.bin", "copy.gguf"}) {
    CHECK(warnings.c_str() == mentions(name));
  }
}

TEST_CASE_FIXTURE(Workbench, "variants are never mixed") {
  write("m/model.safetensors", letters("p"));
  write("m/model.bf16.safetensors", letters("b"));
  write("m/model.fp16-00001-of-00001.safetensors", letters("f"));
  write("m/model.safetensors.index.fp16.json",
        R"({"weight_map":{"f":"model.fp16-00001-of-00001.safetensors"}})");
  CHECK(names_of(open("m")) == "p ");
  CHECK(warnings.c_str() == mentions("bf16"));
  CHECK(names_of(open("m", {{"variant", "bf16"}})) == "b ");
  CHECK(names_of(open("m", {{"variant", "fp16"}})) == "f ");
  CHECK(refusal_of("m", {{"variant", "int8"}}).what() == mentions("model.bf16.safetensors"));

  std::remove(path("m/model.safetensors").c_str());
  CHECK(refusal_of("m").what() == mentions("input_options to variant="));
}

TEST_CASE_FIXTURE(Workbench, "unrelated files in one folder are not taken for one model") {
  write("m/v1.5.safetensors", letters("a"));
  CHECK(names_of(open("m")) == "a ");
  write("m/v2.1.safetensors", letters("b"));
  CHECK(refusal_of("m").what() == mentions("'v1.5.safetensors' and 'v2.1.safetensors'"));
}

}  // namespace
}  // namespace zt::testing
