// Tensor and Part.
#include "base/context.hpp"
#include "base/digest.hpp"
#include "base/fail.hpp"
#include "base/limits.hpp"
#include "base/part.hpp"
#include "base/text.hpp"
#include "compute/values.hpp"
#include "pipeline/stream.hpp"
#include "source/state.hpp"

namespace zt {
namespace {

// Runs `body`, and adds the tensor and the input's path to an error that lacks them.
template <class Body>
decltype(auto) about(const SourceState& source, const TensorInfo& tensor, const Body& body) {
  return in_file(source.catalog.path, [&] { return in_tensor(tensor.name, body); });
}

bool is_located(const TensorInfo& tensor, const PartInfo& part) {
  return tensor.unreadable.empty() && part.location.store && part.encoding.empty();
}

// Nothing if the part cannot be mapped.
std::optional<Bytes> borrow(const SourceState& source, const TensorInfo& tensor,
                            const PartInfo& part) {
  const auto start = source.map && is_located(tensor, part) ? part.location.store->map() : nullptr;
  if (!start) {
    return std::nullopt;
  }
  return Bytes{{start.get() + part.location.offset, part.length}, true, start};
}

}  // namespace

Caps Part::caps() const {
  Caps caps{.map = borrow(*source_, *tensor_, *part_).has_value(),
            .locate = is_located(*tensor_, *part_),
            .verify = tensor_->unreadable.empty() && digest_algorithm(part_->digest).has_value()};
  if (caps.locate) {
    const std::uint64_t offset = part_->location.offset;
    caps.alignment = offset == 0 ? std::uint64_t{1} << 63 : offset & (0 - offset);
    caps.evict = source_->owns_its_pages(*part_);
  }
  return caps;
}

Bytes Part::bytes() const {
  if (auto borrowed = borrow(*source_, *tensor_, *part_)) {
    return *std::move(borrowed);
  }
  if (!is_located(*tensor_, *part_)) {  // a decoded length is only a claim
    about(*source_, *tensor_, [&] {
      check_limit(source_->context.limits, Limit::DecodedBytes, part_->length, "its decoded size");
    });
  }
  const std::shared_ptr<std::byte[]> copy =
      std::make_unique_for_overwrite<std::byte[]>(part_->length);
  read(0, {copy.get(), part_->length});
  return {{copy.get(), part_->length}, false, copy};
}

Bytes Part::map() const {
  return about(*source_, *tensor_, [&] {
    require_readable(*tensor_);
    auto borrowed = borrow(*source_, *tensor_, *part_);
    if (!borrowed) {
      fail(ErrorKind::Unsupported, "part '{}' cannot be mapped; bytes() or read() give it",
           part_->name);
    }
    return *std::move(borrowed);
  });
}

Location Part::locate() const {
  return about(*source_, *tensor_, [&] {
    require_readable(*tensor_);
    if (!is_located(*tensor_, *part_)) {
      fail(ErrorKind::Unsupported, "the decoded bytes of part '{}' are not one range of a file",
           part_->name);
    }
    return part_->location;
  });
}

void Part::read(std::uint64_t offset, MutableByteSpan out) const {
  about(*source_, *tensor_, [&] { read_part(*tensor_, *part_, offset, out); });
}

Verified Part::verify() const {
  const StreamItem item{tensor_, part_};
  about(*source_, *tensor_, [&] { stream(source_->context, {&item, 1}, {.task = "verifying"}); });
  return digest_algorithm(part_->digest) ? Verified::Digest : Verified::NoDigest;
}

void Part::prefetch() const {
  if (const Location& location = part_->location; location.store && tensor_->unreadable.empty()) {
    location.store->prefetch(location.offset, location.length);
  }
}

void Part::evict() const {
  const Location location = locate();
  about(*source_, *tensor_, [&] {
    if (!source_->owns_its_pages(*part_)) {
      fail(ErrorKind::Unsupported, "part '{}' has no pages of its own to evict", part_->name);
    }
    location.store->evict(location.offset, location.length);
  });
}

std::vector<Part> Tensor::parts() const {
  return map_to_vector(tensor_->parts,
                       [&](const PartInfo& part) { return Part(source_, *tensor_, part); });
}

Part Tensor::part(std::string_view name) const {
  return about(*source_, *tensor_, [&] {
    if (const PartInfo* part = find_part(*tensor_, name)) {
      return Part(source_, *tensor_, *part);
    }
    require_readable(*tensor_);
    fail(ErrorKind::NotFound, "it has no part '{}', only {}", name,
         join(map_to_vector(tensor_->parts, &PartInfo::name)));
  });
}

void Tensor::read_rows(std::uint64_t first, std::span<float> out) const {
  about(*source_, *tensor_, [&] {
    require_readable(*tensor_);
    const auto values = open_values(source_->context, *tensor_);
    const std::uint64_t row = shape().empty() ? 1 : shape().back();
    const Checked start = checked_mul(first, row);
    if (!start || !within(*start, out.size(), *element_count(shape())) ||
        (row != 0 && out.size() % row != 0)) {
      fail(ErrorKind::InvalidInput, "{} values from row {} are not whole rows of {} within it",
           out.size(), first, row);
    }
    if (!out.empty()) {
      values->read(*start, out);
    }
  });
}

}  // namespace zt
