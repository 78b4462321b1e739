#include "s3/keys.hpp"

#include <array>

#include "common/web/environment.hpp"
#include "s3/credential_process.hpp"

namespace zt::s3 {
namespace {

using web::from_environment;

constexpr std::array<std::string_view, 6> unserved_keys = {
    "role_arn",       "sso_session",   "sso_start_url",
    "sso_account_id", "sso_role_name", "web_identity_token_file"};
constexpr std::array container_variables = {"AWS_CONTAINER_CREDENTIALS_RELATIVE_URI",
                                            "AWS_CONTAINER_CREDENTIALS_FULL_URI"};

[[noreturn]] void refuse_source(std::string_view source) {
  sdk::fail(ZT_ERROR_UNSUPPORTED, "keys are not fetched through ", source,
            "; run `eval \"$(aws configure export-credentials --format env)\"` first, or use a "
            "profile whose credential_process is `aws configure export-credentials --profile "
            "NAME`, or for a public bucket set the option s3.anonymous=true");
}

Credentials from_variables() {
  Credentials found{from_environment({"AWS_ACCESS_KEY_ID"}),
                    from_environment({"AWS_SECRET_ACCESS_KEY"}),
                    from_environment({"AWS_SESSION_TOKEN"})};
  if (found.key_id.empty() != found.secret.empty()) {
    sdk::fail(
        ZT_ERROR_INVALID_INPUT,
        "set both AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or neither for a public bucket");
  }
  return found;
}

Credentials from_section(const Profile& profile, const Profile::Section& section) {
  Credentials found{value_in(section, "aws_access_key_id"),
                    value_in(section, "aws_secret_access_key"),
                    value_in(section, "aws_session_token")};
  if (found.key_id.empty() != found.secret.empty()) {
    sdk::fail(ZT_ERROR_INVALID_INPUT, "the AWS profile '", profile.name(),
              "' needs both aws_access_key_id and aws_secret_access_key, in one file");
  }
  return found;
}

void refuse_if_set(const char* variable) {
  if (!from_environment({variable}).empty()) {
    refuse_source(variable);
  }
}

}  // namespace

// In the order of AWS's own tools, so that the same keys sign.
KeySource::KeySource(const Profile& profile, bool variables_come_first)
    : fixed_(variables_come_first ? from_variables() : Credentials()) {
  if (!is_anonymous()) {
    return;
  }
  for (const std::string_view key : unserved_keys) {
    if (!profile.get(key).empty()) {
      refuse_source(sdk::concat("the ", key, " of the AWS profile '", profile.name(), "'"));
    }
  }
  if (variables_come_first) {
    refuse_if_set("AWS_WEB_IDENTITY_TOKEN_FILE");
  }
  fixed_ = from_section(profile, profile.in_credentials_file());
  if (is_anonymous()) {
    process_ = profile.get("credential_process");
  }
  if (is_anonymous()) {
    fixed_ = from_section(profile, profile.in_config_file());
  }
  if (is_anonymous()) {
    std::ranges::for_each(container_variables, refuse_if_set);
  }
}

Credentials KeySource::current(const sdk::Job& job, bool cancellable) const {
  return process_.empty() ? fixed_ : keys_from_process(job, process_, cancellable);
}

bool KeySource::discard(const Credentials& expired) const {
  if (!process_.empty()) {
    discard_process_keys(process_, expired);
  }
  return !process_.empty();
}

}  // namespace zt::s3
