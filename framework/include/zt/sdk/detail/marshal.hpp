// Converts tensors and readers between the SDK's types and the interface's structs.
#pragma once

#include "zt/sdk/tensor.hpp"

namespace zt::sdk::detail {

// A reader that the host lends.
class HostReader final : public Reader {
 public:
  explicit HostReader(const zt_reader* reader) : reader_(reader) {}
  void read(std::uint64_t offset, MutableBytes out) const override {
    check(reader_->read(reader_->self, offset, out.data(), out.size()));
  }
  std::uint64_t granule() const override { return reader_->granule; }
  bool sequential() const override { return reader_->sequential; }

 private:
  const zt_reader* reader_;
};

// The `release` slot of an object that was handed to the host.
template <class Owned>
void destroy(void* self) {
  const std::unique_ptr<Owned> owner(static_cast<Owned*>(self));
}

// The host owns the result, and frees it through `release`.
inline const zt_reader* give(std::shared_ptr<const Reader> reader) {
  struct Owned {
    zt_reader slots = sized<zt_reader>();
    std::shared_ptr<const Reader> reader;
  };
  auto owned = std::make_unique<Owned>();
  owned->slots.self = owned.get();
  owned->slots.read = [](void* self, std::uint64_t offset, void* buffer, std::size_t length) {
    const MutableBytes out(static_cast<std::byte*>(buffer), length);
    return guard([&] { static_cast<Owned*>(self)->reader->read(offset, out); });
  };
  owned->slots.release = destroy<Owned>;
  owned->slots.granule = reader->granule();
  owned->slots.sequential = reader->sequential();
  owned->reader = std::move(reader);
  return &owned.release()->slots;
}

inline Part import_part(const zt_part& part) {
  return {.name = std::string(view(part.name)),
          .dtype = part.dtype,
          .type = std::string(view(part.type)),
          .length = part.length,
          .digest = std::string(view(part.digest)),
          .file = File::borrow(part.file),
          .offset = part.offset,
          .encoding = std::string(view(part.encoding)),
          .stored_length = part.stored_length,
          .reader = part.reader != nullptr ? std::make_shared<HostReader>(part.reader) : nullptr};
}

inline Tensor import_tensor(const zt_tensor& tensor) {
  Tensor result{.name = std::string(view(tensor.name)),
                .shape = {tensor.shape, tensor.shape + tensor.rank},
                .layout = std::string(view(tensor.layout)),
                .attributes = Value::copy_of(tensor.attributes),
                .native_type = std::string(view(tensor.native_type)),
                .native_reversed = tensor.native_reversed,
                .unreadable = std::string(view(tensor.unreadable)),
                .origin = Value::copy_of(tensor.origin)};
  for (const zt_part* part : std::span(tensor.parts, tensor.part_count)) {
    result.parts.push_back(import_part(*part));
  }
  return result;
}

// A zt_tensor that points into a Tensor. Its readers are for the host to own.
class ExportedTensor {
 public:
  explicit ExportedTensor(const Tensor& tensor) : parts_(tensor.parts.size()) {
    for (std::size_t i = 0; i < parts_.size(); ++i) {
      parts_[i] = export_part(tensor.parts[i]);
      pointers_.push_back(&parts_[i]);
    }
    tensor_.name = str(tensor.name);
    tensor_.shape = tensor.shape.data();
    tensor_.rank = tensor.shape.size();
    tensor_.layout = str(tensor.layout);
    tensor_.attributes = tensor.attributes.get();
    tensor_.parts = pointers_.data();
    tensor_.part_count = pointers_.size();
    tensor_.native_type = str(tensor.native_type);
    tensor_.native_reversed = tensor.native_reversed;
    tensor_.unreadable = str(tensor.unreadable);
    tensor_.origin = tensor.origin.get();
  }
  ExportedTensor(const ExportedTensor&) = delete;
  ExportedTensor& operator=(const ExportedTensor&) = delete;

  const zt_tensor* get() const { return &tensor_; }

 private:
  static zt_part export_part(const Part& part) {
    auto result = sized<zt_part>();
    result.name = str(part.name);
    result.dtype = part.dtype;
    result.type = str(part.type);
    result.length = part.length;
    result.digest = str(part.digest);
    result.file = part.file.get();
    result.offset = part.offset;
    result.encoding = str(part.encoding);
    result.stored_length = part.stored_length;
    result.reader = part.reader ? give(part.reader) : nullptr;
    return result;
  }

  std::vector<zt_part> parts_;
  std::vector<const zt_part*> pointers_;
  zt_tensor tensor_ = sized<zt_tensor>();
};

}  // namespace zt::sdk::detail
