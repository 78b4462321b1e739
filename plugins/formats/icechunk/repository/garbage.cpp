#include "icechunk/repository/garbage.hpp"

#include <algorithm>
#include <mutex>
#include <unordered_set>

namespace zt::icechunk {
namespace {

using Names = std::unordered_set<std::string>;

// Collects the files that snapshots refer to. It reads each manifest once.
class Marker {
 public:
  Marker(const Objects& objects, const StoredFiles& stored) : objects_(objects), stored_(stored) {}

  // With `may_be_lost`, a snapshot or manifest that is gone or damaged refers to nothing. Without
  // it, that is an error, and so is a missing chunk: an older commit may be the last whole one.
  Names mark(const std::vector<SnapshotId>& ids, bool may_be_lost) {
    Names names;
    std::vector<ManifestId> manifests;
    visit(ids, may_be_lost, names, [&](const SnapshotId& id) {
      const Snapshot snapshot = objects_.snapshot(id);
      const std::scoped_lock lock(mutex_);
      for (const ManifestId& manifest : manifests_of(snapshot)) {
        if (users_.emplace(manifest, id).second) {
          manifests.push_back(manifest);
        }
      }
    });
    visit(manifests, may_be_lost, names, [&](const ManifestId& id) {
      const std::vector<ChunkId> chunks = objects_.manifest(id).files();
      const bool must_be_listed = !may_be_lost && stored_.contains(file_of(id));
      const std::scoped_lock lock(mutex_);
      for (const ChunkId& chunk : chunks) {
        const std::string& name = *names.insert(file_of(chunk)).first;
        if (must_be_listed && !stored_.contains(name)) {
          sdk::fail(ZT_ERROR_NOT_FOUND, "the repository has no file ", name);
        }
      }
    });
    return names;
  }

 private:
  static std::set<ManifestId> manifests_of(const Snapshot& snapshot) {
    std::set<ManifestId> ids;
    for (const auto& [id, summary] : snapshot.manifests) {
      ids.insert(id);
    }
    for (const auto& [path, node] : snapshot.nodes) {
      for (const ManifestLink& link : node.manifests) {
        ids.insert(link.id);
      }
    }
    return ids;
  }

  static SnapshotId user_of(const SnapshotId& id) { return id; }
  SnapshotId user_of(const ManifestId& id) const { return users_.at(id); }

  template <class Id, class Read>
  void visit(const std::vector<Id>& ids, bool may_be_lost, Names& names, const Read& read) {
    for (const Id& id : ids) {
      names.insert(file_of(id));
    }
    objects_.job().parallel_for(ids.size(), [&](std::size_t i) {
      try {
        read(ids[i]);
      } catch (sdk::Error& error) {
        if (error.kind != ZT_ERROR_NOT_FOUND && error.kind != ZT_ERROR_MALFORMED) {
          throw;
        }
        if (!may_be_lost) {
          error.cause += sdk::concat("; the commit ", user_of(ids[i]).text(),
                                     " would stay and needs it, so no file was removed");
          throw;
        }
      }
    });
  }

  const Objects& objects_;
  const StoredFiles& stored_;
  std::mutex mutex_;
  std::map<ManifestId, SnapshotId> users_;  // one of the commits that have each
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
  Marker marker(objects, stored);
  Names needed = marker.mark(kept, false);
  for (const SnapshotId& id : logged) {
    needed.insert(log_file_of(id));
  }

  // Among them are those that an earlier run, or another program, expired and did not remove.
  std::vector<SnapshotId> gone;
  std::ranges::set_union(logged, expired, std::back_inserter(gone));
  std::erase_if(gone, [&](const SnapshotId& id) {
    return needed.contains(file_of(id)) || !stored.contains(file_of(id));
  });
  Names released = marker.mark(gone, true);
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
