#include "common/stored_array.hpp"

#include <algorithm>
#include <numeric>

#include "zt/sdk/checked.hpp"

namespace zt::common {
namespace {

// What `gather` holds at once: it stays in a core's cache from the read to the copy.
constexpr std::uint64_t gather_budget = 512U << 10;
// Skipping fewer bytes than this costs more than reading them.
constexpr std::uint64_t widest_gap = 4096;
// A transposition reads a little of every column for each slab of rows, so slabs are thick.
constexpr std::uint64_t slab_length = 8U << 20;

// A box as runs of the source that are read whole and put side by side.
struct Runs {
  std::uint64_t length = 0;  // of each
  std::uint64_t total = 0;
  Extents counts;            // along the axes that a run does not span, the coarsest first
  Extents steps;             // of those axes in the source
  Extents packed;            // the box's strides once the runs are side by side
  std::size_t coarsest = 0;  // of all axes
};

Runs plan_runs(ExtentsView shape, ExtentsView strides, std::uint64_t width) {
  std::vector<std::size_t> axes(shape.size());
  std::iota(axes.begin(), axes.end(), 0);
  std::erase_if(axes, [&](std::size_t d) { return shape[d] == 1; });
  std::ranges::sort(axes, {}, [&](std::size_t d) { return strides[d]; });
  Runs runs{width, width, {}, {}, {strides.begin(), strides.end()}};
  for (const std::size_t d : axes) {
    if (runs.counts.empty() && strides[d] <= runs.length + widest_gap) {
      runs.total = runs.length += (shape[d] - 1) * strides[d];
    } else {
      runs.counts.insert(runs.counts.begin(), shape[d]);
      runs.steps.insert(runs.steps.begin(), strides[d]);
      runs.packed[d] = runs.total;
      runs.total = sdk::checked_mul(runs.total, shape[d]).value_or(UINT64_MAX);
    }
    runs.coarsest = d;
  }
  return runs;
}

// Reads a located part whose bytes have a checksum.
class CheckingReader final : public sdk::Reader {
 public:
  CheckingReader(StoredBytes bytes, std::uint64_t length)
      : bytes_(std::move(bytes)), length_(length) {}

  void read(std::uint64_t offset, sdk::MutableBytes out) const override {
    bytes_.read(offset, out);
    if (offset + out.size() == length_) {
      bytes_.verify();
    }
  }

 private:
  StoredBytes bytes_;
  std::uint64_t length_;
};

class ArrayReader final : public sdk::Reader {
 public:
  ArrayReader(StoredArray array, std::uint64_t length, std::uint64_t reach)
      : array_(std::move(array)),
        length_(length),
        reach_(reach),
        contiguous_(is_contiguous(array_.shape, array_.strides, array_.type.width())) {}

  void read(std::uint64_t offset, sdk::MutableBytes out) const override {
    if (array_.bytes.stream && reach_ < array_.bytes.length) {
      array_.bytes.stream->verify();
    }
    const std::uint64_t width = array_.type.width();
    read_row_major(array_.shape, tile_shape(), width, offset, out, [&](const Window& window) {
      gather(array_.bytes, array_.strides, width, window);
      if (array_.big_endian) {
        swap_bytes({window.data, *sdk::element_count(window.box.shape) * width},
                   array_.type.word());
      }
    });
    if (array_.bytes.checksum && offset + out.size() == length_) {
      array_.bytes.verify();
    }
  }

  // Where scattered reads are dear, the source is read once and the host keeps the result.
  std::uint64_t granule() const override {
    if (keeps_order()) {
      return 0;
    }
    if (array_.bytes.stream) {
      return length_;
    }
    const std::string_view url = array_.bytes.file.url();
    return url.empty() || url.starts_with("file:") ? std::min(slab_length, length_) : length_;
  }
  bool sequential() const override { return array_.bytes.stream && keeps_order(); }

 private:
  // A slab of the source: a few indices of the axis along which it steps furthest.
  Extents tile_shape() const {
    Extents tile = array_.shape;
    if (!keeps_order()) {
      const std::size_t d = plan_runs(tile, array_.strides, array_.type.width()).coarsest;
      tile[d] = std::clamp<std::uint64_t>(slab_length / (length_ / tile[d]), 1, tile[d]);
    }
    return tile;
  }

  // Whether row-major order goes forward through the source.
  bool keeps_order() const {
    std::uint64_t span = 0;
    for (std::size_t d = array_.shape.size(); d-- > 0 && !contiguous_;) {
      if (array_.shape[d] > 1 && array_.strides[d] < span) {
        return reach_ <= widest_gap;
      }
      span += (array_.shape[d] - 1) * array_.strides[d];
    }
    return true;
  }

  StoredArray array_;
  std::uint64_t length_;
  std::uint64_t reach_;
  bool contiguous_;
};

class MemoryStream final : public Stream {
 public:
  explicit MemoryStream(std::string bytes) : bytes_(std::move(bytes)) {}

  void read(std::uint64_t offset, sdk::MutableBytes out) const override {
    std::ranges::copy(sdk::as_bytes(bytes_).subspan(offset, out.size()), out.begin());
  }
  void verify() const override {}

