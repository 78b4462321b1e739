#include "s3/settings.hpp"

#include "common/web/client.hpp"

namespace zt::s3 {
namespace {

using sdk::Value;
using web::Url;

std::string setting(const sdk::Job& job, std::string_view option,
                    std::initializer_list<const char*> variables, const std::string& in_profile) {
  const Value value = job.option(option);
  if (value.is_null()) {
    const std::string in_environment = web::from_environment(variables);
    return in_environment.empty() ? in_profile : in_environment;
  }
  // A script's unset variable must not send the model to another server.
  if (value.as_text().empty()) {
    sdk::misuse("the option s3.", option, " is empty; give it a value or leave it out");
  }
  return std::string(value.as_text());
}

// Without a user, a query or a final '/'.
std::string spelling_of(const Url& endpoint) {
  return sdk::concat(endpoint.scheme, "://", endpoint.authority,
                     endpoint.path.substr(0, endpoint.path.find_last_not_of('/') + 1));
}

std::optional<Url> users_endpoint(const sdk::Job& job, const Profile& profile) {
  const std::string text =
      setting(job, "endpoint", {"AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL"}, profile.endpoint());
  std::optional<Url> url = text.empty() ? std::nullopt : Url::parse(text);
  if (!text.empty() && !url) {
    sdk::misuse("the S3 endpoint must be an http or https URL, such as http://localhost:9000");
  }
  return url;
}

bool is_ip_address(const std::string& host) {
  return host.starts_with('[') || host.find_first_not_of("0123456789.") == std::string::npos;
}

// A certificate covers one label, so over https a name with dots stays in the path unless asked.
bool goes_in_host(const Settings& settings, const std::string& style) {
  if (!style.empty() && style != "auto" && style != "path" && style != "virtual") {
    sdk::fail(ZT_ERROR_INVALID_INPUT, "the AWS profile's addressing_style is '", style,
              "', and must be auto, path or virtual");
  }
  std::string labels = settings.bucket;
  std::ranges::replace(labels, '.', '-');
  if (settings.endpoint && is_ip_address(settings.endpoint->host)) {
    return false;
  }
  return style == "virtual" ? is_label(labels)
                            : style != "path" && !settings.endpoint && is_label(settings.bucket);
}

bool is_set(const Value& access, std::string_view key) {
  return !access[key].is_null() && access[key].as_bool(key);
}

// A server that only the checkpoint names would get the user's signed requests.
Url checkpoints_endpoint(const sdk::Job& job, const Value& access, const Settings& users) {
  const auto url = Url::parse(std::string(access["endpoint_url"].as_text("endpoint_url")));
  if (!url) {
    sdk::fail(ZT_ERROR_MALFORMED, "the checkpoint's endpoint_url for it is no http or https URL");
  }
  if (users.endpoint && spelling_of(*users.endpoint) == spelling_of(*url)) {
    return *url;
  }
  job.check_url(sdk::concat(spelling_of(*url), "/", users.bucket, "/"));
  if (url->scheme == "http" && !is_set(access, "allow_http")) {
    sdk::fail(ZT_ERROR_MALFORMED, "the checkpoint puts it on ", spelling_of(*url),
              ", but does not set allow_http");
  }
  return *url;
}

}  // namespace

std::vector<sdk::Option> store_options() {
  std::vector<sdk::Option> options = web::client_options();
  options.insert(
      options.end(),
      {{.name = "endpoint",
        .help = "the URL of a server other than AWS; else AWS_ENDPOINT_URL_S3, AWS_ENDPOINT_URL or "
                "the profile's"},
       {.name = "region",
        .help = "else AWS_REGION, AWS_DEFAULT_REGION, the profile's or us-east-1"},
       {.name = "profile", .help = "in AWS's files of settings; else AWS_PROFILE or default"},
       {.name = "addressing-style",
        .help = "whether the bucket goes in the path or in the host's name; else the profile's",
        .choices = {"auto", "path", "virtual"}},
       {"anonymous", ZT_OPTION_BOOL, "false", "sign nothing, whatever keys are set up"},
       {"conditional-writes", ZT_OPTION_BOOL, "true",
        "false writes to a server without If-Match, where another writer's work can be lost"}});
  return options;
}

bool is_label(std::string_view text) {
  return !text.empty() &&
         text.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789-") == std::string_view::npos;
}

Settings::Settings(const sdk::Job& job, std::string_view bucket_name) : bucket(bucket_name) {
  const Profile profile(setting(job, "profile", {"AWS_PROFILE", "AWS_DEFAULT_PROFILE"}, ""));
  endpoint = users_endpoint(job, profile);
  region = setting(job, "region", {"AWS_REGION", "AWS_DEFAULT_REGION"}, profile.get("region"));
  ca_bundle = web::path_from_environment({"AWS_CA_BUNDLE"}, profile.get("ca_bundle"));
  std::string style = setting(job, "addressing-style", {}, profile.get("s3.addressing_style"));

  const Value given = job.option("access");
  const Value access = given.is_null() ? Value() : job.parse_json(given.as_text());
  if (!access["endpoint_url"].is_null()) {
    endpoint = checkpoints_endpoint(job, access, *this);
    style = is_label(bucket) ? "virtual" : "path";
  }
  if (!access["region"].is_null()) {
    region = access["region"].as_text("region");
  }
  region = region.empty() ? "us-east-1" : region;
  if (!endpoint && !is_label(region)) {
    sdk::misuse("'", region, "' is no AWS region, such as eu-west-1");
  }
  bucket_in_host = !is_set(access, "force_path_style") && goes_in_host(*this, style);
  requester_pays = is_set(access, "requester_pays");
  if (!is_set(access, "anonymous") && !job.option("anonymous").as_bool()) {
    keys = KeySource(profile, job.option("profile").is_null());
  }
}

Address Settings::address_in(const std::string& actual_region) const {
  Address address{"https",
                  sdk::concat("s3.", actual_region, ".amazonaws.com",
                              actual_region.starts_with("cn-") ? ".cn" : ""),
                  ""};
  if (endpoint) {
    address = {endpoint->scheme, endpoint->authority,
               endpoint->path.substr(0, endpoint->path.find_last_not_of('/') + 1)};
  }
  if (bucket_in_host) {
    address.authority.insert(0, bucket + ".");
  } else {
    address.root += "/" + bucket;
  }
  return address;
}

std::string Settings::access(const std::string& actual_region) const {
  return Value::map({{"region", Value::text(actual_region)},
                     {"endpoint_url", endpoint ? Value::text(spelling_of(*endpoint)) : Value()},
                     {"anonymous", Value::boolean(keys.is_anonymous())},
                     {"allow_http", Value::boolean(endpoint && endpoint->scheme == "http")},
                     {"force_path_style", Value::boolean(!bucket_in_host)}})
      .to_json();
}

std::string Settings::bucket_id() const {
  return sdk::concat(endpoint ? spelling_of(*endpoint) : "", "/", bucket);
}

}  // namespace zt::s3
