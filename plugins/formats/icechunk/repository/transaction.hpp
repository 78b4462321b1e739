// One commit to one branch, from the choice of its parent to the update of the file `repo`.
#pragma once

#include "icechunk/repository/draft.hpp"

namespace zt::icechunk {

struct CommitRequest {
  std::string branch = "main";  // a new one starts from main
  std::string message{};
  std::string tag{};  // none if empty
  // Whether the commit may take in what other writers commit to the branch meanwhile.
  bool allows_rebase = false;
  // A commit other than its parent whose files it may refer to.
  std::optional<SnapshotId> source{};
};

class Transaction {
 public:
  // Writes nothing. Refuses a folder that is neither a repository nor empty, and a request that
  // the repository does not allow.
  Transaction(const Objects& objects, CommitRequest request);

  // Null if the repository does not exist yet. The parent is empty then.
  const Repository* repository() const { return repository_ ? &*repository_ : nullptr; }
  const Snapshot& parent() const { return parent_; }
  // Of the request's source, unless that is the parent.
  Nodes source_nodes() const;
  Uploads& uploads() { return uploads_; }

  // Refuses changes that the repository's feature flags forbid. commit() does so too.
  void expect_allowed(const TransactionLog& log) const;
  // Tries until the draft lands or conflicts. `virtual_urls` are the files that it refers to.
  SnapshotId commit(Draft draft, const VirtualFiles& virtual_urls);

 private:
  void choose_parent();
  void create_repository();
  void expect_allowed() const;
  void expect_uploads_kept();
  SnapshotId tip() const;
  // Refuses a draft that cannot land on the branch as it is now.
  void move_to_tip(Draft& draft);
  std::string changed_info(const CommitInfo& commit, const VirtualFiles& virtual_urls,
                           Uploads& attempt) const;

  Objects objects_;
  CommitRequest request_;
  std::optional<Repository> repository_;
  Snapshot parent_;
  bool branch_existed_ = false;
  Microseconds began_ = 0;  // the newest operation that cannot have harmed its files
  Uploads uploads_;
};

}  // namespace zt::icechunk
