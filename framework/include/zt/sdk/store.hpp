// Serving a URL scheme: see zt/abi/store.h, which explains every field.
#pragma once

#include <functional>

#include "zt/sdk/detail/marshal.hpp"
#include "zt/sdk/job.hpp"
#include "zt/sdk/option.hpp"

namespace zt::sdk {

class Object {
 public:
  struct Info {
    std::uint64_t length = 0;
    std::string etag{};
    std::int64_t modified = 0;
    bool streams = false;  // it overrides stream()
    bool skipped_head = false;
    std::string digest{};
    std::string access{};
  };
  using Take = std::function<void(Bytes)>;

  virtual ~Object() = default;
  virtual const Info& info() const = 0;
  virtual void read(std::uint64_t offset, MutableBytes out) const = 0;
  virtual void stream(std::uint64_t /*offset*/, std::uint64_t /*length*/,
                      const Take& /*take*/) const {}
};

// Destroying it abandons what was not published.
class Upload {
 public:
  virtual ~Upload() = default;
  virtual std::uint64_t part_length(std::uint64_t index) const noexcept = 0;
  virtual void send(std::uint64_t index, Bytes bytes) = 0;
  virtual void publish(Bytes whole, bool replace) = 0;
  virtual void set_upper_bound(std::uint64_t /*length*/) noexcept {}
  // Called only if the store has `resume`.
  virtual std::string suspend(Bytes /*whole*/) { return {}; }
};

struct Store {
  const char* scheme = nullptr;
  std::vector<Option> options{};
  std::unique_ptr<Object> (*open)(const Job&, std::string_view url, MutableBytes head) = nullptr;
  std::vector<std::string> (*list)(const Job&, std::string_view url) = nullptr;
  zt_put_result (*put)(const Job&, std::string_view url, Bytes, zt_put_condition,
                       std::string_view version) = nullptr;
  void (*remove)(const Job&, std::string_view url) = nullptr;
  std::unique_ptr<Upload> (*create)(const Job&, std::string_view url,
                                    std::uint64_t least_length) = nullptr;
  std::vector<FileDetails> (*list_details)(const Job&, std::string_view url) = nullptr;
  std::string (*pin)(const Job&, std::string_view url) = nullptr;
  std::unique_ptr<Upload> (*resume)(const Job&, std::string_view url,
                                    std::string_view token) = nullptr;
};

namespace detail {

// What the host owns, and frees through `release`.
template <class Slots, class Target>
struct Given {
  static Target& of(void* self) { return *static_cast<Given*>(self)->target; }
  static const Slots* make(Slots slots, std::unique_ptr<Target> target) {
    auto owned = std::make_unique<Given>(Given{slots, std::move(target)});
    owned->slots.self = owned.get();
    owned->slots.release = destroy<Given>;
    return &owned.release()->slots;
  }

  Slots slots;
  std::unique_ptr<Target> target;
};

inline const zt_object* give(std::unique_ptr<Object> object) {
  using Owned = Given<zt_object, Object>;
  auto slots = sized<zt_object>();
  slots.length = object->info().length;
  slots.etag = str(object->info().etag);
  slots.modified = object->info().modified;
  slots.read = [](void* self, std::uint64_t offset, void* buffer, std::size_t length) {
    return guard([&] { Owned::of(self).read(offset, {static_cast<std::byte*>(buffer), length}); });
  };
  if (object->info().streams) {
    slots.stream = [](void* self, std::uint64_t offset, std::uint64_t length,
                      zt_error* (*take)(void*, zt_str), void* taker) {
      const auto pass_on = [&](Bytes bytes) { check(take(taker, str(as_text(bytes)))); };
      return guard([&] { Owned::of(self).stream(offset, length, pass_on); });
    };
  }
  slots.skipped_head = object->info().skipped_head;
  slots.digest = str(object->info().digest);
  slots.access = str(object->info().access);
  return Owned::make(slots, std::move(object));
}

inline const zt_upload* give(std::unique_ptr<Upload> upload) {
  using Owned = Given<zt_upload, Upload>;
  auto slots = sized<zt_upload>();
  slots.part_length = [](void* self, std::uint64_t index) {
    return Owned::of(self).part_length(index);
  };
  slots.send = [](void* self, std::uint64_t index, zt_str bytes) {
    return guard([&] { Owned::of(self).send(index, as_bytes(view(bytes))); });
  };
  slots.publish = [](void* self, zt_str whole, bool replace) {
    return guard([&] { Owned::of(self).publish(as_bytes(view(whole)), replace); });
  };
  slots.set_upper_bound = [](void* self, std::uint64_t length) {
    Owned::of(self).set_upper_bound(length);
  };
  slots.suspend = [](void* self, zt_str whole, zt_value** token) {
    return guard(
        [&] { *token = Value::text(Owned::of(self).suspend(as_bytes(view(whole)))).give(); });
  };
  return Owned::make(slots, std::move(upload));
}

// The slots of zt_store, with a Store as `self`.
struct StoreSlots {
  static const Store& of(void* self) { return *static_cast<const Store*>(self); }

