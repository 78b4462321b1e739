#include "store/remote.hpp"

#include "base/context.hpp"
#include "base/fail.hpp"
#include "base/text.hpp"
#include "base/value.hpp"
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
  RemoteObject(std::shared_ptr<const RemoteFolder> folder, std::string_view name, std::string url)
      : folder_(std::move(folder)),
        path_(folder_->path_of(name)),
        url_(std::move(url)),
        job_(folder_->job()) {
    std::vector<std::byte> head(head_length);
    const zt_store& store = folder_->slots();
    const zt_object* object = nullptr;
    bridge::check(store.open(store.self, &job_, str(folder_->url_of(name)), head.data(),
                             head.size(), &object));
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

  const std::shared_ptr<const RemoteFolder>& folder() const { return folder_; }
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
  std::shared_ptr<const RemoteFolder> folder_;
  std::string path_;
  std::string url_;  // without a user or a query, and so fit to be recorded
  InterruptibleJob job_;
  std::shared_ptr<const zt_object> object_;
};

// An object's key can be anything, but a name here must be one step down.
bool is_entry(std::string_view name) {
  name.remove_suffix(name.ends_with('/') ? 1 : 0);
  return !name.empty() && name != "." && name != ".." &&
         name.find_first_of(std::string_view("/\0", 2)) == std::string_view::npos;
}

std::string as_folder(std::string_view name) {
  return fmt::format("{}{}", name, name.empty() || name.ends_with('/') ? "" : "/");
}

}  // namespace

RemoteFolder::RemoteFolder(const Context& context, const zt_store& slots, Value options,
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

std::string RemoteFolder::url_of(std::string_view name) const {
  return folder_ + (name == named_ ? named_segment_ : percent_encode(name)) + query_;
}

std::shared_ptr<const Folder> RemoteFolder::of(const Store& file) {
  const auto* object = dynamic_cast<const RemoteObject*>(&file);
  return object != nullptr ? object->folder() : nullptr;
}

std::string RemoteFolder::path_of(std::string_view name) const {
  return shown_ + escape_if(name, [](char c) { return c == '%' || c == '?' || c == '#'; });
}

void RemoteFolder::require(bool has_slot, std::string_view refusal) const {
  if (!has_slot) {
    fail(ErrorKind::Unsupported, "{}:// {}", slots_.scheme, refusal);
  }
}

Value RemoteFolder::ask(decltype(zt_store::list) slot, std::string_view name) const {
  zt_value* out = nullptr;
  bridge::check(slot != nullptr ? slot(slots_.self, &job_, str(url_of(name)), &out) : nullptr);
  return bridge::take(out);
}

std::shared_ptr<const Store> RemoteFolder::open(std::string_view name) const {
  const std::string url = without_secrets(folder_) + percent_encode(name);
  return in_file(path_of(name),
                 [&] { return std::make_shared<RemoteObject>(shared_from_this(), name, url); });
}

std::optional<std::string> RemoteFolder::pin(std::string_view name) const {
  const std::string pinned = text_of(ask(slots_.pin, name));
  return pinned.empty() || pinned == url_of(name) ? std::nullopt : std::optional(pinned);
}

std::vector<std::string> RemoteFolder::list(std::string_view name) const {
  return in_file(path_of(as_folder(name)), [&] {
    require(slots_.list != nullptr,
            "cannot list a folder; name a file in it, such as the index or the first shard");
    const auto names = filtered(texts_of(ask(slots_.list, as_folder(name))), is_entry);
    const std::set sorted(names.begin(), names.end());
    return std::vector(sorted.begin(), sorted.end());
  });
}

Value RemoteFolder::list_details(std::string_view name) const {
  return in_file(path_of(name), [&] { return ask(slots_.list_details, as_folder(name)); });
}

// Object stores have no folders, only names that others start with.
bool RemoteFolder::is_folder(std::string_view name) const {
  bool found = name.empty();
  catch_error(ErrorKind::Unsupported, [&] { found = found || !list(name).empty(); });
  return found;
}

zt_put_result RemoteFolder::put(std::string_view name, ByteSpan bytes, zt_put_condition condition,
                                std::string_view version) const {
  return in_file(path_of(name), [&] {
    require(slots_.put != nullptr);
    zt_put_result result = ZT_PUT_UNKNOWN;
    bridge::check(slots_.put(slots_.self, &job_, str(url_of(name)), str(as_text(bytes)), condition,
                             str(version), &result));
    return std::min<zt_put_result>(result, ZT_PUT_UNKNOWN);
  });
}

void RemoteFolder::remove(std::string_view name) const {
  in_file(path_of(name), [&] {
    require(slots_.remove != nullptr);
    bridge::check(slots_.remove(slots_.self, &job_, str(url_of(name))));
  });
}

InterruptibleJob::InterruptibleJob(const zt_job& model) : zt_job(model) {
  context.cancelled = [this, by_user = model.context.cancelled] {
    return interrupted || (by_user && by_user());
  };
}

Context with_threads_for(std::string_view path, Context context) {
  constexpr unsigned waiting_threads = 8;
  if (context.threads == 0 && scheme_of(path).value_or("file") != "file") {
    context.threads = std::max(thread_count(context), waiting_threads);
  }
  return context;
}

}  // namespace zt
