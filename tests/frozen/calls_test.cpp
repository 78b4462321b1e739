// A release's stored files, calls, plugin and program, against today's build.
#include <filesystem>
#include <fstream>
#include <sstream>

#include "command/process.hpp"
#include "support/workbench.hpp"

namespace zt::testing {
namespace {

void copy_files(const Scratch& folder) {
  std::filesystem::copy(ZT_SOURCE_DIR "/tests/frozen/v1/files", folder.path(),
                        std::filesystem::copy_options::recursive);
  std::filesystem::copy(ZT_BUILD_DIR "/tests/frozen/frozen_v1.so", folder.path());
}

Words split(const std::string& text, char separator) {
  Words words;
  std::istringstream stream(text);
  for (std::string word; std::getline(stream, word, separator);) {
    words.push_back(word);
  }
  return words;
}

bool has_field(Value value, const std::string& path) {
  for (const std::string& key : split(path, '.')) {
    const Value holder = value.is_array() && value.size() > 0 ? value.item(0) : value;
    if (holder.find(key) == nullptr) {
      return false;
    }
    value = holder[key];
  }
  return true;
}

void check_same(const Workbench& folder, const std::string& a, const std::string& b) {
  if (std::filesystem::is_directory(folder.path(b))) {
    CHECK((folder.files_in(a + "/") == folder.files_in(b + "/")));
  } else {
    CHECK((folder.read(a) == folder.read(b)));
  }
}

// The top of calls.txt explains the steps.
void run_paragraph(std::istream& script) {
  const Workbench folder;
  copy_files(folder);
  Outcome last;
  for (std::string line; std::getline(script, line) && !line.empty();) {
    INFO(line);
    Words words = split(line.substr(2), ' ');
    if (line[0] == '=') {
      check_same(folder, words.at(0), words.at(1));
    } else if (line[0] == '>') {
      for (const std::string& field : words) {
        CHECK_MESSAGE(has_field(last.json(), field), field);
      }
    } else {
      words.emplace_back("--json");
      last = run(folder, words);
      CHECK_MESSAGE(last.status == line[0] - '0', last.err);
    }
  }
}

TEST_CASE("the files and calls of version 1 still work") {
  std::ifstream script(ZT_SOURCE_DIR "/tests/frozen/v1/calls.txt");
  REQUIRE(script.is_open());
  for (std::string name; std::getline(script, name);) {
    if (!name.empty() && name[0] != '#') {
      INFO(name);
      run_paragraph(script);
    }
  }
}

TEST_CASE("a program written for version 1 still works") {
  const Scratch folder;
  copy_files(folder);
  const Outcome outcome = run(folder, {}, {.program = ZT_BUILD_DIR "/tests/frozen_v1_program"});
  CHECK_MESSAGE(outcome.status == 0, outcome.err);
}

}  // namespace
}  // namespace zt::testing
