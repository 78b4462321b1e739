#include "base/part.hpp"

#include <algorithm>

#include "base/checked.hpp"
#include "base/fail.hpp"

namespace zt {

const PartInfo* find_part(const TensorInfo& tensor, std::string_view name) {
  const auto found = std::ranges::find(tensor.parts, name, &PartInfo::name);
  return found != tensor.parts.end() ? &*found : nullptr;
}

void require_readable(const TensorInfo& tensor) {
  if (!tensor.unreadable.empty()) {
    throw (tensor.refusal ? *tensor.refusal : Error(ErrorKind::Unsupported, tensor.unreadable)).in_tensor(tensor.name).with_remedy("exclude", "GLOB");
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
