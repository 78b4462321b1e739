#include "icechunk/format/repo_info.hpp"

#include <algorithm>

#include "icechunk/format/wire.hpp"
#include "repo_info_generated.h"

namespace zt::icechunk {
namespace {

using wire::id_cast;
using RefList = std::vector<std::unique_ptr<wire::RefT>>;

constexpr const char* backup_folder = "overwritten/";

SnapshotId id_of(const std::unique_ptr<wire::CommitT>& commit) {
  return id_cast<SnapshotId>(*commit->id);
}

std::unique_ptr<wire::Id12> stored(const SnapshotId& id) {
  return std::make_unique<wire::Id12>(id_cast<wire::Id12>(id));
}

// Where the commit is, or would be.
std::size_t position_of(const wire::RepoInfoT& info, const SnapshotId& id) {
  return std::ranges::lower_bound(info.commits, id, {}, id_of) - info.commits.begin();
}

CommitInfo commit_at(const wire::RepoInfoT& info, std::size_t position) {
  const auto& entry = info.commits[position];
  CommitInfo commit{.id = id_of(entry), .time = entry->time, .message = entry->message};
  if (entry->parent >= 0) {
    commit.parent = id_of(info.commits[entry->parent]);
  }
  for (const wire::Id12& id : entry->pruned_logs) {
    commit.pruned_logs.push_back(id_cast<SnapshotId>(id));
  }
  return commit;
}

void validate(const wire::RepoInfoT& info) {
  const std::size_t count = info.commits.size();
  const auto dangles = [&](const auto& ref) { return ref->position >= count; };
  const auto is_orphan = [&](const auto& commit) {
    return std::cmp_greater_equal(commit->parent, count);
  };
  if (std::ranges::any_of(info.branches, dangles) || std::ranges::any_of(info.tags, dangles) ||
      std::ranges::any_of(info.commits, is_orphan)) {
    sdk::fail(ZT_ERROR_MALFORMED, "it refers to a snapshot that it does not list");
  }
  if (std::ranges::adjacent_find(info.commits, std::greater_equal(), id_of) != info.commits.end()) {
    sdk::fail(ZT_ERROR_MALFORMED, "its snapshots are out of order or repeated");
  }
}

// Keeps the list sorted, and the positions that point into it true.
void insert_commit(wire::RepoInfoT& info, const CommitInfo& commit) {
  const std::size_t position = position_of(info, commit.id);
  const auto shift = [&](auto& index) { index += std::cmp_greater_equal(index, position) ? 1 : 0; };
  auto entry = std::make_unique<wire::CommitT>();
  entry->id = stored(commit.id);
  entry->parent = commit.parent ? static_cast<std::int32_t>(position_of(info, *commit.parent)) : -1;
  entry->time = commit.time;
  entry->message = commit.message;
  info.commits.insert(info.commits.begin() + static_cast<std::ptrdiff_t>(position),
                      std::move(entry));
  std::ranges::for_each(info.commits, shift, &wire::CommitT::parent);
  std::ranges::for_each(info.branches, shift, &wire::RefT::position);
  std::ranges::for_each(info.tags, shift, &wire::RefT::position);
}

// Gives a commit the nearest ancestor that stays as its parent.
void skip_expired_ancestors(const wire::RepoInfoT& info, wire::CommitT& commit,
                            const std::vector<bool>& stays) {
  std::vector<const wire::CommitT*> skipped;
  while (commit.parent >= 0 && !stays[commit.parent]) {
    if (skipped.size() == stays.size()) {
      sdk::fail(ZT_ERROR_MALFORMED, "one of its snapshots is its own ancestor");
    }
    commit.parent = skipped.emplace_back(info.commits[commit.parent].get())->parent;
  }
  std::vector<wire::Id12> logs;
  for (auto each = skipped.rbegin(); each != skipped.rend(); ++each) {
    logs.insert(logs.end(), (*each)->pruned_logs.begin(), (*each)->pruned_logs.end());
    logs.push_back(*(*each)->id);
  }
  commit.pruned_logs.insert(commit.pruned_logs.begin(), logs.begin(), logs.end());
}

// Nothing that stays may point to a commit that does not.
void erase_commits(wire::RepoInfoT& info, const std::vector<bool>& stays) {
  std::vector<std::int32_t> positions(stays.size());
  std::int32_t count = 0;
  for (std::size_t i = 0; i < stays.size(); ++i) {
    positions[i] = count;
    if (stays[i]) {
      std::swap(info.commits[count++], info.commits[i]);
    }
  }
  info.commits.resize(count);
  for (const auto& commit : info.commits) {
    commit->parent = commit->parent < 0 ? -1 : positions[commit->parent];
  }
  for (const RefList* refs : {&info.branches, &info.tags}) {
    for (const auto& ref : *refs) {
      ref->position = positions[ref->position];
    }
  }
}

// Says whether the name is new.
bool set_ref(RefList& refs, const std::string& name, std::size_t position) {
  auto at = std::ranges::find_if(refs, [&](const auto& ref) { return ref->name >= name; });
  const bool is_new = at == refs.end() || (*at)->name != name;
  if (is_new) {
    at = refs.insert(at, std::make_unique<wire::RefT>());
  }
  (*at)->name = name;
  (*at)->position = static_cast<std::uint32_t>(position);
  return is_new;
}

template <class Event>
Event named(const std::string& name) {
  Event event;
  event.name = name;
  return event;
}

[[noreturn]] void refuse(const wire::StatusT& status, std::string_view state) {
  sdk::fail(ZT_ERROR_INVALID_INPUT, "the repository is marked ", state,
            status.reason.empty() ? "" : ": ", status.reason);
}

}  // namespace

// The log is newest first, and its times must rise strictly whatever the clock says.
template <class Event>
void RepoInfo::record(Event event) {
  auto& log = info_->operations;
  auto operation = std::make_unique<wire::OperationT>();
  operation->event.Set(std::move(event));
  operation->time = log.empty() ? now_ : std::max(now_, log.front()->time + 1);
  log.insert(log.begin(), std::move(operation));

  // The rest of a full log is in the first backup that starts with it.
  for (std::size_t i = std::max<std::uint64_t>(config().operations_per_file(), 1); i < log.size();
       ++i) {
    if (!log[i]->backup.empty()) {
      info_->older_operations = log[i]->backup;
      log.resize(i);
    }
  }
}

RepoInfo::RepoInfo(const sdk::Job& job, std::string_view file) : job_(job) {
  const Payload payload = unwrap(job, file, FileType::RepoInfo);
  info_.reset(wire::verified<wire::RepoInfo>(job, payload).UnPack());
  validate(*info_);
}

RepoInfo::RepoInfo(const sdk::Job& job, const CommitInfo& first)
    : job_(job), info_(std::make_unique<wire::RepoInfoT>()), now_(first.time) {
  info_->version = spec_version;
  info_->status = std::make_unique<wire::StatusT>();
  info_->status->time = first.time;
  insert_commit(*info_, first);
  set_ref(info_->branches, "main", 0);
  record(wire::InitializedT());
}

RepoInfo::RepoInfo(RepoInfo&&) noexcept = default;
RepoInfo& RepoInfo::operator=(RepoInfo&&) noexcept = default;
RepoInfo::~RepoInfo() = default;

Refs RepoInfo::refs(RefKind kind) const {
  Refs result;
  for (const auto& ref : kind == RefKind::Branch ? info_->branches : info_->tags) {
    result.emplace(ref->name, id_of(info_->commits[ref->position]));
  }
  return result;
}

std::vector<CommitInfo> RepoInfo::commits() const {
  std::vector<CommitInfo> result(info_->commits.size());
  for (std::size_t i = 0; i < result.size(); ++i) {
    result[i] = commit_at(*info_, i);
  }
  return result;
}

std::optional<CommitInfo> RepoInfo::find_commit(const SnapshotId& id) const {
  const std::size_t position = position_of(*info_, id);
  if (position == info_->commits.size() || id_of(info_->commits[position]) != id) {
    return std::nullopt;
  }
  return commit_at(*info_, position);
}

bool RepoInfo::has_landed(const SnapshotId& id) const {
  const auto is_it = [&](const wire::Id12& other) { return id_cast<SnapshotId>(other) == id; };
  return std::ranges::any_of(info_->commits, [&](const auto& commit) {
    return is_it(*commit->id) || std::ranges::any_of(commit->pruned_logs, is_it);
  });
}

Config RepoInfo::config() const { return {job_, info_->config}; }

Microseconds RepoInfo::last_change() const {
  return info_->operations.empty() ? 0 : info_->operations.front()->time;
}

bool RepoInfo::collected_since(Microseconds time) const {
  for (const auto& operation : info_->operations) {
    if (operation->time <= time) {
      return false;
    }
    if (operation->event.type == wire::Event::Collected) {
      return true;
    }
  }
  return !info_->older_operations.empty();
}

bool RepoInfo::has_change(std::string_view backup) const {
  const auto is_it = [&](const std::string& name) { return backup == backup_folder + name; };
  return is_it(info_->older_operations) ||
         std::ranges::any_of(info_->operations, is_it, &wire::OperationT::backup);
}

void RepoInfo::expect_readable() const {
  if (info_->status->availability == wire::Availability::Offline) {
    refuse(*info_->status, "offline");
  }
}

void RepoInfo::expect_writable() const {
  expect_readable();
  if (info_->status->availability != wire::Availability::Online) {
    refuse(*info_->status, "read-only");
  }
  const auto is_unknown = [](const auto& operation) { return operation->event.value == nullptr; };
  if (std::ranges::any_of(info_->operations, is_unknown)) {
    sdk::fail(ZT_ERROR_UNSUPPORTED,
              "a newer Icechunk has logged an operation here that a commit could not keep");
  }
}

void RepoInfo::expect_enabled(const Feature& feature) const {
  if (std::ranges::count(info_->disabled_flags, feature.id) != 0) {
    sdk::fail(ZT_ERROR_INVALID_INPUT, "this needs the feature flag '", feature.name,
              "', which the repository has switched off");
  }
}

void RepoInfo::expect_new_tag(std::string_view name) const {
  expect_enabled(feature::create_tag);
  if (refs(RefKind::Tag).contains(name) || std::ranges::count(info_->deleted_tags, name) != 0) {
    sdk::fail(ZT_ERROR_CONFLICT, "the tag '", name,
              "' exists or once did, and a tag never moves; choose another name");
  }
}

std::string RepoInfo::begin_change(Microseconds now) {
  // Names count down to the year 3000, so that a listing starts with the newest.
  constexpr std::uint64_t year_3000_in_milliseconds = 32'503'680'000'000;
  const std::string backup = sdk::concat(
      repo_info_file, ".", year_3000_in_milliseconds - (now / 1000), ".", ChunkId::random().text());
  if (!info_->operations.empty()) {
    info_->operations.front()->backup = backup;
  }
  now_ = now;
  return backup_folder + backup;
}

void RepoInfo::add_commit(const std::string& branch, const CommitInfo& commit) {
  insert_commit(*info_, commit);
  if (set_ref(info_->branches, branch, position_of(*info_, commit.id))) {
    record(named<wire::BranchCreatedT>(branch));
  }
  wire::CommittedT event;
  event.branch = branch;
  event.id = stored(commit.id);
  record(std::move(event));
}

void RepoInfo::add_tag(const std::string& name, const SnapshotId& id) {
  expect_new_tag(name);
  set_ref(info_->tags, name, position_of(*info_, id));
  record(named<wire::TagCreatedT>(name));
}

void RepoInfo::set_config(const Config& config) {
  expect_enabled(feature::update_config);
  info_->config = config.encode();
  record(wire::ConfigChangedT());
}

void RepoInfo::expire(const std::set<SnapshotId>& ids) {
  expect_enabled(feature::expiration);
  std::vector<bool> stays;
  for (const auto& commit : info_->commits) {
    stays.push_back(!ids.contains(id_of(commit)));
  }
  for (std::size_t i = 0; i < stays.size(); ++i) {
    if (stays[i]) {
      skip_expired_ancestors(*info_, *info_->commits[i], stays);
    }
  }
  erase_commits(*info_, stays);
  record(wire::ExpiredT());
}

void RepoInfo::begin_collection() {
  expect_enabled(feature::garbage_collection);
  record(wire::CollectedT());
}

std::string RepoInfo::encode() const {
  flatbuffers::FlatBufferBuilder builder;
  return wire::finish(builder, wire::RepoInfo::Pack(builder, info_.get()), FileType::RepoInfo);
}

}  // namespace zt::icechunk
