#include <filesystem>
#include <unordered_set>

#include "base/context.hpp"
#include "base/fail.hpp"
#include "base/limits.hpp"
#include "source/state.hpp"
#include "store/url.hpp"

namespace zt {
namespace {

// More than tied weights and compression give a real model.
constexpr std::uint64_t free_ratio = 64;

std::uint64_t saturated_sum(std::uint64_t a, Checked b) {
  return checked_add(a, b).value_or(UINT64_MAX);
}

std::uint64_t length_of(const TensorInfo& tensor) {
  std::uint64_t length = 0;
  for (const PartInfo& part : tensor.parts) {
    length = saturated_sum(length, tensor.unreadable.empty() ? part.length : 0);
  }
  return length;
}

// The size of the files that the catalog knows of, or some of them that have `enough`.
std::uint64_t known_file_bytes(const Catalog& catalog, std::uint64_t enough) {
  std::unordered_set<std::string_view> seen;
  std::uint64_t bytes = 0;
  const auto count = [&](const std::shared_ptr<const Store>& file) {
    if (bytes < enough && file && seen.insert(file->path()).second) {
      bytes = saturated_sum(bytes, file->size());
    }
  };
  std::ranges::for_each(catalog.files, count);
  std::ranges::for_each(catalog.attachments, count,
                        [](const Attachment& each) { return each.location.store; });
  for (const TensorInfo& tensor : catalog.tensors) {
    std::ranges::for_each(tensor.parts, count,
                          [](const PartInfo& each) { return each.location.store; });
  }
  return bytes;
}

// The same for a repository's folder, since a catalog does not name the files of chunks. It has
// enough if they cannot be measured: it is remote, or it may refer to files elsewhere.
std::uint64_t repository_bytes(const Context& context, const std::string& root,
                               std::uint64_t enough) {
  namespace fs = std::filesystem;
  std::error_code error;
  const std::string path = scheme_of(root) == "file" ? file_url_path(root) : root;
  fs::recursive_directory_iterator entry(path, fs::directory_options::skip_permission_denied,
                                         error);
  std::uint64_t bytes = error || !context.allowed_urls.empty() ? enough : 0;
  for (; bytes < enough && entry != end(entry); entry.increment(error)) {
    check_cancelled(context);
    const std::uint64_t size = entry->file_size(error);
    bytes = saturated_sum(bytes, error ? 0 : size);
  }
  return bytes;
}

}  // namespace

void limit_expansion(const Context& context, Catalog& catalog) {
  std::uint64_t attached = 0;
  for (const Attachment& attachment : catalog.attachments) {
    attached = saturated_sum(attached, attachment.location.length);
  }
  std::uint64_t total = attached;
  for (const TensorInfo& tensor : catalog.tensors) {
    total = saturated_sum(total, length_of(tensor));
  }
  const std::uint64_t limit = context.limits.expanded_bytes;
  const std::uint64_t enough = ceil_div(total - std::min(total, limit), free_ratio);
  const bool repository = catalog.kind == SourceKind::Repository;
  std::uint64_t stored = known_file_bytes(catalog, enough);
  if (stored < enough && repository) {
    stored = std::max(stored, repository_bytes(context, catalog.root, enough));
  }
  if (stored >= enough) {
    return;
  }
  const std::uint64_t free = stored * free_ratio;
  check_limit(context.limits, Limit::ExpandedBytes, attached - std::min(attached, free),
              "what its attachments expand to");
  Error error =
      Error(ErrorKind::LimitExceeded,
            fmt::format("the checkpoint expands {} stored bytes to {}, which is past the limit",
                        stored, total))
          .with_remedy("limit", fmt::format("expanded_bytes={}", total - free));
  const auto refusal =
      std::make_shared<const Error>(repository ? error.with_remedy("allow_url", "PREFIX") : error);
  std::uint64_t room = limit + free - attached;
  for (TensorInfo& tensor : catalog.tensors) {
    if (const std::uint64_t length = length_of(tensor); length <= room) {
      room -= length;
    } else {
      tensor.unreadable = error.cause();
      tensor.refusal = refusal;
    }
  }
}

}  // namespace zt
