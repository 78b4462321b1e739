// The files are listed, then `repo` is replaced, and only then is any removed: a listed one that no
// commit in the new `repo` needs. A commit that lands later refers only to its own files and to
// those of commits that are still there.
#include "icechunk/repository/prune.hpp"

#include <algorithm>
#include <array>

#include "icechunk/repository/garbage.hpp"
#include "icechunk/repository/update.hpp"

namespace zt::icechunk {
namespace {

using sdk::Value;
using Ids = std::set<SnapshotId>;
using Parents = std::map<SnapshotId, std::optional<SnapshotId>>;

// Each tip with its nearest ancestors, `count` commits in all.
Ids last_commits(const Parents& parents, const Refs& tips, std::uint64_t count) {
  Ids found;
  std::vector<SnapshotId> level;
  for (const auto& [name, tip] : tips) {
    level.push_back(tip);
  }
  for (; count > 0 && !level.empty(); --count) {
    for (const SnapshotId& id : std::exchange(level, {})) {
      if (const auto& parent = parents.at(id); found.insert(id).second && parent) {
        level.push_back(*parent);
      }
    }
  }
  return found;
}

// A commit that no ref leads to may be about to get one, so it stays for the grace period.
Ids choose_expired(const RepoInfo& info, const StoredFiles& stored, std::uint64_t keep) {
  Parents parents;
  for (const CommitInfo& commit : info.commits()) {
    parents.emplace(commit.id, commit.parent);
  }
  const Refs branches = info.refs(RefKind::Branch);
  const Refs tags = info.refs(RefKind::Tag);
  Ids kept = last_commits(parents, branches, keep);
  kept.merge(last_commits(parents, tags, 1));
  Ids reachable = last_commits(parents, branches, UINT64_MAX);
  reachable.merge(last_commits(parents, tags, UINT64_MAX));

  const auto is_abandoned = [&](const SnapshotId& id) {
    const auto file = stored.details(std::array{file_of(id)});
    return !file.empty() && stored.is_older_than(file[0], grace_period);
  };
  Ids expired;
  for (const auto& [id, parent] : parents) {
    if (parent && !kept.contains(id) && (reachable.contains(id) || is_abandoned(id))) {
      expired.insert(id);
    }
  }
  return expired;
}

class Pruning {
 public:
  Pruning(const Objects& objects, std::uint64_t keep)
      : objects_(objects), stored_(objects), keep_(keep) {}

  // Finds what would go, and refuses what the repository does not allow.
  void plan(Repository& repository) {
    read_newest(repository, [&] {
      writable_info(repository);
      RepoInfo info(objects_.job(), repository.info_file().bytes.as_text());
      expire(info);
      garbage_ = find_garbage(objects_, stored_, info, expired_);
    });
  }

  void run(Repository repository) {
    if (expired_.empty() && garbage_.empty()) {
      return;
    }
    int attempts = 0;
    const Ids planned = expired_;
    update(repository, [&](RepoInfo& info) {
      ++attempts;
      expire(info);
    });
    if (stored_.correct_clock() || attempts > 1 || expired_ != planned) {
      repository = Repository::open(objects_);
      read_newest(repository, [&] {
        garbage_ = find_garbage(objects_, stored_, writable_info(repository), expired_);
      });
    }
    remove_garbage(objects_, garbage_);
  }

  Value report() const {
    std::vector<Value> ids;
    ids.reserve(expired_.size());
    for (const SnapshotId& id : expired_) {
      ids.push_back(Value::text(id.text()));
    }
    std::uint64_t bytes = 0;
    for (const sdk::FileDetails& file : garbage_) {
      bytes += file.length;
    }
    return Value::map({{"expired", Value::array(ids)},
                       {"kept", Value::integer(kept_)},
                       {"files", Value::integer(garbage_.size())},
                       {"bytes", Value::integer(bytes)}});
  }

 private:
  void expire(RepoInfo& info) {
    expired_ = choose_expired(info, stored_, keep_);
    if (!expired_.empty()) {
      info.expire(expired_);
    }
    info.begin_collection();
    kept_ =
        std::ranges::count_if(info.commits(), [](auto& each) { return each.parent.has_value(); });
  }

  Objects objects_;
  StoredFiles stored_;
  std::uint64_t keep_;
  Ids expired_;
  std::size_t kept_ = 0;  // without the empty one that a repository starts from
  std::vector<sdk::FileDetails> garbage_;
};

}  // namespace

Value prune_history(Repository repository, std::uint64_t keep, bool dry_run) {
  writable_info(repository);
  Pruning pruning(repository.objects(), keep);
  pruning.plan(repository);
  if (!dry_run) {
    pruning.run(repository);
  }
  return pruning.report();
}

}  // namespace zt::icechunk
