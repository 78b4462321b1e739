// Which of a folder's files travel with its model.
#include <algorithm>
#include <filesystem>

#include "framework/convert/models.hpp"
#include "zt/analysis.hpp"

namespace zt::testing {
namespace {

Names attachments_of(const Source& source) {
  Names names;
  for (const Attachment& attachment : source.catalog().attachments) {
    names.push_back(attachment.name);
  }
  return names;
}

void link(const Workbench& bench, const std::string& name, const std::string& target) {
  std::filesystem::create_symlink(target, bench.path(name));
}

TEST_CASE("the model's own files are packed, and what stays behind is named") {
  const Names own = {".gitattributes", "1_Pooling/config.json", "LICENSE.txt",
                     "README.md",      "assets/logo.png",       "config.json",
                     "modeling_a.py",  "tokenizer.model"};
  const Names behind = {
      ".env",  ".git/", "checkpoint-500/", "model.fp16.safetensors", "onnx/", "pytorch_model.bin",
      "runs/", "src/",  "train.log"};
  Workbench bench;
  make_folder(bench, "m/", own);
  for (const std::string& name : behind) {
    bench.write("m/" + name +
                    (name == "src/"        ? ".git/HEAD"
                     : name.ends_with('/') ? "config.json"
                                           : ""),
                "private");
  }
  const ConvertReport report = bench.save(bench.open("m"), "m.gguf");
  CHECK(attachments_of(bench.open("m.gguf")) == own);
  CHECK(bench.read("m.gguf").find("private") == std::string::npos);
  REQUIRE(report.losses.size() == 1);
  const std::vector<Difference> differences = diff(bench.open("m"), bench.open("m.gguf"));
  for (const std::string& name : behind) {
    CHECK(report.losses[0].what == mentions(name));
    CHECK(std::ranges::count(differences, name, &Difference::name) == 1);
  }
  CHECK(bench.save(bench.open("m"), "copy/", {.format = "safetensors"}).files.size() ==
        own.size() + 1);
  bench.save(bench.open("m.gguf"), "back/", {.format = "safetensors"});
  CHECK(bench.read("back/1_Pooling/config.json") == bench.read("m/1_Pooling/config.json"));
  CHECK((bench.read("back/model.safetensors") == bench.read("m/model.safetensors")));
}

TEST_CASE("any other file is copied into a folder, and needs a decision elsewhere") {
  for (const std::string name : {"train.jsonl", "mm_projector.bin", "2_Dense/model.safetensors",
                                 "data/cat.png", "upload.py", "docker/config.json"}) {
    Workbench bench;
    make_folder(bench, "m/", {name});
    const Error error = refusal([&] { bench.save(bench.open("m"), "m.zt"); });
    CHECK(error.what() == mentions(name));
    CHECK(remedies_of(error) == "allow_loss files, input_options attachments=GLOB");
    bench.save(bench.open("m"), "copy/", {.format = "safetensors"});
    CHECK(bench.read("copy/" + name) == bench.read("m/" + name));
    CHECK(bench.save(bench.open("m", {{"attachments", name}}), "m.zt").attachments.size() == 2);
    bench.context.allowed_losses = {"files"};
    CHECK(bench.save(bench.open("m"), "m.zt").attachments.size() == 1);
  }
}

TEST_CASE("a trainer's state goes into archives and folders, and into a model file if asked") {
  Workbench bench;
  make_folder(bench, "m/", {"optimizer.pt"});
  const Names both = {"config.json", "optimizer.pt"};
  CHECK(bench.save(bench.open("m"), "m.zt").losses.empty());
  for (const char* input : {"m", "m.zt"}) {
    CHECK(attachments_of(bench.open(input)) == both);
    bench.save(bench.open(input), "copy/", {.format = "safetensors"});
    CHECK(bench.read("copy/optimizer.pt") == bench.read("m/optimizer.pt"));
    const ConvertReport report = bench.save(bench.open(input), "a.safetensors");
    CHECK(report.losses.at(0).what == "optimizer.pt");
    CHECK(attachments_of(bench.open("a.safetensors")) == Names{"config.json"});
  }
  bench.save(bench.open("m", {{"attachments", "optimizer.pt"}}), "a.safetensors");
  bench.save(bench.open("a.safetensors"), "b.safetensors");
  CHECK(attachments_of(bench.open("b.safetensors")) == both);

  bench.write("id_rsa", "private");
  link(bench, "m/scheduler.pt", "../id_rsa");
  CHECK(refusal([&] { bench.save(bench.open("m"), "m.zt"); }).what() == mentions("id_rsa"));
}

TEST_CASE("code that the config names is the model's, with what it imports") {
  Workbench bench;
  make_folder(bench, "m/", {"layers.py", "secrets.py"});
  bench.write("m/config.json", R"({"auto_map": {"AutoModel": "net.Net"}, "note": "secrets.py"})");
  bench.write("m/net.py", "from .layers import Block\n");
  CHECK(attachments_of(bench.open("m")) == Names{"config.json", "layers.py", "net.py"});
}

TEST_CASE("a glob takes a hidden file only by its dot") {
  Workbench bench;
  make_folder(bench, "m/", {".env", "a.txt", "vocab.txt", "pytorch_model.bin"});
  const auto chosen = [&](const char* glob) {
    return attachments_of(bench.open("m", {{"attachments", glob}}));
  };
  CHECK(chosen("*") == Names{"a.txt", "config.json", "vocab.txt"});
  CHECK(chosen(".e*") == Names{".env", "config.json", "vocab.txt"});
  CHECK(chosen("*.txt") == Names{"a.txt", "vocab.txt"});
  CHECK(chosen("").empty());
  CHECK(bench.refusal_of("m", {{"attachments", "*env"}}).what() == mentions("no file matches"));
}

TEST_CASE("a link counts as its target") {
  Workbench bench;
  const std::string blob = "blobs/" + std::string(40, 'a');
  make_folder(bench, "m/");
  for (const std::string& name :
       Names{"base/vocab.txt", "base/id_rsa", ".docker/config.json", blob}) {
    bench.write(name, "x");
  }
  link(bench, "m/vocab.txt", "../base/vocab.txt");
  link(bench, "m/merges.txt", "../" + blob);
  link(bench, "m/latest", ".");
  link(bench, "m/up", "..");
  link(bench, "m/loop", "loop");
  CHECK(bench.save(bench.open("m"), "m.zt").attachments.size() == 3);
  for (const char* target : {"../base/id_rsa", "../.docker/config.json", "nowhere"}) {
    link(bench, "m/README.md", target);
    for (const char* output : {"out.zt", "out/"}) {
      CHECK(refusal([&] { bench.save(bench.open("m"), output, {.format = "zt"}); }).what() ==
            mentions("README.md (a link"));
    }
    std::filesystem::remove(bench.path("m/README.md"));
  }
}

TEST_CASE("an output inside the model's folder is not packed into itself") {
  for (const auto& [format, target] : {std::pair("icechunk", "m/repo"),
                                       {"safetensors", "m/out/"},
                                       {"safetensors", "m/whole.safetensors"}}) {
    Workbench bench;
    make_folder(bench, "m/");
    for (int run = 0; run < 2; ++run) {
      CHECK(bench.save(bench.open("m"), target, {.format = format}).attachments.size() == 1);
    }
  }
}

TEST_CASE("a shard stands for its set, and one file wins over an older set") {
  Workbench bench;
  bench.save(small_model(bench), "m/", {.format = "safetensors", .max_shard_size = 500});
  const std::string shard = "m/model-00002-of-00003.safetensors";
  CHECK(bench.open(shard).tensors().size() == 3);
  CHECK(names_of(bench.open(shard, {{"shards", "one"}})) == "t1 ");
  bench.save(small_model(bench, 5), "newer.safetensors");
  bench.write("m/model.safetensors", bench.read("newer.safetensors"));
  CHECK(bench.open("m").tensors().size() == 5);

  std::filesystem::remove(bench.path("m/model.safetensors.index.json"));
  CHECK(bench.open("m").tensors().size() == 5);
  CHECK(bench.open(shard).tensors().size() == 3);
  std::filesystem::remove(bench.path("m/model-00001-of-00003.safetensors"));
  CHECK(bench.refusal_of(shard).what() == mentions("model-00001-of-00003"));
}

TEST_CASE("REPO@REF names a commit, unless a path has that very name") {
  Workbench bench;
  for (const auto& [tag, tensors] : {std::pair("a", 1), {"b@c", 2}, {"d", 3}}) {
    bench.save(small_model(bench, tensors), "r@1",
               {.format = "icechunk", .options = {{"tag", tag}}});
  }
  CHECK(bench.open("r@1@a").tensors().size() == 1);
  CHECK(bench.open("r@1/@b@c").tensors().size() == 2);
  CHECK(bench.refusal_of("r@1@a", {{"ref", "d"}}).rule() == "Usage");
  CHECK(bench.refusal_of("r@1@nothing").what() == mentions("nothing"));
  CHECK(refusal([&] { bench.save(small_model(bench), "r@1@a", {.format = "icechunk"}); }).value() ==
        "branch=NAME");
  bench.save(small_model(bench, 4), "r@1@a", {.format = "zt"});
  CHECK(bench.open("r@1@a").tensors().size() == 4);
}

}  // namespace
}  // namespace zt::testing
