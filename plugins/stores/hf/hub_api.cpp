#include "hf/hub_api.hpp"

#include <set>

namespace zt::hf {
namespace {

using sdk::Value;
using web::Response;
using web::Url;

Url url_of(std::string_view route) {
  const std::optional<Url> endpoint = web::hub_endpoint();
  const std::string base = endpoint ? endpoint->whole : "";
  const auto url = Url::parse(sdk::concat(base.substr(0, base.find_last_not_of('/') + 1), route));
  if (!endpoint || !url) {
    sdk::misuse("HF_ENDPOINT must be an http or https URL, such as https://huggingface.co");
  }
  return *url;
}

web::Site hub(const sdk::Job& job) { return {job, url_of("/"), true, web::hub_token()}; }

Url api_url(const Address& address, std::string_view verb, std::string_view rest = {}) {
  return url_of(sdk::concat("/api/", address.kind, "/", address.repository, "/", verb, "/",
                            web::escape(address.revision), rest));
}

// `url` ends as where the answer came from.
Response get(const web::Site& site, Url& url, const Address& address) {
  const Url named = url;
  Response response = site.client().persist([&] { return site.follow(url = named, {}); });
  if (!response.ok() && response.header("x-error-code") == "RevisionNotFound") {
    sdk::fail(ZT_ERROR_NOT_FOUND, "the repository has no revision '", address.revision,
              "'; name a branch, a tag or a commit, with %2F for a '/' in it");
  }
  if (!response.ok()) {
    site.fail(response);
  }
  return response;
}

// Runs `read` on the answer's JSON.
template <class Read>
void read_answer(const sdk::Job& job, const Url& url, const Response& response, const Read& read) {
  try {
    read(job.parse_json(response.body));
  } catch (const sdk::Error& error) {
    if (error.kind != ZT_ERROR_MALFORMED) {
      throw;
    }
    sdk::fail(ZT_ERROR_IO, url.authority, " does not answer as the Hub does (", error.cause,
              "); check HF_ENDPOINT and any proxy");
  }
}

// Link: <URL>; rel="next", perhaps among others. Empty on the last page.
std::string next_page(const Response& response) {
  const std::string links = response.header("link");
  for (std::size_t open = links.find('<'); open != std::string::npos;) {
    const std::size_t close = std::min(links.find('>', open), links.size());
    const std::size_t following = links.find('<', close);
    std::string parameters = links.substr(close, following - close);
    std::erase_if(parameters, [](char c) { return c == '"' || c == ' '; });
    if (parameters.find(";rel=next") != std::string::npos) {
      return links.substr(open + 1, close - open - 1);
    }
    open = following;
  }
  return {};
}

void add_page(Listing& listing, const std::string& folder, const Value& page) {
  if (!page.is_array()) {
    sdk::fail(ZT_ERROR_MALFORMED, "a listing must be an array");
  }
  for (std::size_t i = 0; i < page.size(); ++i) {
    const Value item = page.item(i);
    const std::string path(item["path"].as_text("a file's path"));
    if (item["type"] == Value::text("directory")) {
      add_path(listing, folder, path + "/", {});
      continue;
    }
    const Value large = item["lfs"];
    add_path(listing, folder, path,
             large.is_map() ? Entry{large["size"].as_unsigned("a file's size"), true,
                                    hash_in(large["oid"], sha256_digits)}
                            : Entry{item["size"].as_unsigned("a file's size"), false,
                                    hash_in(item["oid"], sha1_digits)});
  }
}

}  // namespace

std::string fetch_commit(const sdk::Job& job, const Address& address) {
  Url url = api_url(address, "revision");
  const Response response = get(hub(job), url, address);
  std::string commit;
  read_answer(job, url, response, [&](const Value& info) {
    commit = hash_in(info["sha"], sha1_digits);
    if (commit.empty()) {
      sdk::fail(ZT_ERROR_MALFORMED, "it names no commit");
    }
  });
  return commit;
}

Listing fetch_listing(const sdk::Job& job, const Address& address, const std::string& folder) {
  Url url = api_url(address, "tree", web::escape(("/" + folder).substr(0, folder.size()), "/"));
  const web::Site site = hub(job);
  Listing listing;
  std::set<std::string> pages;
  while (true) {
    const Response response = get(site, url, address);
    read_answer(job, url, response, [&](const Value& page) { add_page(listing, folder, page); });
    job.check_limit(ZT_LIMIT_KEYS, std::max(listing.size(), pages.size()),
                    "the count of files in the folder");
    const std::string next = next_page(response);
    if (next.empty()) {
      return listing;
    }
    if (!pages.insert(next).second) {
      sdk::fail(ZT_ERROR_IO, "the pages of the Hub's listing lead in a circle");
    }
    url = web::link_target(url, next);
  }
}

std::unique_ptr<web::Route> route_to(const sdk::Job& job, const Address& address,
                                     const Entry& file) {
  const Url url = url_of(sdk::concat(address.kind == "models" ? "" : "/" + address.kind, "/",
                                     address.repository, "/resolve/", address.revision, "/",
                                     web::escape(address.path, "/")));
  return std::make_unique<web::RedirectedRoute>(hub(job), url, file.large);
}

}  // namespace zt::hf
