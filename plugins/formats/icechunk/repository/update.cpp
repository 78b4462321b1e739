#include "icechunk/repository/update.hpp"

#include <chrono>

#include "common/backoff.hpp"
#include "icechunk/repository/uploads.hpp"

namespace zt::icechunk {

Microseconds now() {
  const auto time = std::chrono::system_clock::now().time_since_epoch();
  return std::chrono::duration_cast<std::chrono::microseconds>(time).count();
}

const RepoInfo& writable_info(const Repository& repository) {
  if (repository.info() == nullptr) {
    sdk::fail(ZT_ERROR_UNSUPPORTED,
              "the repository has version 1 of the format, and changes need version 2; upgrade it "
              "with icechunk.upgrade_icechunk_repository(), or write to a new folder");
  }
  repository.info()->expect_writable();
  return *repository.info();
}

void read_newest(Repository& repository, const std::function<void()>& read) {
  while (true) {
    try {
      read();
      return;
    } catch (const sdk::Error& error) {
      if (error.kind != ZT_ERROR_NOT_FOUND) {
        throw;
      }
      const Repository older = std::exchange(repository, Repository::open(repository.objects()));
      if (repository.info_file().version == older.info_file().version) {
        throw;
      }
    }
  }
}

// A store that repeats a request may report a conflict with our own update, so that is looked into
// too.
bool try_update(Repository& repository, const std::string& info,
                const std::function<bool(const RepoInfo&)>& has_landed) {
  common::Backoff backoff;
  const Objects objects = repository.objects();
  const std::string version = repository.info_file().version;
  do {
    if (objects.folder().put(repo_info_file, sdk::as_bytes(info), ZT_PUT_IF_VERSION, version) ==
        ZT_PUT_DONE) {
      return true;
    }
    repository = Repository::open(objects);
    if (repository.info() == nullptr || repository.info_file().version != version) {
      return repository.info() != nullptr && has_landed(*repository.info());
    }
  } while (backoff.pause_for_retry(objects.job()));
  sdk::fail(ZT_ERROR_IO,
            "the store did not confirm the change; `ztconvert log` shows whether it landed");
}

// Each attempt that fails is another writer's success, so this needs no bound and no pause.
void update(Repository repository, const std::function<void(RepoInfo&)>& change) {
  const Objects objects = repository.objects();
  for (bool landed = false; !landed;) {
    objects.job().check_cancelled();
    writable_info(repository);
    const std::string_view before = repository.info_file().bytes.as_text();
    RepoInfo info(objects.job(), before);
    const std::string backup = info.begin_change(now());
    change(info);
    Uploads attempt(objects.folder());
    attempt.put(backup, sdk::as_bytes(before));
    attempt.set_in_use(true);
    landed = try_update(repository, info.encode(),
                        [&](const RepoInfo& newer) { return newer.has_change(backup); });
    attempt.set_in_use(landed);
  }
}

void create_tag(const Repository& repository, const std::string& name, const SnapshotId& id) {
  if (name.empty() || !is_utf8(name) || name.ends_with('/')) {
    sdk::misuse("a tag's name must be UTF-8, and not be empty or end in '/'");
  }
  update(repository, [&](RepoInfo& info) {
    if (!info.find_commit(id)) {
      sdk::fail(ZT_ERROR_CONFLICT, "the commit ", id.text(), " was pruned in the meantime");
    }
    const auto as_id = SnapshotId::parse(name);
    if (info.refs(RefKind::Branch).contains(name) || (as_id && info.find_commit(*as_id))) {
      sdk::fail(ZT_ERROR_INVALID_INPUT, "'", name,
                "' names a branch or a snapshot already; say REPO@", name,
                " to choose that one, and give the tag another name");
    }
    info.add_tag(name, id);
  });
}

}  // namespace zt::icechunk
