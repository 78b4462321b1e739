// Zarr's metadata, and the chunks and shards that it describes.
#include "base/text.hpp"
#include "common/zarr/array_reader.hpp"
#include "fuzz/targets/job.hpp"
#include "icechunk/mapping/document.hpp"
#include "support/damage.hpp"

namespace zt::fuzz {
namespace {

using testing::little;

// Every other chunk has these bytes, and the rest were never written.
void read_array(const zarr::ArrayMetadata& array, const std::string& chunk) {
  const auto chunks = [&](const zarr::Extents& index) {
    return index.empty() || index.back() % 2 == 0 ? std::optional(zarr::Blob(chunk)) : std::nullopt;
  };
  const zarr::ArrayReader reader(array, chunks, std::make_shared<zarr::ChunkDecoder>(job()));
  reader.granule();
  check_reads(array.length, std::bind_front(&zarr::ArrayReader::read, &reader));
}

std::string with_crc(const std::string& bytes) {
  return bytes + little(zarr::crc32c(as_bytes(bytes)), 4);
}

std::string compressed(std::string_view codec, std::string_view bytes) {
  std::string out(zarr::encoded_bound(bytes.size()), '\0');
  out.resize(zarr::find_byte_codec(codec)->encode(
      as_bytes(bytes), std::as_writable_bytes(std::span(out)), {.level = 1}));
  return out;
}

// Of shape [5, 11], in chunks of [4, 4].
std::string array_json(std::string_view codecs, std::string_view type = "uint16",
                       std::string_view fill = "7") {
  return sdk::concat(
      R"({"zarr_format":3,"node_type":"array","shape":[5,11],"data_type":")", type,
      R"(","chunk_grid":{"name":"regular","configuration":{"chunk_shape":[4,4]}},"fill_value":)",
      fill, R"(,"codecs":[)", codecs, "]}");
}

std::string sharding(std::string_view codecs, std::string_view index_codecs = R"("bytes")",
                     std::string_view place = "end", std::string_view shape = "2,2") {
  return sdk::concat(R"({"name":"sharding_indexed","configuration":{"chunk_shape":[)", shape,
                     R"(],"codecs":[)", codecs, R"(],"index_codecs":[)", index_codecs,
                     R"(],"index_location":")", place, "\"}}");
}

constexpr std::size_t index_length = 64;

// For four inner chunks of `length` bytes, of which the second is absent and the last is the first.
std::string index_of(std::uint64_t start, std::uint64_t length) {
  return testing::bytes_of(std::vector<std::uint64_t>{start, length, ~0ULL, ~0ULL, start + length,
                                                      length, start, length});
}

std::string shard_of(const std::string& inner) { return inner + inner + index_of(0, inner.size()); }

struct Shape {
  std::string codecs;
  std::string seed;
  // Adds what a mutation would spoil.
  std::string (*seal)(const std::string&) = [](const std::string& bytes) { return bytes; };
};

std::string with_index_crc(const std::string& shard) {
  const std::size_t start = shard.size() - std::min(shard.size(), index_length);
  return shard.substr(0, start) + with_crc(shard.substr(start));
}

std::vector<Shape> make_shapes() {
  const std::string bytes = R"("bytes")";
  const std::string turned = R"({"name":"transpose","configuration":{"order":[1,0]}},)";
  const std::string big = R"({"name":"bytes","configuration":{"endian":"big"}})";
  const std::string inner = "AaBbCcDd";
  std::vector<Shape> shapes = {
      {sharding(bytes), shard_of(inner)},
      {sharding(bytes, bytes + R"(,"crc32c")"), shard_of(inner), with_index_crc},
      {sharding(bytes, bytes, "start"), index_of(index_length, inner.size()) + inner + inner},
      {turned + sharding(turned + big), shard_of(inner)},
      {sharding(sharding(bytes, bytes, "end", "1,1")), shard_of(shard_of("Aa"))},
      {sharding(bytes + R"(,"crc32c")"), shard_of(with_crc(inner))},
      {sharding(bytes) + R"(,"crc32c")", shard_of(inner), with_crc},
      {sharding(bytes) + R"(,"zstd","crc32c")", shard_of(inner),
       [](const std::string& shard) { return with_crc(compressed("zstd", shard)); }},
  };
  for (const char* codec : {"zstd", "gzip", "blosc"}) {
    shapes.push_back(
        {sharding(sdk::concat(bytes, ",\"", codec, "\"")), shard_of(compressed(codec, inner))});
  }
  return shapes;
}

const std::vector<Shape>& shapes() {
  static const std::vector<Shape> made = make_shapes();
  return made;
}

// A byte that picks the codecs, and then a shard.
void parse_shard(std::string_view input) {
  static const std::vector<zarr::ArrayMetadata> arrays = [] {
    std::vector<zarr::ArrayMetadata> parsed;
    for (const Shape& shape : shapes()) {
      parsed.push_back(zarr::parse_array(job().parse_json(array_json(shape.codecs))));
    }
    return parsed;
  }();
  if (!input.empty()) {
    const std::size_t choice = static_cast<std::uint8_t>(input[0]) % arrays.size();
    read_array(arrays[choice], shapes()[choice].seal(std::string(input.substr(1))));
  }
}

Seeds shard_seeds() {
  Seeds seeds;
  for (const Shape& shape : shapes()) {
    seeds.push_back(static_cast<char>(seeds.size()) + shape.seed);
  }
  return seeds;
}

// A zarr.json, and then a chunk.
void parse_metadata(std::string_view input) {
  const std::vector<std::string> pieces = split(input);
  const icechunk::Document document = icechunk::parse_document(job(), pieces[0]);
  // As the plugin does.
  job().check_limit(ZT_LIMIT_RANK, document.json["shape"].size(), "its rank");
  read_array(zarr::parse_array(document.json), pieces.back());
}

Seeds metadata_seeds() {
  Seeds seeds;
  for (const Shape& shape : shapes()) {
    seeds.push_back(joined({array_json(shape.codecs), shape.seal(shape.seed)}));
  }
  for (const auto& [type, fill] :
       std::vector<std::pair<const char*, const char*>>{{"bool", "true"},
                                                        {"int8", "-128"},
                                                        {"float16", "6.5e4"},
                                                        {"bfloat16", R"("NaN")"},
                                                        {"float32", R"("0x7fc00001")"},
                                                        {"float8_e5m2", R"("-Infinity")"},
                                                        {"complex128", R"([1.5,"Infinity"])"}}) {
    const std::string chunk(16 * zarr::find_data_type(type)->width(), '\1');
    seeds.push_back(joined({array_json(R"("bytes")", type, fill), chunk}));
  }
  const sdk::Value attributes = icechunk::with_record(
      sdk::Value::map({{"ztconvert", sdk::Value::bytes(as_bytes("raw"))}}), {});
  const zarr::PlainArray ours{
      zarr::find_data_type("uint8"), {9}, {4}, zarr::find_byte_codec("zstd"), {}};
  seeds.push_back(joined({zarr::array_text(ours, attributes), compressed("zstd", "abcd")}));
  return seeds;
}

}  // namespace

const Target zarr_metadata_target{"zarr_metadata",
                                  "plugins/common/zarr/metadata plugins/common/zarr/data_type "
                                  "plugins/formats/icechunk/mapping/document",
                                  parse_metadata, metadata_seeds};
const Target zarr_shards_target{"zarr_shards",
                                "plugins/common/zarr/chunk_decoder plugins/common/zarr/byte_codecs "
                                "plugins/common/zarr/array_reader plugins/common/zarr/blob",
                                parse_shard, shard_seeds};

}  // namespace zt::fuzz
