#include "safetensors/header.hpp"

#include <algorithm>
#include <ranges>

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

// Where a tensor's bytes lie, counted from the start of the data.
struct Span {
  std::uint64_t begin = 0;
  std::uint64_t end = 0;
  std::size_t position = 0;  // among the header's tensors

  auto operator<=>(const Span&) const = default;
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

Value parse_metadata(const sdk::Job& job, const sdk::File& file, const Value& metadata) {
  if (!metadata.is_null() && !metadata.is_map()) {
    sdk::fail(ZT_ERROR_MALFORMED, metadata_key, " must be an object");
  }
  const auto is_text = [&](std::size_t index) { return metadata.item(index).is_text(); };
  if (metadata.is_map() && std::ranges::all_of(std::views::iota(0UL, metadata.size()), is_text)) {
    return metadata;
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
  return Value::map(entries);
}

std::vector<std::uint64_t> sizes_in(const sdk::Job& job, const Value& list, std::string_view what) {
  const zt_value_view items = list.view();
  if (items.kind != ZT_KIND_ARRAY) {
    sdk::fail(ZT_ERROR_MALFORMED, what, " must be an array");
  }
  job.check_limit(ZT_LIMIT_RANK, items.count > 2 ? items.count : 0, what);
  std::vector<std::uint64_t> sizes(items.count);
  for (std::size_t i = 0; i < sizes.size(); ++i) {
    const zt_value_view item = list.item(i).view();
    if (item.kind != ZT_KIND_INTEGER || item.negative) {
      sdk::fail(ZT_ERROR_MALFORMED, what, " must be integers that are not negative");
    }
    sizes[i] = item.bits;
  }
  return sizes;
}

Span parse_span(const sdk::Job& job, const Value& entry, std::size_t position) {
  const auto offsets = sizes_in(job, entry["data_offsets"], "its data_offsets");
  if (offsets.size() != 2 || offsets[0] > offsets[1]) {
    sdk::fail(ZT_ERROR_MALFORMED, "its data_offsets must be a start and an end, in that order");
  }
  return {offsets[0], offsets[1], position};
}

// Gives the size of the data. The spans are sorted.
std::uint64_t check_tiling(const std::vector<sdk::Tensor>& tensors, std::span<const Span> spans) {
  Span last;
  for (const Span& span : spans) {
    const std::string& name = tensors[span.position].name;
    if (span.begin > last.end) {
      sdk::fail_tensor(name, ZT_ERROR_MALFORMED, "a gap of ", span.begin - last.end,
                       " bytes lies before it, and the tensors must tile the data");
    }
    if (span.begin != span.end) {
      if (span.begin < last.end) {
        sdk::fail_tensor(name, ZT_ERROR_MALFORMED, "it overlaps '", tensors[last.position].name,
                         "'");
      }
      last = span;
    }
  }
  return last.end;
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

// From its shape and its native type.
void add_part(sdk::Tensor& tensor, const ElementType& type, const sdk::File& file,
              std::uint64_t offset, std::uint64_t length) {
  const sdk::Checked needed = sdk::packed_length(sdk::element_count(tensor.shape), type.bits);
  if (!needed) {
    sdk::fail(ZT_ERROR_MALFORMED, "the size of its shape overflows 64 bits");
  }
  if (type.bits == 0) {
    tensor.unreadable = sdk::concat("its dtype '", tensor.native_type,
                                    "' is unknown; add a profile with that safetensors alias");
    return;
  }
  if (*needed != length) {
    sdk::fail(ZT_ERROR_MALFORMED, "its shape takes ", *needed, " bytes as ", tensor.native_type,
              ", but its data_offsets span ", length);
  }
  tensor.parts.push_back({.dtype = type.dtype,
                          .type = type.logical,
                          .length = length,
                          .file = file,
                          .offset = offset});
}

void sort_by_data(Header& header, std::span<const Span> spans) {
  if (std::ranges::is_sorted(spans, {}, &Span::position)) {
    return;
  }
  std::vector<sdk::Tensor> listed = std::exchange(header.tensors, {});
  header.tensors.reserve(listed.size());
  for (const Span& span : spans) {
    header.tensors.push_back(std::move(listed[span.position]));
    header.places.push_back(span.position);
  }
}

Header parse(const sdk::Job& job, const sdk::File& file, DTypes& dtypes) {
  sdk::Cursor cursor(file);
  const std::string_view text = read_text(job, cursor);
  const Value content = parse_object(job, text);
  const std::size_t count = content.size();
  job.check_limit(ZT_LIMIT_TENSORS, count - (content.contains(metadata_key) ? 1 : 0), "the header");

  Header header;
  header.tensors.reserve(count);
  std::vector<Span> spans;
  for (std::size_t index = 0; index < count; ++index) {
    std::string name(content.key(index).as_text());
    if (name == metadata_key) {
      continue;
    }
    sdk::Tensor& tensor = header.tensors.emplace_back(sdk::Tensor{.name = std::move(name)});
    sdk::in_tensor(tensor.name, [&] {
      const Value entry = content.item(index);
      tensor.native_type = entry["dtype"].as_text("its dtype");
      tensor.shape = sizes_in(job, entry["shape"], "its shape");
      const Span& span = spans.emplace_back(parse_span(job, entry, spans.size()));
      add_part(tensor, dtypes.find(tensor.native_type), file, cursor.position() + span.begin,
               span.end - span.begin);
    });
  }
  std::ranges::sort(spans);
  check_length(job, file, sdk::checked_add(cursor.position(), check_tiling(header.tensors, spans)));
  sort_by_data(header, spans);
  header.metadata = parse_metadata(job, file, content[metadata_key]);
  header.formatting = describe_formatting(text, content);
  return header;
}

}  // namespace

Header parse_header(const sdk::Job& job, const sdk::File& file, DTypes& dtypes) {
  return sdk::in_file(file, [&] { return parse(job, file, dtypes); });
}

}  // namespace zt::safetensors
