// The .dat form of an importance matrix. Numbers are i32, and a text is its length and its bytes.
//
//   entry count
//   each entry:  name | calls | value count | f32 values, which are means times the calls
//   optionally:  chunk count | the data set's name
#include "common/single_file.hpp"
#include "llama_cpp/imatrix.hpp"
#include "zt/sdk/cursor.hpp"

namespace zt::llama_cpp {
namespace {

using sdk::Value;

constexpr std::int32_t longest_name = 255;

class CountReader final : public sdk::Reader {
 public:
  explicit CountReader(float count) : count_(count) {}

  void read(std::uint64_t offset, sdk::MutableBytes out) const override {
    std::ranges::copy(std::as_bytes(std::span(&count_, 1)).subspan(offset, out.size()),
                      out.begin());
  }

 private:
  float count_;
};

std::uint64_t read_count(sdk::Cursor& cursor, std::string_view what, std::int32_t least,
                         std::int32_t most = INT32_MAX) {
  const auto count = cursor.read<std::int32_t>();
  if (count < least || count > most) {
    sdk::fail(ZT_ERROR_MALFORMED, what, " at byte ", cursor.position() - sizeof count, " is ",
              count, ": the file is damaged, or is no importance matrix");
  }
  return static_cast<std::uint64_t>(count);
}

struct EntryHeader {
  std::string name;
  std::uint64_t calls = 0;
  std::uint64_t values = 0;
};

EntryHeader read_entry_header(sdk::Cursor& cursor) {
  return {std::string(cursor.text(read_count(cursor, "a name's length", 1, longest_name))),
          read_count(cursor, "a count of calls", 0), read_count(cursor, "a count of values", 1)};
}

void add_entry(sdk::Cursor& cursor, const sdk::Catalog& catalog) {
  const auto [name, calls, values] = read_entry_header(cursor);
  const sdk::Part sums{.dtype = ZT_DTYPE_F32,
                       .length = values * sizeof(float),
                       .file = cursor.file(),
                       .offset = cursor.position()};
  cursor.skip(sums.length);
  // With no calls, the values are the means themselves.
  const sdk::Part count{
      .dtype = ZT_DTYPE_F32,
      .length = sizeof(float),
      .reader = std::make_shared<CountReader>(std::max(static_cast<float>(calls), 1.0F))};
  catalog.add({.name = sdk::concat(name, sums_suffix), .shape = {values}, .parts = {sums}});
  catalog.add({.name = sdk::concat(name, counts_suffix), .shape = {1}, .parts = {count}});
}

void open(const sdk::Job& job, const sdk::Input& input, const sdk::Catalog& catalog) {
  sdk::Cursor cursor(common::file_of(input));
  for (std::uint64_t left = read_count(cursor, "the count of entries", 1); left > 0; --left) {
    add_entry(cursor, catalog);
  }
  std::uint64_t chunks = 0;
  std::vector<std::string> datasets;
  if (cursor.remaining() != 0) {
    chunks = read_count(cursor, "the count of chunks", 0);
    const std::uint64_t length = read_count(cursor, "the length of the data set's name", 0);
    job.check_limit(ZT_LIMIT_STRING_BYTES, length, "the data set's name");
    datasets.assign(length != 0 ? 1 : 0, std::string(cursor.text(length)));
  }
  if (cursor.remaining() != 0) {
    sdk::fail(ZT_ERROR_MALFORMED, "it has ", cursor.remaining(), " bytes past its last field");
  }
  // The counts are of chunks, and not of their tokens.
  catalog.describe(
      {.attributes = Value::map({{"general.type", Value::text("imatrix")},
                                 {datasets_key, sdk::hint_names(datasets)},
                                 {chunk_count_key, Value::integer(chunks, ZT_KIND_U32)},
                                 {"imatrix.chunk_size", Value::integer(1, ZT_KIND_U32)}})});
}

// It has no magic, and its extension says nothing.
bool probe(const sdk::Job& job, const sdk::Input& input) {
  sdk::Cursor cursor(common::file_of(input));
  const std::uint64_t entries = read_count(cursor, "the count of entries", 1);
  const std::string name = read_entry_header(cursor).name;
  return entries <= job.limit(ZT_LIMIT_TENSORS) &&
         std::ranges::all_of(name, [](char c) { return c > ' ' && c <= '~'; });
}

}  // namespace

sdk::Provider imatrix_dat_provider() { return {.name = "imatrix", .probe = probe, .open = open}; }

}  // namespace zt::llama_cpp
