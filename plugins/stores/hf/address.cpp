#include "hf/address.hpp"

#include <algorithm>
#include <array>

#include "common/web/hub.hpp"

namespace zt::hf {
namespace {

constexpr std::array<std::string_view, 4> kinds = {"models", "datasets", "spaces", "kernels"};

[[noreturn]] void refuse(std::string_view advice = {}) {
  sdk::fail(ZT_ERROR_INVALID_INPUT, "a URL on the Hub is hf://OWNER/NAME[@REVISION][/PATH]",
            advice);
}

// Removes and gives what comes before the first of `ends`.
std::string_view take_until(std::string_view& text, std::string_view ends) {
  const std::string_view piece = text.substr(0, text.find_first_of(ends));
  text.remove_prefix(piece.size());
  return piece;
}

bool skip(std::string_view& text, char mark) {
  const bool found = text.starts_with(mark);
  text.remove_prefix(found ? 1 : 0);
  return found;
}

// Names and revisions become steps of a request's path, and of a path in the cache.
bool is_name(std::string_view text) {
  return !text.empty() && web::escape(text) == text && !text.starts_with('.');
}

bool is_revision(const std::string& text) {
  return !text.empty() && text.find('\0') == std::string::npos && !text.starts_with('/') &&
         ("/" + text).find("/.") == std::string::npos;
}

}  // namespace

Address Address::parse(std::string_view url) {
  if (url.find_first_of("?#") != std::string_view::npos) {
    refuse(", with no query; in a name, write '?' as %3F and '#' as %23");
  }
  std::string_view rest = url.substr(url.find("://") + 3);
  std::string_view kind = kinds[0];
  std::string_view owner = take_until(rest, "/");
  if (owner == "buckets") {
    sdk::fail(ZT_ERROR_UNSUPPORTED,
              "the Hub's buckets have no commits, and only its repositories are read");
  }
  if (std::ranges::count(kinds, owner) > 0 && skip(rest, '/')) {
    kind = std::exchange(owner, take_until(rest, "/"));
  }
  skip(rest, '/');
  const std::string_view name = take_until(rest, "@/");
  if (!is_name(owner) || !is_name(name)) {
    refuse();
  }
  const std::string_view spelled_repository = url.substr(0, url.size() - rest.size());
  std::string revision = "main";
  if (skip(rest, '@')) {
    const std::size_t length = web::revision_length(rest);
    revision = web::unescape(rest.substr(0, length));
    rest.remove_prefix(length);
  }
  if (!is_revision(revision)) {
    refuse(", where REVISION is a branch, a tag or a commit");
  }
  skip(rest, '/');
  return {.kind = std::string(kind),
          .repository = sdk::concat(owner, "/", name),
          .revision = revision,
          .path = web::unescape(rest.substr(0, rest.find_last_not_of('/') + 1)),
          .spelled_repository = std::string(spelled_repository),
          .spelled_path = std::string(rest)};
}

std::string Address::url_at(std::string_view commit) const {
  return sdk::concat(spelled_repository, "@", commit, "/", spelled_path);
}

}  // namespace zt::hf
