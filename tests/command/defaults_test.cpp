// Exit 0 means that the user got what they meant.
#include <cmath>

#include "command/process.hpp"

namespace zt::testing {
namespace {

Catalog vector_of(float value) {
  return {.tensors = {dense("w", {1024}, DType::F32, bytes_of(std::vector(1024, value)))}};
}

TEST_CASE("with standard error closed, a warning stays out of the output") {
  const Scratch folder;
  save(folder, "m.zt", vector_of(1e9));
  const std::string call =
      std::string(command_path) + " --quiet --allow-loss range --cast f16 m.zt ";
  const std::string loud = std::string(command_path) + " --allow-loss range --cast f16 m.zt ";
  CHECK(run(folder, {"-c", call + "a.zt && " + loud + "b.zt <&- 2>&-"}, {.program = "/bin/sh"})
            .status == 0);
  CHECK((folder.read("a.zt") == folder.read("b.zt")));
}

TEST_CASE("the summary names what was packed and left, and the report has the warnings") {
  const Scratch folder;
  for (const char* name : {"m/config.json", "m/.env", "m/pytorch_model.bin"}) {
    folder.write(name, "{}");
  }
  save(folder, "m/model.safetensors", vector_of(1));
  const std::string summary = succeed(folder, {"m", "m.zt"}).out;
  CHECK(summary == mentions("With: config.json\n"));
  CHECK(summary == mentions("Left behind: .env, pytorch_model.bin\n"));
  const Outcome quiet = succeed(folder, {"--quiet", "--json", "m", "n.zt"});
  CHECK(quiet.err.empty());
  CHECK(to_json(quiet.json()["warnings"]) == mentions("pytorch_model.bin"));
}

TEST_CASE("the plan, the summary and the report name what --force removes") {
  const Scratch folder;
  save(folder, "m.zt", vector_of(1));
  const std::string stale = "m-00002-of-00002.gguf";
  folder.write(stale, "");
  CHECK(succeed(folder, {"--force", "--dry-run", "m.zt", "m.gguf"}).out ==
        mentions("Would remove:\n  " + stale));
  const Outcome planned = succeed(folder, {"--json", "--force", "--dry-run", "m.zt", "m.gguf"});
  CHECK(planned.json()["removed"].item(0) == Value(stale));
  CHECK(succeed(folder, {"--force", "m.zt", "m.gguf"}).out == mentions("Removed: " + stale));
  CHECK(folder.entries() == Words{"m.gguf", "m.zt"});
}

TEST_CASE("a double that f32 cannot hold is not printed as infinity") {
  const Scratch folder;
  save(folder, "m.zt", {.tensors = {dense("w", {1}, DType::F64, bytes_of(std::vector{1e300}))}});
  const Outcome refused = run(folder, {"cat", "--as", "f32", "m.zt", "w"});
  CHECK(refused.status == 1);
  CHECK(refused.err == mentions("--allow-loss range"));
  CHECK(succeed(folder, {"cat", "--allow-loss", "range", "--as", "f32", "m.zt", "w"}).out ==
        bytes_of(std::vector{HUGE_VALF}));
}

TEST_CASE("verify says when it checked only some parts") {
  const Scratch folder;
  Catalog catalog = vector_of(1);
  catalog.tensors.push_back(dense("v", {1}, DType::U8, "x"));
  catalog.tensors.back().layout = "acme.unknown/1";
  save(folder, "m.zt", catalog);
  CHECK(succeed(folder, {"verify", "m.zt"}).out == mentions("ok in part: 1 part checked"));
}

TEST_CASE("a word that would do nothing is a wrong call") {
  const Scratch folder;
  save(folder, "m.zt", vector_of(1));
  succeed(folder, {"--to", "icechunk", "-o", "tag=a", "m.zt", "repo"});
  for (const Words& words : {Words{"--to", "zt", "m.zt", "-"},
                             {"diff", "-i", "ref=a", "repo", "-i", "ref=main", "repo"},
                             {"diff", "-i", "ref=a", "repo", "repo"},
                             {"diff", "-i", "ref=a", "repo", "./repo/"},
                             {"-o", "strict=true", "-o", "strict=false", "m.zt", "m.gguf"},
                             {"--quantize", "quant_group,bits=4,bits=8", "m.zt", "q.zt"},
                             {"ls", "--limit", "rank=1", "--limit", "rank=2", "m.zt"}}) {
    CHECK(run(folder, words).status == 2);
  }
  succeed(folder, {"diff", "repo@a", "m.zt"});
  succeed(folder, {"--to", "zt", "m.zt", "./-"});
}

TEST_CASE("verify that checked nothing does not say ok") {
  const Scratch folder;
  CHECK(succeed(folder, {"verify", save(folder, "m.gguf", vector_of(1))}).out ==
        mentions("m.gguf: nothing was verified"));
  CHECK(run(folder, {"verify", "--require-digests", "m.gguf"}).status == 1);
  CHECK(succeed(folder, {"verify", "--require-digests", save(folder, "m.zt", vector_of(1))}).out ==
        mentions("m.zt: ok:"));
}

TEST_CASE("--set-file drops a byte order mark, refuses other encodings, and is an input") {
  using namespace std::string_literals;
  const Scratch folder;
  save(folder, "m.zt", vector_of(1));
  for (const std::string& text : {"\xff\xfeh\0i\0"s, "h\0i\0"s, "caf\xe9"s}) {
    folder.write("t.bin", text);
    CHECK(run(folder, {"--set-file", "template=t.bin", "m.zt", "a.zt"}).err ==
          mentions("t.bin: --set-file takes text in UTF-8"));
  }
  folder.write("t.bin", "\xef\xbb\xbf[1]");
  succeed(folder, {"--set-file", "template=t.bin", "m.zt", "a.zt"});
  CHECK(Source::open(folder.path("a.zt")).attribute("template") == Value("[1]"));
  CHECK(run(folder, {"--set-file", "templat=t.bin", "a.zt", "b.zt"}).err ==
        mentions("templat:text="));
  succeed(folder, {"--set-file", "templat:text=t.bin", "a.zt", "b.zt"});
  CHECK(run(folder, {"--force", "--to", "zt", "--set-file", "a=t.bin", "m.zt", "t.bin"}).err ==
        mentions("is an input"));
}

TEST_CASE("a bool or a number stays one in Safetensors") {
  const Scratch folder;
  folder.write("m.safetensors", std::string("\x02\0\0\0\0\0\0\0{}", 10));
  succeed(folder, {"--set", "tied=true", "--set", "step=7", "m.safetensors", "a.safetensors"});
  CHECK(to_json(succeed(folder, {"info", "--json", "a.safetensors"}).json()["attributes"]) ==
        R"({"tied":true,"step":7})");
  const Value losses =
      succeed(folder, {"--json", "--no-origin", "a.safetensors", "b.safetensors"}).json()["losses"];
  CHECK(to_json(losses) == mentions("become text"));
}

TEST_CASE("naming every part of a split opens it once") {
  const Scratch folder;
  succeed(folder, {"--max-shard-size", "1", sample_path, "m.gguf"});
  Words words = folder.entries();
  folder.write(words[0], folder.read(words[0]) + std::string(64, '\0'));
  words.insert(words.end(), {"--json", "whole.gguf"});
  CHECK(succeed(folder, words).json()["warnings"].size() == 1);
}

}  // namespace
}  // namespace zt::testing
