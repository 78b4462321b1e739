// Spelling results, for people and for JSON.
#pragma once

#include "zt/catalog.hpp"

namespace zt::cli {

// "1.5 MB", in thousands.
std::string human_size(std::uint64_t bytes);
// "1 tensor", "2 tensors".
std::string counted(std::uint64_t count, std::string_view noun);
// A value on one printable line, cut short if it is long.
std::string abridged(const Value& value);
// Text as it is and anything else as JSON, made printable. Null is empty.
std::string shown(const Value& value);

// Rows of printable cells, in aligned columns.
class Table {
 public:
  // A '<' or a '>' for each column.
  explicit Table(std::string_view alignments)
      : alignments_(alignments), widths_(alignments.size()) {}

  void add(std::vector<std::string> cells);
  bool empty() const { return rows_.empty(); }
  std::string text(std::string_view indent = {}) const;

 private:
  std::string alignments_;
  std::vector<std::size_t> widths_;
  std::vector<std::vector<std::string>> rows_;
};

Value text_or_null(std::string_view text);
std::vector<Value> items_of(const Value& array);

template <class Range, class Describe>
Value array_of(const Range& range, const Describe& describe) {
  std::vector<Value> items;
  items.reserve(std::size(range));
  for (const auto& item : range) {
    items.emplace_back(describe(item));
  }
  return Value::array(std::move(items));
}

Value describe_attachments(const Catalog& catalog);
Value describe_losses(std::span<const Loss> losses);
// A line for each.
std::string list_losses(std::span<const Loss> losses);

std::uint64_t decoded_size(const TensorInfo& tensor);

}  // namespace zt::cli
