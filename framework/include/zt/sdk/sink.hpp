// Writing a format: see zt/abi/sink.h, which explains every field.
#pragma once

#include "zt/sdk/detail/marshal.hpp"
#include "zt/sdk/job.hpp"
#include "zt/sdk/option.hpp"
#include "zt/sdk/source.hpp"

namespace zt::sdk {

struct Model {
  std::vector<Tensor> tensors;
  Value attributes;
  Value origin;
  bool homecoming = false;
  const zt_source* source_handle = nullptr;

  // For hyperparameters and attachments.
  Source source() const {
    if (source_handle == nullptr) {
      fail(ZT_ERROR_UNSUPPORTED, "writing this format needs a later ztconvert than 1.0");
    }
    return Source(source_handle);
  }
};

struct StreamItem {
  std::size_t tensor = 0;
  std::size_t part = 0;
  std::uint64_t piece = 0;
};

class Output {
 public:
  explicit Output(const zt_target* target) : target_(target) {}

  // Empty for a folder output.
  std::string_view name() const { return detail::view(target_->name); }
  std::uint64_t max_shard_size() const { return target_->max_shard_size; }
  std::uint64_t alignment() const { return target_->alignment; }
  // For a repository sink.
  Folder folder() const { return Folder(target_->folder); }
  // Empty unless the model was read from that same repository.
  std::string_view source_root() const {
    return ZT_HAS(zt_target, target_, source_root) ? detail::view(target_->source_root) : "";
  }
  bool source_unchanged() const { return !source_root().empty() && target_->source_unchanged; }

  std::size_t add_file(std::string_view file_name, std::uint64_t length) const {
    std::size_t file = 0;
    detail::check(api().add_file(target_->output, detail::str(file_name), length, &file));
    return file;
  }
  void place_bytes(std::size_t file, std::uint64_t offset, Bytes bytes) const {
    detail::check(api().place_bytes(target_->output, file, offset, detail::str(as_text(bytes))));
  }
  void place_part(std::size_t file, std::uint64_t offset, std::size_t tensor,
                  std::size_t part = 0) const {
    detail::check(api().place_part(target_->output, file, offset, tensor, part));
  }
  void lose(std::string_view kind, std::string_view what) const {
    detail::check(api().lose(target_->output, detail::str(kind), detail::str(what)));
  }

  // Calls take(item, offset, bytes) for each piece.
  template <class Take>
  void stream(std::span<const StreamItem> items, bool in_order, Take take) const {
    run_stream(items, in_order, take, nullptr);
  }
  // The same, and gives "xxh3:HEX" for each item. A host of release 1.0 gives empty texts.
  template <class Take>
  std::vector<std::string> stream_with_digests(std::span<const StreamItem> items, bool in_order,
                                               Take take) const {
    std::vector<zt_value*> handles(items.size());
    run_stream(items, in_order, take, handles.data());
    std::vector<std::string> digests;
    digests.reserve(handles.size());
    for (zt_value* handle : handles) {
      digests.emplace_back(handle != nullptr ? Value::adopt(handle).as_text() : "");
    }
    return digests;
  }
  void append(std::size_t file, Bytes bytes) const {
    detail::check(api().append(target_->output, file, detail::str(as_text(bytes))));
  }
  void write_bytes(std::size_t file, std::uint64_t offset, Bytes bytes) const {
    if (!ZT_HAS(zt_output_api, &api(), write_bytes)) {
      fail(ZT_ERROR_UNSUPPORTED, "writing this format needs a later ztconvert than 1.0");
    }
    detail::check(api().write_bytes(target_->output, file, offset, detail::str(as_text(bytes))));
  }

 private:
  static const zt_output_api& api() { return *host().output; }

  template <class Take>
  void run_stream(std::span<const StreamItem> items, bool in_order, Take& take,
                  zt_value** digests) const {
    std::vector<zt_stream_item> raw(items.size());
    std::vector<const zt_stream_item*> pointers(items.size());
    for (std::size_t i = 0; i < items.size(); ++i) {
      raw[i] = {sizeof(zt_stream_item), items[i].tensor, items[i].part, items[i].piece,
                digests != nullptr ? digests + i : nullptr};
      pointers[i] = &raw[i];
    }
    const auto call = [](void* self, std::size_t item, std::uint64_t offset, zt_str bytes) {
      return detail::guard(
          [&] { (*static_cast<Take*>(self))(item, offset, as_bytes(detail::view(bytes))); });
    };
    detail::check(
        api().stream(target_->output, pointers.data(), raw.size(), in_order, call, &take));
  }

  const zt_target* target_;
};

struct Sink {
  const char* name = nullptr;
  Names extensions{};
  std::vector<Option> options{};
  zt_holds holds = 0;
  bool shards = false;
  bool aligns = false;
  bool repository = false;
  const char* default_attributes = nullptr;
  void (*plan)(const Job&, const Model&, const Output&) = nullptr;
  void (*write)(const Job&, const Model&, const Output&) = nullptr;
  Value (*parse_name)(std::string_view name) = nullptr;
};

namespace detail {

inline Model import_model(const zt_model& raw) {
  Model model{{}, Value::copy_of(raw.attributes), Value::copy_of(raw.origin), raw.homecoming};
  model.source_handle = ZT_HAS(zt_model, &raw, source) ? raw.source : nullptr;
  model.tensors.reserve(raw.tensor_count);
  for (const zt_tensor* tensor : std::span(raw.tensors, raw.tensor_count)) {
    model.tensors.push_back(import_tensor(*tensor));
  }
  return model;
}

template <auto Step>
zt_error* call_sink(void* self, const zt_job* job, const zt_model* model, const zt_target* target) {
  const Sink& sink = *static_cast<Sink*>(self);
  return guard([&] { (sink.*Step)(Job(job), import_model(*model), Output(target)); });
}

inline const zt_sink* lower(Arena& arena, const Sink& sink) {
  auto* raw = arena.keep(sized<zt_sink>());
  raw->self = arena.keep(sink);
  raw->name = sink.name;
  raw->extensions = arena.list(sink.extensions);
  raw->options = arena.options(sink.options);
  raw->holds = sink.holds;
  raw->shards = sink.shards;
  raw->aligns = sink.aligns;
  raw->repository = sink.repository;
  raw->default_attributes = sink.default_attributes;
  raw->plan = call_sink<&Sink::plan>;
  raw->write = sink.write != nullptr ? call_sink<&Sink::write> : nullptr;
  if (sink.parse_name != nullptr) {
    raw->parse_name = [](void* self, zt_str name, zt_value** out) {
      return guard([&] { *out = static_cast<Sink*>(self)->parse_name(view(name)).give(); });
    };
  }
  return raw;
}

}  // namespace detail
}  // namespace zt::sdk
