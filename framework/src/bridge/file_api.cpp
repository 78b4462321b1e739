#include "base/fail.hpp"
#include "base/text.hpp"
#include "bridge/services.hpp"

namespace zt::bridge {
namespace {

std::string_view checked_name(const zt_folder* folder, zt_str name) {
  check_cancelled(folder->job->context);
  check_name(view(name));
  return view(name);
}

const Folder& writable(const zt_folder* folder) {
  require_of_plugin(folder->writable,
                    "the plugin tried to change a folder that is only for reading");
  return *folder->folder;
}

// A repository's files are too many to record, and count by their folder.
std::shared_ptr<const Store> open_in(const zt_folder* folder, zt_str name) {
  auto file = folder->folder->open(checked_name(folder, name));
  if (folder->inputs != nullptr && !folder->inputs->is_repository()) {
    folder->inputs->add(*file);
  }
  return file;
}

zt_file* give_file(const zt_folder* folder, std::shared_ptr<const Store> store) {
  return std::make_unique<zt_file>(std::move(store), &folder->job->context).release();
}

void open(const zt_folder* folder, zt_str name, zt_file** out) {
  *out = give_file(folder, open_in(folder, name));
}

void open_url_with(const zt_folder* folder, zt_str url, zt_str access, zt_file** out) {
  if (!folder->open_url) {
    fail(ErrorKind::Unsupported, "the URL '{}' cannot be opened from here", view(url));
  }
  *out = give_file(folder, folder->open_url(view(url), view(access)));
}

void open_url(const zt_folder* folder, zt_str url, zt_file** out) {
  open_url_with(folder, url, {}, out);
}

void info(const zt_file* file, zt_file_info* out) {
  std::call_once(file->identified, [&] {
    file->identity = std::make_unique<Store::Identity>(file->store->identity());
  });
  file->used = true;
  zt_file_info result{};
  result.length = file->store->size();
  result.path = str(file->store->path());
  result.url = str(file->identity->url);
  result.etag = str(file->identity->etag);
  result.access = str(file->identity->access);
  result.modified = file->identity->modified;
  write_struct(out, result);
}

void read(const zt_file* file, std::uint64_t offset, void* out, std::size_t length) {
  if (file->context != nullptr) {
    check_cancelled(*file->context);
  }
  file->used = true;
  file->store->read(offset, {static_cast<std::byte*>(out), length});
}

// Only a hint: the read itself reports what is wrong.
void prefetch(const zt_file* file, std::uint64_t offset, std::uint64_t length) noexcept {
  const std::uint64_t size = file->store->size();
  if (offset < size) {
    error_api.release(
        guard([&] { file->store->prefetch(offset, std::min(length, size - offset)); }));
  }
}

void list(const zt_folder* folder, zt_str name, zt_value** out) {
  const std::vector<std::string> names = folder->folder->list(checked_name(folder, name));
  *out = give(Value::array({names.begin(), names.end()}, Value::Kind::Text));
}

void list_parent(const zt_folder* folder, zt_value** out) {
  require_of_plugin(folder->parent != nullptr, "the plugin listed the parent of no input's folder");
  const zt_folder parent{folder->parent(), folder->job};
  list(&parent, {}, out);
}

void list_details(const zt_folder* folder, zt_str name, zt_value** out) {
  *out = give(folder->folder->list_details(checked_name(folder, name)));
}

// A remote file takes several requests, between which another writer may replace it.
std::pair<std::shared_ptr<const Store>, std::string> read_whole(const zt_folder* folder,
                                                                zt_str name) {
  constexpr int most_attempts = 100;
  auto file = open_in(folder, name);
  for (int attempts = 1;; ++attempts) {
    in_file(file->path(), [&] {
      check_limit(folder->job->context.limits, &Limits::metadata_bytes, file->size(), "its size");
    });
    try {
      return {file, read_all({file, 0, file->size()})};
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::Io || attempts == most_attempts) {
        throw;
      }
      const std::string etag = file->identity().etag;
      file = open_in(folder, name);
      if (file->identity().etag == etag) {
        throw;
      }
    }
  }
}

void get(const zt_folder* folder, zt_str name, zt_value** bytes, zt_value** version) {
  const auto [file, content] = read_whole(folder, name);
  const Value tag = folder->folder->version_of(*file, as_bytes(content));
  *bytes = give(Value::bytes(as_bytes(content)));
  *version = give(tag);
}

void put(const zt_folder* folder, zt_str name, zt_str bytes, zt_put_condition condition,
         zt_str version, zt_put_result* result) {
  require_of_plugin(condition <= ZT_PUT_IF_VERSION, "the plugin asked for the unknown condition {}",
                    condition);
  if (condition == ZT_PUT_IF_VERSION && folder->before_commit) {
    folder->before_commit();
  }
  *result = writable(folder).put(checked_name(folder, name), as_bytes(view(bytes)), condition,
                                 view(version));
}

// It works after a cancellation too, since that is when a sink cleans up.
void remove(const zt_folder* folder, zt_str name) {
  check_name(view(name));
  writable(folder).remove(view(name));
}

}  // namespace

const zt_file_api file_api = {sizeof(zt_file_api),    guarded<open>,
                              guarded<open_url>,      info,
                              guarded<read>,          prefetch,
                              release_handle,         guarded<list>,
                              guarded<get>,           guarded<put>,
                              guarded<remove>,        guarded<list_details>,
                              guarded<open_url_with>, guarded<list_parent>};

}  // namespace zt::bridge
