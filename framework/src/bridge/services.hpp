// The host's services, what stands behind their handles, and conversions across the C interface.
#pragma once

#include <algorithm>
#include <cstring>

#include "base/context.hpp"
#include "store/folder.hpp"
#include "zt/error.hpp"
#include "zt/sdk/host.hpp"

struct zt_error {
  zt::Error error;
};

struct zt_value {
  zt::Value value;
  mutable std::size_t owners = 0;  // 0 for one that is only lent; changed atomically
};

struct zt_file {
  explicit zt_file(std::shared_ptr<const zt::Store> bytes, const zt::Context* user = nullptr)
      : store(std::move(bytes)), context(user) {}

  std::shared_ptr<const zt::Store> store;
  const zt::Context* context;              // for cancellation; the job's, or null
  mutable std::atomic<bool> used = false;  // it was read, or asked for its URL
  // Made when it is first asked for.
  mutable std::once_flag identified;
  mutable std::unique_ptr<zt::Store::Identity> identity;
};

struct zt_job {
  zt::Context context;
  zt_value options;
  bool on_models = false;  // it is a zt::ModelJob
};

struct zt_folder {
  std::shared_ptr<const zt::Folder> folder;
  const zt_job* job = nullptr;
  bool writable = false;
  // Opens a URL that the user allowed; empty where a checkpoint can name none.
  std::function<std::shared_ptr<const zt::Store>(std::string_view url, std::string_view access)>
      open_url{};
  std::function<std::shared_ptr<const zt::Folder>()> parent{};  // of an input's folder
  zt::InputFiles* inputs = nullptr;                             // gets each file that is opened
  std::function<void()> before_commit{};  // may refuse a put on the condition of a version
};

namespace zt::bridge {

const zt_host* host_services();

// Its parts, each defined beside the handle that it works on.
extern const zt_error_api error_api;
extern const zt_value_api value_api;
extern const zt_job_api job_api;
extern const zt_file_api file_api;
extern const zt_catalog_api catalog_api;
extern const zt_output_api output_api;
extern const zt_source_api source_api;
extern const zt_edit_api edit_api;

using sdk::detail::sized;
using sdk::detail::str;
using sdk::detail::view;

inline const Value& value_of(const zt_value* handle) {
  static const Value null;
  return handle != nullptr ? handle->value : null;
}

// A handle for a plugin to own, and the value of one that a plugin gave up.
zt_value* give(Value value);
Value take(zt_value* handle);

// The `release` slot of any handle.
template <class Handle>
void release_handle(Handle* handle) noexcept {
  std::default_delete<Handle>()(handle);
}

// The first `size` bytes. With a constant size the copy is several times faster.
template <class Struct>
void copy_fields(Struct* to, const Struct* from, std::size_t size) {
  size >= sizeof(Struct) ? std::memcpy(to, from, sizeof(Struct)) : std::memcpy(to, from, size);
}

// A plugin's struct at our size: fields that it lacks are zero, and those that we lack are cut.
template <class Struct>
Struct read_struct(const Struct* theirs) {
  Struct ours{};
  copy_fields(&ours, theirs, theirs->size);
  ours.size = sizeof(Struct);
  return ours;
}

// Fills as much of a plugin's struct as both sides know.
template <class Struct>
void write_struct(Struct* theirs, Struct ours) {
  ours.size = theirs->size;
  copy_fields(theirs, &ours, theirs->size);
}

// A plugin's struct that has a `release` slot, which is called when the last owner goes.
template <class Slots>
std::shared_ptr<const Slots> own(const Slots* theirs, std::shared_ptr<const void> keep = {}) {
  return {std::make_unique<Slots>(read_struct(theirs)).release(),
          [keep = std::move(keep)](const Slots* slots) {
            const std::unique_ptr<const Slots> owner(slots);
            if (slots->release != nullptr) {
              slots->release(slots->self);
            }
          }};
}

// A list that ends with null.
template <class Item>
std::span<const Item* const> list_of(const Item* const* items) {
  std::size_t count = 0;
  while (items != nullptr && items[count] != nullptr) {
    ++count;
  }
  return {items, count};
}

// Throws an error that a plugin returned.
void check(zt_error* error);

// The exception being handled, as an error for a plugin.
zt_error* current_error() noexcept;

// Runs the body of a service, so that no exception reaches a plugin.
template <class Body>
zt_error* guard(const Body& body) noexcept {
  try {
    body();
    return nullptr;
  } catch (...) {
    return current_error();
  }
}

// As the slot of a table: the function or method, under guard().
template <auto Service, class... Args>
zt_error* guarded(Args... args) noexcept {
  return guard([&] { std::invoke(Service, args...); });
}

// Owns a plugin's reader. `keep` stays alive until the reader has been released, and holds `path`.
// A read fails in the middle of other work, whose file the error would name in place of that.
std::shared_ptr<const Reader> import_reader(const zt_reader* reader,
                                            std::shared_ptr<const void> keep,
                                            std::string_view path = {});
// Lends a reader, which must outlive the result.
zt_reader export_reader(const Reader& reader);

// Takes ownership of the parts' readers, even if it fails.
TensorInfo import_tensor(const zt_tensor* tensor, const std::shared_ptr<const void>& keep,
                         std::string_view path = {});

// A zt_tensor that points into a TensorInfo, which must outlive it.
class ExportedTensor {
 public:
  explicit ExportedTensor(const TensorInfo& tensor, Value origin = {});
  ExportedTensor(const ExportedTensor&) = delete;
  ExportedTensor& operator=(const ExportedTensor&) = delete;

  const zt_tensor* get() const { return &tensor_; }

  // Whether each part was marked, read at its full length, or taken from its file.
  bool is_consumed() const;
  void mark_consumed(std::size_t part) { parts_[part].consumed = parts_[part].part.length; }

 private:
  struct Slots {
    const TensorInfo* tensor = nullptr;
    const PartInfo* info = nullptr;
    std::optional<zt_file> file;
    zt_reader reader{};
    zt_part part{};
    std::atomic<std::uint64_t> consumed = 0;  // bytes
  };

  static void export_part(const TensorInfo& tensor, const PartInfo& part, Slots& slots);

  std::vector<Slots> parts_;
  std::vector<const zt_part*> pointers_;
  zt_value attributes_;
  zt_value origin_;
  zt_tensor tensor_ = sized<zt_tensor>();
};

}  // namespace zt::bridge
