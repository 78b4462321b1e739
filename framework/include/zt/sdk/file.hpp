// Files and folders: see zt/abi/file.h.
#pragma once

#include "zt/sdk/hints.hpp"

namespace zt::sdk {

// Cheap to copy. The default is no file.
class File {
 public:
  File() = default;
  static File adopt(zt_file* handle) { return File({handle, host().file->release}); }
  // For a handle that lives as long as the job.
  static File borrow(const zt_file* handle) { return File({std::shared_ptr<void>(), handle}); }

  explicit operator bool() const { return handle_ != nullptr; }
  const zt_file* get() const { return handle_.get(); }

  zt_file_info info() const {
    auto result = detail::sized<zt_file_info>();
    host().file->info(get(), &result);
    return result;
  }
  std::uint64_t length() const { return info().length; }
  std::string_view path() const { return detail::view(info().path); }
  std::string_view url() const { return detail::view(info().url); }
  std::string_view etag() const { return detail::view(info().etag); }
  std::string_view access() const { return detail::view(info().access); }

  void read(std::uint64_t offset, MutableBytes out) const {
    detail::check(host().file->read(get(), offset, out.data(), out.size()));
  }
  void prefetch(std::uint64_t offset, std::uint64_t count) const {
    host().file->prefetch(get(), offset, count);
  }

 private:
  explicit File(std::shared_ptr<const zt_file> handle) : handle_(std::move(handle)) {}

  std::shared_ptr<const zt_file> handle_;
};

template <class Body>
decltype(auto) in_file(const File& file, const Body& body) {
  return add_error_context(&Error::path, file.path(), body);
}

struct FileDetails {
  std::string name;
  std::uint64_t length = 0;
  std::int64_t modified = 0;  // seconds since 1970, or 0 if unknown
};

// A borrowed handle that lives as long as the job.
class Folder {
 public:
  struct Content {
    Value bytes;
    std::string version;
  };

  explicit Folder(const zt_folder* handle) : handle_(handle) {}

  File open(std::string_view name) const {
    zt_file* out = nullptr;
    detail::check(host().file->open(handle_, detail::str(name), &out));
    return File::adopt(out);
  }
  // No file if there is none by that name.
  File find(std::string_view name) const {
    zt_file* out = nullptr;
    return found(host().file->open(handle_, detail::str(name), &out)) ? File::adopt(out) : File();
  }
  File open_url(std::string_view url, std::string_view access = {}) const {
    zt_file* out = nullptr;
    const zt_file_api& api = *host().file;
    if (!access.empty() && !ZT_HAS(zt_file_api, host().file, open_url_with)) {
      fail(ZT_ERROR_UNSUPPORTED, "following ", url, " needs a later ztconvert than 1.0");
    }
    detail::check(access.empty()
                      ? api.open_url(handle_, detail::str(url), &out)
                      : api.open_url_with(handle_, detail::str(url), detail::str(access), &out));
    return File::adopt(out);
  }

  std::vector<std::string> list(std::string_view name = {}) const {
    zt_value* out = nullptr;
    detail::check(host().file->list(handle_, detail::str(name), &out));
    return names_in(Value::adopt(out));
  }
  // Empty under a host of release 1.0.
  std::vector<std::string> list_parent() const {
    zt_value* out = nullptr;
    if (ZT_HAS(zt_file_api, host().file, list_parent)) {
      detail::check(host().file->list_parent(handle_, &out));
    }
    return names_in(Value::adopt(out));
  }

  // Nothing where the caller should open each file.
  std::optional<std::vector<FileDetails>> list_details(std::string_view name) const {
    zt_value* out = nullptr;
    if (ZT_HAS(zt_file_api, host().file, list_details)) {
      detail::check(host().file->list_details(handle_, detail::str(name), &out));
    }
    const Value rows = Value::adopt(out);
    std::vector<FileDetails> files(rows.size());
    for (std::size_t i = 0; i < files.size(); ++i) {
      const Value row = rows.item(i);
      files[i] = {std::string(row.item(0).as_text()), row.item(1).as_unsigned(),
                  row.item(2).as_signed()};
    }
    return rows.is_null() ? std::nullopt : std::optional(std::move(files));
  }

  // Nothing if there is no file by that name.
  std::optional<Content> get(std::string_view name) const {
    zt_value* bytes = nullptr;
    zt_value* version = nullptr;
    if (!found(host().file->get(handle_, detail::str(name), &bytes, &version))) {
      return std::nullopt;
    }
    return Content{Value::adopt(bytes), std::string(Value::adopt(version).as_text())};
  }

  zt_put_result put(std::string_view name, Bytes bytes, zt_put_condition condition = ZT_PUT_ALWAYS,
                    std::string_view version = {}) const {
    zt_put_result result = ZT_PUT_UNKNOWN;
    detail::check(host().file->put(handle_, detail::str(name), detail::str(as_text(bytes)),
                                   condition, detail::str(version), &result));
    return result;
  }
  void remove(std::string_view name) const {
    detail::check(host().file->remove(handle_, detail::str(name)));
  }

 private:
  static bool found(zt_error* error) {
    if (error == nullptr) {
      return true;
    }
    auto info = detail::sized<zt_error_info>();
    host().error->view(error, &info);
    if (info.kind != ZT_ERROR_NOT_FOUND) {
      detail::check(error);
      return false;
    }
    host().error->release(error);
    return false;
  }

  const zt_folder* handle_;
};

}  // namespace zt::sdk
