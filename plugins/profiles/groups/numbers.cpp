#include "groups/numbers.hpp"

#include <cstring>

#include "groups/kernels.hpp"
#include "zt/sdk/checked.hpp"

namespace zt::groups {
namespace {

using Codebook = std::array<float, 256>;

template <class Item>
std::vector<Item> read_items(const sdk::Part& part, std::uint64_t first, std::size_t count) {
  std::vector<Item> items(count);
  part.reader->read(first * sizeof(Item), std::as_writable_bytes(std::span(items)));
  return items;
}

// Looks up all the codes of a byte at once. `out` starts `skipped` codes into the first.
template <std::size_t PerByte>
void expand(const std::uint8_t* bytes, std::size_t skipped, const Codebook& book, bool msb_first,
            std::span<float> out) {
  constexpr std::size_t bits = 8 / PerByte;
  std::array<std::array<float, PerByte>, 256> table{};
  for (std::size_t byte = 0; byte < table.size(); ++byte) {
    for (std::size_t i = 0; i < PerByte; ++i) {
      table[byte][msb_first ? PerByte - 1 - i : i] = book[(byte >> (i * bits)) % (1U << bits)];
    }
  }
  std::size_t done = 0;
  if (skipped != 0) {
    done = std::min(PerByte - skipped, out.size());
    std::copy_n(&table[*bytes++][skipped], done, out.begin());
  }
  for (; done + PerByte <= out.size(); done += PerByte) {
    std::memcpy(&out[done], table[*bytes++].data(), sizeof(table[0]));
  }
  if (done != out.size()) {
    std::copy_n(table[*bytes].begin(), out.size() - done, &out[done]);
  }
}

void read_codes(const sdk::Part& part, Packing packing, const Codebook& book, std::uint64_t first,
                std::span<float> out) {
  const std::size_t word = packing.msb_first ? packing.word_bytes : 1;
  const std::uint64_t start = first * packing.bits / 8 / word * word;
  const std::uint64_t end = sdk::ceil_div((first + out.size()) * packing.bits, 8 * word) * word;
  std::vector<std::uint8_t> bytes = read_items<std::uint8_t>(part, start, end - start);
  for (std::size_t at = 0; word > 1 && at < bytes.size(); at += word) {
    std::ranges::reverse(std::span(bytes).subspan(at, word));
  }
  const std::size_t per_byte = 8 / packing.bits;
  const auto run = per_byte == 1 ? expand<1> : per_byte == 2 ? expand<2> : expand<4>;
  run(&bytes[(first / per_byte) - start], first % per_byte, book, packing.msb_first, out);
}

// Four codes fill three bytes.
void read_six_bit_codes(const sdk::Part& part, const Codebook& book, std::uint64_t first,
                        std::span<float> out) {
  const std::uint64_t start = first / 4 * 3;
  const std::uint64_t end = sdk::ceil_div((first + out.size()) * 6, 8);
  const std::vector<std::uint8_t> bytes = read_items<std::uint8_t>(part, start, end - start);
  for (std::size_t i = 0; i < out.size(); ++i) {
    out[i] = book[sdk::packed_code(bytes.data(), (first % 4) + i, 6)];
  }
}

template <class Decode>
Numbers coded(const sdk::Part& part, Packing packing, const Decode& decode) {
  Codebook book{};
  for (std::uint32_t code = 0; code < 1U << packing.bits; ++code) {
    book[code] = static_cast<float>(decode(code));
  }
  return [&part, packing, book](std::uint64_t first, std::span<float> out) {
    if (packing.bits == 6) {
      read_six_bit_codes(part, book, first, out);
    } else {
      read_codes(part, packing, book, first, out);
    }
  };
}

template <class Item>
void read_plain(const sdk::Part& part, std::uint64_t first, std::span<float> out) {
  std::ranges::transform(read_items<Item>(part, first, out.size()), out.begin(),
                         [](Item item) { return static_cast<float>(item); });
}

template <const sdk::Minifloat& Format>
void read_halves(const sdk::Part& part, std::uint64_t first, std::span<float> out) {
  std::ranges::transform(read_items<std::uint16_t>(part, first, out.size()), out.begin(),
                         [](std::uint16_t code) { return Format.decode(code); });
}

// Indexed by zt_dtype.
constexpr std::array plain_readers = {
    read_plain<std::uint8_t>,  read_plain<std::uint16_t>, read_plain<std::uint32_t>,
    read_plain<std::uint64_t>, read_plain<std::int8_t>,   read_plain<std::int16_t>,
    read_plain<std::int32_t>,  read_plain<std::int64_t>,  read_halves<sdk::f16>,
    read_halves<sdk::bf16>,    read_plain<float>,         read_plain<double>};

constexpr std::array<std::pair<std::string_view, sdk::Minifloat>, 5> float_types = {
    {{"f4_e2m1", sdk::f4_e2m1},
     {"ztconvert.f6_e2m3/1", sdk::f6_e2m3},
     {"ztconvert.f6_e3m2/1", sdk::f6_e3m2},
     {"f8_e4m3fn", sdk::f8_e4m3fn},
     {"f8_e5m2", sdk::f8_e5m2}}};

}  // namespace

Numbers packed_integers(const sdk::Part& part, Packing packing) {
  const std::uint32_t sign = packing.is_signed ? 1U << (packing.bits - 1) : 0;
  return coded(part, packing, [sign](std::uint32_t code) {
    return static_cast<int>(code ^ sign) - static_cast<int>(sign);
  });
}

const sdk::Minifloat* float_format(std::string_view type) {
  const auto* row = std::ranges::find_if(float_types, [&](auto& it) { return it.first == type; });
  return row != float_types.end() ? &row->second : nullptr;
}

Numbers elements(const sdk::Part& part) {
  if (part.type.empty()) {
    return std::bind_front(plain_readers.at(part.dtype), std::cref(part));
  }
  if (part.type == "f8_e8m0") {
    return coded(part, {}, [](std::uint32_t code) { return sdk::decode_e8m0(code & 0xff); });
  }
  const sdk::Minifloat* format = float_format(part.type);
  if (format == nullptr) {
    sdk::fail(ZT_ERROR_UNSUPPORTED, "the part '", part.name, "' has the type ", part.type,
              ", which its layout gives no meaning");
  }
  return coded(part, {.bits = format->bits()},
               [format](std::uint32_t code) { return format->decode(code); });
}

void pack(std::span<std::uint8_t> codes, std::uint32_t bits, void* out) {
  for (; bits < 8; bits *= 2) {
    join_pairs(codes.data(), codes.size(), static_cast<int>(bits), codes.data());
    codes = codes.first(codes.size() / 2);
  }
  std::memcpy(out, codes.data(), codes.size());
}

}  // namespace zt::groups
