#include "icechunk/format/config.hpp"

#include <flatbuffers/flexbuffers.h>

#include <algorithm>

namespace zt::icechunk {
namespace {

using sdk::Value;

constexpr std::string_view containers_key = "virtual_chunk_containers";
constexpr std::string_view relative_scheme = "vcc://";

// Members may be shared, so the size of the result is counted as it grows.
class FlexReader {
 public:
  explicit FlexReader(const sdk::Job& job) : job_(job) {}

  Value read(flexbuffers::Reference item, std::uint64_t depth = 0) {
    job_.check_limit(ZT_LIMIT_DEPTH, depth, "the configuration");
    charge(memory_per_value);
    if (item.IsMap()) {
      return read_map(item.AsMap(), depth);
    }
    if (item.IsUntypedVector()) {
      return read_vector(item.AsVector(), depth);
    }
    if (item.IsTypedVector()) {
      return read_vector(item.AsTypedVector(), depth);
    }
    if (item.IsFixedTypedVector()) {
      return read_vector(item.AsFixedTypedVector(), depth);
    }
    if (item.IsString()) {
      charge(item.AsString().size());
      return Value::text(item.AsString().str());
    }
    return read_scalar(item);
  }

 private:
  static constexpr std::uint64_t memory_per_value = 256;

  static Value read_scalar(flexbuffers::Reference item) {
    if (item.IsBool()) {
      return Value::boolean(item.AsBool());
    }
    if (item.IsIntOrUint()) {
      return item.IsInt() ? Value::integer(item.AsInt64()) : Value::integer(item.AsUInt64());
    }
    if (!item.IsFloat() && !item.IsNull()) {
      sdk::fail(ZT_ERROR_UNSUPPORTED, "the configuration holds a value of an unknown kind");
    }
    return item.IsFloat() ? Value::real(item.AsDouble()) : Value();
  }

  template <class Vector>
  Value read_vector(const Vector& stored, std::uint64_t depth) {
    std::vector<Value> items;
    for (std::size_t i = 0; i < Vector(stored).size(); ++i) {
      items.push_back(read(stored[i], depth + 1));
    }
    return Value::array(items);
  }

  Value read_map(const flexbuffers::Map& stored, std::uint64_t depth) {
    if (stored.Keys().size() != stored.size()) {
      sdk::fail(ZT_ERROR_MALFORMED, "the configuration is damaged");
    }
    Value::Entries entries;
    for (std::size_t i = 0; i < stored.size(); ++i) {
      entries.emplace_back(stored.Keys()[i].AsKey(), read(stored.Values()[i], depth + 1));
      charge(entries.back().first.size());
    }
    return Value::map(entries);
  }

  void charge(std::uint64_t bytes) {
    size_ += bytes;
    job_.check_limit(ZT_LIMIT_METADATA_BYTES, size_, "the configuration");
  }

  sdk::Job job_;
  std::uint64_t size_ = 0;
};

void write_flex(flexbuffers::Builder& builder, const Value& value) {
  if (value.is_map()) {
    builder.Map([&] {
      for (std::size_t i = 0; i < value.size(); ++i) {
        builder.Key(std::string(value.key(i).as_text()));
        write_flex(builder, value.item(i));
      }
    });
  } else if (value.is_array()) {
    builder.Vector([&] {
      for (std::size_t i = 0; i < value.size(); ++i) {
        write_flex(builder, value.item(i));
      }
    });
  } else if (value.is_text()) {
    builder.String(std::string(value.as_text()));
  } else if (value.is_integer()) {
    value.view().negative ? builder.Int(value.as_signed()) : builder.UInt(value.as_unsigned());
  } else if (value.is_float()) {
    builder.Double(value.as_double());
  } else {
    value.is_null() ? builder.Null() : builder.Bool(value.as_bool());
  }
}

Value with_entry(const Value& map, std::string_view key, const Value& item) {
  Value::Entries entries = {{std::string(key), item}};
  for (std::size_t i = 0; map.is_map() && i < map.size(); ++i) {
    if (map.key(i).as_text() != key) {
      entries.emplace_back(map.key(i).as_text(), map.item(i));
    }
  }
  return Value::map(entries);
}

// How the library is to reach `prefix`, or null for a scheme that it does not know.
Value store_for(std::string_view prefix) {
  constexpr std::string_view local = "file://";
  if (prefix.starts_with(local)) {
    return Value::map({{"local_file_system", Value::text(prefix.substr(local.size()))}});
  }
  if (prefix.starts_with("http://") || prefix.starts_with("https://")) {
    return Value::map({{"http", Value::map({})}});
  }
  if (prefix.starts_with("s3://")) {
    const Value no = Value::boolean(false);
    return Value::map({{"s3", Value::map({{"anonymous", no}, {"allow_http", no}})}});
  }
  return {};
}

}  // namespace

Config::Config(const sdk::Job& job, const Payload& stored) {
  if (stored.empty()) {
    return;
  }
  std::vector<std::uint8_t> visited;
  if (!flexbuffers::VerifyBuffer(stored.data(), stored.size(), &visited)) {
    sdk::fail(ZT_ERROR_MALFORMED, "the configuration is damaged");
  }
  settings_ = FlexReader(job).read(flexbuffers::GetRoot(stored));
}

Payload Config::encode() const {
  flexbuffers::Builder builder;
  write_flex(builder, settings_);
  builder.Finish();
  return builder.GetBuffer();
}

std::uint64_t Config::inline_threshold() const {
  const Value setting = settings_["inline_chunk_threshold_bytes"];
  return setting.is_null() ? 512 : setting.as_unsigned("inline_chunk_threshold_bytes");
}

std::uint64_t Config::operations_per_file() const {
  const Value setting = settings_["num_updates_per_repo_info_file"];
  return setting.is_null() ? 1000 : setting.as_unsigned("num_updates_per_repo_info_file");
}

bool Config::is_relative(std::string_view url) {
  return url.starts_with(relative_scheme) && url.rfind('/') >= relative_scheme.size();
}

std::string Config::absolute_url(std::string_view relative) const {
  const std::string_view rest = relative.substr(relative_scheme.size());
  const std::size_t slash = rest.find('/');
  const Value name = Value::text(rest.substr(0, slash));
  const Value containers = settings_[containers_key];
  for (std::size_t i = 0; i < containers.size(); ++i) {
    if (const Value container = containers.item(i); container["name"] == name) {
      return sdk::concat(container["url_prefix"].as_text("url_prefix"), rest.substr(slash + 1));
    }
  }
  sdk::fail(ZT_ERROR_NOT_FOUND, relative,
            " names a container that the repository does not declare");
}

bool Config::declare_container(std::string_view url) {
  const Value containers = settings_[containers_key];
  for (std::size_t i = 0; i < containers.size(); ++i) {
    if (url.starts_with(containers.item(i)["url_prefix"].as_text("url_prefix"))) {
      return false;
    }
  }
  const std::string_view prefix = url.substr(0, url.rfind('/') + 1);
  const Value store = store_for(prefix);
  if (store.is_null()) {
    return false;
  }
  const Value container =
      Value::map({{"name", {}}, {"url_prefix", Value::text(prefix)}, {"store", store}});
  settings_ = with_entry(settings_, containers_key, with_entry(containers, prefix, container));
  return true;
}

}  // namespace zt::icechunk
