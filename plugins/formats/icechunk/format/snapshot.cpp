#include "icechunk/format/snapshot.hpp"

#include <set>

#include "icechunk/format/wire.hpp"
#include "snapshot_generated.h"
#include "zt/sdk/checked.hpp"

namespace zt::icechunk {
namespace {

using flatbuffers::FlatBufferBuilder;
using wire::id_cast;

std::vector<Dimension> decode_shape(const wire::ArrayBody& array) {
  std::vector<Dimension> shape;
  if (array.shape() != nullptr) {
    for (const wire::Dimension* dimension : *array.shape()) {
      shape.push_back({dimension->length(), dimension->chunks()});
    }
    return shape;
  }
  for (const wire::DimensionV1& dimension : wire::copy_of(*array.shape_v1())) {
    const std::uint64_t chunks =
        sdk::ceil_div(dimension.length(), std::max<std::uint64_t>(dimension.chunk_length(), 1));
    shape.push_back({dimension.length(), static_cast<std::uint32_t>(chunks)});
  }
  return shape;
}

void decode_array(const wire::ArrayBody& array, Node& node) {
  node.is_array = true;
  node.shape = decode_shape(array);
  if (array.labels() != nullptr) {
    for (const wire::Label* label : *array.labels()) {
      node.dimension_names.push_back(label->text() != nullptr ? std::optional(label->text()->str())
                                                              : std::nullopt);
    }
  }
  for (const wire::ManifestLink* link : *array.manifests()) {
    node.manifests.push_back({id_cast<ManifestId>(*link->id()), {}});
    for (const wire::Interval& interval : wire::copy_of(*link->extents())) {
      node.manifests.back().extents.push_back({interval.begin(), interval.end()});
    }
  }
}

Node decode_node(const wire::Node& stored) {
  Node node{.id = id_cast<NodeId>(*stored.id()),
            .zarr_json = std::string(wire::text_of(stored.zarr_json())),
            .reserved = std::string(wire::text_of(stored.reserved()))};
  if (const wire::ArrayBody* array = stored.body_as_ArrayBody()) {
    decode_array(*array, node);
  } else if (stored.body_as_GroupBody() == nullptr) {
    sdk::fail(ZT_ERROR_UNSUPPORTED, "the node '", stored.path()->string_view(),
              "' is neither an array nor a group");
  }
  return node;
}

std::map<ManifestId, ManifestSummary> decode_summaries(const wire::Snapshot& root) {
  std::map<ManifestId, ManifestSummary> summaries;
  for (const wire::ManifestSummaryV1& summary : wire::copy_of(*root.manifests_v1())) {
    summaries[id_cast<ManifestId>(summary.id())] = {summary.length(), summary.chunks()};
  }
  if (root.manifests() != nullptr) {
    for (const wire::ManifestSummary* summary : *root.manifests()) {
      if (summary->id() == nullptr) {
        sdk::fail(ZT_ERROR_MALFORMED, "it lists a manifest with no id");
      }
      summaries[id_cast<ManifestId>(*summary->id())] = {summary->length(), summary->chunks()};
    }
  }
  return summaries;
}

auto add_link(FlatBufferBuilder& builder, const ManifestLink& link) {
  std::vector<wire::Interval> extents;
  extents.reserve(link.extents.size());
  for (const IndexRange& range : link.extents) {
    extents.emplace_back(range.begin, range.end);
  }
  const auto id = id_cast<wire::Id12>(link.id);
  return wire::CreateManifestLinkDirect(builder, &id, &extents);
}

auto add_array(FlatBufferBuilder& builder, const Node& node) {
  const auto shape_v1 = builder.CreateVectorOfStructs(std::vector<wire::DimensionV1>());
  const auto labels = wire::add_each(builder, node.dimension_names, [&](const auto& name) {
    return wire::CreateLabel(builder, name ? builder.CreateString(*name) : 0);
  });
  const auto links = wire::add_each(builder, node.manifests,
                                    [&](const auto& link) { return add_link(builder, link); });
  const auto shape = wire::add_each(builder, node.shape, [&](const Dimension& dimension) {
    return wire::CreateDimension(builder, dimension.length, dimension.chunks);
  });
  return wire::CreateArrayBody(builder, shape_v1, node.dimension_names.empty() ? 0 : labels, links,
                               shape);
}

auto add_node(FlatBufferBuilder& builder, const Path& path, const Node& node) {
  const auto id = id_cast<wire::Id8>(node.id);
  const auto name = builder.CreateString(path.text());
  const auto json = wire::add_bytes(builder, node.zarr_json);
  const auto body =
      node.is_array ? add_array(builder, node).Union() : wire::CreateGroupBody(builder).Union();
  return wire::CreateNode(builder, &id, name, json,
                          node.is_array ? wire::Body::ArrayBody : wire::Body::GroupBody, body,
                          node.reserved.empty() ? 0 : wire::add_bytes(builder, node.reserved));
}

auto add_summaries(FlatBufferBuilder& builder, const Snapshot& snapshot) {
  std::set<ManifestId> linked;
  for (const auto& [path, node] : snapshot.nodes) {
    for (const ManifestLink& link : node.manifests) {
      if (!snapshot.manifests.contains(link.id)) {
        sdk::fail(ZT_ERROR_MALFORMED, "the array '", path.text(), "' uses ", file_of(link.id),
                  ", which its snapshot does not list");
      }
      linked.insert(link.id);
    }
  }
  return wire::add_each(builder, linked, [&](const ManifestId& manifest) {
    const auto id = id_cast<wire::Id12>(manifest);
    const ManifestSummary& summary = snapshot.manifests.at(manifest);
    return wire::CreateManifestSummary(builder, &id, summary.length, summary.chunks);
  });
}

}  // namespace

Snapshot decode_snapshot(const sdk::Job& job, std::string_view file, const SnapshotId& id) {
  const Payload payload = unwrap(job, file, FileType::Snapshot);
  const auto& root = wire::verified<wire::Snapshot>(job, payload);
  wire::expect_id(*root.id(), id);
  Snapshot snapshot{{.id = id, .time = root.time(), .message = root.message()->str()},
                    {},
                    decode_summaries(root)};
  if (root.parent_v1() != nullptr) {
    snapshot.commit.parent = id_cast<SnapshotId>(*root.parent_v1());
  }
  std::set<NodeId> ids;
  for (const wire::Node* stored : *root.nodes()) {
    const auto [at, is_new] =
        snapshot.nodes.emplace(Path(stored->path()->str()), decode_node(*stored));
    if (!is_new || !ids.insert(at->second.id).second) {
      sdk::fail(ZT_ERROR_MALFORMED, "the node '", at->first.text(),
                "' has the path or the id of another");
    }
  }
  return snapshot;
}

std::string encode(const Snapshot& snapshot) {
  // A guess from above, since a builder that grows holds its bytes twice.
  std::size_t size = 1024;
  for (const auto& [path, node] : snapshot.nodes) {
    size += path.text().size() + node.zarr_json.size() + 256;
  }
  FlatBufferBuilder builder(size);
  const auto id = id_cast<wire::Id12>(snapshot.commit.id);
  const auto nodes = wire::add_each(builder, snapshot.nodes, [&](const auto& entry) {
    return add_node(builder, entry.first, entry.second);
  });
  const auto message = builder.CreateString(snapshot.commit.message);
  const auto properties = builder.CreateVector(std::vector<flatbuffers::Offset<wire::Property>>());
  const auto manifests_v1 = builder.CreateVectorOfStructs(std::vector<wire::ManifestSummaryV1>());
  const auto manifests = add_summaries(builder, snapshot);
  return wire::finish(builder,
                      wire::CreateSnapshot(builder, &id, nullptr, nodes, snapshot.commit.time,
                                           message, properties, manifests_v1, manifests),
                      FileType::Snapshot);
}

}  // namespace zt::icechunk
