#include <cstdio>

#include "framework/zt/memory_sink.hpp"
#include "zt/verify.hpp"
#include "zt/writer.hpp"

namespace zt::testing {
namespace {

// A root with two shards of one size.
struct ShardSet {
  ShardSet() {
    sink.target.options.max_shard_size = 1;
    sink.run({.tensors = {bytes_tensor("a", "one"), bytes_tensor("b", "two")}});
    for (const MemoryFile& file : sink.files) {
      scratch.write(file.name, file.bytes);
    }
  }

  Source open(const OpenOptions& options = {}) const {
    return Source::open(scratch.path("m.zt"), options);
  }
  void remove_shards() const {
    std::remove(scratch.path(first).c_str());
    std::remove(scratch.path(second).c_str());
  }
  void check_opens(const ShardResolver& resolver = {}) const {
    const Source source = open({.resolver = resolver});
    CHECK(source.catalog().kind == SourceKind::Sharded);
    CHECK(bytes_of(source.tensor("a").part()) == "one");
    CHECK(bytes_of(source.tensor("b").part()) == "two");
  }

  Scratch scratch;
  MemorySink sink;
  std::string first = "m-00001-of-00002.zt";
  std::string second = "m-00002-of-00002.zt";
};

TEST_CASE_FIXTURE(ShardSet, "shards are found by name, and by identity once renamed") {
  check_opens();
  check_opens(positional_resolver(scratch.path("m.zt")));
  remove_shards();
  scratch.write("x", sink.files[2].bytes);
  scratch.write("y.bin", sink.files[1].bytes);
  scratch.write(first, "something else under the expected name");
  scratch.write("folder/file", "");
  check_opens();
  check_opens(identity_resolver(scratch.path()));
}

TEST_CASE_FIXTURE(ShardSet, "shards are found by content address") {
  remove_shards();
  for (const std::size_t file : {1, 2}) {
    const std::string& bytes = sink.files[file].bytes;
    scratch.write("store/blobs/xxh3/" + xxh3_of(bytes).substr(5), bytes);
  }
  check_opens(content_addressed_resolver(scratch.path("store")));
}

TEST_CASE_FIXTURE(ShardSet, "every missing shard is named, unless shards are not opened") {
  const std::string id = content_digest(open());
  remove_shards();
  const Error error = refusal([&] { open(); });
  CHECK(error.kind() == ErrorKind::NotFound);
  CHECK(error.what() == mentions(first));
  CHECK(error.what() == mentions(second));
  CHECK(refusal([&] { Source::open(in_memory(sink.files[0].bytes)); }).what() ==
        mentions("shards are missing"));

  const Source alone = open({.open_shards = false});
  CHECK(verify(alone, {.deep = true}).unchecked == 2);
  CHECK(content_digest(alone) == id);
  CHECK(refusal([&] { alone.tensor("a").part().bytes(); }).kind() == ErrorKind::Unsupported);
}

TEST_CASE_FIXTURE(ShardSet, "a wrong shard is found at the cheapest step that can") {
  std::string bytes = sink.files[1].bytes;
  for (const std::string& wrong : {bytes.substr(1), std::string(bytes.size(), 'x')}) {
    scratch.write(first, wrong);
    const Error error = refusal([&] { open(); });
    CHECK(error.rule() == "ShardIdentity");
    CHECK(error.path() == scratch.path(first));
  }
  bytes[100] = 1;
  scratch.write(first, bytes);
  CHECK(verify(open()).checked == 2);
  CHECK(refusal([&] { verify(open(), {.deep = true}); }).rule() == "ShardIdentity");
}

TEST_CASE_FIXTURE(ShardSet, "a missing shard is reported without reading the others") {
  std::remove(scratch.path(first).c_str());
  // Hashing a file would notice this.
  const Context context{.cancelled = [] { return true; }};
  CHECK(refusal([&] { Source::open(scratch.path("m.zt"), {}, context); }).kind() ==
        ErrorKind::NotFound);
}

TEST_CASE_FIXTURE(ShardSet, "a conversion checks the shard of a part that has no digest") {
  const Manifest manifest = *open().manifest();
  ManifestObject object = *manifest.find_object("a");
  const std::uint64_t offset = object.parts[0].offset;
  object.parts[0].digest.clear();
  const std::string shard = std::exchange(object.parts[0].shard, "");
  Writer writer = Writer::create(scratch.path("m.zt"), {.form = WriterForm::Free, .force = true});
  writer.add_shard(manifest.shards[0]);
  writer.link(object, shard);
  writer.finish();
  convert(open(), scratch.path("good.zt"));
  // A wrapper around the file would hide a remote one from read-ahead.
  auto file = Store::open(scratch.path(first));
  const Source resolved = open({.resolver = [&](const Shard&) { return file; }});
  CHECK(resolved.tensor("a").part().locate().store == file);

  std::string bytes = sink.files[1].bytes;
  bytes[offset] ^= 1;
  scratch.write(first, bytes);
  const Source renamed = transform(open(), {.rename = {{"a", "z"}}});
  const Error error = refusal([&] { convert(renamed, scratch.path("bad.zt")); });
  CHECK(error.rule() == "ShardIdentity");
  CHECK(error.path() == scratch.path(first));
}

TEST_CASE("verify reads a shared blob once") {
  MemorySink sink;
  sink.run({.tensors = {bytes_tensor("a", "same"), bytes_tensor("b", "same")}});
  std::uint64_t total = 0;
  sink.context.progress = [&](const Progress& progress) { total = progress.total; };
  CHECK(verify(sink.reopen()).checked == 2);
  CHECK(total == 4);
}

TEST_CASE("only a conversion's refusal names a flag") {
  const Scratch scratch;
  const TensorInfo nameless = bytes_tensor("", "x");
  CHECK(refusal([&] { MemorySink().run({.tensors = {nameless}}); }).option() == "rename");
  const Error error = refusal([&] { Writer::create(scratch.path("m.zt")).add(nameless); });
  CHECK(error.remedies().empty());
}

}  // namespace
}  // namespace zt::testing
