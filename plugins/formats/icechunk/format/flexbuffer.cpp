// The library only writes here. Its verifier passes buffers that its reader then overruns, such as
// one with a key that has no end.
#include "icechunk/format/flexbuffer.hpp"

#include <flatbuffers/flexbuffers.h>

#include <bit>
#include <cstring>

#include "zt/sdk/checked.hpp"

namespace zt::icechunk {
namespace {

namespace flex = flexbuffers;
using sdk::Value;

[[noreturn]] void damaged() { sdk::fail(ZT_ERROR_MALFORMED, "the configuration is damaged"); }

// A slot holds a scalar, or the distance back to a body. A packed type is (type << 2) | log2 of the
// width of the body's own slots.
//
//   buffer:  ... | root slot | packed type | the slot's width |
//   map:     | slot of the keys' vector | its width | vector
//   vector:  | count | BODY: slots | a packed type for each, unless the vector is typed |
struct Slot {
  std::uint64_t at = 0;
  std::uint64_t width = 0;
  std::uint64_t type = flex::FBT_NULL;
  std::uint64_t body_width = 1;
};

// A position before the start wraps around, and is refused like one past the end.
class FlexReader {
 public:
  FlexReader(const sdk::Job& job, const Payload& stored)
      : job_(job), bytes_(sdk::as_text(std::as_bytes(std::span(stored)))) {}

  Value root() {
    const std::uint64_t type_at = bytes_.size() - 2;
    const std::uint64_t width = number(type_at + 1, 1);
    return read(packed(type_at - width, width, type_at), 0);
  }

 private:
  static constexpr std::uint64_t memory_per_value = 256;

  std::string_view range(std::uint64_t at, std::uint64_t length) const {
    if (!sdk::within(at, length, bytes_.size())) {
      damaged();
    }
    return bytes_.substr(at, length);
  }

  std::uint64_t number(std::uint64_t at, std::uint64_t width) const {
    std::uint64_t value = 0;
    if (!std::has_single_bit(width) || width > sizeof value) {
      damaged();
    }
    std::memcpy(&value, range(at, width).data(), width);
    return value;
  }

  Slot packed(std::uint64_t at, std::uint64_t width, std::uint64_t type_at) const {
    const std::uint64_t type = number(type_at, 1);
    return {at, width, type >> 2, std::uint64_t{1} << (type & 3)};
  }

  std::uint64_t body(const Slot& slot) const {
    const std::uint64_t distance = number(slot.at, slot.width);
    if (distance > slot.at) {
      damaged();
    }
    return slot.at - distance;
  }

  std::uint64_t count(const Slot& slot) const {
    const std::uint64_t stated = number(body(slot) - slot.body_width, slot.body_width);
    if (stated > bytes_.size()) {
      damaged();
    }
    return stated;
  }

  Value read(const Slot& slot, std::uint64_t depth) {
    job_.check_limit(ZT_LIMIT_DEPTH, depth, "the configuration");
    charge(memory_per_value);
    switch (slot.type) {
      case flex::FBT_NULL:
        return {};
      case flex::FBT_BOOL:
        return Value::boolean(number(slot.at, slot.width) != 0);
      case flex::FBT_INT:
      case flex::FBT_UINT:
      case flex::FBT_FLOAT:
        return read_number(slot);
      case flex::FBT_INDIRECT_INT:
      case flex::FBT_INDIRECT_UINT:
      case flex::FBT_INDIRECT_FLOAT:
        return read_number(
            {body(slot), slot.body_width, slot.type - flex::FBT_INDIRECT_INT + flex::FBT_INT});
      case flex::FBT_STRING:
        return Value::text(charged(range(body(slot), count(slot))));
      case flex::FBT_MAP:
        return read_map(slot, depth);
      case flex::FBT_VECTOR:
        return read_vector(slot, count(slot), std::nullopt, depth);
      case flex::FBT_VECTOR_INT:
      case flex::FBT_VECTOR_UINT:
      case flex::FBT_VECTOR_FLOAT:
      case flex::FBT_VECTOR_BOOL:
        return read_vector(slot, count(slot), slot.type - flex::FBT_VECTOR_INT + flex::FBT_INT,
                           depth);
      default:
        break;
    }
    if (slot.type < flex::FBT_VECTOR_INT2 || slot.type > flex::FBT_VECTOR_FLOAT4) {
      sdk::fail(ZT_ERROR_UNSUPPORTED, "the configuration holds a value of an unknown kind");
    }
    // Pairs of the three kinds of number, then triples, then quadruples.
    const std::uint64_t fixed = slot.type - flex::FBT_VECTOR_INT2;
    return read_vector(slot, 2 + (fixed / 3), flex::FBT_INT + (fixed % 3), depth);
  }

