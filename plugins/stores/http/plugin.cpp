// http:// and https://, for reading.
#include "zt/sdk/plugin.hpp"

#include "common/web/hub.hpp"

namespace zt::http {
namespace {

using web::Response;
using web::Site;
using web::Url;

constexpr std::string_view resolve_route = "/resolve/";

Url parse_url(std::string_view text) {
  if (auto url = Url::parse(std::string(text))) {
    return std::move(*url);
  }
  sdk::fail(ZT_ERROR_INVALID_INPUT, "it is no valid URL");
}

// For the Hub, ZT_HTTP_TOKEN comes after its own variables and before its file.
Site site_of(const sdk::Job& job, const Url& url) {
  const std::optional<Url> endpoint = web::hub_endpoint();
  const bool is_hub = web::is_public_hub(url) || (endpoint && url.same_origin(*endpoint));
  const web::Token general{web::from_environment({"ZT_HTTP_TOKEN"}), "ZT_HTTP_TOKEN"};
  const bool has_own = !web::from_environment({"HF_TOKEN", "HUGGING_FACE_HUB_TOKEN"}).empty();
  return {job, url, is_hub,
          is_hub && (has_own || general.value.empty()) ? web::hub_token() : general};
}

std::unique_ptr<sdk::Object> open(const sdk::Job& job, std::string_view text,
                                  sdk::MutableBytes head) {
  const Url url = parse_url(text);
  Site site = site_of(job, url);
  const bool signs = site.is_hub() && url.path.find(resolve_route) != std::string::npos;
  return web::open_ranged(std::make_unique<web::RedirectedRoute>(std::move(site), url, signs),
                          head);
}

// Of a URL such as https://HOST/OWNER/NAME/resolve/REVISION/PATH; empty for any other.
std::string_view revision_in(std::string_view url) {
  url = url.substr(0, url.find_first_of("?#"));
  const std::size_t path = std::min(url.find('/', url.find("://") + 3), url.size());
  const std::size_t route = url.find(resolve_route, path + 1);
  if (route == std::string_view::npos) {
    return {};
  }
  std::string_view rest = url.substr(route + resolve_route.size());
  if (rest.starts_with(resolve_route.substr(1))) {  // the first was the model's name
    rest.remove_prefix(resolve_route.size() - 1);
  }
  return rest.substr(0, web::revision_length(rest));
}

// The Hub and its mirrors name the commit, even for a file that it lacks.
std::string pin(const sdk::Job& job, std::string_view text) {
  std::string pinned(text);
  const std::string_view revision = revision_in(text);
  if (revision.empty() || web::is_commit(revision)) {
    return pinned;
  }
  const std::size_t end = std::min(text.find_first_of("?#"), text.size());
  const Url file =
      parse_url(std::string(text).insert(end, text[end - 1] == '/' ? "config.json" : ""));
  const Site site = site_of(job, file);
  const Response response = site.client().persist([&] {
    Url url = file;
    return site.follow(url, {.method = "HEAD"}, Site::Reach::ThisSite);
  });
  const std::string commit = response.header(web::commit_header);
  if (web::is_commit(commit)) {
    return pinned.replace(revision.data() - text.data(), revision.size(), commit);
  }
  const std::string code = response.header("x-error-code");
  if (response.passing || (!code.empty() && code != "EntryNotFound")) {
    site.fail(response);
  }
  return pinned;
}

void describe(sdk::Plugin& plugin) {
  for (const char* scheme : {"http", "https"}) {
    plugin.add(
        sdk::Store{.scheme = scheme, .options = web::client_options(), .open = open, .pin = pin});
  }
}

}  // namespace
}  // namespace zt::http

ZT_PLUGIN("http", ZT_VERSION, zt::http::describe)