  static zt_error* open(void* self, const zt_job* job, zt_str url, void* head, std::size_t length,
                        const zt_object** out) {
    const MutableBytes bytes(static_cast<std::byte*>(head), length);
    return guard([&] { *out = give(of(self).open(Job(job), view(url), bytes)); });
  }
  static zt_error* list(void* self, const zt_job* job, zt_str url, zt_value** out) {
    return guard([&] {
      std::vector<Value> names;
      for (const std::string& name : of(self).list(Job(job), view(url))) {
        names.push_back(Value::text(name));
      }
      *out = Value::array(names).give();
    });
  }
  static zt_error* put(void* self, const zt_job* job, zt_str url, zt_str bytes,
                       zt_put_condition condition, zt_str version, zt_put_result* out) {
    return guard([&] {
      *out = of(self).put(Job(job), view(url), as_bytes(view(bytes)), condition, view(version));
    });
  }
  static zt_error* remove(void* self, const zt_job* job, zt_str url) {
    return guard([&] { of(self).remove(Job(job), view(url)); });
  }
  static zt_error* create(void* self, const zt_job* job, zt_str url, std::uint64_t least_length,
                          const zt_upload** out) {
    return guard([&] { *out = give(of(self).create(Job(job), view(url), least_length)); });
  }
  static zt_error* list_details(void* self, const zt_job* job, zt_str url, zt_value** out) {
    return guard([&] {
      std::vector<Value> rows;
      for (const auto& [name, length, modified] : of(self).list_details(Job(job), view(url))) {
        rows.push_back(
            Value::array({Value::text(name), Value::integer(length), Value::integer(modified)}));
      }
      *out = Value::array(rows).give();
    });
  }
  static zt_error* resume(void* self, const zt_job* job, zt_str url, zt_str token,
                          const zt_upload** out) {
    return guard([&] { *out = give(of(self).resume(Job(job), view(url), view(token))); });
  }
  static zt_error* pin(void* self, const zt_job* job, zt_str url, zt_value** out) {
    return guard([&] { *out = Value::text(of(self).pin(Job(job), view(url))).give(); });
  }
};

inline const zt_store* lower(Arena& arena, const Store& store) {
  auto* raw = arena.keep(sized<zt_store>());
  raw->self = arena.keep(store);
  raw->scheme = store.scheme;
  raw->options = arena.options(store.options);
  raw->open = store.open != nullptr ? StoreSlots::open : nullptr;
  raw->list = store.list != nullptr ? StoreSlots::list : nullptr;
  raw->put = store.put != nullptr ? StoreSlots::put : nullptr;
  raw->remove = store.remove != nullptr ? StoreSlots::remove : nullptr;
  raw->create = store.create != nullptr ? StoreSlots::create : nullptr;
  raw->list_details = store.list_details != nullptr ? StoreSlots::list_details : nullptr;
  raw->pin = store.pin != nullptr ? StoreSlots::pin : nullptr;
  raw->resume = store.resume != nullptr ? StoreSlots::resume : nullptr;
  return raw;
}

}  // namespace detail
}  // namespace zt::sdk
