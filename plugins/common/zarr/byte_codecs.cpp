#include "common/zarr/byte_codecs.hpp"

#define ZLIB_CONST
#include <blosc.h>
#include <zlib.h>
#include <zstd.h>

#include <algorithm>
#include <array>
#include <climits>
#include <cstring>

#include "common/memory_gate.hpp"

namespace zt::zarr {
namespace {

using sdk::Bytes;
using sdk::MutableBytes;
using sdk::Value;

constexpr std::string_view too_long = "it holds more than a chunk";

[[noreturn]] void damaged(std::string_view codec, std::string_view why) {
  sdk::fail(ZT_ERROR_MALFORMED, "its ", codec, " data is damaged: ", why);
}

std::size_t zstd_decode(Bytes stored, MutableBytes out) {
  const std::size_t size = ZSTD_decompress(out.data(), out.size(), stored.data(), stored.size());
  if (ZSTD_isError(size) != 0) {
    damaged("zstd", ZSTD_getErrorName(size));
  }
  return size;
}

std::size_t zstd_encode(Bytes bytes, MutableBytes out, const Compression& how) {
  const common::MemoryGate gate(common::zstd_table_bytes(how.level, bytes.size()));
  const std::unique_ptr<ZSTD_CCtx, decltype(&ZSTD_freeCCtx)> context(ZSTD_createCCtx(),
                                                                     ZSTD_freeCCtx);
  if (!context) {
    throw std::bad_alloc();
  }
  ZSTD_CCtx_setParameter(context.get(), ZSTD_c_compressionLevel, how.level);
  ZSTD_CCtx_setParameter(context.get(), ZSTD_c_checksumFlag, 1);
  const std::size_t size =
      ZSTD_compress2(context.get(), out.data(), out.size(), bytes.data(), bytes.size());
  if (ZSTD_isError(size) != 0) {
    sdk::fail(ZT_ERROR_IO, "zstd cannot compress: ", ZSTD_getErrorName(size));
  }
  return size;
}

Value zstd_configuration(const Compression& how) {
  return Value::map({{"level", Value::integer(how.level)}, {"checksum", Value::boolean(true)}});
}

z_stream zlib_stream(Bytes in, MutableBytes out) {
  if (std::max(in.size(), out.size()) > UINT_MAX) {
    sdk::fail(ZT_ERROR_UNSUPPORTED, "a gzip chunk cannot be 4 GiB or more");
  }
  z_stream stream{};
  stream.next_in = reinterpret_cast<const Bytef*>(in.data());
  stream.avail_in = static_cast<uInt>(in.size());
  stream.next_out = reinterpret_cast<Bytef*>(out.data());
  stream.avail_out = static_cast<uInt>(out.size());
  return stream;
}

// Added to zlib's window size, these choose the header.
constexpr int gzip_header = 16;
constexpr int gzip_or_zlib_header = 32;

std::size_t gzip_decode(Bytes stored, MutableBytes out) {
  z_stream stream = zlib_stream(stored, out);
  if (inflateInit2(&stream, MAX_WBITS + gzip_or_zlib_header) != Z_OK) {
    throw std::bad_alloc();
  }
  const std::unique_ptr<z_stream, decltype(&inflateEnd)> owner(&stream, inflateEnd);
  do {  // gzip allows several members
    if (inflate(&stream, Z_FINISH) != Z_STREAM_END) {
      damaged("gzip", stream.msg != nullptr  ? stream.msg
                      : stream.avail_in == 0 ? "it is cut short"
                                             : too_long);
    }
  } while (stream.avail_in != 0 && inflateReset(&stream) == Z_OK);
  return out.size() - stream.avail_out;
}

std::size_t gzip_encode(Bytes bytes, MutableBytes out, const Compression& how) {
  constexpr int memory_level = 8;
  z_stream stream = zlib_stream(bytes, out);
  if (deflateInit2(&stream, how.level, Z_DEFLATED, MAX_WBITS + gzip_header, memory_level,
                   Z_DEFAULT_STRATEGY) != Z_OK) {
    throw std::bad_alloc();
  }
  const std::unique_ptr<z_stream, decltype(&deflateEnd)> owner(&stream, deflateEnd);
  if (deflate(&stream, Z_FINISH) != Z_STREAM_END) {
    sdk::fail(ZT_ERROR_IO, "gzip cannot compress");
  }
  return out.size() - stream.avail_out;
}

Value gzip_configuration(const Compression& how) {
  return Value::map({{"level", Value::integer(how.level)}});
}

std::size_t blosc_decode(Bytes stored, MutableBytes out) {
  std::size_t size = 0;
  if (blosc_cbuffer_validate(stored.data(), stored.size(), &size) != 0) {
    damaged("blosc", "its header does not fit its length");
  }
  if (size > out.size()) {
    damaged("blosc", too_long);
  }
  if (std::cmp_not_equal(blosc_decompress_ctx(stored.data(), out.data(), size, 1), size)) {
    damaged("blosc", "a block does not decompress");
  }
  return size;
}

std::size_t blosc_encode(Bytes bytes, MutableBytes out, const Compression& how) {
  // Blosc compresses blocks of up to 1 MiB, at about twice the level that it is given.
  const common::MemoryGate gate(
      common::zstd_table_bytes((2 * how.level) - 1, std::min<std::size_t>(bytes.size(), 1U << 20)));
  const int size = blosc_compress_ctx(how.level, BLOSC_SHUFFLE, how.width, bytes.size(),
                                      bytes.data(), out.data(), out.size(), "zstd", 0, 1);
  if (size <= 0) {
    sdk::fail(ZT_ERROR_IO, "blosc cannot compress ", bytes.size(), " bytes");
  }
  return static_cast<std::size_t>(size);
}

Value blosc_configuration(const Compression& how) {
  return Value::map({{"typesize", Value::integer(how.width)},
                     {"cname", Value::text("zstd")},
                     {"clevel", Value::integer(how.level)},
                     {"shuffle", Value::text("shuffle")},
                     {"blocksize", Value::integer(0)}});
}

// Table k advances a byte past k more, so that eight bytes take one step.
constexpr auto crc_tables = [] {
  constexpr std::uint32_t castagnoli = 0x82f6'3b78;
  std::array<std::array<std::uint32_t, 256>, 8> tables{};
  for (std::uint32_t byte = 0; byte < 256; ++byte) {
    std::uint32_t crc = byte;
    for (auto& table : tables) {
      for (int bit = 0; bit < 8; ++bit) {
        crc = (crc >> 1) ^ ((crc & 1) * castagnoli);
      }
      table[byte] = crc;
    }
  }
  return tables;
}();

template <bool AtStart>
std::size_t crc32c_decode(Bytes stored, MutableBytes out) {
  std::uint32_t recorded = 0;
  if (stored.size() < sizeof recorded || stored.size() - sizeof recorded > out.size()) {
    damaged("crc32c", "it has the wrong length");
  }
  const Bytes content =
      stored.subspan(AtStart ? sizeof recorded : 0, stored.size() - sizeof recorded);
  std::memcpy(&recorded, stored.data() + (AtStart ? 0 : content.size()), sizeof recorded);
  if (crc32c(content) != recorded) {
    damaged("crc32c", "the checksum does not match");
  }
  std::ranges::copy(content, out.begin());
  return content.size();
}

constexpr auto byte_codecs = std::to_array<ByteCodec>({
    {"zstd", zstd_decode, {}, zstd_encode, zstd_configuration, -100, 22},
    {"gzip", gzip_decode, {}, gzip_encode, gzip_configuration, 0, 9},
    {"blosc", blosc_decode, {}, blosc_encode, blosc_configuration, 0, 9},
    {"crc32c", crc32c_decode<false>, 4},
    {"numcodecs.crc32c", crc32c_decode<false>, 4},
    {"numcodecs.crc32c at the start", crc32c_decode<true>, 4},
    {"numcodecs.zstd", zstd_decode},
    {"numcodecs.gzip", gzip_decode},
    {"numcodecs.zlib", gzip_decode},
    {"numcodecs.blosc", blosc_decode},
});

}  // namespace

const ByteCodec* find_byte_codec(std::string_view name) {
  const auto found = std::ranges::find(byte_codecs, name, &ByteCodec::name);
  return found != byte_codecs.end() ? &*found : nullptr;
}

std::uint32_t crc32c(Bytes bytes) {
  std::uint32_t crc = ~0U;
  for (; bytes.size() >= 8; bytes = bytes.subspan(8)) {
    std::uint64_t word = 0;
    std::memcpy(&word, bytes.data(), sizeof word);
    word ^= crc;
    crc = 0;
#pragma GCC unroll 8
    for (std::size_t k = 0; k < 8; ++k) {
      crc ^= crc_tables[7 - k][(word >> (8 * k)) & 0xff];
    }
  }
  for (const std::byte byte : bytes) {
    crc = (crc >> 8) ^ crc_tables[0][(crc ^ std::to_integer<std::uint32_t>(byte)) & 0xff];
  }
  return ~crc;
}

}  // namespace zt::zarr
