// How a bucket is reached. Each setting comes from the first that has it: the checkpoint that names
// the URL, an option, a variable, the profile.
#pragma once

#include "common/web/url.hpp"
#include "s3/keys.hpp"
#include "zt/sdk/option.hpp"

namespace zt::s3 {

std::vector<sdk::Option> store_options();

struct Address {
  std::string scheme;
  std::string authority;
  std::string root;  // the escaped path before "/KEY"
};

struct Settings {
  Settings(const sdk::Job& job, std::string_view bucket_name);

  Address address_in(const std::string& actual_region) const;
  // As zt_file_info.access.
  std::string access(const std::string& actual_region) const;
  // Tells one bucket from its namesakes on other servers.
  std::string bucket_id() const;

  std::string bucket;
  std::optional<web::Url> endpoint;  // nothing for AWS
  std::string region;
  bool bucket_in_host = false;
  bool requester_pays = false;
  std::string ca_bundle;
  KeySource keys;
};

// Whether it can be one label of a host's name.
bool is_label(std::string_view text);

}  // namespace zt::s3
