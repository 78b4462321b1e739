#include "icechunk/repository/history.hpp"

#include <algorithm>
#include <array>
#include <ctime>

namespace zt::icechunk {
namespace {

using sdk::Value;
using Paths = std::map<NodeId, std::string>;

std::string rfc_3339(Microseconds time) {
  constexpr Microseconds second = 1'000'000;
  const auto seconds = static_cast<std::time_t>(time / second);
  std::tm parts{};
  gmtime_r(&seconds, &parts);
  std::array<char, 40> text{};
  std::strftime(text.data(), text.size(), "%Y-%m-%dT%H:%M:%S.", &parts);
  return sdk::concat(text.data(), std::to_string(second + (time % second)).substr(1), "Z");
}

Paths paths_in(const Snapshot& snapshot) {
  Paths paths;
  for (const auto& [path, node] : snapshot.nodes) {
    paths.emplace(node.id, path.text());
  }
  return paths;
}

// By what happened to them. A node that came and went between the two snapshots has no path.
class Changes {
 public:
  void add(const TransactionLog& log) {
    for (const auto* changes : {&log.groups, &log.arrays}) {
      for (const NodeId& node : changes->added) {
        // A rollback brings back a node that an expired commit deleted.
        if (deleted_.erase(node) == 0) {
          added_.insert(node);
        }
      }
      deleted_.insert(changes->deleted.begin(), changes->deleted.end());
      updated_.insert(changes->updated.begin(), changes->updated.end());
    }
    for (const auto& [array, indices] : log.chunks) {
      written_.insert(array);
    }
    for (const Move& move : log.moves) {
      moves_.push_back(sdk::concat(move.from.text(), " -> ", move.to.text()));
    }
  }

  Value describe(const Objects& objects, const CommitInfo& commit) {
    for (const NodeId& node : added_) {
      updated_.erase(node);
      written_.erase(node);
    }
    const Paths now = paths_in(objects.snapshot(commit.id));
    list("added", look_up(added_, now));
    if (!deleted_.empty()) {
      list("deleted", look_up(deleted_, paths_in(objects.snapshot(*commit.parent))));
    }
    list("moved", moves_);
    list("metadata changed", look_up(updated_, now));
    list("chunks changed", look_up(written_, now));
    return Value::map(entries_);
  }

 private:
  static std::vector<std::string> look_up(const std::set<NodeId>& nodes, const Paths& paths) {
    std::vector<std::string> names;
    for (const NodeId& node : nodes) {
      if (const auto found = paths.find(node); found != paths.end()) {
        names.push_back(found->second);
      }
    }
    std::ranges::sort(names);
    return names;
  }

  void list(std::string_view what, const std::vector<std::string>& names) {
    std::vector<Value> items(names.size());
    std::ranges::transform(names, items.begin(), Value::text);
    if (!items.empty()) {
      entries_.emplace_back(what, Value::array(items));
    }
  }

  std::set<NodeId> added_;
  std::set<NodeId> deleted_;
  std::set<NodeId> updated_;
  std::set<NodeId> written_;
  std::vector<std::string> moves_;
  Value::Entries entries_;
};

// Garbage collection may have taken a log, and the commit is still worth showing.
Value describe_changes(const Objects& objects, const CommitInfo& commit) {
  try {
    if (commit.parent) {
      Changes changes;
      for (const SnapshotId& expired : commit.pruned_logs) {
        changes.add(objects.log(expired));
      }
      changes.add(objects.log(commit.id));
      return changes.describe(objects, commit);
    }
  } catch (const sdk::Error& error) {
    if (error.kind != ZT_ERROR_NOT_FOUND) {
      throw;
    }
    objects.job().warn("the changes of ", commit.id.text(), " are unknown: ", error.cause);
  }
  return Value::map({});
}

Value describe_refs(const Refs& refs) {
  Value::Entries entries;
  for (const auto& [name, id] : refs) {
    entries.emplace_back(name, Value::text(id.text()));
  }
  return Value::map(entries);
}

std::vector<CommitInfo> all_commits(const Repository& repository, std::span<const Refs> refs) {
  std::vector<SnapshotId> tips;
  for (const Refs& some : refs) {
    for (const auto& [name, id] : some) {
      tips.push_back(id);
    }
  }
  std::vector<CommitInfo> commits =
      repository.info() != nullptr ? repository.info()->commits() : repository.ancestry(tips);
  std::ranges::sort(commits, std::greater(), &CommitInfo::time);
  return commits;
}

}  // namespace

Value describe_history(const Repository& repository, const std::optional<SnapshotId>& tip) {
  const std::array refs = {repository.refs(RefKind::Branch), repository.refs(RefKind::Tag)};
  const std::vector<CommitInfo> commits =
      tip ? repository.ancestry({*tip}) : all_commits(repository, refs);
  std::vector<Value> snapshots(commits.size());
  repository.objects().job().parallel_for(commits.size(), [&](std::size_t i) {
    const CommitInfo& commit = commits[i];
    snapshots[i] =
        Value::map({{"id", Value::text(commit.id.text())},
                    {"parent", commit.parent ? Value::text(commit.parent->text()) : Value()},
                    {"time", Value::text(rfc_3339(commit.time))},
                    {"message", Value::text(commit.message)},
                    {"changes", describe_changes(repository.objects(), commit)}});
  });
  return Value::map({{"branches", describe_refs(refs[0])},
                     {"tags", describe_refs(refs[1])},
                     {"snapshots", Value::array(snapshots)}});
}

}  // namespace zt::icechunk
