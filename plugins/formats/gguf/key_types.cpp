#include "gguf/key_types.hpp"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <limits>
#include <unordered_set>

#include "common/gguf_keys.hpp"
#include "zt/sdk/hints.hpp"

namespace zt::gguf {
namespace {

using sdk::Value;

// One number of no stated width, as zt_value_view has it.
struct Number {
  bool is_float;
  bool negative;
  std::uint64_t bits;

  double real() const {
    if (is_float) {
      return std::bit_cast<double>(bits);
    }
    return negative ? -1 - static_cast<double>(~bits) : static_cast<double>(bits);
  }
};

bool lacks_width(zt_kind kind) { return kind == ZT_KIND_INTEGER || kind == ZT_KIND_FLOAT; }

// Those of a scalar or of a packed array.
std::vector<Number> numbers_in(const zt_value_view& view) {
  if (view.kind != ZT_KIND_ARRAY) {
    return {{view.kind == ZT_KIND_FLOAT, view.negative, view.bits}};
  }
  std::vector<Number> numbers(view.count);
  for (std::size_t i = 0; i < numbers.size(); ++i) {
    std::uint64_t bits = 0;
    std::memcpy(&bits, static_cast<const std::byte*>(view.items) + (i * sizeof bits), sizeof bits);
    const bool is_float = view.item_kind == ZT_KIND_FLOAT;
    numbers[i] = {is_float, !is_float && static_cast<std::int64_t>(bits) < 0, bits};
  }
  return numbers;
}

std::optional<std::uint64_t> as_f32(Number number, bool may_round) {
  const double real = number.real();
  if (std::isfinite(real) && std::abs(real) > std::numeric_limits<float>::max()) {
    return std::nullopt;
  }
  const auto narrow = static_cast<float>(real);
  if (!may_round && !std::isnan(real) && narrow != real) {
    return std::nullopt;
  }
  return std::bit_cast<std::uint32_t>(narrow);
}

std::optional<std::uint64_t> as_integer(Number number, const ValueType& type) {
  if (number.is_float) {
    const double real = number.real();
    if (std::trunc(real) != real || std::abs(real) >= 0x1p63) {
      return std::nullopt;
    }
    number = {false, real < 0, static_cast<std::uint64_t>(static_cast<std::int64_t>(real))};
  }
  const std::size_t bits =
      type.kind == ZT_KIND_BOOL ? 1 : (type.width * 8) - (type.is_signed ? 1 : 0);
  const std::uint64_t magnitude = number.negative ? ~number.bits : number.bits;
  if ((number.negative && !type.is_signed) || std::cmp_greater(std::bit_width(magnitude), bits)) {
    return std::nullopt;
  }
  return number.bits;
}

// The numbers as a packed array of `kind`; null unless all of them fit.
Value pack(const std::vector<Number>& numbers, zt_kind kind, bool may_round) {
  const ValueType& type = value_type(kind);
  std::vector<std::byte> items(numbers.size() * type.width);
  for (std::size_t i = 0; i < numbers.size(); ++i) {
    const std::optional<std::uint64_t> bits = kind == ZT_KIND_F64
                                                  ? std::bit_cast<std::uint64_t>(numbers[i].real())
                                              : kind == ZT_KIND_F32 ? as_f32(numbers[i], may_round)
                                                                    : as_integer(numbers[i], type);
    if (!bits) {
      return {};
    }
    std::memcpy(&items[i * type.width], &*bits, type.width);
  }
  return Value::packed(kind, numbers.size(), items.data());
}

// As the gguf package chooses: counts are u32, and arrays of integers are i32.
std::vector<zt_kind> natural_kinds(const zt_value_view& view) {
  if (view.kind == ZT_KIND_FLOAT || view.item_kind == ZT_KIND_FLOAT) {
    return {ZT_KIND_F32, ZT_KIND_F64};
  }
  if (view.kind == ZT_KIND_ARRAY) {
    return {ZT_KIND_I32, ZT_KIND_U32, ZT_KIND_I64};
  }
  return {ZT_KIND_U32, ZT_KIND_I32, ZT_KIND_U64, ZT_KIND_I64};
}

class KeyTypeChooser {
 public:
  KeyTypeChooser(const sdk::Job& job, std::string_view key, zt_kind known, bool nested)
      : job_(job), key_(key), known_(known), nested_(nested) {}

  Value typed(const Value& value) const {
    const zt_value_view view = value.view();
    if (view.kind != ZT_KIND_ARRAY) {
      return lacks_width(view.kind) ? scalar(value) : value;
    }
    if (lacks_width(view.item_kind)) {
      return numbers(view);
    }
    if (view.item_kind != ZT_KIND_NULL || (view.count == 0 && nested_)) {
      return value;
    }
    if (view.count == 0) {
      return Value::packed(known_ != ZT_KIND_NULL ? known_ : zt_kind{ZT_KIND_I32}, 0, nullptr);
    }
    std::vector<Value> items(view.count);
    for (std::size_t i = 0; i < items.size(); ++i) {
      const Value item = value.item(i);
      items[i] = item.kind() == ZT_KIND_BYTES ? Value::text(item.as_text()) : typed(item);
    }
    return Value::array(items);
  }

 private:
  Value scalar(const Value& value) const {
    return known_ == ZT_KIND_TEXT ? Value::text(value.to_json()) : numbers(value.view()).item(0);
  }

  Value numbers(const zt_value_view& view) const {
    const std::vector<Number> all = numbers_in(view);
    std::vector<zt_kind> kinds = natural_kinds(view);
    // A count that varies from layer to layer is an array of i32.
    const bool per_layer =
        view.kind == ZT_KIND_ARRAY && known_ == ZT_KIND_U32 && !key_.starts_with("adapter.");
    if (known_ != ZT_KIND_NULL && known_ != ZT_KIND_TEXT && !per_layer) {
      kinds.insert(kinds.begin(), known_);
    }
    for (const zt_kind kind : kinds) {
      if (Value packed = pack(all, kind, false); !packed.is_null()) {
        return packed;
      }
      if (Value rounded = kind == known_ ? pack(all, kind, true) : Value(); !rounded.is_null()) {
        job_.warn("rounding '", key_, "' to f32, the only type that llama.cpp reads for it");
        return rounded;
      }
    }
    sdk::fail(sdk::Remedy{"unset", std::string(key_)}, ZT_ERROR_UNSUPPORTED,
              "no GGUF type holds the value of '", key_,
              "', so it must be set to another or removed");
  }

  sdk::Job job_;
  std::string_view key_;
  zt_kind known_;
  bool nested_;
};

}  // namespace

Value::Entries typed_keys(const sdk::Job& job, const Value& attributes,
                          const std::vector<std::string>& nested) {
  const std::string architecture = sdk::text_or(attributes[architecture_key], "");
  const std::unordered_set<std::string> nested_keys(nested.begin(), nested.end());
  Value::Entries keys = sdk::entries_of(attributes);
  for (auto& [key, value] : keys) {
    const zt_kind known = common::known_kind(key, architecture);
    value = KeyTypeChooser(job, key, known, nested_keys.contains(key)).typed(value);
    if (known != ZT_KIND_NULL && !value.is_array() && value_type(value.kind()).kind != known) {
      job.warn("'", key, "' has the type ", value_type(value.kind()).name,
               ", and llama.cpp reads it only as ", value_type(known).name);
    }
  }
  return keys;
}

}  // namespace zt::gguf
