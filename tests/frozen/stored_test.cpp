// The files in v2/: a stored file of each form that came with 2.0. None is ever edited.
#include <filesystem>

#include "command/process.hpp"
#include "support/workbench.hpp"

namespace zt::testing {
namespace {

void copy_files(const Scratch& folder, const std::string& version) {
  std::filesystem::copy(ZT_SOURCE_DIR "/tests/frozen/" + version + "/files", folder.path(),
                        std::filesystem::copy_options::recursive);
}

void check_digests(const Workbench& folder, const std::string& ref, Verified expected) {
  const Source source = folder.open("stored/repo", {{"ref", ref}});
  for (const TensorInfo& tensor : source.catalog().tensors) {
    for (const PartInfo& part : tensor.parts) {
      CHECK(source.tensor(tensor.name).part(part.name).verify() == expected);
    }
  }
}

TEST_CASE("the digests of a stored repository are still checked") {
  const Workbench folder;
  copy_files(folder, "v2");
  for (const char* ref : {"gguf", "mx", "folder"}) {
    check_digests(folder, ref, Verified::Digest);
  }
  succeed(folder, {"-i", "ref=gguf", "stored/repo", "a.gguf"});
  CHECK((folder.read("a.gguf") == folder.read("original/model.gguf")));

  for (auto [name, bytes] : folder.files_in("stored/repo/chunks/")) {
    bytes.at(100) ^= 1;
    folder.write("stored/repo/chunks/" + name, bytes);
  }
  CHECK(run(folder, {"verify", "stored/repo"}).status == 1);
}

TEST_CASE("stored attachments that are tensors come back as files") {
  for (const char* archive : {"stored/run", "stored/run.zt"}) {
    const Workbench folder;
    copy_files(folder, "v2");
    CHECK(names_of(folder.open(archive)) == "w ");
    CHECK(succeed(folder, {"verify", "--json", archive}).json()["checked"].as_unsigned() == 2);
    succeed(folder, {archive, "back/"});
    CHECK((folder.files_in("back/") == folder.files_in("original/checkpoint/")));
  }
}

TEST_CASE("a stored scaled tensor has its values, and a zip's origin record gives the file back") {
  const Workbench folder;
  copy_files(folder, "v2");
  CHECK((succeed(folder, {"cat", "--as", "f32", "stored/scaled.zt", "w"}).out ==
         succeed(folder, {"cat", "original/fp4.safetensors", "w"}).out));
  for (const char* stored : {"stored/gguf.pt", "stored/gguf.npz"}) {
    succeed(folder, {"--force", stored, "back.gguf"});
    CHECK((folder.read("back.gguf") == folder.read("original/plain.gguf")));
  }
}

TEST_CASE("a repository of version 1 gains digests from a commit that stores no chunk") {
  const Workbench folder;
  copy_files(folder, "v1");
  check_digests(folder, "main", Verified::NoDigest);
  succeed(folder, {"--to", "icechunk", "-o", "codec=zstd", "-o", "chunk-size=4KiB",
                   "original/folder", "stored/repo"});
  check_digests(folder, "main", Verified::Digest);
  CHECK(folder.files_in("stored/repo/chunks/").size() == 1);
}

}  // namespace
}  // namespace zt::testing
