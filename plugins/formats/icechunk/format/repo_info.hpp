// The file `repo` of version 2: branches, tags, history, configuration and the log of operations.
// It is the only file that ever changes.
#pragma once

#include <set>

#include "icechunk/format/config.hpp"
#include "icechunk/format/snapshot.hpp"

namespace zt::icechunk {

namespace wire {
struct RepoInfoT;
}

enum class RefKind : std::uint8_t { Branch, Tag };
using Refs = std::map<std::string, SnapshotId, std::less<>>;

// What a repository's owner can switch off. The numbers are the library's.
struct Feature {
  std::uint16_t id;
  std::string_view name;
};

namespace feature {
inline constexpr Feature commit{1, "commit"};
inline constexpr Feature move_node{3, "move_node"};
inline constexpr Feature create_tag{4, "create_tag"};
inline constexpr Feature rebase{6, "rebase"};
inline constexpr Feature create_new_nodes{7, "create_new_nodes"};
inline constexpr Feature delete_nodes{8, "delete_nodes"};
inline constexpr Feature update_chunks{9, "update_chunks"};
inline constexpr Feature update_array_metadata{10, "update_array_metadata"};
inline constexpr Feature update_group_metadata{11, "update_group_metadata"};
inline constexpr Feature create_branch{12, "create_branch"};
inline constexpr Feature garbage_collection{15, "garbage_collection"};
inline constexpr Feature expiration{16, "expiration"};
inline constexpr Feature update_config{18, "update_config"};
}  // namespace feature

// All that the file holds is kept through a change, also what this class does not show.
class RepoInfo {
 public:
  RepoInfo(const sdk::Job& job, std::string_view file);
  // Of a new repository, with the branch main at `first`.
  RepoInfo(const sdk::Job& job, const CommitInfo& first);
  RepoInfo(RepoInfo&&) noexcept;
  RepoInfo& operator=(RepoInfo&&) noexcept;
  ~RepoInfo();

  Refs refs(RefKind kind) const;
  std::vector<CommitInfo> commits() const;
  std::optional<CommitInfo> find_commit(const SnapshotId& id) const;
  // Whether the commit is listed, or has expired from under one that is.
  bool has_landed(const SnapshotId& id) const;
  Config config() const;

  // The time of the newest operation in the log.
  Microseconds last_change() const;
  // Whether garbage may have been collected after the operation of that time.
  bool collected_since(Microseconds time) const;
  // Whether the change that begin_change() gave this name for is in the log.
  bool has_change(std::string_view backup) const;

  // Each throws InvalidInput if the repository's state forbids it.
  void expect_readable() const;
  void expect_writable() const;
  void expect_enabled(const Feature& feature) const;
  void expect_new_tag(std::string_view name) const;

  // Starts a change, and gives the name under which to keep a copy of the file as it was.
  std::string begin_change(Microseconds now);
  // Moves `branch` to the commit, whose parent is known. A new branch starts at that parent.
  void add_commit(const std::string& branch, const CommitInfo& commit);
  void add_tag(const std::string& name, const SnapshotId& id);
  void set_config(const Config& config);
  // Drops commits that no ref names. Their children get the nearest ancestor that stays, and the
  // logs of those in between.
  void expire(const std::set<SnapshotId>& ids);
  // Says that files which no listed commit needs are about to be removed.
  void begin_collection();
  std::string encode() const;

 private:
  template <class Event>
  void record(Event event);

  sdk::Job job_;
  std::unique_ptr<wire::RepoInfoT> info_;
  Microseconds now_ = 0;
};

}  // namespace zt::icechunk
