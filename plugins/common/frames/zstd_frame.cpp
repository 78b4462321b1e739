#include "common/frames/zstd_frame.hpp"

#include <zstd.h>
#include <zstd_errors.h>

#include "common/memory_gate.hpp"

namespace zt::frames {
namespace {

template <auto Create, auto Free>
auto* thread_context() {
  using Context = std::remove_pointer_t<decltype(Create())>;
  thread_local std::unique_ptr<Context, decltype(Free)> context(nullptr, Free);
  if (!context) {
    context.reset(Create());
  }
  if (!context) {
    throw std::bad_alloc();
  }
  return context.get();
}

std::size_t compressing(std::size_t result) {
  if (ZSTD_getErrorCode(result) == ZSTD_error_memory_allocation) {
    throw std::bad_alloc();
  }
  if (ZSTD_isError(result) != 0) {
    sdk::fail(ZT_ERROR_PLUGIN, "zstd could not compress: ", ZSTD_getErrorName(result));
  }
  return result;
}

std::size_t decompressing(std::size_t result) {
  if (ZSTD_isError(result) != 0) {
    malformed("is refused by zstd (", ZSTD_getErrorName(result), ")");
  }
  return result;
}

}  // namespace

std::optional<std::size_t> compress_zstd(Bytes bytes, const ZstdSettings& settings,
                                         MutableBytes out) {
  // A thread keeps only a small context.
  const std::uint64_t tables = common::zstd_table_bytes(settings.level, bytes.size());
  const common::MemoryGate gate(tables);
  const std::unique_ptr<ZSTD_CCtx, decltype(&ZSTD_freeCCtx)> large(
      tables != 0 ? ZSTD_createCCtx() : nullptr, ZSTD_freeCCtx);
  ZSTD_CCtx* context = large ? large.get() : thread_context<ZSTD_createCCtx, ZSTD_freeCCtx>();
  // A call that ran out of room leaves its frame open.
  compressing(ZSTD_CCtx_reset(context, ZSTD_reset_session_only));
  compressing(ZSTD_CCtx_setParameter(context, ZSTD_c_compressionLevel, settings.level));
  compressing(ZSTD_CCtx_setParameter(context, ZSTD_c_checksumFlag, settings.checksum ? 1 : 0));
  const std::size_t result =
      ZSTD_compress2(context, out.data(), out.size(), bytes.data(), bytes.size());
  if (ZSTD_getErrorCode(result) == ZSTD_error_dstSize_tooSmall) {
    return std::nullopt;
  }
  return compressing(result);
}

void decompress_zstd(Bytes frame, MutableBytes out) {
  // The library would also take skippable frames, and those of its versions before 1.0.
  if (frame.size() < 4 || load<std::uint32_t>(frame.data()) != ZSTD_MAGICNUMBER) {
    malformed("lacks zstd's magic number");
  }
  if (decompressing(ZSTD_findFrameCompressedSize(frame.data(), frame.size())) != frame.size()) {
    malformed("has bytes after its zstd frame");
  }
  ZSTD_DCtx* context = thread_context<ZSTD_createDCtx, ZSTD_freeDCtx>();
  const std::size_t length = decompressing(
      ZSTD_decompressDCtx(context, out.data(), out.size(), frame.data(), frame.size()));
  if (length != out.size()) {
    malformed("decodes to ", length, " bytes instead of ", out.size());
  }
}

}  // namespace zt::frames
