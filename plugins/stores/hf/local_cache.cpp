#include "hf/local_cache.hpp"

#include <absl/strings/ascii.h>
#include <absl/strings/str_replace.h>

#include <filesystem>
#include <fstream>

#include "common/web/hub.hpp"

namespace zt::hf {
namespace {

namespace fs = std::filesystem;
using sdk::Value;

std::string cache_folder() {
  return web::path_from_environment({"HF_HUB_CACHE", "HUGGINGFACE_HUB_CACHE"},
                                    web::hub_home() + "/hub");
}

// It holds no descriptor, since a model may have more files than a process may have open.
class CachedFile final : public sdk::Object {
 public:
  CachedFile(std::string path, Info info) : path_(std::move(path)), info_(std::move(info)) {}

  const Info& info() const override { return info_; }
  void read(std::uint64_t offset, sdk::MutableBytes out) const override {
    std::ifstream file(path_, std::ios::binary);
    file.seekg(static_cast<std::streamoff>(offset));
    if (!file.read(reinterpret_cast<char*>(out.data()), static_cast<std::streamsize>(out.size()))) {
      sdk::fail(ZT_ERROR_IO, "its copy in the cache, ", path_, ", cannot be read");
    }
  }

 private:
  std::string path_;
  Info info_;
};

Listing list_tree(const Value& files, const std::string& folder) {
  Listing listing;
  for (std::size_t i = 0; i < files.size(); ++i) {
    const Value file = files.item(i);
    const bool large = !file["lfs_sha256"].is_null();
    add_path(listing, folder, files.key(i).as_text(),
             {file["size"].as_unsigned("a file's size"), large,
              large ? hash_in(file["lfs_sha256"], sha256_digits)
                    : hash_in(file["blob_id"], sha1_digits)});
  }
  return listing;
}

}  // namespace

bool is_offline() {
  const std::string word =
      absl::AsciiStrToLower(web::from_environment({"HF_HUB_OFFLINE", "TRANSFORMERS_OFFLINE"}));
  return word == "1" || word == "on" || word == "yes" || word == "true";
}

void fail_offline(zt_error_kind kind, std::string_view what) {
  const bool by_own_name = !web::from_environment({"HF_HUB_OFFLINE"}).empty();
  sdk::fail(kind, what, " is not in the cache at ", cache_folder(), ", and HF_HUB_OFFLINE",
            by_own_name ? "" : ", here set as TRANSFORMERS_OFFLINE,", " forbids asking the Hub");
}

LocalCache::LocalCache(const Address& address)
    : address_(address),
      folder_(sdk::concat(cache_folder(), "/", address.kind, "--",
                          absl::StrReplaceAll(address.repository, {{"/", "--"}}), "/")) {}

std::string LocalCache::commit() const {
  const std::string path = folder_ + "refs/" + address_.revision;
  std::error_code unknown;
  std::string commit =
      fs::is_regular_file(path, unknown) ? web::read_settings_file(path).value_or("") : "";
  absl::StripAsciiWhitespace(&commit);
  if (!web::is_commit(commit)) {
    fail_offline(ZT_ERROR_NOT_FOUND,
                 sdk::concat("the revision '", address_.revision, "' of ", address_.repository));
  }
  return commit;
}

std::string LocalCache::tree_path() const {
  return sdk::concat(folder_, "trees/", address_.revision, ".json");
}

std::string LocalCache::snapshot_path() const {
  return sdk::concat(folder_, "snapshots/", address_.revision, "/");
}

bool LocalCache::has_full_listing() const {
  std::error_code unknown;
  return fs::is_regular_file(tree_path(), unknown);
}

// Like its writer, this ignores a listing that is damaged or of a later version.
Listing LocalCache::listing(const sdk::Job& job, const std::string& folder) const {
  try {
    const Value tree = job.parse_json(web::read_settings_file(tree_path()).value_or("{}"));
    if (tree["format_version"] == Value::integer(1) && tree["files"].is_map()) {
      return list_tree(tree["files"], folder);
    }
  } catch (const sdk::Error& error) {
    if (error.kind != ZT_ERROR_MALFORMED) {
      throw;
    }
  }
  return list_snapshot(folder);
}

// A file there is most often a link to the blob that its hash names.
Listing LocalCache::list_snapshot(const std::string& folder) const {
  Listing listing;
  std::error_code error;
  for (fs::directory_iterator entry(snapshot_path() + folder, error), end; !error && entry != end;
       entry.increment(error)) {
    const std::string name = entry->path().filename();
    std::error_code unknown;
    if (entry->is_directory(unknown)) {
      listing[name + "/"] = {};
    } else if (const std::uint64_t length = entry->file_size(unknown); !unknown) {
      const std::string blob = fs::read_symlink(entry->path(), unknown).filename();
      const std::string hash = is_hash(blob, sha256_digits) ? blob : "";
      listing[name] = {length, !hash.empty(), hash};
    }
  }
  if (error) {
    fail_offline(ZT_ERROR_NOT_FOUND,
                 sdk::concat("the commit ", address_.revision, " of ", address_.repository));
  }
  return listing;
}

// A blob also serves a later commit in which the file is unchanged.
std::unique_ptr<sdk::Object> LocalCache::open(const Entry& file, sdk::Object::Info info) const {
  for (const std::string& path :
       {snapshot_path() + address_.path, folder_ + "blobs/" + file.hash}) {
    if (std::error_code error; fs::file_size(path, error) == file.length && !error) {
      return std::make_unique<CachedFile>(path, std::move(info));
    }
  }
  return nullptr;
}

}  // namespace zt::hf
