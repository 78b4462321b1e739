#include <algorithm>

#include "command/process.hpp"
#include "store/folder.hpp"

namespace zt::testing {
namespace {

TEST_CASE("the sample goes to .zt and back, and every command agrees") {
  const Scratch folder;
  CHECK(succeed(folder, {sample_path, "m.zt"}).out.starts_with("Wrote m.zt (zt): 20 tensors"));
  CHECK(succeed(folder, {"convert", "--quiet", "m.zt", "m.gguf"}).out.empty());
  CHECK(run(folder, {sample_path, "m.gguf"}, {.program = "cmp"}).status == 0);
  CHECK(succeed(folder, {"diff", sample_path, "m.zt"}).out.empty());
  CHECK(succeed(folder, {"id", sample_path}).out == succeed(folder, {"id", "m.zt"}).out);
  CHECK(succeed(folder, {"verify", "--json", "m.zt"}).json()["checked"].as_unsigned() == 20);
  const Value info = succeed(folder, {"info", "--json", "m.zt"}).json();
  CHECK(info["format"] == Value("zt"));
  CHECK(info["files"] == Value::array({"m.zt"}));
  CHECK(info["hyperparameters"]["vocab_size"].as_unsigned() == 29);
  CHECK(info["attributes"]["general.architecture"] == Value("llama"));
  CHECK(succeed(folder, {"plugins"}).out.c_str() == mentions("reads gguf (.gguf"));
}

TEST_CASE("a plugin that fails its check gives an error as any failure does") {
  const Scratch folder;
  folder.write("junk.so", "no library");
  const Outcome outcome = run(folder, {"plugins", "check", "--json", "junk.so"});
  CHECK(outcome.status == 1);
  CHECK(outcome.json()["checks"].size() == 1);
  CHECK(outcome.json()["error"]["kind"] == Value("Plugin"));
}

TEST_CASE("the manifest of a split says where the bytes are, from any part and any folder") {
  const Scratch folder;
  succeed(folder, {"--max-shard-size", "2M", sample_path, "m.gguf"});
  const Outcome listed = succeed(folder, {"ls", "--json", "m-00001-of-00002.gguf"});
  CHECK(listed.out == succeed(folder, {"ls", "--json", folder.path("m-00002-of-00002.gguf")}).out);
  const Value tensor = listed.json()["tensors"].item(19);
  CHECK(tensor["name"] == Value("token_embd.weight"));
  CHECK(tensor["layout"] == Value("gguf.q8_0/1"));
  CHECK(tensor["native_type"] == Value("Q8_0"));
  CHECK(to_json(tensor["shape"]) + to_json(tensor["native_shape"]) == "[29,256][256,29]");
  const Value part = tensor["parts"].item(0);
  CHECK(part["type"].is_null());
  CHECK(part["bytes"].as_unsigned() == 29 * 8 * 34);
  const std::string file = folder.read(*part["file"].as_text());
  CHECK((file.substr(*part["offset"].as_unsigned(), 29 * 8 * 34) ==
         succeed(folder, {"cat", sample_path, "token_embd.weight"}).out));

  succeed(folder, {"m-00001-of-00002.gguf", "m-00002-of-00002.gguf", "whole.gguf"});
  CHECK(run(folder, {sample_path, "whole.gguf"}, {.program = "cmp"}).status == 0);
}

TEST_CASE("edits reach the output, and diff names them") {
  const Scratch folder;
  folder.write("chat.jinja", "{{ a=1 }}\n");
  succeed(folder, {"--include", "output*", "--rename", "(?=_norm)_(norm)=.$1", "--set",
                   "llama.context_length=64", "--set", "a:b:text=c=d", "--set-file",
                   "chat=chat.jinja", "--unset", "general.name", sample_path, "m.gguf"});
  const Source edited = Source::open(folder.path("m.gguf"));
  CHECK(edited.tensors().at(0).name() == "output.norm.weight");
  CHECK(edited.attribute("llama.context_length") == Value::integer(64, Value::Kind::U32));
  CHECK(edited.attribute("a:b") == Value("c=d"));
  CHECK(edited.attribute("chat") == Value("{{ a=1 }}\n"));
  const Outcome differs = run(folder, {"diff", sample_path, "m.gguf"});
  CHECK(differs.status == 1);
  CHECK(differs.out.c_str() == mentions("attribute llama.context_length: 128 against 64\n"));
  CHECK(differs.out.c_str() == mentions("attribute general.name: only in"));
}

TEST_CASE("a dry run gives the size that a real one writes, and writes nothing") {
  const Scratch folder;
  save(folder, "m.zt",
       {.tensors = {dense("t", {1}, DType::I8, "x")},
        .attachments = {{"config.json", locate_in_memory("{}", "")}}});
  const std::string plan = succeed(folder, {"--dry-run", "m.zt", "m.gguf"}).out;
  CHECK(folder.entries() == Words{"m.zt"});
  succeed(folder, {"m.zt", "m.gguf"});
  CHECK(plan.c_str() == mentions(std::to_string(folder.read("m.gguf").size()) + " bytes"));
  CHECK(plan.c_str() == mentions("config.json"));
}

TEST_CASE("cat gives bytes or values, and nothing of a small corrupt tensor") {
  const Scratch folder;
  const std::string halves = bytes_of(std::vector<std::uint16_t>{0x3C00, 0xC000});
  save(folder, "m.zt", {.tensors = {dense("t", {2}, DType::F16, halves)}});
  CHECK(succeed(folder, {"cat", "m.zt", "t"}).out == halves);
  CHECK(succeed(folder, {"cat", "m.zt", "t", "--as", "f32"}).out ==
        bytes_of(std::vector{1.F, -2.F}));
  CHECK(run(folder, {"cat", "m.zt", "t", "--part", "scales"}).status == 1);
  std::string bytes = folder.read("m.zt");
  bytes.at(65536) ^= 1;
  folder.write("m.zt", bytes);
  const Outcome corrupt = run(folder, {"cat", "--json", "m.zt", "t"});
  CHECK(corrupt.status == 1);
  CHECK(corrupt.json()["error"]["rule"] == Value("Digest"));
}

TEST_CASE("experts are listed and extracted") {
  const Scratch folder;
  save(folder, "m.zt",
       {.tensors = {dense("blk.4.ffn_up_exps.weight", {2, 1, 2}, DType::I8, "abcd")}});
  const Value layer = succeed(folder, {"experts", "--json", "m.zt"}).json()["layers"].item(0);
  CHECK(layer["layer"].as_unsigned() == 4);
  CHECK(layer["experts"].as_unsigned() == 2);
  succeed(folder, {"experts", "m.zt", "--layer", "4", "--expert", "1", "e.gguf"});
  CHECK(succeed(folder, {"cat", "e.gguf", "blk.4.ffn_up.1.weight"}).out == "cd");
}

TEST_CASE("no name or value puts a control character on the terminal or breaks the JSON") {
  const Scratch folder;
  const std::string hostile = "\x1b[2J\a\r\"\\\xc2\x9b";
  const std::string file =
      save(folder, hostile + ".gguf",
           {.tensors = {dense(hostile + ".0.experts.0.w1", {1}, DType::I8, "x"),
                        dense(hostile + ".0.gate", {1}, DType::I8, "x")},
            .attributes = Value::map({{hostile, Value::array({hostile + "\xff"})},
                                      {"general.name", hostile + "\xff"}})});
  const Words calls[] = {{"ls", file},
                         {"info", file},
                         {"verify", file},
                         {"experts", file},
                         {"diff", file, sample_path},
                         {"cat", file, hostile + "\xff"},
                         {"--dry-run", file, hostile + ".zt"},
                         {"--" + hostile}};
  const auto is_control = [](char c) { return (c >= 0 && c < ' ' && c != '\n') || c == '\xff'; };
  for (Words words : calls) {
    CAPTURE(printable(words[0]));
    const Outcome plain = run(folder, words);
    const std::string shown = plain.out + plain.err;
    CHECK(shown.find("[2J") != std::string::npos);
    CHECK(std::ranges::none_of(shown, is_control));
    CHECK(shown.find("\xc2\x9b") == std::string::npos);
    words.emplace_back("--json");
    const Outcome json = run(folder, words);
    CHECK(json.json().is_map());
    CHECK(std::ranges::none_of(json.out, is_control));
  }
}

}  // namespace
}  // namespace zt::testing
