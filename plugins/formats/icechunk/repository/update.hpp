// Replacing the file `repo`, on the condition that nobody else has meanwhile.
#pragma once

#include <functional>

#include "icechunk/repository/repository.hpp"

namespace zt::icechunk {

Microseconds now();

// Refuses a repository of version 1, and one whose status forbids any change.
const RepoInfo& writable_info(const Repository& repository);

// Runs `read`. A file that it misses may have gone with a commit that was pruned meanwhile, so it
// then runs again on the newer repository, if there is one.
void read_newest(Repository& repository, const std::function<void()>& read);

// False only once `info` has not landed and never can, since the file has moved on. `repository` is
// then the newer one. Where the store's answer leaves doubt, `has_landed` looks at that.
bool try_update(Repository& repository, const std::string& info,
                const std::function<bool(const RepoInfo&)>& has_landed);

// Makes the change to the newest version, again and again until it lands.
void update(Repository repository, const std::function<void(RepoInfo&)>& change);

// Refuses a name that REPO@NAME would not lead to.
void create_tag(const Repository& repository, const std::string& name, const SnapshotId& id);

}  // namespace zt::icechunk
