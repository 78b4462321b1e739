#include "common/web/hub.hpp"

#include <absl/strings/ascii.h>
#include <absl/strings/str_replace.h>

namespace zt::web {
namespace {

constexpr std::size_t commit_digits = 40;

std::string cleaned(std::string token) {
  std::erase_if(token, [](char c) { return c == '\r' || c == '\n'; });
  absl::StripAsciiWhitespace(&token);
  return token;
}

std::string advice_on(const Token& token) {
  return token.value.empty()
             ? "set HF_TOKEN to the token of a user with access, or run `hf auth login`"
             : sdk::concat("the token in ", token.source,
                           " gives no access; set HF_TOKEN to one that does");
}

}  // namespace

bool is_commit(std::string_view text) {
  return text.size() == commit_digits &&
         text.find_first_not_of("0123456789abcdef") == std::string_view::npos;
}

std::size_t revision_length(std::string_view path) {
  const auto segment_end = [&](std::size_t from) {
    return std::min(path.find('/', from), path.size());
  };
  for (const std::string_view prefix : {"refs/pr/", "refs/convert/"}) {
    if (path.starts_with(prefix)) {
      return segment_end(prefix.size());
    }
  }
  return segment_end(0);
}

std::optional<Url> hub_endpoint() {
  const std::string named = from_environment({"HF_ENDPOINT"});
  return Url::parse(named.empty() ? "https://huggingface.co" : named);
}

bool is_public_hub(const Url& url) {
  const std::string authority = absl::AsciiStrToLower(url.authority);
  return url.scheme == "https" && (authority == "huggingface.co" || authority == "hf.co");
}

std::string hub_home() {
  return path_from_environment(
      {"HF_HOME"}, path_from_environment({"XDG_CACHE_HOME"}, "~/.cache") + "/huggingface");
}

Token hub_token() {
  for (const char* variable : {"HF_TOKEN", "HUGGING_FACE_HUB_TOKEN"}) {
    if (std::string value = cleaned(from_environment({variable})); !value.empty()) {
      return {std::move(value), variable};
    }
  }
  const std::string path = path_from_environment({"HF_TOKEN_PATH"}, hub_home() + "/token");
  return {cleaned(read_settings_file(path).value_or("")), path};
}

void fail_at_hub(const Response& response, const Token& token) {
  const std::string code = response.header("x-error-code");
  std::string message = response.header("x-error-message");
  if (!token.value.empty()) {
    absl::StrReplaceAll({{token.value, "(the token)"}}, &message);
  }
  if (code == "GatedRepo") {
    sdk::fail(ZT_ERROR_IO, "the repository is gated, so ask for access on its page; ",
              advice_on(token));
  }
  if (code == "RevisionNotFound") {
    sdk::fail(ZT_ERROR_NOT_FOUND, "the repository has no such revision");
  }
  if (code == "EntryNotFound") {
    sdk::fail(ZT_ERROR_NOT_FOUND, "there is no such file in the repository");
  }
  if (response.status == 401 && message.starts_with("Invalid credentials")) {
    sdk::fail(ZT_ERROR_IO, "the token in ", token.source,
              " is invalid; set HF_TOKEN to a valid one, or run `hf auth login`");
  }
  if (code == "RepoNotFound" || (response.status == 401 && code.empty())) {
    sdk::fail(ZT_ERROR_NOT_FOUND, "the repository does not exist, or is private; if it is, ",
              advice_on(token));
  }
  fail_with(response, message.empty() ? "" : sdk::concat("the Hub says: '", message, "'"));
}

}  // namespace zt::web
