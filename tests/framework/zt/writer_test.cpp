#include "zt/writer.hpp"

#include "framework/zt/memory_sink.hpp"
#include "zt/verify.hpp"

namespace zt::testing {
namespace {

constexpr WriterOptions canonical{.sync = false};
constexpr WriterOptions free_form{.form = WriterForm::Free, .alignment = 4096, .sync = false};

ManifestObject add(Writer& writer, const std::string& name, const std::string& bytes) {
  return writer.add(name, {bytes.size()}, DType::U8, as_bytes(bytes));
}

void add_in_pieces(Writer& writer, const TensorInfo& tensor) {
  writer.add_streamed(tensor, [](const PartInfo& part, const Writer::Emit& emit) {
    const std::string bytes = read_all(part.location);
    for (std::size_t at = 0; at < bytes.size(); at += 777) {
      emit(as_bytes(bytes.substr(at, 777)));
    }
  });
}

// Two rows of three columns, with one value each.
TensorInfo sparse(std::string name, std::uint32_t last_column) {
  using Words = std::vector<std::uint32_t>;
  return {.name = std::move(name),
          .shape = {2, 3},
          .layout = "zt.sparse_csr/1",
          .parts = {make_part("values", DType::F32, noise(8)),
                    make_part("indptr", DType::U32, bytes_of(Words{0, 1, 2})),
                    make_part("indices", DType::U32, bytes_of(Words{0, last_column}))}};
}

TEST_CASE("whole and streamed tensors give the sink's canonical bytes") {
  const Model model{.tensors = {bytes_tensor("a", noise(70000)), bytes_tensor("b", "", "bool"),
                                bytes_tensor("c", noise(70000)), sparse("d", 2),
                                bytes_tensor("e", ""), bytes_tensor("f", noise(70000))},
                    .attributes = quoted("{'k': [1.5]}")};
  const std::string expected = MemorySink().run(model);
  for (const bool streamed : {false, true}) {
    const Scratch scratch;
    Writer writer = Writer::create(scratch.path("m.zt"), canonical);
    writer.set_attributes(model.attributes);
    for (const TensorInfo& tensor : model.tensors) {
      streamed ? add_in_pieces(writer, tensor) : void(writer.add(tensor));
    }
    CHECK(writer.finish() == expected.size());
    CHECK((scratch.read("m.zt") == expected));
    CHECK(refusal([&] { writer.finish(); }).what() == mentions("finished"));
  }
}

TEST_CASE("a file appears only when it is finished, and replaces another only by force") {
  const Scratch scratch;
  const std::string path = scratch.path("m.zt");
  {
    Writer abandoned = Writer::create(path, canonical);
    add(abandoned, "a", "one");
    CHECK(refusal([&] { Store::open(path); }).kind() == ErrorKind::NotFound);
  }
  CHECK(scratch.entries().empty());
  scratch.write("m.zt", "old");
  CHECK(refusal([&] { Writer::create(path); }).kind() == ErrorKind::Conflict);
  Writer writer = Writer::create(path, {.force = true, .sync = false});
  CHECK(scratch.read("m.zt") == "old");
  writer.finish();
  CHECK(Source::open(path).tensors().empty());
}

TEST_CASE("a refused call leaves no trace in the file") {
  const Scratch scratch;
  Writer writer = Writer::create(scratch.path("m.zt"), canonical);
  add(writer, "b", noise(65536));
  const auto emitting = [&](const std::string& bytes) {
    writer.add_streamed(bytes_tensor("c", "four"),
                        [&](const PartInfo&, const Writer::Emit& emit) { emit(as_bytes(bytes)); });
  };
  const std::vector<std::pair<std::function<void()>, std::string>> cases = {
      {[&] { add(writer, "a", "x"); }, "CanonicalForm"},
      {[&] { add(writer, "e\u0301", "x"); }, "CanonicalForm"},
      {[&] { writer.set_attributes(quoted("{'e\u0301': 1}")); }, "CanonicalForm"},
      {[&] { writer.add(bytes_tensor("c", "x"), {"zt.zstd-seekable/1"}); }, "CanonicalForm"},
      {[&] { writer.add_shard({"s", 48, "xxh3:00"}); }, "CanonicalForm"},
      {[&] { add(writer, "b", "x"); }, "NameCollision"},
      {[&] { add(writer, "", "x"); }, "Name"},
      {[&] { writer.set_attributes("text"); }, "Schema"},
      {[&] { writer.add("c", {3}, DType::F32, as_bytes("four")); }, "DenseSize"},
      {[&] { writer.add(dense("c", {3}, DType::F32, "four")); }, "DenseSize"},
      {[&] { writer.add(bytes_tensor("c", "\1\2", "bool")); }, "LayoutData"},
      {[&] { add_in_pieces(writer, bytes_tensor("c", "\1\2", "bool")); }, "LayoutData"},
      {[&] { writer.add(sparse("c", 3)); }, "LayoutData"},
      {[&] { add_in_pieces(writer, sparse("c", 3)); }, "LayoutData"},
      {[&] { emitting("two"); }, ""},
      {[&] { emitting("seven"); }, ""},
      {[&] { writer.add_streamed(sparse("c", 2), [&](auto&&...) { writer.finish(); }); }, ""},
  };
  for (const auto& bad : cases) {
    CHECK(refusal(bad.first).rule() == bad.second);
  }
  add(writer, "c", "\1\2");
  writer.finish();
  CHECK((scratch.read("m.zt") == MemorySink().run({.tensors = {bytes_tensor("b", noise(65536)),
                                                               bytes_tensor("c", "\1\2")}})));
}

TEST_CASE("free form takes any order and alignment") {
  const Scratch scratch;
  CHECK(refusal([&] { Writer::create(scratch.path("m.zt"), {.alignment = 4096}); }).rule() ==
        "CanonicalForm");
  Writer writer = Writer::create(scratch.path("m.zt"), free_form);
  CHECK(add(writer, "z", "one").parts[0].offset == 4096);
  CHECK(add(writer, "e\u0301", "two").parts[0].offset == 8192);
  writer.finish();
  CHECK(bytes_of(Source::open(scratch.path("m.zt")).tensor("e\u0301").part()) == "two");
}

TEST_CASE("appending keeps every old byte, the alignment and the attributes") {
  const Scratch scratch;
  const std::string path = scratch.path("m.zt");
  Writer first = Writer::create(path, free_form);
  first.set_attributes(quoted("{'k': 1}"));
  add(first, "m", "one");
  first.finish();
  const std::string before = scratch.read("m.zt");
  {
    Writer abandoned = Writer::append(path);
    add(abandoned, "a", "two");
    CHECK(refusal([&] { Writer::append(path); }).kind() == ErrorKind::Conflict);
  }
  CHECK((scratch.read("m.zt") == before));

  Writer second = Writer::append(path, {.sync = false});
  CHECK(refusal([&] { add(second, "m", "two"); }).rule() == "NameCollision");
  CHECK(add(second, "duplicate", "one").parts[0].offset == 4096);
  CHECK(add(second, "a", "two").parts[0].offset == 12288);
  second.finish();
  CHECK(scratch.read("m.zt").starts_with(before));
  const Source source = Source::open(path);
  CHECK(verify(source).checked == 3);
  CHECK(source.attribute("k").as_unsigned() == 1);
}

TEST_CASE("a root links to a data shard, and to another model as an overlay") {
  const Scratch scratch;
  Writer base = Writer::create(scratch.path("m-base.zt"), canonical);
  add(base, "w", "weights");
  base.finish();
  Writer heap = Writer::create(scratch.path("m-heap.zt"), {.form = WriterForm::DataShard});
  const ManifestObject stored = heap.add(sparse("s", 1));
  CHECK(refusal([&] { heap.set_attributes(Value::map()); }).what() == mentions("no manifest"));
  heap.finish();
  CHECK(Source::open(scratch.path("m-heap.zt")).provenance() == Provenance::DataShard);
  CHECK(refusal([&] { Writer::append(scratch.path("m-heap.zt")); }).what() == mentions("shard"));

  Writer root = Writer::create(scratch.path("m.zt"), free_form);
  CHECK(refusal([&] { root.link(stored, "heap"); }).rule() == "ShardRef");
  const auto base_file = Store::open(scratch.path("m-base.zt"));
  root.add_shard(identify_shard("heap", *Store::open(scratch.path("m-heap.zt"))));
  root.add_shard(identify_shard("base", *base_file, DigestAlgorithm::Sha256));
  CHECK(refusal([&] { root.add_shard({"base", 48, "xxh3:00"}); }).what() == mentions("another"));
  CHECK(refusal([&] { root.add_shard({"../x", 48, "xxh3:00"}); }).rule() == "ShardName");
  CHECK(refusal([&] { root.link(stored, "base"); }).rule() == "BlobBounds");
  root.link(stored, "heap");
  root.link(read_manifest(*base_file)->objects.at(0), "base");
  add(root, "delta", "ours");
  CHECK(root.finish() < 3 * 4096);

  const Source source = Source::open(scratch.path("m.zt"));
  CHECK(bytes_of(source.tensor("w").part()) == "weights");
  CHECK(verify(source, {.deep = true}).checked == 5);
}

}  // namespace
}  // namespace zt::testing
