// The names of a catalog's types, and reading its parts.
#include <unordered_set>

#include "zt/catalog.hpp"

#include "base/fail.hpp"
#include "base/part.hpp"
#include "zt/sdk/tensor.hpp"

namespace zt {

static_assert(static_cast<zt_dtype>(DType::F64) == ZT_DTYPE_F64, "DType follows zt_dtype");

std::string_view to_string(DType dtype) {
  return sdk::dtypes.at(static_cast<std::size_t>(dtype)).name;
}

std::optional<DType> parse_dtype(std::string_view name) {
  const auto dtype = sdk::parse_dtype(name);
  return dtype ? std::optional(static_cast<DType>(*dtype)) : std::nullopt;
}

std::size_t width(DType dtype) { return sdk::dtypes.at(static_cast<std::size_t>(dtype)).width; }

std::string_view to_string(SourceKind kind) {
  static constexpr std::array<std::string_view, 5> names = {"file", "sharded", "folder",
                                                            "repository", "merged"};
  return names.at(static_cast<std::size_t>(kind));
}

void finish_part(const PartInfo& part) {
  if (part.reader) {
    part.reader->finish();
  }
}

PartInfo without_bytes(const PartInfo& part) {
  return {.name = part.name, .dtype = part.dtype, .type = part.type, .length = part.length};
}

void for_each_store(const Catalog& catalog, const std::function<void(const Store&)>& visit) {
  std::unordered_set<const Store*> seen = {nullptr};
  const auto once = [&](const std::shared_ptr<const Store>& store) {
    if (seen.insert(store.get()).second) {
      visit(*store);
    }
  };
  std::ranges::for_each(catalog.files, once);
  std::ranges::for_each(catalog.attachments, [&](const auto& file) { once(file.location.store); });
  for (const TensorInfo& tensor : catalog.tensors) {
    std::ranges::for_each(tensor.parts, [&](const auto& part) { once(part.location.store); });
  }
}

void require_readable(const TensorInfo& tensor) {
  if (!tensor.unreadable.empty()) {
    throw(tensor.refusal ? *tensor.refusal : Error(ErrorKind::Unsupported, tensor.unreadable))
        .in_tensor(tensor.name)
        .with_remedy("exclude", "GLOB");
  }
}

void read_part(const TensorInfo& tensor, const PartInfo& part, std::uint64_t offset,
               MutableByteSpan out) {
  in_part(tensor, part, [&] {
    require_readable(tensor);
    if (!within(offset, out.size(), part.length)) {
      fail(ErrorKind::InvalidInput, "{} bytes from {} are past the end of part '{}', which has {}",
           out.size(), offset, part.name, part.length);
    }
    if (out.empty()) {
      return;
    }
    if (part.reader) {
      part.reader->read(offset, out);
    } else if (part.location.store && part.encoding.empty()) {
      part.location.store->read(part.location.offset + offset, out);
    } else {
      fail(ErrorKind::Unsupported, "the bytes of part '{}' cannot be read here", part.name);
    }
  });
}

}  // namespace zt
