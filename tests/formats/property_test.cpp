// Random models through random chains of formats. A failure names its seed.
#include <random>

#include "formats.hpp"

namespace zt::testing {
namespace {

using Kind = Value::Kind;

// Only the engine's raw output is used, which is the same in every standard library.
class Generator {
 public:
  explicit Generator(std::uint64_t seed) : engine_(seed) {}

  std::uint64_t below(std::uint64_t bound) { return engine_() % bound; }
  template <class Items>
  auto pick(const Items& items) {
    return items[below(std::size(items))];
  }

  Catalog model() {
    Catalog catalog;
    for (std::uint64_t left = below(7); left > 0; --left) {
      catalog.tensors.push_back(tensor(name(left)));
    }
    catalog.attributes = map(2);
    return catalog;
  }

 private:
  // The number keeps names apart, and the word keeps them out of order.
  std::string name(std::uint64_t number) {
    constexpr const char* words[] = {"z.", "blk.", "A", "naïve ", "$", "x/y", "\"\\"};
    return pick(words) + std::to_string(number);
  }

  TensorInfo tensor(std::string tensor_name) {
    constexpr DType dtypes[] = {DType::I8,   DType::I16, DType::I32, DType::I64,
                                DType::BF16, DType::F16, DType::F32, DType::F64};
    constexpr std::uint64_t sizes[] = {0, 1, 2, 3, 7, 33};
    const DType dtype = pick(dtypes);
    std::vector<std::uint64_t> shape(below(4));
    std::uint64_t length = width(dtype);
    for (std::uint64_t& size : shape) {
      size = pick(sizes);
      length *= size;
    }
    return dense(std::move(tensor_name), std::move(shape), dtype, noise(length, engine_()));
  }

  Value scalar(Kind kind) {
    constexpr const char* texts[] = {"", "7", "null", "日本語\n", "\xff\x80", R"({"$bytes":""})"};
    constexpr std::uint64_t f32s[] = {0x80000000, 0x7f800000, 0x7fc00000, 0xffc00123, 0x3dcccccd};
    switch (kind) {
      case Kind::Text:
        return pick(texts);
      case Kind::Bool:
        return Value::boolean(below(2) == 1);
      case Kind::F32:
        return Value::from_bits(kind, pick(f32s));
      case Kind::F64:
      case Kind::U64:
        return Value::from_bits(kind, engine_());
      case Kind::I16:
        return Value::integer(static_cast<std::int16_t>(engine_()), kind);
      default:
        return Value::integer(below(256), kind);
    }
  }

  Value value(unsigned depth) {
    constexpr Kind kinds[] = {Kind::Text, Kind::Bool, Kind::F32, Kind::F64,
                              Kind::U64,  Kind::I16,  Kind::U8};
    const Kind kind = pick(kinds);
    const std::uint64_t shape = below(depth > 0 ? 6 : 4);
    if (shape < 2) {
      return scalar(kind);
    }
    if (shape == 5) {
      return map(depth - 1);
    }
    const bool packed = shape < 4;
    std::vector<Value> items(below(3) + (packed ? 0 : 1));
    for (Value& item : items) {
      item = packed ? scalar(kind) : value(depth - 1);
    }
    return Value::array(std::move(items), kind);
  }

  Value map(unsigned depth) {
    std::vector<Value::Entry> entries;
    for (std::uint64_t left = below(6); left > 0; --left) {
      const std::string key = name(left);
      entries.emplace_back(key, value(depth));
    }
    return Value::map(std::move(entries));
  }

  std::mt19937_64 engine_;
};

void check_ranged_reads(const Source& found, const Source& expected, Generator& random) {
  for (const Tensor& tensor : expected.tensors()) {
    const std::string whole = bytes_of(tensor.part());
    const std::size_t offset = random.below(whole.size() + 1);
    std::string piece(random.below(whole.size() - offset + 1), '\0');
    found.tensor(tensor.name()).part().read(offset, std::as_writable_bytes(std::span(piece)));
    CHECK((piece == whole.substr(offset, piece.size())));
  }
}

// Gives the path of what was written. GGUF takes nested arrays only when it is told to.
std::string write(const Workbench& bench, const Source& source, const std::string& format,
                  const std::string& name, std::uint64_t max_shard_size = 0) {
  ConvertOptions options{.format = format, .max_shard_size = max_shard_size};
  if (format == "gguf") {
    options.options = {{"strict", "false"}};
  }
  return bench.save(source, name, options).files.at(0).path;
}

TEST_CASE("a random model comes back from a random chain of formats, whole and in ranges") {
  struct Link {
    std::string format;
    std::string extension;
    bool repository;
    bool shards;
  };
  std::vector<Link> links;
  for_each_format([&](Format& format) {
    const SourceKind kind = format.round_trip(Source(Catalog())).catalog().kind;
    const bool repository = kind == SourceKind::Repository;
    links.push_back(
        {format.name, format.extension, repository, !repository && format.name != "npz"});
  });

  for (std::uint64_t seed = 0; seed < 60; ++seed) {
    CAPTURE(seed);
    Generator random(seed);
    // An index brings along the other files of its folder.
    const std::array<Workbench, 3> benches{};
    const Source model(random.model(), benches[0].context);
    Source current = model;
    for (const Workbench& bench : benches) {
      const Link link = random.pick(links);
      CAPTURE(link.format);
      const std::string name = "m" + link.extension;
      const std::uint64_t shard = link.shards ? random.below(2) * 100 : 0;
      const std::string root = write(bench, current, link.format, name, shard);
      if (!link.repository && shard == 0) {
        const Source threaded(current.catalog(), {.threads = 5});
        write(bench, threaded, link.format, "threaded" + link.extension);
        CHECK((bench.read("threaded" + link.extension) == bench.read(name)));
      }
      current = Source::open(root, {.map = random.below(2) == 0}, bench.context);
      check_same_tensors(current, model);
      check_ranged_reads(current, model, random);
      CHECK(names_of(current) == names_of(model));
      CHECK(current.catalog().attributes == model.catalog().attributes);
    }
  }
}

}  // namespace
}  // namespace zt::testing
