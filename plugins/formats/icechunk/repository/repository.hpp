// A repository as it was when it was opened, under either version of the specification.
#pragma once

#include "icechunk/format/repo_info.hpp"
#include "icechunk/format/transaction_log.hpp"
#include "zt/sdk/file.hpp"

namespace zt::icechunk {

// Version 1 has this file where version 2 has `repo`.
inline constexpr std::string_view main_branch_file = "refs/branch.main/ref.json";

// Runs `decode`, and says which file its errors are about.
template <class Decode>
auto with_file_context(std::string_view name, Decode decode) {
  try {
    return decode();
  } catch (sdk::Error& error) {
    error.cause = sdk::concat(name, ": ", error.cause);
    throw;
  }
}

// The files that never change. Cheap to copy. One that is missing is NotFound.
class Objects {
 public:
  Objects(const sdk::Job& job, const sdk::Folder& folder) : job_(job), folder_(folder) {}

  const sdk::Job& job() const { return job_; }
  const sdk::Folder& folder() const { return folder_; }

  Snapshot snapshot(const SnapshotId& id) const;
  Manifest manifest(const ManifestId& id) const;
  TransactionLog log(const SnapshotId& id) const;

 private:
  template <class Decode>
  auto load(const std::string& name, Decode decode) const;

  sdk::Job job_;
  sdk::Folder folder_;
};

class Repository {
 public:
  // Nothing if the folder holds no repository.
  static std::optional<Repository> find(const Objects& objects);
  static Repository open(const Objects& objects);

  const Objects& objects() const { return objects_; }
  // Null under version 1.
  const RepoInfo* info() const { return info_.get(); }
  // The file that info() was read from.
  const sdk::Folder::Content& info_file() const { return info_file_; }
  Config config() const;

  Refs refs(RefKind kind) const;
  // A branch, a tag or a snapshot's id. "branch:" or "tag:" in front says which.
  SnapshotId resolve(std::string_view ref) const;
  // The commits from `tips` back to the first, each before its parent if there is one tip.
  std::vector<CommitInfo> ancestry(const std::vector<SnapshotId>& tips) const;

 private:
  explicit Repository(const Objects& objects) : objects_(objects) {}
  std::optional<SnapshotId> find_ref(RefKind kind, std::string_view name) const;

  Objects objects_;
  sdk::Folder::Content info_file_;
  std::shared_ptr<const RepoInfo> info_;
};

}  // namespace zt::icechunk
