#include <cstdio>

#include "craft.hpp"

namespace zt::testing {
namespace {

// Three parts, of which the first has only keys.
struct Split : Workbench {
  Split() {
    write(part(1), Gguf().text("k", "v").split(0, 3, 3).bytes());
    write(part(2), Gguf().split(1, 3, 3).floats("z", 8).floats("a", 3).bytes());
    write(part(3), Gguf().split(2, 3, 3).floats("m", 8).bytes());
  }
  static std::string part(int number) {
    return "in/m-0000" + std::to_string(number) + "-of-00003.gguf";
  }
  const std::string whole =
      Gguf().text("k", "v").floats("z", 8).floats("a", 3).floats("m", 8).bytes();
};

TEST_CASE_FIXTURE(Split, "any part, or the folder, opens the set, and a file name merges it") {
  for (const std::string& name : {part(1), part(2), part(3), std::string("in")}) {
    const Source source = open(name);
    CHECK(source.catalog().files.at(0)->path() == path(part(1)));
    save(source, "whole.gguf");
    CHECK(read("whole.gguf") == whole);
  }
}

TEST_CASE_FIXTURE(Split, "a part whose number needs no zero still leads to those that have some") {
  write("many/m-10000-of-10000.gguf", Gguf().split(9999, 10000, 0).bytes());
  CHECK(refusal_of("many/m-10000-of-10000.gguf").what() == mentions("'m-00001-of-10000.gguf'"));
}

TEST_CASE_FIXTURE(Split, "a folder gets the source's own parts back") {
  save(through_zt(open(part(2))), "back/", {.format = "gguf"});
  CHECK(files_in("back/") == files_in("in/"));
}

TEST_CASE_FIXTURE(Split, "each part gets its own keys back, in their order") {
  write(part(1), Gguf().split(0, 3, 3).text("k", "v").bytes());
  write(part(3), Gguf().text("k", "v").split(2, 3, 3).text("own", "3").floats("m", 8).bytes());
  CHECK(open(part(1)).attribute("own") == "3");
  save(through_zt(open(part(2))), "back/", {.format = "gguf"});
  CHECK(files_in("back/") == files_in("in/"));
}

TEST_CASE_FIXTURE(Split, "counts follow an edit") {
  save(transform(open(part(1)), {.exclude = {"z", "a"}, .set = {{"new", "text"}}}), "back/",
       {.format = "gguf"});
  CHECK(files_in("back/") ==
        std::map<std::string, std::string>{
            {"m-00001-of-00002.gguf",
             Gguf().text("k", "v").text("new", "text").split(0, 2, 1).bytes()},
            {"m-00002-of-00002.gguf", Gguf().split(1, 2, 1).floats("m", 8).bytes()}});
}

TEST_CASE_FIXTURE(Split, "a size limit counts padded tensors") {
  save(open_bytes("whole.gguf", whole), "out.gguf", {.max_shard_size = 64});
  CHECK(read("out-00001-of-00002.gguf") ==
        Gguf().text("k", "v").split(0, 2, 3).floats("z", 8).floats("a", 3).bytes());
  CHECK(read("out-00002-of-00002.gguf") == Gguf().split(1, 2, 3).floats("m", 8).bytes());
}

TEST_CASE_FIXTURE(Split, "every missing part is named") {
  std::remove(path(part(1)).c_str());
  std::remove(path(part(3)).c_str());
  CHECK(refusal_of(part(2)).what() ==
        mentions("'m-00001-of-00003.gguf' and 'm-00003-of-00003.gguf'"));
}

TEST_CASE_FIXTURE(Split, "a part that does not belong is refused") {
  for (const Gguf& foreign_part :
       {Gguf().split(1, 3, 3).floats("m", 8), Gguf().split(2, 4, 3).floats("m", 8),
        Gguf().split(2, 3, 9).floats("m", 8), Gguf().floats("m", 8),
        Gguf().text("k", "other").split(2, 3, 3).floats("m", 8)}) {
    write(part(3), foreign_part.bytes());
    CHECK(refusal_of(part(1)).what() == mentions("m-00003-of-00003.gguf"));
  }
}

TEST_CASE_FIXTURE(Split, "a renamed part is not taken for the whole") {
  write("alone.gguf", read(part(2)));
  CHECK(refusal_of("alone.gguf").what() == mentions("original names"));
}

}  // namespace
}  // namespace zt::testing
