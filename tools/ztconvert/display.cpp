#include "display.hpp"

#include <fmt/core.h>

#include <algorithm>

#include <utf8proc.h>
#include "zt/error.hpp"

namespace zt::cli {
namespace {

constexpr std::size_t longest_value = 72;
constexpr std::size_t most_items = 6;
// One very long name must not push every other row's cells off the screen.
constexpr std::size_t widest_column = 72;

// Calls visit(offset, columns) for each character. A byte that is not UTF-8 counts as one.
template <class Visit>
void for_each_character(std::string_view text, const Visit& visit) {
  for (std::size_t at = 0; at < text.size();) {
    utf8proc_int32_t value = 0;
    const auto length = utf8proc_iterate(reinterpret_cast<const utf8proc_uint8_t*>(&text[at]),
                                         std::ssize(text.substr(at)), &value);
    visit(at, length > 0 ? static_cast<std::size_t>(utf8proc_charwidth(value)) : 1);
    at += length > 0 ? static_cast<std::size_t>(length) : 1;
  }
}

std::size_t columns_of(std::string_view text) {
  std::size_t total = 0;
  for_each_character(text, [&](std::size_t /*at*/, std::size_t columns) { total += columns; });
  return total;
}

std::string cut_short(std::string_view text) {
  if (text.size() <= longest_value) {
    return std::string(text);
  }
  std::size_t end = 0;
  for_each_character(
      text.substr(0, longest_value + 4),
      [&](std::size_t at, std::size_t /*columns*/) { end = at <= longest_value ? at : end; });
  return std::string(text.substr(0, end)) + "...";
}

std::string abridged_array(const Value& array) {
  std::string items;
  for (std::size_t i = 0; i < std::min(array.size(), most_items); ++i) {
    items += (i == 0 ? "" : ", ") + abridged(array.item(i));
  }
  if (array.size() <= most_items) {
    return '[' + cut_short(items) + ']';
  }
  return fmt::format("[{}, ...] ({} items)", cut_short(items), array.size());
}

}  // namespace

std::string human_size(std::uint64_t bytes) {
  if (bytes < 1000) {
    return fmt::format("{} B", bytes);
  }
  const char* prefix = "kMGTPE";
  double amount = static_cast<double>(bytes) / 1000;
  for (; amount >= 999.95; ++prefix) {
    amount /= 1000;
  }
  return fmt::format("{:.1f} {}B", amount, *prefix);
}

std::string counted(std::uint64_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

std::string abridged(const Value& value) {
  if (value.is_array()) {
    return abridged_array(value);
  }
  if (!value.is_text()) {
    return printable(cut_short(to_json(value)));
  }
  const std::string_view text = *value.as_text();
  const std::string quoted = '"' + printable(cut_short(text)) + '"';
  return text.size() <= longest_value ? quoted : fmt::format("{} ({} bytes)", quoted, text.size());
}

std::string shown(const Value& value) {
  if (value.is_null()) {
    return {};
  }
  return value.is_text() ? printable(*value.as_text()) : printable(to_json(value));
}

void Table::add(std::vector<std::string> cells) {
  for (std::size_t i = 0; i < cells.size(); ++i) {
    widths_.at(i) = std::max(widths_.at(i), std::min(columns_of(cells[i]), widest_column));
  }
  rows_.push_back(std::move(cells));
}

std::string Table::text(std::string_view indent) const {
  std::string text;
  for (const auto& cells : rows_) {
    text += indent;
    for (std::size_t i = 0; i < cells.size(); ++i) {
      const std::size_t padding = widths_[i] - std::min(widths_[i], columns_of(cells[i]));
      const std::size_t before = alignments_[i] == '>' ? padding : 0;
      text.append(before, ' ').append(cells[i]).append(padding - before + 2, ' ');
    }
    text.erase(text.find_last_not_of(' ') + 1);
    text += '\n';
  }
  return text;
}

Value text_or_null(std::string_view text) { return text.empty() ? Value() : Value(text); }

std::vector<Value> items_of(const Value& array) {
  std::vector<Value> items(array.size());
  for (std::size_t i = 0; i < items.size(); ++i) {
    items[i] = array.item(i);
  }
  return items;
}

Value describe_attachments(const Catalog& catalog) {
  return array_of(catalog.attachments, [](const Attachment& attachment) {
    return Value::map(
        {{"name", attachment.name}, {"bytes", Value::integer(attachment.location.length)}});
  });
}

Value describe_losses(std::span<const Loss> losses) {
  return array_of(losses, [](const Loss& loss) {
    return Value::map({{"kind", loss.kind}, {"what", loss.what}});
  });
}

std::string list_losses(std::span<const Loss> losses) {
  std::string text;
  for (const Loss& loss : losses) {
    text += loss.needs_consent ? fmt::format("  {} (--allow-loss {})\n", printable(loss.what),
                                             printable(loss.kind))
                               : fmt::format("  {}\n", printable(loss.what));
  }
  return text;
}

std::uint64_t decoded_size(const TensorInfo& tensor) {
  std::uint64_t size = 0;
  for (const PartInfo& part : tensor.parts) {
    size += part.length;
  }
  return size;
}

}  // namespace zt::cli
