#include "icechunk/mapping/digest.hpp"

#include <algorithm>

namespace zt::icechunk {
namespace {

using sdk::Value;

constexpr std::string_view digest_key = "digest";
constexpr std::string_view scope_key = "digest_scope";

// "NODE,576,1536 MANIFEST,0-2,0-1", with the manifests in the order of their text.
std::string scope_of(const Node& array) {
  std::vector<std::string> links;
  for (const ManifestLink& link : array.manifests) {
    std::string& text = links.emplace_back(link.id.text());
    for (const IndexRange& range : link.extents) {
      text += sdk::concat(",", range.begin, "-", range.end);
    }
  }
  std::ranges::sort(links);
  std::string scope = array.id.text();
  for (const Dimension& dimension : array.shape) {
    scope += sdk::concat(",", dimension.length);
  }
  for (const std::string& link : links) {
    scope += " " + link;
  }
  return scope;
}

}  // namespace

Value::Entries digest_entries(const Node& array, std::string_view digest) {
  Value::Entries entries;
  if (!digest.empty()) {
    entries.emplace_back(digest_key, Value::text(digest));
    entries.emplace_back(scope_key, Value::text(scope_of(array)));
  }
  return entries;
}

Value::Entries digest_entries(const Value& record) {
  Value::Entries entries;
  for (const std::string_view key : {digest_key, scope_key}) {
    if (record.contains(key)) {
      entries.emplace_back(key, record[key]);
    }
  }
  return entries;
}

std::string recorded_digest(const Node& array, const Value& record) {
  const Value digest = record[digest_key];
  const Value scope = record[scope_key];
  const bool holds = digest.is_text() && scope.is_text() && scope.as_text() == scope_of(array);
  return holds ? std::string(digest.as_text()) : "";
}

}  // namespace zt::icechunk
