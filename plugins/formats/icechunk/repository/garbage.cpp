#include "icechunk/repository/garbage.hpp"

#include <algorithm>
#include <mutex>
#include <unordered_set>

namespace zt::icechunk {
namespace {

using Names = std::unordered_set<std::string>;

// Collects the files that snapshots refer to. Arrays share manifests, so one that stays for a
// frozen tensor also lists the old chunks of all the others: only those of the arrays that link to
// it count.
class Marker {
 public:
  // With `may_be_lost`, a snapshot or manifest that is gone or damaged refers to nothing. Without
  // it, that is an error, and so is a missing chunk: an older commit may be the last whole one.
  Marker(const Objects& objects, const StoredFiles& stored, bool may_be_lost)
      : objects_(objects), stored_(stored), may_be_lost_(may_be_lost) {}

  Names mark(const std::vector<SnapshotId>& ids) && {
    objects_.job().parallel_for(ids.size(), [&](std::size_t i) { mark_snapshot(ids[i]); });
    const std::vector<std::pair<ManifestId, Use>> uses(uses_.begin(), uses_.end());
    objects_.job().parallel_for(
        uses.size(), [&](std::size_t i) { mark_manifest(uses[i].first, uses[i].second); });
    for (const SnapshotId& id : ids) {
      names_.insert(file_of(id));
    }
    for (const auto& [id, use] : uses) {
      names_.insert(file_of(id));
    }
    return std::move(names_);
  }

 private:
  // Of a manifest. Each commit is one of those that have it, or have it for that array.
  struct Use {
    SnapshotId commit;
    std::map<NodeId, SnapshotId> arrays{};
  };

  void mark_snapshot(const SnapshotId& id) {
    for_commit(id, [&] {
      const Snapshot snapshot = objects_.snapshot(id);
      const std::scoped_lock lock(mutex_);
      for (const auto& [manifest, summary] : snapshot.manifests) {
        uses_.try_emplace(manifest, Use{id});
      }
      for (const auto& [path, node] : snapshot.nodes) {
        for (const ManifestLink& link : node.manifests) {
          uses_.try_emplace(link.id, Use{id}).first->second.arrays.try_emplace(node.id, id);
        }
      }
    });
  }

  void mark_manifest(const ManifestId& id, const Use& use) {
    std::optional<Manifest> manifest;
    for_commit(use.commit, [&] { manifest = objects_.manifest(id); });
    if (!manifest) {
      return;
    }
    const bool must_be_listed = !may_be_lost_ && stored_.contains(file_of(id));
    const std::scoped_lock lock(mutex_);
    for (const auto& [array, commit] : use.arrays) {
      for (const ChunkId& chunk : manifest->files(array)) {
        const std::string& name = *names_.insert(file_of(chunk)).first;
        if (must_be_listed && !stored_.contains(name)) {
          sdk::fail(ZT_ERROR_NOT_FOUND, "the repository has no file ", name, needed_by(commit));
        }
      }
    }
  }

  static std::string needed_by(const SnapshotId& commit) {
    return sdk::concat("; the commit ", commit.text(),
                       " would stay and needs it, so no file was removed");
  }

  template <class Read>
  void for_commit(const SnapshotId& commit, const Read& read) const {
    try {
      read();
    } catch (sdk::Error& error) {
      if (error.kind != ZT_ERROR_NOT_FOUND && error.kind != ZT_ERROR_MALFORMED) {
        throw;
      }
      if (!may_be_lost_) {
        error.cause += needed_by(commit);
        throw;
      }
    }
  }

  const Objects& objects_;
  const StoredFiles& stored_;
  bool may_be_lost_;
  std::mutex mutex_;  // for those below
  std::map<ManifestId, Use> uses_;
  Names names_;
};

}  // namespace

std::vector<sdk::FileDetails> find_garbage(const Objects& objects, const StoredFiles& stored,
                                           const RepoInfo& info,
                                           const std::set<SnapshotId>& expired) {
  std::vector<SnapshotId> kept;
  std::set<SnapshotId> logged;
  for (const CommitInfo& commit : info.commits()) {
    kept.push_back(commit.id);
    logged.insert(commit.id);
    logged.insert(commit.pruned_logs.begin(), commit.pruned_logs.end());
  }
  Names needed = Marker(objects, stored, false).mark(kept);
  for (const SnapshotId& id : logged) {
    needed.insert(log_file_of(id));
  }

  // Among them are those that an earlier run, or another program, expired and did not remove.
  std::vector<SnapshotId> gone;
  std::ranges::set_union(logged, expired, std::back_inserter(gone));
  std::erase_if(gone, [&](const SnapshotId& id) {
    return needed.contains(file_of(id)) || !stored.contains(file_of(id));
  });
  Names released = Marker(objects, stored, true).mark(gone);
  for (const SnapshotId& id : gone) {
    released.insert(log_file_of(id));
  }

  std::vector<std::string> unused = stored.names();
  std::erase_if(unused, [&](const std::string& name) { return needed.contains(name); });
  std::vector<sdk::FileDetails> garbage = stored.details(unused);
  std::erase_if(garbage, [&](const sdk::FileDetails& file) {
    return !released.contains(file.name) && !stored.is_older_than(file, grace_period);
  });
  return garbage;
}

void remove_garbage(const Objects& objects, std::span<const sdk::FileDetails> garbage) {
  for (const std::string_view folder : {"chunks/", "manifests/", "transactions/", "snapshots/"}) {
    objects.job().parallel_for(garbage.size(), [&](std::size_t i) {
      if (garbage[i].name.starts_with(folder)) {
        objects.job().check_cancelled();
        objects.folder().remove(garbage[i].name);
      }
    });
  }
}

}  // namespace zt::icechunk
