#include "safetensors/header.hpp"

#include <algorithm>
#include <numeric>

#include "common/joined_files.hpp"
#include "safetensors/format.hpp"
#include "safetensors/header_writer.hpp"
#include "zt/sdk/checked.hpp"
#include "zt/sdk/cursor.hpp"
#include "zt/sdk/file.hpp"
#include "zt/sdk/hints.hpp"

namespace zt::safetensors {
namespace {

using sdk::Value;

constexpr std::string_view white = " \t\r\n";

// A tensor's entry. Offsets count from the start of the data.
struct Entry {
  std::string name;
  std::string dtype;
  std::vector<std::uint64_t> shape;
  std::uint64_t begin = 0;
  std::uint64_t end = 0;
};

Value parse_object(const sdk::Job& job, std::string_view text) {
  if (const std::size_t first = text.find_first_not_of(white);
      first == std::string_view::npos || text[first] != '{') {
    sdk::fail(ZT_ERROR_MALFORMED, "this is no Safetensors file: its header is no JSON object");
  }
  return job.parse_json(text);
}

std::string_view read_text(const sdk::Job& job, sdk::Cursor& cursor) {
  const auto length = cursor.read<std::uint64_t>();
  if (length > largest_header) {
    sdk::fail(ZT_ERROR_MALFORMED, "this is no Safetensors file: it claims a header of ", length,
              " bytes, and the format allows ", largest_header);
  }
  cursor.require(length);
  job.check_limit(ZT_LIMIT_METADATA_BYTES, length, "the header");
  const std::string_view padded = cursor.text(length);
  const std::string_view text = padded.substr(0, padded.find_last_not_of('\0') + 1);
  if (!text.empty() && text.size() != padded.size()) {
    job.warn(cursor.file().path(), ": the header is padded with NUL bytes instead of spaces");
  }
  return text;
}

Value::Entries parse_metadata(const sdk::Job& job, const sdk::File& file, const Value& metadata) {
  if (!metadata.is_null() && !metadata.is_map()) {
    sdk::fail(ZT_ERROR_MALFORMED, metadata_key, " must be an object");
  }
  Value::Entries entries = sdk::entries_of(metadata);
  std::vector<std::string> loose;
  for (auto& [key, value] : entries) {
    if (!value.is_text()) {
      value = Value::text(value.to_json(ZT_JSON_TAGGED));
      loose.push_back(key);
    }
  }
  if (!loose.empty()) {
    job.warn(file.path(), ": metadata must be strings; reading ", sdk::quoted_list(loose, 20),
             " as text");
  }
  return entries;
}

std::vector<std::uint64_t> sizes_in(const sdk::Job& job, const Value& list, std::string_view what) {
  if (!list.is_array()) {
    sdk::fail(ZT_ERROR_MALFORMED, what, " must be an array");
  }
  job.check_limit(ZT_LIMIT_RANK, list.size() > 2 ? list.size() : 0, what);
  std::vector<std::uint64_t> sizes(list.size());
  for (std::size_t i = 0; i < sizes.size(); ++i) {
    const Value item = list.item(i);
    if (!item.is_integer() || item.view().negative) {
      sdk::fail(ZT_ERROR_MALFORMED, what, " must be integers that are not negative");
    }
    sizes[i] = item.view().bits;
  }
  return sizes;
}

Entry parse_entry(const sdk::Job& job, const std::string& name, const Value& content) {
  Entry entry{name, std::string(content["dtype"].as_text("its dtype")),
              sizes_in(job, content["shape"], "its shape")};
  const auto offsets = sizes_in(job, content["data_offsets"], "its data_offsets");
  if (offsets.size() != 2 || offsets[0] > offsets[1]) {
    sdk::fail(ZT_ERROR_MALFORMED, "its data_offsets must be a start and an end, in that order");
  }
  entry.begin = offsets[0];
  entry.end = offsets[1];
  return entry;
}

// The positions of the entries, in the order of their bytes.
std::vector<std::size_t> data_order(const std::vector<Entry>& entries) {
  std::vector<std::size_t> order(entries.size());
  std::iota(order.begin(), order.end(), 0);
  std::stable_sort(order.begin(), order.end(), [&](std::size_t a, std::size_t b) {
    return std::tie(entries[a].begin, entries[a].end) < std::tie(entries[b].begin, entries[b].end);
  });
  return order;
}

// Gives the size of the data.
std::uint64_t check_tiling(const std::vector<Entry>& entries, std::span<const std::size_t> order) {
  const Entry* last = nullptr;
  for (const std::size_t position : order) {
    const Entry& entry = entries[position];
    const std::uint64_t next = last != nullptr ? last->end : 0;
    if (entry.begin > next) {
      sdk::fail_tensor(entry.name, ZT_ERROR_MALFORMED, "a gap of ", entry.begin - next,
                       " bytes lies before it, and the tensors must tile the data");
    }
    if (entry.begin != entry.end) {
      if (entry.begin < next) {
        sdk::fail_tensor(entry.name, ZT_ERROR_MALFORMED, "it overlaps '", last->name, "'");
      }
      last = &entry;
    }
  }
  return last != nullptr ? last->end : 0;
}

void check_length(const sdk::Job& job, const sdk::File& file, sdk::Checked needed) {
  if (!needed || *needed > file.length()) {
    sdk::fail(ZT_ERROR_MALFORMED, "the file has ", file.length(), " bytes and needs ",
              needed.value_or(UINT64_MAX), ": it is cut short, so resume or repeat the download");
  }
  if (*needed < file.length()) {
    common::refuse_joined_files(file, *needed);
    job.warn(file.path(), ": ignoring ", file.length() - *needed,
             " spare bytes after the last tensor");
  }
}

void check_size(const Entry& entry, const ElementType& type) {
  const sdk::Checked needed = sdk::packed_length(sdk::element_count(entry.shape), type.bits);
  if (!needed) {
    sdk::fail(ZT_ERROR_MALFORMED, "the size of its shape overflows 64 bits");
  }
  if (type.bits != 0 && *needed != entry.end - entry.begin) {
    sdk::fail(ZT_ERROR_MALFORMED, "its shape takes ", *needed, " bytes as ", entry.dtype,
              ", but its data_offsets span ", entry.end - entry.begin);
  }
}

sdk::Tensor make_tensor(Entry entry, const ElementType& type, const sdk::File& file,
                        std::uint64_t data_start) {
  sdk::Tensor tensor{
      .name = std::move(entry.name), .shape = std::move(entry.shape), .native_type = entry.dtype};
  if (type.bits == 0) {
    tensor.unreadable = sdk::concat("its dtype '", entry.dtype,
                                    "' is unknown; add a profile with that safetensors alias");
  } else {
    tensor.parts.push_back({.dtype = type.dtype,
                            .type = type.logical,
                            .length = entry.end - entry.begin,
                            .file = file,
                            .offset = data_start + entry.begin});
  }
  return tensor;
}

Header parse(const sdk::Job& job, const sdk::File& file, DTypes& dtypes) {
  sdk::Cursor cursor(file);
  const std::string_view text = read_text(job, cursor);
  const Value content = parse_object(job, text);
  job.check_limit(ZT_LIMIT_TENSORS, content.size() - (content.contains(metadata_key) ? 1 : 0),
                  "the header");

  std::vector<Entry> entries;
  for (const auto& item : sdk::entries_of(content)) {
    if (item.first != metadata_key) {
      sdk::in_tensor(item.first, [&] {
        entries.push_back(parse_entry(job, item.first, item.second));
        check_size(entries.back(), dtypes.find(entries.back().dtype));
      });
    }
  }
  const std::vector<std::size_t> order = data_order(entries);
  check_length(job, file, sdk::checked_add(cursor.position(), check_tiling(entries, order)));

  Header header{{},
                std::is_sorted(order.begin(), order.end()) ? std::vector<std::size_t>() : order,
                parse_metadata(job, file, content[metadata_key]),
                describe_formatting(text, content)};
  header.tensors.reserve(entries.size());
  for (const std::size_t position : order) {
    const ElementType& type = dtypes.find(entries[position].dtype);
    header.tensors.push_back(
        make_tensor(std::move(entries[position]), type, file, cursor.position()));
  }
  return header;
}

}  // namespace

Header parse_header(const sdk::Job& job, const sdk::File& file, DTypes& dtypes) {
  return sdk::in_file(file, [&] { return parse(job, file, dtypes); });
}

}  // namespace zt::safetensors
