#include "gguf/data_section.hpp"

#include <algorithm>

#include "common/joined_files.hpp"
#include "gguf/byte_swap.hpp"
#include "zt/sdk/checked.hpp"
#include "zt/sdk/file.hpp"

namespace zt::gguf {
namespace {

constexpr std::string_view fork_advice =
    "; the file is damaged, or comes from a fork of ggml that gives this type id other blocks";

// The bytes of one tensor, counted from the start of the file.
struct Extent {
  const TableEntry* entry;
  const TensorType* type;
  std::uint64_t begin;
  std::uint64_t end;               // `begin` if the type is unknown
  std::vector<sdk::Part> parts{};  // if its type has parts

  bool is_known() const { return type->is_known(); }
  std::string size_clause() const {
    return sdk::concat("as ", type->pattern.native_type, " (type ", entry->type, ") it takes ",
                       end - begin, " bytes");
  }
  template <class... Pieces>
  [[noreturn]] void refuse(const Pieces&... pieces) const {
    sdk::fail_tensor(entry->name, ZT_ERROR_MALFORMED, pieces...);
  }
};

std::uint64_t padded(std::uint64_t offset, const Header& header) {
  return sdk::round_up(offset, header.alignment).value_or(offset);
}

Extent measure(const Header& header, const TableEntry& entry, TensorTypes& types) {
  const TensorType& type = types.find(entry.type);
  Extent extent{&entry, &type, 0, 0};
  type.check_rows(entry.name, entry.shape, ZT_ERROR_MALFORMED);
  if (entry.offset % header.alignment != 0) {
    extent.refuse("its offset ", entry.offset, " is no multiple of the alignment ",
                  header.alignment);
  }
  const sdk::Checked elements = sdk::element_count(entry.shape);
  sdk::Checked length =
      elements ? sdk::checked_mul(*elements / type.block_elements, type.block_bytes) : elements;
  if (type.has_parts) {
    extent.parts = types.parts_of(type, entry.name, entry.shape);
  }
  for (const sdk::Part& part : extent.parts) {
    length = sdk::checked_add(length, part.length);
  }
  const sdk::Checked begin = sdk::checked_add(padded(header.end, header), entry.offset);
  const sdk::Checked end = sdk::checked_add(begin, length);
  if (!end) {
    extent.refuse(length ? "its offset" : "the size of its shape", " overflows 64 bits");
  }
  extent.begin = *begin;
  extent.end = *end;
  return extent;
}

// Whether the start of a range is all zero, as padding is and weights are not.
bool is_blank(const sdk::File& file, std::uint64_t begin, std::uint64_t end) {
  std::vector<std::byte> sample(std::min<std::uint64_t>(end - begin, 4096));
  file.read(begin, sample);
  return std::all_of(sample.begin(), sample.end(), [](std::byte b) { return b == std::byte{0}; });
}

// The checks below take the extents that are not empty, by rising offset.

void check_disjoint(std::span<const Extent> sorted) {
  for (std::size_t i = 1; i < sorted.size(); ++i) {
    const Extent& first = sorted[i - 1];
    const Extent& next = sorted[i];
    const bool shared = first.begin == next.begin && first.end == next.end;
    if (first.end > next.begin && !shared) {
      first.refuse(first.size_clause(), " and overlaps '", next.entry->name, "', which starts ",
                   next.begin - first.begin, " bytes after it",
                   first.type->is_quantized() ? fork_advice : "");
    }
  }
}

void check_complete(const Header& header, std::span<const Extent> sorted) {
  const std::uint64_t length = header.file.length();
  const auto cut = std::find_if(sorted.begin(), sorted.end(),
                                [&](const Extent& extent) { return extent.end > length; });
  if (cut == sorted.end()) {
    return;
  }
  const std::uint64_t needed = sorted.back().end;
  const std::uint64_t whole = padded(needed, header);
  cut->refuse("the file has ", length, " bytes and needs ",
              sorted.back().is_known() ? "" : "more than ", needed,
              whole == needed ? "" : sdk::concat(" (", whole, " with its padding)"),
              ": it is cut short, so resume or repeat the download");
}

void check_gaps(const sdk::Job& job, const Header& header, std::span<const Extent> sorted) {
  std::uint64_t unused = 0;
  for (std::size_t i = 1; i < sorted.size(); ++i) {
    const Extent& first = sorted[i - 1];
    const std::uint64_t end = padded(first.end, header);
    if (!first.is_known() || end >= sorted[i].begin) {
      continue;
    }
    if (first.type->is_quantized() || !is_blank(header.file, end, sorted[i].begin)) {
      first.refuse(first.size_clause(), ", but the next tensor starts ",
                   sorted[i].begin - first.begin, " bytes after it", fork_advice);
    }
    unused += sorted[i].begin - end;
  }
  if (unused != 0) {
    job.warn(header.file.path(), ": ignoring ", unused,
             " bytes of padding between tensors, beyond what the alignment asks for");
  }
}

// Spare bytes could be the rest of the last tensor, unless another has confirmed its type's size.
void check_tail(const sdk::Job& job, const Header& header, std::span<const Extent> sorted) {
  const std::uint64_t length = header.file.length();
  const std::uint64_t end = padded(sorted.empty() ? header.end : sorted.back().end, header);
  if (end >= length || (!sorted.empty() && !sorted.back().is_known())) {
    return;
  }
  common::refuse_joined_files(header.file, end);
  common::refuse_joined_files(header.file, sorted.empty() ? header.end : sorted.back().end);
  if (!sorted.empty() && sorted.back().type->is_quantized()) {
    const Extent& last = sorted.back();
    const bool confirmed = std::any_of(sorted.begin(), sorted.end() - 1, [&](const Extent& other) {
      return other.type == last.type;
    });
    if (!confirmed && !is_blank(header.file, end, length)) {
      last.refuse(last.size_clause(), ", but the file goes on for ", length - last.begin,
                  fork_advice);
    }
  }
  job.warn(header.file.path(), ": ignoring ", length - end, " spare bytes at the end");
}

// Gives where the content ends.
std::uint64_t check_extents(const sdk::Job& job, const Header& header, std::vector<Extent> all) {
  std::erase_if(all, [](const Extent& e) { return e.is_known() && e.begin == e.end; });
  std::stable_sort(all.begin(), all.end(),
                   [](const Extent& a, const Extent& b) { return a.begin < b.begin; });
  check_disjoint(all);
  check_complete(header, all);
  check_gaps(job, header, all);
  check_tail(job, header, all);
  return all.empty() ? header.end : all.back().end;
}

sdk::Tensor make_tensor(const Header& header, const Extent& extent) {
  sdk::Tensor tensor = extent.type->pattern;
  tensor.name = extent.entry->name;
  tensor.shape = extent.entry->shape;
  if (!extent.is_known()) {
    return tensor;
  }
  if (extent.type->has_parts) {
    tensor.parts = extent.parts;
  } else {
    tensor.parts.front().length = extent.end - extent.begin;
  }
  // An empty tensor may lie past the end of a file that lacks its last padding.
  std::uint64_t offset = std::min(extent.begin, header.file.length());
  for (sdk::Part& part : tensor.parts) {
    part.file = header.file;
    part.offset = std::exchange(offset, offset + part.length);
  }
  if (header.order == std::endian::big) {
    serve_swapped(tensor, extent.type->block_bytes);
  }
  return tensor;
}

}  // namespace

DataSection locate_tensors(const sdk::Job& job, const Header& header, TensorTypes& types) {
  return sdk::in_file(header.file, [&] {
    std::vector<Extent> extents;
    extents.reserve(header.table.size());
    for (const TableEntry& entry : header.table) {
      extents.push_back(measure(header, entry, types));
    }
    const std::uint64_t end = check_extents(job, header, extents);

    DataSection section{.tensors = {}, .unpadded = header.file.length() < padded(end, header)};
    section.tensors.reserve(extents.size());
    for (const Extent& extent : extents) {
      section.tensors.push_back(make_tensor(header, extent));
    }
    return section;
  });
}

}  // namespace zt::gguf
