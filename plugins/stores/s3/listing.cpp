#include "s3/listing.hpp"

#include <algorithm>
#include <charconv>
#include <ctime>
#include <set>

#include "common/web/url.hpp"
#include "s3/bucket.hpp"
#include "s3/document.hpp"

namespace zt::s3 {
namespace {

// `take` gives the count of entries so far, which `limit` bounds.
template <class Take>
void for_each_page(const Bucket& bucket, zt_limit limit, const Take& take) {
  Call call{.query = {{"list-type", "2"},
                      {"prefix", bucket.key()},
                      {"delimiter", "/"},
                      {"encoding-type", "url"}},
            .result = "ListBucketResult"};
  std::set<std::string> tokens;
  while (true) {
    const web::Response response = bucket.send(call);
    if (is_denied(response)) {
      sdk::fail(
          ZT_ERROR_UNSUPPORTED,
          "cannot list a folder without ListBucket, so name a file in it, such as the index: ",
          bucket.describe_denial());
    }
    if (!response.ok()) {
      bucket.fail(response);
    }
    const Document page(response.body);
    bucket.job().check_limit(limit, std::max(take(page), tokens.size()),
                             "the count of files in the folder");
    if (page.first("ListBucketResult/IsTruncated") != "true") {
      return;
    }
    const std::string token = page.first("ListBucketResult/NextContinuationToken");
    if (token.empty() || !tokens.insert(token).second) {
      sdk::fail(ZT_ERROR_IO, "the server's listing is cut short and does not lead on");
    }
    call.query["continuation-token"] = token;
  }
}

std::vector<std::string> keys_at(const Document& page, std::string_view path) {
  std::vector<std::string> keys = page.all(path);
  if (page.first("ListBucketResult/EncodingType") == "url") {
    for (std::string& key : keys) {
      std::ranges::replace(key, '+', ' ');
      key = web::unescape(key);
    }
  }
  return keys;
}

// From "2009-10-12T17:50:30.000Z". It is 0 for any other form.
std::int64_t parse_time(const std::string& text) {
  std::tm parts{};
  const bool parsed = strptime(text.c_str(), "%Y-%m-%dT%H:%M:%S", &parts) != nullptr;
  return parsed && (text.ends_with('Z') || text.ends_with("+00:00")) ? timegm(&parts) : 0;
}

}  // namespace

std::vector<std::string> list(const sdk::Job& job, std::string_view url) {
  const Bucket bucket(job, url);
  std::vector<std::string> names;
  for_each_page(bucket, ZT_LIMIT_KEYS, [&](const Document& page) {
    for (const char* path :
         {"ListBucketResult/Contents/Key", "ListBucketResult/CommonPrefixes/Prefix"}) {
      for (const std::string& key : keys_at(page, path)) {
        if (key.starts_with(bucket.key())) {
          names.push_back(key.substr(bucket.key().size()));
        }
      }
    }
    return names.size();
  });
  return names;
}

std::vector<sdk::FileDetails> list_details(const sdk::Job& job, std::string_view url) {
  const Bucket bucket(job, url);
  std::vector<sdk::FileDetails> files;
  for_each_page(bucket, ZT_LIMIT_ARRAY_ITEMS, [&](const Document& page) {
    const std::vector<std::string> keys = keys_at(page, "ListBucketResult/Contents/Key");
    const std::vector<std::string> sizes = page.all("ListBucketResult/Contents/Size");
    const std::vector<std::string> times = page.all("ListBucketResult/Contents/LastModified");
    for (std::size_t i = 0; i < keys.size(); ++i) {
      if (keys[i].starts_with(bucket.key()) && keys[i] != bucket.key()) {
        sdk::FileDetails& file = files.emplace_back();
        file.name = keys[i].substr(bucket.key().size());
        if (sizes.size() == keys.size()) {
          std::from_chars(sizes[i].data(), sizes[i].data() + sizes[i].size(), file.length);
        }
        file.modified = times.size() == keys.size() ? parse_time(times[i]) : 0;
      }
    }
    return files.size();
  });
  return files;
}

}  // namespace zt::s3
