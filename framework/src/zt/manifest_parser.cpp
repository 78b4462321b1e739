// Reads a manifest straight from its CBOR. Only attributes become values.

#include "base/context.hpp"
#include "base/fail.hpp"
#include "zt/cbor.hpp"
#include "zt/codec.hpp"

namespace zt {
namespace {

void require(bool present, std::string_view owner, std::string_view field) {
  if (!present) {
    reject("Schema", "{} has no '{}'", owner, field);
  }
}

class ManifestParser {
 public:
  ManifestParser(std::string_view bytes, const Limits& limits) : cbor_(bytes), limits_(limits) {}

  Manifest manifest() {
    Manifest result;
    fields("the manifest", {"objects"}, [&](std::string_view key) {
      if (key == "shards") {
        result.shards = table(key, &Limits::keys, &ManifestParser::shard);
      } else if (key == "objects") {
        result.objects = table(key, &Limits::tensors, &ManifestParser::object);
      } else if (key == "attributes") {
        result.attributes = attributes();
      }
    });
    return result;
  }

 private:
  void expect(CborMajor major, std::string_view field, std::string_view sort) const {
    if (cbor_.next_major() != major) {
      reject("Schema", "{} must be {}", field, sort);
    }
  }

  std::uint64_t number(std::string_view field) {
    expect(CborMajor::Unsigned, field, "an unsigned integer");
    return cbor_.head().argument;
  }

  std::string_view text(std::string_view field) {
    expect(CborMajor::Text, field, "text");
    return cbor_.string();
  }

  // An empty id would pass for an absent one, and so change the meaning of the bytes.
  std::string_view id(std::string_view field) {
    const std::string_view result = text(field);
    if (result.empty()) {
      reject("Schema", "{} must not be empty", field);
    }
    check_limit(limits_, &Limits::string_bytes, result.size(), field);
    return result;
  }

  std::string_view digest() {
    const std::string_view result = id("a digest");
    check_digest_syntax(result);
    return result;
  }

  Value attributes() {
    expect(CborMajor::Map, "attributes", "a map");
    Value result = cbor_.attributes(limits_);
    check_attribute_keys(result);
    return result;
  }

  // `field` consumes the value of each text key that it knows. The other keys are ignored.
  // `required` is in the order of encoded keys, which the reader has checked.
  template <class Field>
  void fields(std::string_view owner, std::initializer_list<std::string_view> required,
              const Field& field) {
    expect(CborMajor::Map, owner, "a map");
    const std::string_view* awaited = required.begin();
    for (std::uint64_t left = cbor_.head().argument; left > 0; --left) {
      std::string_view key;
      if (cbor_.next_major() == CborMajor::Text) {
        key = cbor_.string();
      } else {
        cbor_.skip();
      }
      awaited += awaited != required.end() && *awaited == key ? 1 : 0;
      const std::size_t start = cbor_.position();
      field(key);
      if (cbor_.position() == start) {
        cbor_.skip();
      }
    }
    require(awaited == required.end(), owner, awaited != required.end() ? *awaited : "");
  }

  // A map from names to entries, sorted bytewise.
  template <class Entry>
  std::vector<Entry> table(std::string_view field, Limit limit,
                           Entry (ManifestParser::*entry)(std::string_view)) {
    expect(CborMajor::Map, field, "a map");
    const std::uint64_t count = cbor_.head().argument;
    check_limit(limits_, limit, count, "a table in the manifest");
    std::vector<Entry> entries;
    while (entries.size() < count) {
      entries.push_back((this->*entry)(text("a name")));
    }
    std::ranges::sort(entries, {}, &Entry::name);
    return entries;
  }

  Shard shard(std::string_view name) {
    check_shard_name(name);
    Shard result{.name = std::string(name)};
    fields("a shard", {"size", "digest"}, [&](std::string_view key) {
      if (key == "size") {
        result.size = number("a shard's size");
      } else if (key == "digest") {
        result.digest = digest();
      }
    });
    check_shard(result);
    return result;
  }

  // Keeps one dimension more than the rules allow, which is enough for them to refuse it.
  std::vector<std::uint64_t> shape() {
    expect(CborMajor::Array, "a shape", "an array");
    std::vector<std::uint64_t> result;
    for (std::uint64_t left = cbor_.head().argument; left > 0; --left) {
      const std::uint64_t dimension = number("a dimension");
      if (result.size() <= max_rank) {
        result.push_back(dimension);
      }
    }
    return result;
  }

  ManifestObject object(std::string_view name) {
    check_zt_name(name, "tensor name");
    ManifestObject object{.name = std::string(name)};
    in_tensor(name, [&] {
      fields("the object", {"shape", "layout"}, [&](std::string_view key) {
        if (key == "parts") {
          object.parts = table(key, &Limits::keys, &ManifestParser::part);
        } else if (key == "shape") {
          object.shape = shape();
        } else if (key == "layout") {
          object.layout = id("a layout");
        } else if (key == "attributes") {
          object.attributes = attributes();
        }
      });

      require(!object.parts.empty(), "the object", "parts");
    });
    return object;
  }

  DType dtype() {
    const std::string_view name = id("a dtype");
    const std::optional<DType> result = parse_dtype(name);
    if (!result) {
      reject("Schema", "'{}' is not one of the 12 storage types", name);
    }
    return *result;
  }

  void blob(ManifestPart& part) {
    if (cbor_.head() != shortest_head(CborMajor::Array, 2)) {
      reject("Schema", "a blob must be [offset, length]");
    }
    part.offset = number("a blob's offset");
    part.length = number("a blob's length");
  }

  ManifestPart part(std::string_view name) {
    check_zt_name(name, "part name");
    ManifestPart result{.name = std::string(name)};
    bool has_decoded_length = false;
    fields("a part", {"blob", "dtype"}, [&](std::string_view key) {
      if (key == "blob") {
        blob(result);
      } else if (key == "type") {
        result.type = id("a logical type");
      } else if (key == "dtype") {
        result.dtype = dtype();
      } else if (key == "shard") {
        result.shard = text("a part's shard");
        check_shard_name(result.shard);
      } else if (key == "digest") {
        result.digest = digest();
      } else if (key == "encoding") {
        result.encoding = id("an encoding");
      } else if (key == "decoded_length") {
        result.decoded_length = number(key);
        has_decoded_length = true;
      }
    });
    require(has_decoded_length || result.encoding.empty(), "an encoded part", "decoded_length");
    require(!has_decoded_length || !result.encoding.empty(), "a part with a decoded length",
            "encoding");
    return result;
  }

  CborReader cbor_;
  Limits limits_;
};

}  // namespace

Manifest parse_manifest(std::string_view bytes, const Limits& limits) {
  return ManifestParser(bytes, limits).manifest();
}

}  // namespace zt
