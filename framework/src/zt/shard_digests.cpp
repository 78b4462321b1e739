#include <algorithm>
#include <unordered_set>

#include "base/context.hpp"
#include "base/digest.hpp"
#include "base/fail.hpp"
#include "base/part.hpp"
#include "base/text.hpp"
#include "zt/shard_files.hpp"

namespace zt {
namespace {

constexpr unsigned most_hashers = 32;  // each holds a buffer

class ShardStore final : public Store {
 public:
  ShardStore(std::shared_ptr<const Store> file, Shard shard)
      : file_(std::move(file)), shard_(std::move(shard)) {}

  const Shard& shard() const { return shard_; }

  const std::string& path() const override { return file_->path(); }
  std::uint64_t size() const override { return file_->size(); }
  std::shared_ptr<const std::byte> map() const override { return file_->map(); }
  void prefetch(std::uint64_t offset, std::uint64_t length) const override {
    file_->prefetch(offset, length);
  }
  void evict(std::uint64_t offset, std::uint64_t length) const override {
    file_->evict(offset, length);
  }
  Identity identity() const override { return file_->identity(); }

 private:
  void read_range(std::uint64_t offset, MutableByteSpan out) const override {
    file_->read(offset, out);
  }

  std::shared_ptr<const Store> file_;
  Shard shard_;
};

}  // namespace

void check_shard_digests(const Context& context, std::span<const ShardFile> shards) {
  Context few = context;
  few.threads = std::min(thread_count(context), most_hashers);
  parallel_for(few, shards.size(), [&](std::size_t index) {
    const Shard& shard = *shards[index].shard;
    const Store& file = *shards[index].file;
    const std::optional<DigestAlgorithm> algorithm = digest_algorithm(shard.digest);
    in_file(file.path(), [&] {
      if (algorithm && file_digest(context, file, *algorithm) != shard.digest) {
        reject("ShardIdentity",
               "it does not have the digest {} of shard '{}': it is damaged or belongs to another "
               "model; get it again",
               shard.digest, shard.name);
      }
    });
  });
}

std::shared_ptr<const Store> with_shard_entry(std::shared_ptr<const Store> file, Shard shard) {
  return std::make_shared<ShardStore>(std::move(file), std::move(shard));
}

void check_parts_without_digests(const Context& context, const Catalog& catalog) {
  std::unordered_set<const Store*> seen;
  std::vector<ShardFile> shards;
  std::vector<std::string> unchecked;
  const auto note = [&](const TensorInfo& tensor, const PartInfo& part) {
    if (digest_algorithm(part.digest)) {
      return;
    }
    const auto* file = dynamic_cast<const ShardStore*>(part.location.store.get());
    if (file != nullptr && digest_algorithm(file->shard().digest)) {
      if (seen.insert(file).second) {
        shards.push_back({&file->shard(), file});
      }
    } else if (file != nullptr || !part.digest.empty()) {
      unchecked.push_back("'" + tensor.name + "'");
    }
  };
  for (const TensorInfo& tensor : catalog.tensors) {
    for_each_part_read(tensor, note);
  }
  if (!unchecked.empty()) {
    warn(context, fmt::format("{}: could not check {}: the digest algorithm is unknown",
                              catalog.path, join(unchecked, most_names_shown)));
  }
  check_shard_digests(context, shards);
}

}  // namespace zt
