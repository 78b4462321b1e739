#include "formats.hpp"

namespace zt::testing {
namespace {

// What a sink writes either comes back as it was, or is refused with the tensor's name.
void check_kept_or_refused(Format& format, const TensorInfo& tensor, const std::string& stem) {
  const Source source({.tensors = {tensor}}, format.context);
  std::string root;
  try {
    root = format.store(source, stem);
  } catch (const Error& error) {
    CHECK(error.kind() == ErrorKind::Unsupported);
    CHECK(error.what() == mentions(tensor.name));
    return;
  }
  check_same_tensors(Source::open(root), source);
}

TEST_CASE("tensors, attributes and their order come back exactly") {
  for_each_format([](Format& format) {
    const Source source(sample_catalog(), format.context);
    const Source back = format.round_trip(source);
    CHECK(back.catalog().format == format.name);
    check_same_tensors(back, source);
    CHECK(names_of(back) == names_of(source));
    CHECK(back.catalog().attributes == source.catalog().attributes);
  });
}

TEST_CASE("a model survives any two formats in a row") {
  Catalog catalog = sample_catalog();
  std::erase_if(catalog.tensors, [](const TensorInfo& tensor) { return tensor.name == "large"; });
  const Source source(catalog);
  for_each_format([&](Format& first) {
    const Source middle = first.round_trip(source);
    for_each_format([&](Format& second) {
      const Source back = second.round_trip(middle);
      check_same_tensors(back, source);
      CHECK(names_of(back) == names_of(source));
      CHECK(back.catalog().attributes == source.catalog().attributes);
    });
  });
}

TEST_CASE("a file with neither a record nor attributes comes back through any other format") {
  const Source source({.tensors = {dense("a", {1}, DType::F32, "aaaa")}});
  for_each_format([&](Format& home) {
    const Source stripped = Source::open(home.store(source, "first", {.origin = false}));
    // A plain .zt needs no record elsewhere, so it returns as that format's model, with a record.
    // So does a PyTorch file, which also holds any value.
    if (stripped.catalog().kind == SourceKind::Repository || home.name == "zt" ||
        home.name == "pytorch") {
      return;
    }
    // Once more, now that it began here, to shed the attributes that a sink adds by default.
    Catalog bare = stripped.catalog();
    bare.attributes = Value::map();
    const Source original = Source::open(home.store(Source(bare), "original"));
    for_each_format([&](Format& other) {
      home.store(other.round_trip(original), "back");
      CHECK((home.read("back" + home.extension) == home.read("original" + home.extension)));
    });
  });
}

TEST_CASE("no type or layout is passed off as another") {
  for_each_format([](Format& format) {
    for (int dtype = 0; dtype <= static_cast<int>(DType::F64); ++dtype) {
      const auto type = static_cast<DType>(dtype);
      check_kept_or_refused(format, dense("culprit", {4}, type, noise(4 * width(type))),
                            std::string(to_string(type)));
    }
    for (const char* type : {"bool", "f8_e4m3fn", "f8_e8m0"}) {
      check_kept_or_refused(format, dense("culprit", {2}, DType::U8, "\1\1", type), type);
    }
    TensorInfo blocks = dense("culprit", {2, 32}, DType::U8, noise(68));
    blocks.layout = "gguf.q8_0/1";
    blocks.attributes =
        Value::map({{"block_bytes", Value::integer(34)}, {"elems_per_block", Value::integer(32)}});
    check_kept_or_refused(format, blocks, "blocks");
  });
}

TEST_CASE("a model with no tensors is a model") {
  for_each_format([](Format& format) {
    const Source back = format.round_trip(Source({.attributes = Value::map({{"k", "v"}})}));
    CHECK(back.tensors().empty());
    CHECK(back.attribute("k") == "v");
  });
}

TEST_CASE("shards hold the same model, where a format has them") {
  for_each_format([](Format& format) {
    const Source source(sample_catalog());
    std::string root;
    try {
      root = format.store(source, "m", {.max_shard_size = 100});
    } catch (const Error& error) {
      CHECK(error.what() == mentions("no use for a shard size"));
      CHECK(remedies_of(error) == "to zt");
      return;
    }
    const Source back = Source::open(root);
    CHECK(back.catalog().files.size() > 1);
    check_same_tensors(back, source);
    CHECK(back.catalog().attributes == source.catalog().attributes);
  });
}

TEST_CASE("a file does not depend on the threads, and is known by its content") {
  for_each_format([](Format& format) {
    if (format.round_trip(Source(sample_catalog())).catalog().kind == SourceKind::Repository) {
      return;  // it has random ids and the time
    }
    for (const unsigned threads : {1U, 5U}) {
      format.store(Source(sample_catalog(), {.threads = threads}), "again");
      CHECK((format.read("again" + format.extension) == format.read("m" + format.extension)));
    }
    format.write("é misnamed.DAT", format.read("m" + format.extension));
    CHECK(format.open("é misnamed.DAT").catalog().format == format.name);
  });
}

TEST_CASE("a dry run, a cancelled run and a failed read leave nothing") {
  struct Broken : Reader {
    void read(std::uint64_t /*offset*/, MutableByteSpan /*out*/) const override {
      throw Error(ErrorKind::Io, "the disk broke");
    }
  };
  for_each_format([](Format& format) {
    format.store(Source(sample_catalog()), "dry", {.dry_run = true});
    CHECK(format.entries().empty());

    bool cancelled = false;
    const Source source(sample_catalog(), {.cancelled = [&] { return cancelled; }});
    cancelled = true;
    CHECK(refusal([&] { format.store(source); }).kind() == ErrorKind::Cancelled);
    CHECK(format.entries().empty());

    Catalog catalog = sample_catalog();
    catalog.tensors.push_back(
        {.name = "broken",
         .shape = {1},
         .parts = {{.dtype = DType::F32, .length = 4, .reader = std::make_shared<Broken>()}}});
    CHECK(refusal([&] { format.store(Source(catalog)); }).what() == mentions("the disk broke"));
    CHECK(format.entries().empty());
  });
}

}  // namespace
}  // namespace zt::testing
