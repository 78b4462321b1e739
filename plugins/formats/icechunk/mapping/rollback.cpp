#include "icechunk/mapping/rollback.hpp"

#include "icechunk/mapping/digest.hpp"
#include "icechunk/mapping/document.hpp"
#include "icechunk/repository/chunk_store.hpp"

namespace zt::icechunk {
namespace {

// A digest counts as part of the chunks.
std::string metadata_of(const sdk::Job& job, const Node& node) {
  std::string json = node.zarr_json;
  for (const auto& [key, value] : digest_entries(parse_document_leniently(job, json).record)) {
    const std::string text = document_text(value);
    if (const std::size_t at = json.rfind(text); at != std::string::npos) {
      json.erase(at, text.size());
    }
  }
  return json;
}

std::vector<ChunkIndex> changed_chunks(const std::shared_ptr<ChunkStore>& store, const Node& before,
                                       const Node& after) {
  if (before.manifests == after.manifests) {
    return {};
  }
  std::set<ChunkIndex> written;
  for (const Node* node : {&before, &after}) {
    for (const ManifestLink& link : node->manifests) {
      for (ChunkIndex& index : store->manifest(link.id)->indices(node->id)) {
        written.insert(std::move(index));
      }
    }
  }
  const ArrayChunks old_chunks(store, before);
  const ArrayChunks new_chunks(store, after);
  std::erase_if(written, [&](auto& at) { return old_chunks.find(at) == new_chunks.find(at); });
  return {written.begin(), written.end()};
}

}  // namespace

Draft draft_of_rollback(const Repository& repository, const Snapshot& parent, Snapshot earlier) {
  const sdk::Job& job = repository.objects().job();
  const auto store = std::make_shared<ChunkStore>(repository, false);
  std::map<NodeId, const Nodes::value_type*> old_nodes;
  for (const auto& entry : parent.nodes) {
    old_nodes.emplace(entry.second.id, &entry);
  }
  earlier.commit = {.parent = parent.commit.id};
  Draft draft{std::move(earlier), {}, {}};
  TransactionLog& log = draft.log;
  const Node unwritten;
  for (const auto& [path, node] : draft.snapshot.nodes) {
    job.check_cancelled();
    const auto old = old_nodes.extract(node.id);
    const Node& before = old ? old.mapped()->second : unwritten;
    if (!old) {
      log.of(node.is_array).added.insert(node.id);
    } else if (before.zarr_json != node.zarr_json &&
               metadata_of(job, before) != metadata_of(job, node)) {
      log.of(node.is_array).updated.insert(node.id);
    }
    if (old && old.mapped()->first != path) {
      log.moves.push_back({node.id, old.mapped()->first, path, node.is_array});
    }
    if (std::vector<ChunkIndex> changed = changed_chunks(store, before, node); !changed.empty()) {
      log.chunks[node.id] = std::move(changed);
    }
  }
  for (const auto& [id, entry] : old_nodes) {
    log.of(entry->second.is_array).deleted.insert(id);
  }
  return draft;
}

std::string dropped_by_rollback(const sdk::Job& job, const Nodes& parent, const Nodes& earlier) {
  std::set<NodeId> ids;
  for (const auto& [path, node] : earlier) {
    ids.insert(node.id);
  }
  std::vector<std::string> paths;
  for (const auto& [path, node] : parent) {
    if (!ids.contains(node.id) && !earlier.contains(path) &&
        !parse_document_leniently(job, node.zarr_json).is_ours()) {
      paths.push_back(path.text());
    }
  }
  return paths.empty() ? ""
                       : sdk::concat("the branch's ", sdk::quoted_list(paths, 10),
                                     ", which ztconvert did not write");
}

}  // namespace zt::icechunk