  Value read_number(const Slot& slot) const {
    const std::uint64_t bits = number(slot.at, slot.width);
    if (slot.type == flex::FBT_UINT) {
      return Value::integer(bits);
    }
    if (slot.type == flex::FBT_INT) {
      const std::uint64_t spare = 64 - (8 * slot.width);
      return Value::integer(static_cast<std::int64_t>(bits << spare) >> spare);
    }
    if (slot.width < sizeof(float)) {
      damaged();
    }
    return Value::real(slot.width == sizeof(float)
                           ? std::bit_cast<float>(static_cast<std::uint32_t>(bits))
                           : std::bit_cast<double>(bits));
  }

  Slot item(const Slot& vector, std::uint64_t length, std::uint64_t index,
            std::optional<std::uint64_t> type) const {
    const std::uint64_t start = body(vector);
    const std::uint64_t width = vector.body_width;
    return type ? Slot{start + (index * width), width, *type}
                : packed(start + (index * width), width, start + (length * width) + index);
  }

  Value read_vector(const Slot& slot, std::uint64_t length, std::optional<std::uint64_t> type,
                    std::uint64_t depth) {
    std::vector<Value> items;
    while (items.size() < length) {
      items.push_back(read(item(slot, length, items.size(), type), depth + 1));
    }
    return Value::array(items);
  }

  Value read_map(const Slot& slot, std::uint64_t depth) {
    const std::uint64_t width = slot.body_width;
    const std::uint64_t keys_at = body(slot) - (3 * width);
    const Slot keys{keys_at, width, flex::FBT_VECTOR_KEY, number(keys_at + width, width)};
    const std::uint64_t length = count(slot);
    if (count(keys) != length) {
      damaged();
    }
    Value::Entries entries;
    for (std::uint64_t i = 0; i < length; ++i) {
      const std::uint64_t key = body(item(keys, length, i, flex::FBT_KEY));
      const std::string_view name = charged(range(key, bytes_.find('\0', key) - key));
      entries.emplace_back(name, read(item(slot, length, i, std::nullopt), depth + 1));
    }
    return Value::map(entries);
  }

  // Members may be shared, so the size of the result is counted as it grows.
  void charge(std::uint64_t bytes) {
    size_ += bytes;
    job_.check_limit(ZT_LIMIT_METADATA_BYTES, size_, "the configuration");
  }
  std::string_view charged(std::string_view text) {
    charge(text.size());
    return text;
  }

  sdk::Job job_;
  std::string_view bytes_;
  std::uint64_t size_ = 0;
};

void write_flex(flex::Builder& builder, const Value& value) {
  if (value.is_map()) {
    builder.Map([&] {
      for (std::size_t i = 0; i < value.size(); ++i) {
        builder.Key(std::string(value.key(i).as_text()));
        write_flex(builder, value.item(i));
      }
    });
  } else if (value.is_array()) {
    builder.Vector([&] {
      for (std::size_t i = 0; i < value.size(); ++i) {
        write_flex(builder, value.item(i));
      }
    });
  } else if (value.is_text()) {
    builder.String(std::string(value.as_text()));
  } else if (value.is_integer()) {
    value.view().negative ? builder.Int(value.as_signed()) : builder.UInt(value.as_unsigned());
  } else if (value.is_float()) {
    builder.Double(value.as_double());
  } else {
    value.is_null() ? builder.Null() : builder.Bool(value.as_bool());
  }
}

}  // namespace

Value decode_flexbuffer(const sdk::Job& job, const Payload& stored) {
  return FlexReader(job, stored).root();
}

Payload encode_flexbuffer(const Value& value) {
  flex::Builder builder;
  write_flex(builder, value);
  builder.Finish();
  return builder.GetBuffer();
}

}  // namespace zt::icechunk
