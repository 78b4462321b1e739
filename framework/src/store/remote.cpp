#include "store/remote.hpp"

#include "base/context.hpp"
#include "base/fail.hpp"
#include "base/text.hpp"
#include "base/value_storage.hpp"
#include "store/read_ahead.hpp"
#include "store/url.hpp"

namespace zt {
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

using bridge::str;
using bridge::view;

// Enough to tell any format, and all of most small files.
constexpr std::size_t head_length = 64U << 10;

class RemoteObject final : public CachedStore {
 public:
  RemoteObject(const RemoteRoot& root, std::string_view name)
      : path_(root.path_of(name)), url_(root.public_url_of(name)), job_(root.job()) {
    std::vector<std::byte> head(head_length);
    const zt_store& store = root.slots();
    const zt_object* object = nullptr;
    bridge::check(
        store.open(store.self, &job_, str(root.url_of(name)), head.data(), head.size(), &object));
    require_of_plugin(object != nullptr, "the store's plugin gave no object");
    object_ = bridge::own(object);
    require_of_plugin(object_->read != nullptr,
                      "the store's plugin gave an object that cannot be read");
    digest_ = view(object_->digest).starts_with("sha256:") ? view(object_->digest) : "";
    if (!object_->skipped_head && size() > 0) {
      cache_->keep_head(*this, ByteSpan(head).first(std::min<std::uint64_t>(head.size(), size())));
    }
  }
  ~RemoteObject() override {
    job_.interrupted = true;
    cache_->forget(*this);
  }

  const std::string& path() const override { return path_; }
  std::uint64_t size() const override { return object_->length; }
  Identity identity() const override {
    return {.url = url_,
            .etag = std::string(view(object_->etag)),
            .modified = object_->modified,
            .access = std::string(view(object_->access))};
  }

  void fetch(std::uint64_t offset, MutableByteSpan out) const override {
    in_file(path_,
            [&] { bridge::check(object_->read(object_->self, offset, out.data(), out.size())); });
  }

  void stream(std::uint64_t offset, std::uint64_t length, Take take) const override {
    const auto pass_on = [](void* taker, zt_str bytes) {
      return bridge::guard([&] { (*static_cast<Take*>(taker))(as_bytes(view(bytes))); });
    };
    if (object_->stream != nullptr) {
      in_file(path_, [&] {
        bridge::check(object_->stream(object_->self, offset, length, pass_on, &take));
      });
    }
  }

 private:
  std::string path_;
  std::string url_;
  InterruptibleJob job_;
  std::shared_ptr<const zt_object> object_;
};

// An object's key can be anything, but a name here must be one step down.
bool is_entry(std::string_view name) {
  name.remove_suffix(name.ends_with('/') ? 1 : 0);
  return !name.empty() && name != "." && name != ".." &&
         name.find_first_of(std::string_view("/\0", 2)) == std::string_view::npos;
}

class RemoteFolder final : public Folder {
 public:
  explicit RemoteFolder(std::shared_ptr<const RemoteRoot> root)
      : root_(std::move(root)), store_(root_->slots()) {}

  std::string path_of(std::string_view name) const override { return root_->path_of(name); }

  std::shared_ptr<const Store> open(std::string_view name) const override {
    return in_file(path_of(name), [&] { return std::make_shared<RemoteObject>(*root_, name); });
  }

  std::optional<std::string> pin(std::string_view name) const override {
    const std::string url = root_->url_of(name);
    zt_value* out = nullptr;
    bridge::check(store_.pin != nullptr ? store_.pin(store_.self, &root_->job(), str(url), &out)
                                        : nullptr);
    std::string pinned = text_of(bridge::take(out));
    return pinned.empty() || pinned == url ? std::nullopt : std::optional(std::move(pinned));
  }

  std::vector<std::string> list(std::string_view name) const override {
    const std::string folder =
        fmt::format("{}{}", name, name.empty() || name.ends_with('/') ? "" : "/");
    zt_value* out = nullptr;
    in_file(path_of(folder), [&] {
      root_->require(store_.list != nullptr,
                     "cannot list a folder; name a file in it, such as the index or the first "
                     "shard");
      bridge::check(store_.list(store_.self, &root_->job(), str(root_->url_of(folder)), &out));
    });
    std::vector<std::string> names = filtered(texts_of(bridge::take(out)), is_entry);
    std::ranges::sort(names);
    names.erase(std::ranges::unique(names).begin(), names.end());
    return names;
  }

  Value list_details(std::string_view name) const override {
    const std::string folder = fmt::format("{}{}", name, name.ends_with('/') ? "" : "/");
    zt_value* out = nullptr;
    if (const auto slot = store_.list_details) {
      const std::string url = root_->url_of(name.empty() ? "" : folder);
      in_file(path_of(name),
              [&] { bridge::check(slot(store_.self, &root_->job(), str(url), &out)); });
    }
    return bridge::take(out);
  }

  // Object stores have no folders, only names that others start with.
  bool is_folder(std::string_view name) const override {
    bool found = name.empty();
    catch_error(ErrorKind::Unsupported, [&] { found = found || !list(name).empty(); });
    return found;
  }

  std::string version_of(const Store& file, ByteSpan /*content*/) const override {
    return file.identity().etag;
  }

  PutResult put(std::string_view name, ByteSpan bytes, PutCondition condition,
                std::string_view version) const override {
    return in_file(path_of(name), [&] {
      root_->require(store_.put != nullptr, read_only);
      zt_put_result result = ZT_PUT_UNKNOWN;
      bridge::check(store_.put(store_.self, &root_->job(), str(root_->url_of(name)),
                               str(as_text(bytes)), static_cast<zt_put_condition>(condition),
                               str(version), &result));
      return static_cast<PutResult>(std::min<zt_put_result>(result, ZT_PUT_UNKNOWN));
    });
  }

  void remove(std::string_view name) const override { root_->remove(name); }

  std::unique_ptr<Staging> stage(const StagingOptions& options) const override {
    root_->require(store_.create != nullptr, read_only);
    return stage_uploads(root_, options);
  }

 private:
  std::shared_ptr<const RemoteRoot> root_;
  const zt_store& store_;
};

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

InterruptibleJob::InterruptibleJob(const zt_job& model) : zt_job(model) {
  context.cancelled = [this, by_user = model.context.cancelled] {
    return interrupted || (by_user && by_user());
  };
}

ResolvedPath open_remote(const Context& context, const zt_store& store, Value options,
                         std::string_view url) {
  const auto root = std::make_shared<RemoteRoot>(context, store, std::move(options), url);
  return {std::make_shared<RemoteFolder>(root), root->named()};
}

Context with_threads_for(std::string_view path, Context context) {
  constexpr unsigned waiting_threads = 8;
  if (context.threads == 0 && scheme_of(path).value_or("file") != "file") {
    context.threads = std::max(thread_count(context), waiting_threads);
  }
  return context;
}

}  // namespace zt
