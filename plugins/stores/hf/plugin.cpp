// hf://, for reading from the Hugging Face Hub or from its local cache.
#include "zt/sdk/plugin.hpp"

#include "hf/hub_api.hpp"
#include "hf/local_cache.hpp"

namespace zt::hf {
namespace {

// Offline, a file that the cache lacks is an error only once its bytes are needed.
class UncachedFile final : public sdk::Object {
 public:
  explicit UncachedFile(Info info) : info_(std::move(info)) {}

  const Info& info() const override { return info_; }
  void read(std::uint64_t /*offset*/, sdk::MutableBytes /*out*/) const override {
    fail_offline(ZT_ERROR_IO, "it");
  }

 private:
  Info info_;
};

// With a commit as its revision.
Address pinned_address(const sdk::Job& job, std::string_view url) {
  Address address = Address::parse(url);
  if (!web::is_commit(address.revision)) {
    address.revision = is_offline() ? LocalCache(address).commit() : fetch_commit(job, address);
  }
  return address;
}

// A commit never changes, so the Hub is asked for each of its folders once. Another token may see
// more of it, such as the hashes of a gated model.
std::shared_ptr<const Listing> listing_of(const sdk::Job& job, const Address& address,
                                          const std::string& folder) {
  if (is_offline()) {
    return std::make_shared<const Listing>(LocalCache(address).listing(job, folder));
  }
  constexpr std::size_t most_kept = 256;
  static std::map<std::string, std::shared_ptr<const Listing>> kept;
  const std::string key = sdk::concat(web::hub_token().value, " ", address.spelled_repository, "@",
                                      address.revision, "/", folder);
  std::unique_lock lock(web::state_mutex());
  if (const auto found = kept.find(key); found != kept.end()) {
    return found->second;
  }
  lock.unlock();
  auto listing = std::make_shared<const Listing>(fetch_listing(job, address, folder));
  lock.lock();
  if (kept.size() >= most_kept) {
    kept.clear();
  }
  return kept[key] = listing;
}

// Goes down from the root, so that only folders that exist are asked for. `folder` is empty or ends
// in '/'. One that does not exist is empty.
std::shared_ptr<const Listing> find_folder(const sdk::Job& job, const Address& address,
                                           const std::string& folder) {
  std::shared_ptr<const Listing> listing = listing_of(job, address, "");
  for (std::size_t start = 0; start < folder.size();) {
    const std::size_t end = folder.find('/', start) + 1;
    const std::string step = folder.substr(start, end - start);
    if (step == "../" || !listing->contains(step)) {
      return std::make_shared<const Listing>();
    }
    listing = listing_of(job, address, folder.substr(0, end));
    start = end;
  }
  return listing;
}

Entry find_file(const sdk::Job& job, const Address& address) {
  const std::size_t start = address.path.rfind('/') + 1;
  const std::string name = address.path.substr(start);
  const auto listing = find_folder(job, address, address.path.substr(0, start));
  if (const auto found = listing->find(name); found != listing->end()) {
    return found->second;
  }
  if (is_offline() && !LocalCache(address).has_full_listing()) {
    // Many names are only tried, but a shard is asked for because its set needs it.
    const bool is_shard = name.find("-of-") != std::string::npos;
    fail_offline(is_shard ? ZT_ERROR_IO : ZT_ERROR_NOT_FOUND, "it");
  }
  sdk::fail(ZT_ERROR_NOT_FOUND, "there is no such file in the repository");
}

std::unique_ptr<sdk::Object> open(const sdk::Job& job, std::string_view url,
                                  sdk::MutableBytes /*head*/) {
  const Address address = pinned_address(job, url);
  const Entry file = find_file(job, address);
  const sdk::Object::Info info{
      .length = file.length,
      .etag = file.hash.empty() ? address.revision : file.hash,
      .skipped_head = true,
      .digest = file.large && !file.hash.empty() ? "sha256:" + file.hash : ""};
  if (auto cached = LocalCache(address).open(file, info)) {
    return cached;
  }
  return is_offline() ? std::make_unique<UncachedFile>(info)
                      : web::open_immutable(route_to(job, address, file), info);
}

std::vector<std::string> list(const sdk::Job& job, std::string_view url) {
  const Address address = pinned_address(job, url);
  const auto listing = find_folder(job, address, address.path.empty() ? "" : address.path + "/");
  std::vector<std::string> names;
  for (const auto& [name, entry] : *listing) {
    names.push_back(name);
  }
  return names;
}

std::string pin(const sdk::Job& job, std::string_view url) {
  const Address address = pinned_address(job, url);
  return address.url_at(address.revision);
}

void describe(sdk::Plugin& plugin) {
  plugin.add(sdk::Store{
      .scheme = "hf", .options = web::client_options(), .open = open, .list = list, .pin = pin});
}

}  // namespace
}  // namespace zt::hf

ZT_PLUGIN("hf", ZT_VERSION, zt::hf::describe)
