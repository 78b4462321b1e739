#include "icechunk/format/config.hpp"

#include "icechunk/format/flexbuffer.hpp"

namespace zt::icechunk {
namespace {

using sdk::Value;

constexpr std::string_view containers_key = "virtual_chunk_containers";
constexpr std::string_view relative_scheme = "vcc://";
constexpr std::string_view tigris_endpoint = "https://t3.storage.dev";

Value with_entry(const Value& map, std::string_view key, const Value& item) {
  Value::Entries entries = {{std::string(key), item}};
  for (std::size_t i = 0; map.is_map() && i < map.size(); ++i) {
    if (map.key(i).as_text() != key) {
      entries.emplace_back(map.key(i).as_text(), map.item(i));
    }
  }
  return Value::map(entries);
}

std::string_view without_final_slash(std::string_view url) {
  return url.substr(0, url.find_last_not_of('/') + 1);
}

// How the library is to reach `prefix`, or null for a scheme that it does not know.
Value store_for(std::string_view prefix, const Value& access) {
  constexpr std::string_view local = "file://";
  if (prefix.starts_with(local)) {
    return Value::map({{"local_file_system", Value::text(prefix.substr(local.size()))}});
  }
  if (prefix.starts_with("http://") || prefix.starts_with("https://")) {
    return Value::map({{"http", Value::map({})}});
  }
  if (prefix.starts_with("s3://")) {
    const Value no = Value::boolean(false);
    return Value::map(
        {{access["endpoint_url"].is_null() ? "s3" : "s3_compatible",
          access.is_map() ? access : Value::map({{"anonymous", no}, {"allow_http", no}})}});
  }
  return {};
}

}  // namespace

Config::Config(const sdk::Job& job, const Payload& stored)
    : settings_(stored.empty() ? Value() : decode_flexbuffer(job, stored)) {}

Payload Config::encode() const { return encode_flexbuffer(settings_); }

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

Value Config::container_of(std::string_view url) const {
  const Value containers = settings_[containers_key];
  Value found;
  std::size_t longest = 0;
  for (std::size_t i = 0; i < containers.size(); ++i) {
    const Value container = containers.item(i);
    std::string prefix(container["url_prefix"].as_text("url_prefix"));
    prefix += prefix.ends_with('/') ? "" : "/";
    if (url.starts_with(prefix) && prefix.size() > longest) {
      found = container;
      longest = prefix.size();
    }
  }
  return found;
}

Value Config::access_to(std::string_view url) const {
  const Value store = container_of(url)["store"];
  if (const Value tigris = store["tigris"]; tigris.is_map()) {
    return tigris["endpoint_url"].is_null()
               ? with_entry(tigris, "endpoint_url", Value::text(tigris_endpoint))
               : tigris;
  }
  return store["s3"].is_map() ? store["s3"] : store["s3_compatible"];
}

bool Config::declare_container(std::string_view url, const Value& access) {
  if (const Value covering = container_of(url); !covering.is_null()) {
    const Value declared = access_to(url)["endpoint_url"];
    if (declared.is_text() && access.is_map() &&
        access["endpoint_url"] != Value::text(without_final_slash(declared.as_text()))) {
      sdk::fail(ZT_ERROR_INVALID_INPUT, "the repository reads ", covering["url_prefix"].as_text(),
                " from ", declared.as_text(), ", and ", url,
                " is on another server; write it without virtual=true, or to a new repository");
    }
    return false;
  }
  const Value containers = settings_[containers_key];
  const std::string_view prefix = url.substr(0, url.rfind('/') + 1);
  const Value store = store_for(prefix, access);
  if (store.is_null()) {
    return false;
  }
  const Value container =
      Value::map({{"name", {}}, {"url_prefix", Value::text(prefix)}, {"store", store}});
  settings_ = with_entry(settings_, containers_key, with_entry(containers, prefix, container));
  return true;
}

}  // namespace zt::icechunk
