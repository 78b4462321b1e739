#include <map>

#include "base/context.hpp"
#include "base/digest.hpp"
#include "base/fail.hpp"
#include "base/part.hpp"
#include "base/text.hpp"
#include "store/folder.hpp"
#include "zt/format.hpp"

namespace zt {
namespace {

using StorePtr = std::shared_ptr<const Store>;
using Claimed = std::set<std::pair<std::string, std::uint64_t>>;

constexpr std::uint64_t hashed_at_once = 512U << 10;
constexpr unsigned most_hashers = 32;  // each holds a buffer

std::string file_digest(const Context& context, const Store& file, DigestAlgorithm algorithm) {
  Hasher hasher(algorithm);
  std::vector<std::byte> piece;
  for (std::uint64_t done = 0; done < file.size(); done += piece.size()) {
    check_cancelled(context);
    piece.resize(std::min(hashed_at_once, file.size() - done));
    file.read(done, piece);
    hasher.update(piece);
  }
  return hasher.finish();
}

// The files of a folder by size. It may hold anything, and a remote one may not be listed: neither
// is a fault here. Those in `claimed`, by name and size, are passed over.
std::multimap<std::uint64_t, StorePtr> files_by_size(const Folder& folder, const Claimed& claimed) {
  std::multimap<std::uint64_t, StorePtr> files;
  for (const std::string& name : or_nothing([&] { return folder.list(""); })) {
    const StorePtr file = or_nothing([&] { return folder.open(name); });
    if (file && !claimed.contains({name, file->size()})) {
      files.emplace(file->size(), file);
    }
  }
  return files;
}

// Gives null if no file matches. It lists and hashes only when it is asked, and each file once.
ShardResolver identity_index(const Context& context, const Folder& folder,
                             const Claimed& claimed = {}) {
  struct Index {
    std::mutex mutex;
    std::map<DigestAlgorithm, std::multimap<std::uint64_t, StorePtr>> unhashed;
    std::map<std::string, StorePtr> by_digest;
  };
  return [=, &folder, index = std::make_shared<Index>()](const Shard& shard) {
    const std::scoped_lock lock(index->mutex);
    const std::optional<DigestAlgorithm> algorithm = digest_algorithm(shard.digest);
    if (algorithm && !index->unhashed.contains(*algorithm)) {
      index->unhashed[*algorithm] = files_by_size(folder, claimed);
    }
    while (algorithm && !index->by_digest.contains(shard.digest)) {
      const auto next = index->unhashed[*algorithm].extract(shard.size);
      if (!next) {
        break;
      }
      index->by_digest.emplace(file_digest(context, *next.mapped(), *algorithm), next.mapped());
    }
    return index->by_digest.contains(shard.digest) ? index->by_digest[shard.digest] : nullptr;
  };
}

void check_shard_file(const Shard& shard, const Store& file) {
  if (file.size() != shard.size) {
    reject("ShardIdentity",
           "it has {} bytes, and the root needs {} in shard '{}': it is cut short or belongs to "
           "another model; get it again",
           file.size(), shard.size, shard.name);
  }
  try {
    read_footer(file);
  } catch (const Error& error) {
    if (error.rule().empty()) {
      throw;
    }
    reject("ShardIdentity", "it cannot be shard '{}': {}", shard.name, error.cause());
  }
}

}  // namespace

Shard identify_shard(std::string name, const Store& file, DigestAlgorithm algorithm) {
  in_file(file.path(), [&] { read_footer(file); });
  return {std::move(name), file.size(), file_digest({}, file, algorithm)};
}

std::string positional_name(std::string_view root, std::string_view shard) {
  const std::size_t dot = root.rfind('.');
  return fmt::format("{}-{}.zt", dot == 0 ? root : root.substr(0, dot), shard);
}

ShardResolver positional_resolver(std::string_view root) {
  return [path = split_path(root)](const Shard& shard) {
    check_shard_name(shard.name);
    return Store::open(path.folder + positional_name(path.name, shard.name));
  };
}

ShardResolver content_addressed_resolver(std::string_view folder) {
  return [root = local_folder(folder)](const Shard& shard) {
    check_digest_syntax(shard.digest);
    std::string name = "blobs/" + shard.digest;
    name[name.find(':')] = '/';
    return root->open(name);
  };
}

ShardResolver identity_resolver(std::string_view folder) {
  const std::shared_ptr<const Folder> root = local_folder(folder);
  return [root, index = identity_index({}, *root)](const Shard& shard) {
    StorePtr file = index(shard);
    if (!file) {
      fail(ErrorKind::NotFound, "no file in '{}' has {} bytes and the digest {}", root->path_of(""),
           shard.size, shard.digest);
    }
    return file;
  };
}

ShardResolver neighbour_resolver(const Context& context, const Folder& folder,
                                 std::string_view root, std::span<const Shard> table) {
  // Shards are often of one size, and finding one missing must not take reading all the others.
  Claimed claimed;
  for (const Shard& shard : table) {
    claimed.emplace(positional_name(root, shard.name), shard.size);
  }
  return [&folder, root, index = identity_index(context, folder, claimed)](const Shard& shard) {
    const std::string name = positional_name(root, shard.name);
    StorePtr named = folder.find(name);
    if (named && named->size() == shard.size) {
      return named;
    }
    if (StorePtr same = index(shard)) {
      return same;
    }
    if (!named) {
      fail(ErrorKind::NotFound, "{}", folder.path_of(name));
    }
    return named;
  };
}

std::vector<StorePtr> open_shards(std::span<const Shard> shards, const ShardResolver& resolver) {
  std::vector<StorePtr> files;
  std::vector<std::string> missing;
  for (const Shard& shard : shards) {
    StorePtr file;
    const auto absent = catch_error(ErrorKind::NotFound, [&] { file = resolver(shard); });
    if (file) {
      in_file(file->path(), [&] { check_shard_file(shard, *file); });
      files.push_back(std::move(file));
    } else {
      missing.push_back(fmt::format("'{}' ({})", shard.name,
                                    absent ? absent->what() : "the resolver gave no file"));
    }
  }
  if (!missing.empty()) {
    fail(ErrorKind::NotFound, "shards are missing: {}; put them beside the root", join(missing));
  }
  return files;
}

void check_shard_digests(const Context& context, std::span<const ShardFile> shards) {
  Context few = context;
  few.threads = std::min(thread_count(context), most_hashers);
  parallel_for(few, shards.size(), [&](std::size_t index) {
    const Shard& shard = shards[index].shard;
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

void check_parts_without_digests(const Context& context, const Catalog& catalog) {
  std::set<std::pair<const Store*, std::string_view>> seen;
  std::vector<ShardFile> shards;
  std::vector<std::string> unchecked;
  const auto note = [&](const TensorInfo& tensor, const PartInfo& part) {
    if (digest_algorithm(part.digest)) {
      return;
    }
    const auto* found = std::get_deleter<ShardFile>(part.location.store);
    if (found != nullptr && digest_algorithm(found->shard.digest)) {
      if (seen.emplace(found->file.get(), found->shard.digest).second) {
        shards.push_back(*found);
      }
    } else if (found != nullptr || !part.digest.empty()) {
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
