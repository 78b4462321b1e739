// The Hugging Face Hub: where it is, the user's token for it, and its errors.
#pragma once

#include "common/web/redirects.hpp"

namespace zt::web {

// The commit that a revision stood for when a file was resolved.
inline constexpr std::string_view commit_header = "x-repo-commit";

bool is_commit(std::string_view text);
// The length of the revision with which `path` starts. It is one segment, but for refs/pr/N and
// refs/convert/NAME.
std::size_t revision_length(std::string_view path);

// HF_ENDPOINT, or the public Hub. Nothing if the variable holds no URL.
std::optional<Url> hub_endpoint();
bool is_public_hub(const Url& url);
// HF_HOME or its default.
std::string hub_home();
Token hub_token();

// Throws the error for an answer that is no success and no passing fault.
[[noreturn]] void fail_at_hub(const Response& response, const Token& token);

}  // namespace zt::web