 private:
  std::string bytes_;
};

// The reader checks its own bytes when their end is read.
class ReaderStream final : public Stream {
 public:
  explicit ReaderStream(std::shared_ptr<const sdk::Reader> reader) : reader_(std::move(reader)) {}

  void read(std::uint64_t offset, sdk::MutableBytes out) const override {
    reader_->read(offset, out);
  }
  void verify() const override {}

 private:
  std::shared_ptr<const sdk::Reader> reader_;
};

std::uint64_t checked_reach(const StoredArray& array) {
  sdk::Checked reach = array.type.width();
  for (std::size_t d = 0; d < array.shape.size(); ++d) {
    reach = sdk::checked_add(reach, sdk::checked_mul(array.shape[d] - 1, array.strides[d]));
  }
  if (!reach || *reach > array.bytes.length) {
    sdk::fail(ZT_ERROR_MALFORMED, "it needs ", reach ? std::to_string(*reach) : "over 2^64",
              " bytes and the file has ", array.bytes.length,
              " for it: the file is cut short or damaged, so download it again");
  }
  return *reach;
}

}  // namespace

const ElementType* find_type(std::span<const ElementType> table, std::string_view name) {
  const auto found = std::ranges::find(table, name, &ElementType::name);
  return found == table.end() ? nullptr : &*found;
}

void StoredBytes::read(std::uint64_t at, sdk::MutableBytes out) const {
  if (stream) {
    stream->read(offset + at, out);
  } else {
    file.read(offset + at, out);
    if (checksum) {
      checksum->note(offset + at, out);
    }
  }
}

void StoredBytes::verify() const {
  if (stream) {
    stream->verify();
  } else if (checksum) {
    checksum->verify();
  }
}

std::string StoredBytes::text(std::uint64_t at, std::uint64_t count) const {
  std::string result(std::min(count, length - std::min(at, length)), '\0');
  if (!result.empty()) {
    read(at, std::as_writable_bytes(std::span(result)));
  }
  return result;
}

StoredBytes StoredBytes::after(std::uint64_t count) const {
  count = std::min(count, length);
  return {file, offset + count, length - count, stream, checksum};
}

StoredBytes StoredBytes::first(std::uint64_t count) const {
  return {file, offset, std::min(count, length), stream, checksum};
}

StoredBytes bytes_in_memory(sdk::File file, std::string bytes) {
  return {std::move(file), 0, bytes.size(), std::make_shared<MemoryStream>(std::move(bytes))};
}

StoredBytes bytes_of_part(const sdk::Part& part) {
  if (part.reader) {
    return {part.file, 0, part.length, std::make_shared<ReaderStream>(part.reader)};
  }
  return {part.file, part.offset, part.length};
}

std::uint64_t array_length(ExtentsView shape, const ElementType& type) {
  const sdk::Checked length = sdk::packed_length(sdk::element_count(shape), type.bits());
  if (!length) {
    sdk::fail(ZT_ERROR_MALFORMED, "its shape overflows: it would have over 2^64 bytes");
  }
  return *length;
}

sdk::Part array_part(StoredArray array) {
  const std::uint64_t width = array.type.width();
  sdk::Part part = array.type.part(array_length(array.shape, array.type));
  if (part.length == 0) {
    part.file = array.bytes.file;
    return part;
  }
  if (array.strides.empty()) {
    array.strides = row_major_strides(array.shape, width);
  }
  const std::uint64_t reach = checked_reach(array);
  const bool swapped = array.big_endian && array.type.word() > 1;
  if (array.bytes.stream || swapped || !is_contiguous(array.shape, array.strides, width)) {
    part.reader = std::make_shared<ArrayReader>(std::move(array), part.length, reach);
  } else {
    part.file = array.bytes.file;
    part.offset = array.bytes.offset;
    if (array.bytes.checksum) {
      part.reader = std::make_shared<CheckingReader>(std::move(array.bytes), part.length);
    }
  }
  return part;
}

void gather(const StoredBytes& bytes, ExtentsView strides, std::uint64_t width,
            const Window& window) {
  const Box& box = window.box;
  const std::uint64_t start = offset_of(box.start, strides);
  if (is_contiguous(box.shape, strides, width) && is_contiguous(box.shape, window.strides, width)) {
    bytes.read(start, {window.data, footprint(box.shape, strides, width)});
    return;
  }
  const Runs runs = plan_runs(box.shape, strides, width);
  if (runs.total > gather_budget) {
    const std::size_t d = runs.coarsest;
    Window half = window;
    half.box.shape[d] /= 2;
    gather(bytes, strides, width, half);
    half.box.start[d] += half.box.shape[d];
    half.data += half.box.shape[d] * half.strides[d];
    half.box.shape[d] = box.shape[d] - half.box.shape[d];
    gather(bytes, strides, width, half);
    return;
  }
  const auto buffer = std::make_unique_for_overwrite<std::byte[]>(runs.total);
  Extents index(runs.counts.size());
  for (std::uint64_t at = 0; at < runs.total; at += runs.length) {
    bytes.read(start + offset_of(index, runs.steps), {buffer.get() + at, runs.length});
    next_index(index, runs.counts);
  }
  copy_strided(box.shape, width, buffer.get(), runs.packed, window.data, window.strides);
}

}  // namespace zt::common
