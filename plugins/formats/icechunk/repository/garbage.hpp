// Which of a repository's files no commit needs.
#pragma once

#include "icechunk/repository/stored_files.hpp"

namespace zt::icechunk {

// `info` lists the commits that stay, and `expired` are those just dropped from it. A file that an
// expired commit used is garbage at once, since no commit can land on such a parent. Any other is
// only after the grace period. Throws if a commit that stays lacks a file.
std::vector<sdk::FileDetails> find_garbage(const Objects& objects, const StoredFiles& stored,
                                           const RepoInfo& info,
                                           const std::set<SnapshotId>& expired);

// Each file goes before those that refer to it, so after a kill the rest is found again.
void remove_garbage(const Objects& objects, std::span<const sdk::FileDetails> garbage);

}  // namespace zt::icechunk
