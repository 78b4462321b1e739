// Names stay text: none acts on the terminal, breaks the JSON or leads out of the output's folder.
#include <filesystem>

#include "base/text.hpp"
#include "command/sinks.hpp"
#include "store/folder.hpp"

namespace zt::testing {
namespace {

// ESC, BEL, CR, DEL, CSI, the marks of direction and a line separator, in UTF-8.
Words controls() {
  // NOLINTNEXTLINE(misc-misleading-bidirectional): that is what is tested
  return {"\x1b",     "\a",           "\r",           "\x7f",         "\xc2\x9b",
          "\xd8\x9c", "\xe2\x80\x8f", "\xe2\x80\xae", "\xe2\x81\xa7", "\xe2\x80\xa8"};
}

std::string loud(const std::string& word) {
  std::string name = word + "\"\\";
  for (const std::string& control : controls()) {
    name += control;
  }
  return name;
}

Catalog with_attachments(const Words& names) {
  Catalog catalog{.tensors = {dense("t", {1}, DType::F32, "four")}};
  for (const std::string& name : names) {
    catalog.attachments.push_back({name, locate_in_memory("text", "")});
  }
  return catalog;
}

Catalog loud_model() {
  Catalog catalog = with_attachments({loud("notes")});
  catalog.tensors = {dense(loud("../../t"), {1}, DType::F32, "four"),
                     dense(loud("b") + ".experts.0.w", {1}, DType::F32, "more")};
  catalog.attributes = Value::map({{loud("key"), loud("\xff")},
                                   {"general.architecture", loud("llama")},
                                   {"list", Value::array({loud("item")})},
                                   {"map", Value::map({{loud("inner"), loud("value")}})}});
  return catalog;
}

// Runs it with and without --json.
void check_output_is_text(const Scratch& folder, Words arguments, int status) {
  CAPTURE(printable(arguments[0]));
  const Outcome plain = run(folder, arguments);
  arguments.emplace_back("--json");
  const Outcome json = run(folder, arguments);
  CHECK_MESSAGE(plain.status == status, plain.err);
  CHECK(json.json().is_map());
  const std::string all = plain.out + plain.err + json.out + json.err;
  CHECK(is_utf8(all));
  for (const std::string& control : controls()) {
    CHECK_MESSAGE(all.find(control) == std::string::npos, printable(all));
  }
}

TEST_CASE("no name puts a control character on the terminal, in any command or format") {
  const Scratch folder;
  save(folder, "loud.zt", loud_model());
  save(folder, "plain.zt", with_attachments({}));
  for (const std::string& sink : sink_names()) {
    CAPTURE(sink);
    const std::string path = loud(sink + "\xff");
    Words write = {"--no-sync", "--force", "--to", sink, "loud.zt", path};
    if (sink == "icechunk") {
      write.insert(write.end(), {"-o", loud("message="), "-o", loud("branch=")});
      check_output_is_text(folder, write, 0);
      check_output_is_text(folder, {"log", path}, 0);
      write.resize(write.size() - 2);
    }
    check_output_is_text(folder, write, 0);
    for (const char* command : {"ls", "info", "verify", "experts"}) {
      check_output_is_text(folder, {command, path}, 0);
    }
    check_output_is_text(folder, {"--dry-run", "--to", "zt", path, "new/"}, 0);
    check_output_is_text(folder, {"diff", path, "plain.zt"}, 1);
    check_output_is_text(folder, {"cat", path, loud("absent\xff")}, 1);
    check_output_is_text(folder, {path, "loud.zt", "twice.zt"}, 1);
  }
  const std::string plugin = folder.write(loud("p") + ".textproto", loud("id: \""));
  check_output_is_text(folder, {"plugins", "check", plugin}, 1);
  check_output_is_text(folder, {"ls", "--plugin", plugin, "plain.zt"}, 1);
}

TEST_CASE("no attachment is written outside the output, or over another of its files") {
  const Scratch folder;
  folder.write("deep/elsewhere/kept", "");
  folder.write("deep/out/kept", "");
  std::filesystem::create_directory_symlink("../elsewhere", folder.path("deep/out/link"));
  const std::vector<Words> cases = {{"../x"},
                                    {"a/../../x"},
                                    {folder.path("x")},
                                    {"link/x"},
                                    {".git/config"},
                                    {"./model.zt"},
                                    {"model.zt/x"},
                                    {"a", "a/b"},
                                    {"a/b", "a//b"},
                                    {"."},
                                    {"a/"},
                                    {""},
                                    {std::string("a\0b", 3)}};
  const auto before = folder.entries();
  for (const Words& names : cases) {
    CAPTURE(printable(names.back()));
    const Scratch inputs;
    const std::string input = inputs.path(save(inputs, "m.zt", with_attachments(names)));
    for (const char* flag : {"--no-sync", "--dry-run"}) {
      const Outcome outcome = run(folder, {flag, "--force", "--to", "zt", input, "deep/out/"});
      // A dry run lists what would be lost, and a name that climbs is dropped on reading.
      CHECK((outcome.status == 1 || outcome.out == mentions("Would lose")));
    }
    CHECK(folder.entries() == before);
  }
}

}  // namespace
}  // namespace zt::testing
