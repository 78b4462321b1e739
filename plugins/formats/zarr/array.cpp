#include "zarr/array.hpp"

#include "common/zarr/array_reader.hpp"
#include "zt/sdk/hints.hpp"

namespace zt::zarr {
namespace {

// The chunk (1, 2) is "c/1/2" by default, and "1.2" as in version 2.
class ChunkKeys {
 public:
  explicit ChunkKeys(const sdk::Value& encoding) {
    const std::string name = sdk::text_or(encoding.is_map() ? encoding["name"] : encoding, "");
    is_default_ = name == "default";
    separator_ = sdk::text_or(encoding["configuration"]["separator"], is_default_ ? "/" : ".");
    if (!is_default_ && name != "v2") {
      sdk::fail(ZT_ERROR_UNSUPPORTED, "the Zarr chunk key encoding '", name, "' is not supported");
    }
    if (separator_ != "/" && separator_ != ".") {
      sdk::fail(ZT_ERROR_MALFORMED, "the separator in a chunk's key must be '/' or '.'");
    }
  }

  std::string of(const Extents& index) const {
    std::string key = is_default_ ? "c" : "";
    for (const std::uint64_t position : index) {
      key += sdk::concat(key.empty() ? "" : separator_, position);
    }
    return key.empty() ? "0" : key;
  }

 private:
  bool is_default_ = true;
  std::string separator_;
};

}  // namespace

sdk::Part array_part(const sdk::Folder& root, const std::string& prefix, const sdk::Value& json,
                     const std::shared_ptr<ChunkDecoder>& decoder, bool is_remote) {
  ArrayMetadata array = parse_array(json);
  sdk::Part part{.dtype = array.type->dtype,
                 .type = std::string(array.type->logical_type),
                 .length = array.length};
  auto chunks = [root, prefix, keys = ChunkKeys(json["chunk_key_encoding"])](const Extents& index) {
    const sdk::File file = root.find(prefix + keys.of(index));
    return file ? std::optional(Blob(file, 0, file.length())) : std::nullopt;
  };
  part.reader =
      std::make_shared<ArrayReader>(std::move(array), std::move(chunks), decoder, is_remote);
  return part;
}

}  // namespace zt::zarr
