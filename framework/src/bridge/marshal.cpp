#include "bridge/services.hpp"

#include "base/fail.hpp"
#include "base/part.hpp"

namespace zt::bridge {
namespace {

class PluginReader final : public Reader {
 public:
  PluginReader(const zt_reader* reader, std::shared_ptr<const void> keep, std::string_view path)
      : slots_(own(reader, std::move(keep))), path_(path) {}

  void read(std::uint64_t offset, MutableByteSpan out) const override {
    std::unique_lock lock(mutex_, std::defer_lock);
    if (slots_->sequential) {
      lock.lock();
    }
    in_file(path_, [&] {
      require_of_plugin(slots_->read != nullptr,
                        "the plugin gave a reader without a read function");
      check(slots_->read(slots_->self, offset, out.data(), out.size()));
    });
  }
  std::uint64_t granule() const override { return slots_->granule; }
  bool sequential() const override { return slots_->sequential; }

 private:
  std::shared_ptr<const zt_reader> slots_;
  std::string_view path_;
  mutable std::mutex mutex_;
};

PartInfo import_part(const zt_part& part, const std::shared_ptr<const void>& keep,
                     std::string_view path) {
  PartInfo result{.name = std::string(view(part.name)),
                  .dtype = static_cast<DType>(part.dtype),
                  .type = std::string(view(part.type)),
                  .length = part.length,
                  .digest = std::string(view(part.digest)),
                  .encoding = std::string(view(part.encoding))};
  if (part.reader != nullptr) {
    result.reader = import_reader(part.reader, keep, path);
  }
  if (part.file != nullptr) {
    result.location = {part.file->store, part.offset,
                       result.encoding.empty() ? part.length : part.stored_length};
  }
  return result;
}

}  // namespace

void check(zt_error* error) {
  if (error != nullptr) {
    throw Error(std::unique_ptr<zt_error>(error)->error);
  }
}

zt_error* current_error() noexcept {
  const auto give_error = [](const Error& error) {
    return std::make_unique<zt_error>(zt_error{error}).release();
  };
  try {
    throw;
  } catch (const Error& error) {
    return give_error(error);
  } catch (const std::bad_alloc&) {
    return give_error({ErrorKind::LimitExceeded, "out of memory"});
  } catch (const std::exception& error) {
    return give_error({ErrorKind::Plugin, error.what()});
  } catch (...) {
    return give_error({ErrorKind::Plugin, "an exception escaped from a plugin"});
  }
}

std::shared_ptr<const Reader> import_reader(const zt_reader* reader,
                                            std::shared_ptr<const void> keep,
                                            std::string_view path) {
  require_of_plugin(reader != nullptr, "the plugin gave no reader");
  return std::make_shared<PluginReader>(reader, std::move(keep), path);
}

zt_reader export_reader(const Reader& reader) {
  auto slots = sized<zt_reader>();
  slots.self = const_cast<Reader*>(&reader);
  slots.read = [](void* self, std::uint64_t offset, void* buffer, std::size_t length) {
    const MutableByteSpan out(static_cast<std::byte*>(buffer), length);
    return guard([&] { static_cast<const Reader*>(self)->read(offset, out); });
  };
  slots.granule = reader.granule();
  slots.sequential = reader.sequential();
  return slots;
}

TensorInfo import_tensor(const zt_tensor* tensor, const std::shared_ptr<const void>& keep,
                         std::string_view path) {
  const zt_tensor raw = read_struct(tensor);
  TensorInfo result{.name = std::string(view(raw.name)),
                    .shape = {raw.shape, raw.shape + raw.rank},
                    .layout = std::string(view(raw.layout)),
                    .attributes = value_of(raw.attributes),
                    .native_type = std::string(view(raw.native_type)),
                    .native_reversed = raw.native_reversed,
                    .unreadable = std::string(view(raw.unreadable)),
                    .origin = value_of(raw.origin)};
  bool dtypes_known = true;
  result.parts.reserve(raw.part_count);
  for (const zt_part* theirs : std::span(raw.parts, raw.part_count)) {
    const zt_part part = read_struct(theirs);
    dtypes_known = dtypes_known && part.dtype <= ZT_DTYPE_F64;
    result.parts.push_back(import_part(part, keep, path));
  }
  if (!dtypes_known) {
    fail_in_tensor(result.name, ErrorKind::Plugin, "the plugin gave a part an unknown dtype");
  }
  return result;
}

ExportedTensor::ExportedTensor(const TensorInfo& tensor, Value origin)
    : parts_(tensor.parts.size()), attributes_{tensor.attributes}, origin_{std::move(origin)} {
  for (std::size_t i = 0; i < parts_.size(); ++i) {
    export_part(tensor, tensor.parts[i], parts_[i]);
    pointers_.push_back(&parts_[i].part);
  }
  tensor_.name = str(tensor.name);
  tensor_.shape = tensor.shape.data();
  tensor_.rank = tensor.shape.size();
  tensor_.layout = str(tensor.layout);
  tensor_.attributes = attributes_.value.is_null() ? nullptr : &attributes_;
  tensor_.parts = pointers_.data();
  tensor_.part_count = pointers_.size();
  tensor_.native_type = str(tensor.native_type);
  tensor_.native_reversed = tensor.native_reversed;
  tensor_.unreadable = str(tensor.unreadable);
  tensor_.origin = origin_.value.is_null() ? nullptr : &origin_;
}

bool ExportedTensor::is_consumed() const {
  return std::ranges::all_of(parts_, [](const Slots& slots) {
    return slots.consumed >= slots.part.length || (slots.file && slots.file->used);
  });
}

void ExportedTensor::export_part(const TensorInfo& tensor, const PartInfo& part, Slots& slots) {
  slots.tensor = &tensor;
  slots.info = &part;
  // A decoder is not asked for its granule here, which would open every part of a catalog.
  const bool served = part.reader && part.encoding.empty();
  slots.reader = served ? export_reader(*part.reader) : sized<zt_reader>();
  slots.reader.self = &slots;
  slots.reader.read = [](void* self, std::uint64_t offset, void* buffer, std::size_t length) {
    Slots& owner = *static_cast<Slots*>(self);
    owner.consumed += length;
    const MutableByteSpan out(static_cast<std::byte*>(buffer), length);
    return guard([&] { read_part(*owner.tensor, *owner.info, offset, out); });
  };

  slots.part = sized<zt_part>();
  slots.part.name = str(part.name);
  slots.part.dtype = static_cast<zt_dtype>(part.dtype);
  slots.part.type = str(part.type);
  slots.part.length = part.length;
  slots.part.digest = str(part.digest);
  slots.part.reader = &slots.reader;
  if (part.location.store) {
    slots.part.file = &slots.file.emplace(part.location.store);
    slots.part.offset = part.location.offset;
    slots.part.encoding = str(part.encoding);
    slots.part.stored_length = part.location.length;
  }
}

}  // namespace zt::bridge
