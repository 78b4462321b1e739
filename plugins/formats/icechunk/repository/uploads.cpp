#include "icechunk/repository/uploads.hpp"

#include "common/backoff.hpp"

namespace zt::icechunk {
namespace {

constexpr std::size_t small_chunk = 64U << 10;
constexpr std::size_t full_pack = 1U << 20;

}  // namespace

void put_if_absent(const sdk::Job& job, const sdk::Folder& folder, std::string_view name,
                   sdk::Bytes bytes) {
  common::Backoff backoff;
  while (folder.put(name, bytes, ZT_PUT_IF_ABSENT) == ZT_PUT_UNKNOWN && !folder.find(name)) {
    if (!backoff.pause_for_retry(job)) {
      sdk::fail(ZT_ERROR_IO, "the store did not confirm ", name, " in ", backoff.failures(),
                " attempts");
    }
  }
}

Uploads::~Uploads() {
  if (in_use_) {
    return;
  }
  try {
    for (const std::string& name : names_) {
      folder_.remove(name);
    }
  } catch (...) {  // NOLINT(bugprone-empty-catch): garbage collection takes what is left
  }
}

void Uploads::put(const std::string& name, sdk::Bytes bytes) {
  {
    const std::scoped_lock lock(mutex_);
    names_.push_back(name);
  }
  // A store repeats by itself a put that has no condition.
  if (folder_.put(name, bytes) != ZT_PUT_DONE) {
    sdk::fail(ZT_ERROR_IO, "the store did not confirm ", name);
  }
}

ChunkRef ChunkWriter::write(sdk::Bytes chunk) {
  if (chunk.size() > small_chunk) {
    const ChunkId id = ChunkId::random();
    uploads_.put(file_of(id), chunk);
    return NativeChunk{id, {0, chunk.size()}};
  }
  if (chunk.size() <= inline_threshold_) {
    return InlineChunk{std::string(sdk::as_text(chunk))};
  }
  std::unique_lock lock(mutex_);
  const NativeChunk ref{pack_.id, {pack_.bytes.size(), chunk.size()}};
  pack_.bytes += sdk::as_text(chunk);
  if (pack_.bytes.size() >= full_pack) {
    const Pack full = std::exchange(pack_, Pack());
    lock.unlock();
    uploads_.put(file_of(full.id), sdk::as_bytes(full.bytes));
  }
  return ref;
}

void ChunkWriter::flush() {
  const Pack rest = std::exchange(pack_, Pack());
  if (!rest.bytes.empty()) {
    uploads_.put(file_of(rest.id), sdk::as_bytes(rest.bytes));
  }
}

}  // namespace zt::icechunk
