#include "icechunk/repository/transaction.hpp"

#include <algorithm>
#include <array>

#include "icechunk/repository/stored_files.hpp"
#include "icechunk/repository/update.hpp"
#include "zt/sdk/host.hpp"

namespace zt::icechunk {
namespace {

// A writer that is creating the repository, or was killed at it, leaves these. It has no backups
// yet, so a folder with overwritten/ has lost its file `repo` and must not be started afresh.
bool is_from_unfinished_creation(std::string_view entry) {
  constexpr auto folders =
      std::to_array<std::string_view>({"chunks/", "manifests/", "snapshots/", "transactions/"});
  return entry.starts_with('.') || std::ranges::count(folders, entry) != 0;
}

std::optional<Repository> find_unless_empty(const Objects& objects) {
  if (auto repository = Repository::find(objects)) {
    return repository;
  }
  const std::vector<std::string> entries = objects.folder().list();
  const auto foreign = std::ranges::find_if_not(entries, is_from_unfinished_creation);
  if (foreign == entries.end()) {
    return std::nullopt;
  }
  if (auto just_created = Repository::find(objects)) {
    return just_created;
  }
  sdk::fail(ZT_ERROR_INVALID_INPUT, "the folder holds '", *foreign,
            "' and is no Icechunk repository; name a repository, or an empty or new folder");
}

void expect_valid(const CommitRequest& request) {
  if (request.branch.empty() || !is_utf8(request.branch) || !is_utf8(request.tag) ||
      !is_utf8(request.message)) {
    sdk::misuse("the branch, tag and message must be UTF-8, and the branch not empty");
  }
}

}  // namespace

Transaction::Transaction(const Objects& objects, CommitRequest request)
    : objects_(objects), request_(std::move(request)), uploads_(objects.folder()) {
  expect_valid(request_);
  repository_ = find_unless_empty(objects_);
  parent_.commit.id = first_snapshot;
  if (request_.source && !repository_) {
    sdk::fail(ZT_ERROR_CONFLICT, "the repository was removed in the meantime");
  }
  if (repository_) {
    read_newest(*repository_, [this] { choose_parent(); });
  }
}

void Transaction::choose_parent() {
  expect_allowed();
  began_ = repository_->info()->last_change();
  const Refs branches = repository_->refs(RefKind::Branch);
  branch_existed_ = branches.contains(request_.branch);
  parent_ = objects_.snapshot(branch_existed_ ? branches.at(request_.branch)
                                              : repository_->resolve("main"));
}

Nodes Transaction::source_nodes() const {
  const bool is_other = request_.source && request_.source != parent_.commit.id;
  return is_other ? objects_.snapshot(*request_.source).nodes : Nodes();
}

void Transaction::expect_allowed() const {
  const RepoInfo* info = &writable_info(*repository_);
  info->expect_enabled(feature::commit);
  if (!info->refs(RefKind::Branch).contains(request_.branch)) {
    info->expect_enabled(feature::create_branch);
  }
  if (!request_.tag.empty()) {
    info->expect_new_tag(request_.tag);
  }
  if (request_.source && !info->find_commit(*request_.source)) {
    sdk::fail(ZT_ERROR_CONFLICT, "the commit ", request_.source->text(),
              " was pruned in the meantime, so nothing was committed");
  }
}

// A collection spares the files of a writer for the grace period, by a clock that may differ.
void Transaction::expect_uploads_kept() {
  if (!repository_->info()->collected_since(began_)) {
    return;
  }
  const StoredFiles stored(objects_);
  const auto files = stored.details(uploads_.names());
  const auto is_at_risk = [&](const sdk::FileDetails& file) {
    return stored.is_older_than(file, grace_period - std::chrono::hours(1));
  };
  if (files.size() != uploads_.names().size() || std::ranges::any_of(files, is_at_risk)) {
    sdk::fail(ZT_ERROR_CONFLICT,
              "a collection of garbage has taken, or may yet take, files of this commit, so "
              "nothing was committed; run the command again");
  }
  began_ = repository_->info()->last_change();
}

void Transaction::expect_allowed(const TransactionLog& log) const {
  const auto need = [&](const Feature& feature, bool is_needed) {
    if (is_needed && repository_) {
      repository_->info()->expect_enabled(feature);
    }
  };
  const auto is_old = [&](const auto& written) {
    return !log.arrays.added.contains(written.first);
  };
  need(feature::create_new_nodes, !log.groups.added.empty() || !log.arrays.added.empty());
  need(feature::delete_nodes, !log.groups.deleted.empty() || !log.arrays.deleted.empty());
  need(feature::update_array_metadata, !log.arrays.updated.empty());
  need(feature::update_group_metadata, !log.groups.updated.empty());
  need(feature::move_node, !log.moves.empty());
  need(feature::update_chunks, std::ranges::any_of(log.chunks, is_old));
}

// If another writer is first, its files say the same, and it is their repository that is opened.
void Transaction::create_repository() {
  Snapshot first;
  first.commit = {.id = first_snapshot, .time = now(), .message = "Repository initialized"};
  const auto put = [&](std::string_view name, const std::string& file) {
    put_if_absent(objects_.job(), objects_.folder(), name, sdk::as_bytes(file));
  };
  put(file_of(first_snapshot), encode(first));
  put(log_file_of(first_snapshot), encode(first_snapshot, TransactionLog()));
  put(repo_info_file, RepoInfo(objects_.job(), first.commit).encode());
  repository_ = Repository::open(objects_);
}

SnapshotId Transaction::tip() const {
  const Refs branches = repository_->refs(RefKind::Branch);
  if (const auto found = branches.find(request_.branch); found != branches.end()) {
    return found->second;
  }
  if (branch_existed_ || !repository_->info()->find_commit(parent_.commit.id)) {
    sdk::fail(ZT_ERROR_CONFLICT, "the start of the branch '", request_.branch,
              "' was deleted in the meantime, so nothing was committed");
  }
  return parent_.commit.id;
}

void Transaction::move_to_tip(Draft& draft) {
  expect_allowed();
  expect_allowed(draft.log);
  expect_uploads_kept();
  if (const SnapshotId newest = tip(); newest != draft.snapshot.commit.parent) {
    if (!request_.allows_rebase) {
      conflict("moved the branch '" + request_.branch + "'");
    }
    repository_->info()->expect_enabled(feature::rebase);
    rebase(draft, *repository_, newest, uploads_);
  }
}

std::string Transaction::changed_info(const CommitInfo& commit, const VirtualFiles& virtual_urls,
                                      Uploads& attempt) const {
  const std::string_view before = repository_->info_file().bytes.as_text();
  RepoInfo info(objects_.job(), before);
  attempt.put(info.begin_change(now()), sdk::as_bytes(before));
  Config config = info.config();
  const auto declares = [&](const auto& file) {
    return config.declare_container(file.first, file.second);
  };
  if (std::ranges::count_if(virtual_urls, declares) != 0) {
    info.set_config(config);
  }
  info.add_commit(request_.branch, commit);
  if (!request_.tag.empty()) {
    info.add_tag(request_.tag, commit.id);
  }
  return info.encode();
}

SnapshotId Transaction::commit(Draft draft, const VirtualFiles& virtual_urls) {
  if (repository_) {
    repository_ = Repository::open(objects_);
  } else {
    create_repository();
  }
  CommitInfo& commit = draft.snapshot.commit;
  commit.message = request_.message;
  // Each attempt that fails is another writer's success, so this needs no bound and no pause.
  while (true) {
    objects_.job().check_cancelled();
    read_newest(*repository_, [&] { move_to_tip(draft); });
    commit.id = SnapshotId::random();
    commit.time = std::max(now(), repository_->info()->find_commit(*commit.parent)->time + 1);

    Uploads attempt(objects_.folder());
    attempt.put(log_file_of(commit.id), sdk::as_bytes(encode(commit.id, draft.log)));
    attempt.put(file_of(commit.id), sdk::as_bytes(encode(draft.snapshot)));
    const std::string info = changed_info(commit, virtual_urls, attempt);
    attempt.set_in_use(true);
    uploads_.set_in_use(true);
    if (try_update(*repository_, info,
                   [&](const RepoInfo& newer) { return newer.has_landed(commit.id); })) {
      break;
    }
    attempt.set_in_use(false);
    uploads_.set_in_use(false);
  }
  if (commit.parent != parent_.commit.id) {
    objects_.job().warn("another writer changed other nodes in the meantime; the commit ",
                        commit.id.text(), " holds those changes too");
  }
  return commit.id;
}

}  // namespace zt::icechunk
