#include "store/remote_root.hpp"

#include "base/fail.hpp"
#include "base/text.hpp"
#include "store/url.hpp"

namespace zt::host {
namespace {

template <class Test>
std::string escape_if(std::string_view text, const Test& needs_escape) {
  std::string escaped;
  for (const char c : text) {
    escaped += needs_escape(c) ? percent_encode({&c, 1}) : std::string(1, c);
  }
  return escaped;
}

// People type spaces and accents as they are. Escapes that they typed stay.
std::string make_legal(std::string_view text) {
  return escape_if(text, [](unsigned char c) { return c <= ' ' || c > '~'; });
}

}  // namespace

RemoteRoot::RemoteRoot(const Context& context, const zt_store& slots, Value options,
                       std::string_view url)
    : slots_(slots), job_{context, {std::move(options)}} {
  const UrlParts parts = split_url(url);
  const std::string scheme = to_lower(parts.scheme);
  const std::string_view path = parts.path.empty() ? "/" : parts.path;
  const std::string_view folder = path.substr(0, path.rfind('/') + 1);
  folder_ = fmt::format("{}{}{}{}", scheme, parts.user, parts.host, make_legal(folder));
  shown_ = fmt::format("{}{}{}", scheme, parts.host, folder);
  named_segment_ = make_legal(path.substr(folder.size()));
  named_ = percent_decode(named_segment_);
  query_ = make_legal(parts.query);
}

std::string RemoteRoot::url_of(std::string_view name) const {
  return folder_ + (name == named_ ? named_segment_ : percent_encode(name)) + query_;
}

std::string RemoteRoot::public_url_of(std::string_view name) const {
  return without_secrets(folder_) + percent_encode(name);
}

std::string RemoteRoot::path_of(std::string_view name) const {
  return shown_ + escape_if(name, [](char c) { return c == '%' || c == '?' || c == '#'; });
}

void RemoteRoot::require(bool has_slot, std::string_view refusal) const {
  if (!has_slot) {
    fail(ErrorKind::Unsupported, "{}:// {}", slots_.scheme, refusal);
  }
}

void RemoteRoot::remove(std::string_view name) const {
  in_file(path_of(name), [&] {
    require(slots_.remove != nullptr, read_only);
    bridge::check(slots_.remove(slots_.self, &job_, bridge::str(url_of(name))));
  });
}

InterruptibleJob::InterruptibleJob(const zt_job& model) : job_(model) {
  job_.context.cancelled = [this, by_user = model.context.cancelled] {
    return interrupted_ || (by_user && by_user());
  };
}

void require_of_store(bool holds, std::string_view fault) {
  if (!holds) {
    fail(ErrorKind::Plugin, "the store's plugin {}", fault);
  }
}

}  // namespace zt::host
