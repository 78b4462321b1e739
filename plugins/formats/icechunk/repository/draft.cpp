#include "icechunk/repository/draft.hpp"

#include <algorithm>

#include "common/chunk_grid.hpp"
#include "zt/sdk/checked.hpp"

namespace zt::icechunk {
namespace {

constexpr std::size_t chunks_per_manifest = 50'000;

[[noreturn]] void conflict_at(const Path& path) { conflict("changed '" + path.text() + "'"); }

// `base` may have expired, and is then known by its log.
std::set<NodeId> touched_since(const Repository& repository, const SnapshotId& base,
                               const SnapshotId& tip) {
  std::vector<SnapshotId> ids;  // newest first
  for (const CommitInfo& commit : repository.ancestry({tip})) {
    ids.push_back(commit.id);
    ids.insert(ids.end(), commit.pruned_logs.rbegin(), commit.pruned_logs.rend());
  }
  const auto end = std::ranges::find(ids, base);
  if (end == ids.end()) {
    conflict("rewrote the branch's history");
  }
  std::set<NodeId> nodes;
  for (const SnapshotId& id : std::span(ids.begin(), end)) {
    nodes.merge(repository.objects().log(id).touched());
  }
  return nodes;
}

void expect_untouched(const std::set<NodeId>& ours, const Repository& repository,
                      const SnapshotId& base, const SnapshotId& tip) {
  for (const NodeId& id : touched_since(repository, base, tip)) {
    if (ours.contains(id)) {
      const bool is_listed = repository.info()->find_commit(base).has_value();
      for (const auto& [path, node] : repository.objects().snapshot(is_listed ? base : tip).nodes) {
        if (node.id == id) {
          conflict_at(path);
        }
      }
      conflict("changed a node of this commit");
    }
  }
}

// The old parent may expire, and its manifests with it, unless the tip has them too.
void expect_manifests(const Nodes& merged, const Snapshot& tip, const Uploads& uploads) {
  const std::set<std::string> own(uploads.names().begin(), uploads.names().end());
  for (const auto& [path, node] : merged) {
    for (const ManifestLink& link : node.manifests) {
      if (!tip.manifests.contains(link.id) && !own.contains(file_of(link.id))) {
        conflict_at(path);
      }
    }
  }
}

// Neither writer may have put a node under a group that the other took away.
void expect_parents(const Nodes& merged, const Nodes& ours, const Nodes& theirs) {
  const auto has_parent = [](const Nodes& nodes, const Path& path) {
    const auto parent = nodes.find(path.parent());
    return path.is_root() || (parent != nodes.end() && !parent->second.is_array);
  };
  for (const auto& [path, node] : merged) {
    if (!has_parent(merged, path) && (has_parent(ours, path) || has_parent(theirs, path))) {
      conflict_at(path.parent());
    }
  }
}

}  // namespace

Draft draft_of(const Snapshot& parent, Nodes nodes) {
  Draft draft{{{.parent = parent.commit.id}, std::move(nodes), parent.manifests}, {}, {}};
  for (const auto& [path, node] : parent.nodes) {
    draft.log.of(node.is_array).deleted.insert(node.id);
  }
  // New ids rise with the paths, so that a walk by path also walks manifests and logs in order.
  std::vector<NodeId> ids(draft.snapshot.nodes.size());
  std::ranges::generate(ids, NodeId::random);
  std::ranges::sort(ids);
  auto next_id = ids.begin();
  for (auto& [path, node] : draft.snapshot.nodes) {
    TransactionLog::NodeChanges& changes = draft.log.of(node.is_array);
    const auto before = parent.nodes.find(path);
    if (before == parent.nodes.end() || before->second.is_array != node.is_array ||
        before->second.shape != node.shape) {
      node.id = *next_id++;
      changes.added.insert(node.id);
      continue;
    }
    node.id = before->second.id;
    node.manifests = before->second.manifests;
    changes.deleted.erase(node.id);
    if (node.zarr_json != before->second.zarr_json) {
      changes.updated.insert(node.id);
    }
  }
  return draft;
}

void ManifestWriter::add(Node& array, std::span<const IndexedChunk> chunks) {
  common::Extents grid;
  for (const Dimension& dimension : array.shape) {
    grid.push_back(dimension.chunks);
  }
  array.manifests.clear();
  while (!chunks.empty()) {
    const std::uint64_t first = *sdk::element_count(grid) - chunks.size();
    const common::Box box =
        common::row_major_boxes(grid, first, std::min(chunks.size(), chunks_per_manifest)).front();
    const std::size_t count = *sdk::element_count(box.shape);
    if (count_ + count > chunks_per_manifest || content_.contains(array.id)) {
      flush();
    }
    ManifestLink link{id_, {}};
    for (std::size_t d = 0; d < grid.size(); ++d) {
      link.extents.push_back({chunks.front().index[d], chunks[count - 1].index[d] + 1});
    }
    array.manifests.push_back(std::move(link));
    content_[array.id] = chunks.first(count);
    count_ += count;
    chunks = chunks.subspan(count);
  }
}

void ManifestWriter::flush() {
  if (content_.empty()) {
    return;
  }
  const std::string file = encode(id_, content_);
  uploads_.put(file_of(id_), sdk::as_bytes(file));
  snapshot_.manifests[id_] = {file.size(), static_cast<std::uint32_t>(count_)};
  id_ = ManifestId::random();
  content_.clear();
  count_ = 0;
}

void conflict(std::string_view what) {
  sdk::fail(ZT_ERROR_CONFLICT, "another writer ", what,
            " in the meantime, so nothing was committed; run the command again to commit on top");
}

void rebase(Draft& draft, const Repository& repository, const SnapshotId& tip,
            const Uploads& uploads) {
  std::set<NodeId> ours = draft.log.touched();
  ours.insert(draft.model_nodes.begin(), draft.model_nodes.end());
  expect_untouched(ours, repository, *draft.snapshot.commit.parent, tip);
  Snapshot theirs = repository.objects().snapshot(tip);
  Nodes merged = theirs.nodes;
  std::erase_if(merged, [&](const auto& entry) { return ours.contains(entry.second.id); });
  for (const auto& [path, node] : draft.snapshot.nodes) {
    if (!ours.contains(node.id)) {
      continue;
    }
    const auto [there, is_free] = merged.emplace(path, node);
    if (!is_free) {
      // Two writers may both need one group, such as the root.
      if (node.is_array || there->second.zarr_json != node.zarr_json) {
        conflict_at(path);
      }
      draft.log.groups.added.erase(node.id);
      if (draft.model_nodes.erase(node.id) != 0) {
        draft.model_nodes.insert(there->second.id);
      }
    }
  }
  expect_parents(merged, draft.snapshot.nodes, theirs.nodes);
  expect_manifests(merged, theirs, uploads);
  draft.snapshot.nodes = std::move(merged);
  draft.snapshot.manifests.merge(theirs.manifests);
  draft.snapshot.commit.parent = tip;
}

}  // namespace zt::icechunk
