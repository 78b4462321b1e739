#include "icechunk/format/envelope.hpp"

#include <zstd.h>

#include <algorithm>

namespace zt::icechunk {
namespace {

constexpr std::size_t version_at = 36;
constexpr std::size_t type_at = 37;
constexpr std::size_t compression_at = 38;
constexpr std::size_t header_length = 39;

enum Compression : std::uint8_t { uncompressed = 0, zstd = 1 };

// Offsets in a FlatBuffer are signed and 32 bits wide.
constexpr std::size_t largest_payload = (1U << 31) - 2;

void check_size(const sdk::Job& job, std::size_t size) {
  job.check_limit(ZT_LIMIT_METADATA_BYTES, size, "its content");
  if (size > largest_payload) {
    sdk::fail(ZT_ERROR_MALFORMED, "it is larger than a FlatBuffer can be");
  }
}

// The library streams its frames, so they do not state their size.
Payload decompress(const sdk::Job& job, std::string_view stored) {
  const std::unique_ptr<ZSTD_DCtx, decltype(&ZSTD_freeDCtx)> context(ZSTD_createDCtx(),
                                                                     ZSTD_freeDCtx);
  if (!context) {
    throw std::bad_alloc();
  }
  Payload payload;
  ZSTD_inBuffer in{stored.data(), stored.size(), 0};
  for (std::size_t pending = 1; pending != 0 || in.pos < in.size;) {
    const std::size_t done = payload.size();
    payload.resize(done + std::clamp<std::size_t>(done, 4096, 1U << 20));
    ZSTD_outBuffer out{payload.data(), payload.size(), done};
    pending = ZSTD_decompressStream(context.get(), &out, &in);
    if (ZSTD_isError(pending) != 0) {
      sdk::fail(ZT_ERROR_MALFORMED, "its zstd stream is damaged: ", ZSTD_getErrorName(pending));
    }
    if (pending != 0 && in.pos == in.size && out.pos < out.size) {
      sdk::fail(ZT_ERROR_MALFORMED, "it is cut short");
    }
    payload.resize(out.pos);
    check_size(job, payload.size());
  }
  return payload;
}

}  // namespace

Payload unwrap(const sdk::Job& job, std::string_view file, FileType type) {
  if (file.size() < header_length || !file.starts_with(magic)) {
    sdk::fail(ZT_ERROR_MALFORMED, "it does not start with an Icechunk header");
  }
  const auto byte = [&](std::size_t at) { return static_cast<std::uint8_t>(file[at]); };
  if (byte(version_at) == 0 || byte(version_at) > spec_version) {
    sdk::fail(ZT_ERROR_UNSUPPORTED, "it has Icechunk version ", byte(version_at),
              ", and only versions 1 and 2 are known");
  }
  if (byte(type_at) != static_cast<std::uint8_t>(type)) {
    sdk::fail(ZT_ERROR_MALFORMED, "its header gives the file type ", byte(type_at), " and not ",
              static_cast<int>(type));
  }
  const std::string_view stored = file.substr(header_length);
  if (byte(compression_at) == zstd) {
    return decompress(job, stored);
  }
  if (byte(compression_at) != uncompressed) {
    sdk::fail(ZT_ERROR_UNSUPPORTED, "it has the unknown compression ", byte(compression_at));
  }
  check_size(job, stored.size());
  return {stored.begin(), stored.end()};
}

std::string wrap(std::span<const std::uint8_t> payload, FileType type) {
  std::string file = sdk::concat(magic, "ztconvert-" ZT_VERSION);
  file.resize(version_at, ' ');
  file += {static_cast<char>(spec_version), static_cast<char>(type), static_cast<char>(zstd)};

  const std::unique_ptr<ZSTD_CCtx, decltype(&ZSTD_freeCCtx)> context(ZSTD_createCCtx(),
                                                                     ZSTD_freeCCtx);
  if (!context) {
    throw std::bad_alloc();
  }
  ZSTD_CCtx_setParameter(context.get(), ZSTD_c_checksumFlag, 1);
  const std::size_t room = ZSTD_compressBound(payload.size());
  // Metadata shrinks severalfold, and the room that stays untouched then takes no memory.
  const auto packed = std::make_unique_for_overwrite<char[]>(room);
  const std::size_t length =
      ZSTD_compress2(context.get(), packed.get(), room, payload.data(), payload.size());
  if (ZSTD_isError(length) != 0) {
    sdk::fail(ZT_ERROR_IO, "cannot compress metadata: ", ZSTD_getErrorName(length));
  }
  file.append(packed.get(), length);
  return file;
}

}  // namespace zt::icechunk
