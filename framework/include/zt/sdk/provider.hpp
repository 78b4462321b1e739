// Reading a format: see zt/abi/provider.h, which explains every field.
#pragma once

#include "zt/sdk/detail/marshal.hpp"
#include "zt/sdk/job.hpp"
#include "zt/sdk/option.hpp"

namespace zt::sdk {

struct Input {
  Folder folder;
  std::string name;  // empty for a folder
  File file;         // none for a folder; it lives as long as the job
};

struct Checkpoint {
  zt_source_kind kind = ZT_SOURCE_FILE;
  Value attributes{};
  std::vector<File> files{};
  bool indexed = false;
  bool views = false;
  Value origin{};
  std::string origin_format{};
  Value subfolders{};
  std::string redirect{};
};

struct Member {
  std::string name{};
  std::shared_ptr<const Reader> reader{};
  std::uint64_t length = 0;
};

class Catalog {
 public:
  explicit Catalog(zt_catalog* handle) : handle_(handle) {}

  void describe(const Checkpoint& checkpoint) const {
    std::vector<const zt_file*> files;
    files.reserve(checkpoint.files.size());
    for (const File& file : checkpoint.files) {
      files.push_back(file.get());
    }
    auto raw = detail::sized<zt_checkpoint>();
    raw.kind = checkpoint.kind;
    raw.attributes = checkpoint.attributes.get();
    raw.files = files.data();
    raw.file_count = files.size();
    raw.indexed = checkpoint.indexed;
    raw.views = checkpoint.views;
    raw.origin = checkpoint.origin.get();
    raw.origin_format = detail::str(checkpoint.origin_format);
    raw.subfolders = checkpoint.subfolders.get();
    raw.redirect = detail::str(checkpoint.redirect);
    detail::check(host().catalog->describe(handle_, &raw));
  }
  void add(const Tensor& tensor) const {
    detail::check(host().catalog->add_tensor(handle_, detail::ExportedTensor(tensor).get()));
  }
  void add_loss(std::string_view kind, std::string_view what) const {
    detail::check(host().catalog->add_loss(handle_, detail::str(kind), detail::str(what)));
  }
  Value add_checkpoint(const Member& member, std::string_view prefix = {},
                       const Value& options = {}) const {
    const zt_member raw = export_member(member);
    zt_value* out = nullptr;
    detail::check(
        host().catalog->add_checkpoint(handle_, &raw, detail::str(prefix), options.get(), &out));
    return Value::adopt(out);
  }
  void add_attachment(const Member& member) const {
    const zt_member raw = export_member(member);
    detail::check(host().catalog->add_attachment(handle_, &raw));
  }

 private:
  static zt_member export_member(const Member& member) {
    if (!ZT_HAS(zt_catalog_api, host().catalog, add_attachment)) {
      fail(ZT_ERROR_UNSUPPORTED, "this format needs a newer ztconvert");
    }
    return {sizeof(zt_member), detail::str(member.name),
            member.reader ? detail::give(member.reader) : nullptr, member.length};
  }

  zt_catalog* handle_;
};

struct Magic {
  std::string_view bytes;
  std::uint64_t offset = 0;
};

struct Provider {
  const char* name = nullptr;
  Names extensions{};
  Names markers{};
  std::vector<Magic> magics{};
  std::vector<Option> options{};
  bool (*probe)(const Job&, const Input&) = nullptr;
  void (*open)(const Job&, const Input&, const Catalog&) = nullptr;
  // The slots of zt_history.
  Value (*log)(const Job&, const Input&) = nullptr;
  Value (*tag)(const Job&, const Input&, std::string_view name) = nullptr;
  Value (*prune)(const Job&, const Input&, std::uint64_t keep, bool dry_run) = nullptr;
  bool container = false;
  // Empty for what it does not know.
  std::string (*recognize)(const Job&, const Input&, zt_suspicion) = nullptr;
  bool secondary = false;
};

namespace detail {

inline Input import_input(const zt_input& input) {
  return {Folder(input.folder), std::string(view(input.name)), File::borrow(input.file)};
}

// A provider with the slots of zt_history, as `self`.
struct LoweredProvider : Provider {
  explicit LoweredProvider(const Provider& provider) : Provider(provider) {
    history.log = [](void* self, const zt_job* job, const zt_input* in, zt_value** out) {
      return guard([&] { *out = of(self).log(Job(job), import_input(*in)).give(); });
    };
    if (tag != nullptr) {
      history.tag = [](void* self, const zt_job* job, const zt_input* in, zt_str text,
                       zt_value** out) {
        return guard([&] { *out = of(self).tag(Job(job), import_input(*in), view(text)).give(); });
      };
    }
    if (prune != nullptr) {
      history.prune = [](void* self, const zt_job* job, const zt_input* in, std::uint64_t keep,
                         bool dry_run, zt_value** out) {
        return guard(
            [&] { *out = of(self).prune(Job(job), import_input(*in), keep, dry_run).give(); });
      };
    }
  }

  static const LoweredProvider& of(void* self) { return *static_cast<LoweredProvider*>(self); }

  zt_history history = sized<zt_history>();
};

inline const void* find_provider_interface(void* self, const char* id) {
  const LoweredProvider& provider = LoweredProvider::of(self);
  const bool found = provider.log != nullptr && std::string_view(id) == ZT_HISTORY_INTERFACE;
  return found ? &provider.history : nullptr;
}

inline zt_error* call_recognize(void* self, const zt_job* job, const zt_input* input,
                                zt_suspicion suspicion, zt_value** out) {
  return guard([&] {
    const std::string what =
        LoweredProvider::of(self).recognize(Job(job), import_input(*input), suspicion);
    *out = what.empty() ? nullptr : Value::text(what).give();
  });
}

inline const zt_provider* lower(Arena& arena, const Provider& provider) {
  std::vector<const zt_magic*> magics;
  magics.reserve(provider.magics.size());
  for (const Magic& magic : provider.magics) {
    magics.push_back(arena.keep(zt_magic{sizeof(zt_magic), magic.offset, str(magic.bytes)}));
  }
  auto* raw = arena.keep(sized<zt_provider>());
  raw->self = arena.keep(LoweredProvider(provider));
  raw->name = provider.name;
  raw->extensions = arena.list(provider.extensions);
  raw->markers = arena.list(provider.markers);
  raw->magics = arena.list(magics);
  raw->options = arena.options(provider.options);
  if (provider.probe != nullptr) {
    raw->probe = [](void* self, const zt_job* job, const zt_input* in, bool* out) {
      return guard([&] { *out = LoweredProvider::of(self).probe(Job(job), import_input(*in)); });
    };
  }
  raw->open = [](void* self, const zt_job* job, const zt_input* in, zt_catalog* out) {
    return guard(
        [&] { LoweredProvider::of(self).open(Job(job), import_input(*in), Catalog(out)); });
  };
  raw->find_interface = find_provider_interface;
  raw->container = provider.container;
  raw->secondary = provider.secondary;
  raw->recognize = provider.recognize != nullptr ? call_recognize : nullptr;
  return raw;
}

}  // namespace detail
}  // namespace zt::sdk
