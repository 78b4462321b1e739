#include <fcntl.h>

#include "command/process.hpp"
#include "syntax.hpp"

namespace zt::testing {
namespace {

std::string contents(const std::string& path) { return drain(open(path.c_str(), O_RDONLY)); }

TEST_CASE("a call that is wrong whatever the files hold exits with 2 before it opens one") {
  const std::pair<Words, std::string> calls[] = {
      {{}, "too few"},
      {{"ls", "a", "b"}, "too many"},
      {{"verfy", "m.zt"}, "Did you mean 'verify'?"},
      {{"list", "m.zt"}, "Did you mean 'ls'?"},
      {{"--forc", "a", "b.zt"}, "Did you mean '--force'?"},
      {{"ls", "--deep", "a"}, "ls does not take --deep"},
      {{"--to", "zt", "--to", "gguf", "a", "b"}, "twice"},
      {{"--include", "--force", "a", "b.zt"}, "--include"},
      {{"--rename", "(=x", "a", "b.zt"}, "regex"},
      {{"--rename", "x", "a", "b.zt"}, "REGEX=TEXT"},
      {{"--max-shard-size", "4Q", "a", "b.zt"}, "--max-shard-size"},
      {{"--align", "4097", "a", "b.zt"}, "power of two"},
      {{"--threads", "-1", "a", "b.zt"}, "--threads"},
      {{"--limit", "ranks=3", "a", "b.zt"}, "string_bytes"},
      {{"--cast", "f17", "a", "b.zt"}, "f17"},
      {{"--dequantize", "u8", "a", "b.zt"}, "u8"},
      {{"--set", "k:u8=256", "a", "b.zt"}, "256"},
      {{"-o", "key", "a", "b.zt"}, "KEY=VALUE"},
      {{"cat", "a", "t", "--as", "f16"}, "f32"},
      {{"experts", "a", "--layer", "0"}, "--expert"},
      {{"--imatrix", "i.gguf", "a", "b.zt"}, "--quantize"},
      {{"--each", "q8_0,q4_0", "a", "b.gguf"}, "{}"},
      {{"--each", "q8_0,,q4_0", "a", "{}.gguf"}, "RECIPE,RECIPE"},
      {{"--each", "q8_0,q8_0", "a", "{}.gguf"}, "twice"},
      {{"--each", "q8_0,q9_9", "a", "{}.gguf"}, "q9_9"},
      {{"--in-place", "a.gguf", "b.gguf"}, "no OUTPUT"},
      {{"plugins", "chek"}, "check FILE"},
  };
  const Scratch folder;
  for (auto [words, hint] : calls) {
    CAPTURE(hint);
    words.emplace_back("--json");
    const Outcome outcome = run(folder, words);
    CHECK(outcome.status == 2);
    CHECK(outcome.err.find(hint) != std::string::npos);
    CHECK(outcome.json()["error"]["kind"] == Value("InvalidInput"));
  }
}

TEST_CASE("so does a format, or an option of one, that does not exist") {
  const Scratch folder;
  for (const Words& words :
       {Words{sample_path, "m.xyz"}, Words{"--to", "ggfu", sample_path, "m"},
        Words{"ls", "--from", "ggfu", sample_path}, Words{"-o", "nope=1", sample_path, "m.zt"},
        Words{"--encode", "planes", sample_path, "m.gguf"}}) {
    CHECK_MESSAGE(run(folder, words).status == 2, words[0]);
  }
}

TEST_CASE("a failure exits with 1, and only --json puts it on standard output") {
  const Scratch folder;
  const Outcome plain = run(folder, {"ls", "absent.zt"});
  CHECK(plain.status == 1);
  CHECK(plain.out.empty());
  CHECK(plain.err.starts_with("ztconvert: error: absent.zt"));
  const Value error = run(folder, {"--json", "ls", "absent.zt"}).json()["error"];
  CHECK(error["kind"] == Value("NotFound"));
  CHECK(error.find("rule") != nullptr);
  CHECK(run(folder, {"--include", "nothing", sample_path, "out.zt"}).status == 1);
}

TEST_CASE("each command's help has its examples, and the manual has each command and flag") {
  const Scratch folder;
  const std::string manual = contents(ZT_SOURCE_DIR "/docs/command.md");
  for (const cli::CommandSyntax& command : cli::all_commands()) {
    const std::string name(command.name);
    CHECK(succeed(folder, {name, "--help"}).out.c_str() ==
          mentions("ztconvert " + std::string(command.examples.at(0).call)));
    CHECK(manual.c_str() == mentions("\n## " + name));
  }
  for (const cli::FlagSyntax& flag : cli::all_flags()) {
    CHECK_MESSAGE(manual.find('`' + flag.spelling() + '`') != std::string::npos, flag.spelling());
  }
  CHECK(succeed(folder, {"--version"}).out == "ztconvert " ZT_VERSION "\n");
}

TEST_CASE("bash completes commands, files, a command's own flags and their values") {
  const Scratch folder;
  folder.write("model.zt", "");
  const auto complete = [&](const std::string& words) {
    const std::string script =
        ". '" ZT_BUILD_DIR
        "/share/bash-completion/completions/ztconvert';"
        "COMP_WORDS=(ztconvert " +
        words +
        ");"
        "COMP_CWORD=$((${#COMP_WORDS[@]} - 1)); _ztconvert; echo ${COMPREPLY[@]}";
    return run(folder, {"-c", script}, {.program = "bash"}).out;
  };
  CHECK(complete("ver") == "verify\n");
  CHECK(complete("ls mo") == "model.zt\n");
  CHECK(complete("verify --de") == "--deep\n");
  CHECK(complete("--de") == "--dequantize\n");
  CHECK(complete("--to s") == "safetensors\n");
}

}  // namespace
}  // namespace zt::testing
