#include "icechunk/format/transaction_log.hpp"

#include "icechunk/format/wire.hpp"
#include "transaction_log_generated.h"

namespace zt::icechunk {
namespace {

using flatbuffers::FlatBufferBuilder;
using wire::id_cast;

std::set<NodeId> decode_ids(const flatbuffers::Vector<const wire::Id8*>* stored) {
  std::set<NodeId> ids;
  for (const wire::Id8* id : *stored) {
    ids.insert(id_cast<NodeId>(*id));
  }
  return ids;
}

Move decode_move(const wire::Move& move) {
  if (move.from() == nullptr || move.to() == nullptr || move.node() == nullptr) {
    sdk::fail(ZT_ERROR_MALFORMED, "a move lacks its node or one of its paths");
  }
  return {id_cast<NodeId>(*move.node()), Path(move.from()->str()), Path(move.to()->str()),
          move.is_array() != 0};
}

auto add_ids(FlatBufferBuilder& builder, const std::set<NodeId>& ids) {
  std::vector<wire::Id8> stored;
  stored.reserve(ids.size());
  for (const NodeId& id : ids) {
    stored.push_back(id_cast<wire::Id8>(id));
  }
  return builder.CreateVectorOfStructs(stored);
}

auto add_written(FlatBufferBuilder& builder, const NodeId& array,
                 const std::vector<ChunkIndex>& indices) {
  const auto node = id_cast<wire::Id8>(array);
  const auto positions = wire::add_each(builder, indices, [&](const ChunkIndex& index) {
    return wire::CreatePositionDirect(builder, &index);
  });
  return wire::CreateWrittenChunks(builder, &node, positions);
}

auto add_move(FlatBufferBuilder& builder, const Move& move) {
  const auto node = id_cast<wire::Id8>(move.node);
  const auto from = builder.CreateString(move.from.text());
  const auto to = builder.CreateString(move.to.text());
  return wire::CreateMove(builder, from, to, &node, move.is_array ? 1 : 0);
}

}  // namespace

std::set<NodeId> TransactionLog::touched() const {
  std::set<NodeId> nodes;
  for (const NodeChanges* changes : {&groups, &arrays}) {
    for (const auto* ids : {&changes->added, &changes->deleted, &changes->updated}) {
      nodes.insert(ids->begin(), ids->end());
    }
  }
  for (const auto& [array, indices] : chunks) {
    nodes.insert(array);
  }
  for (const Move& move : moves) {
    nodes.insert(move.node);
  }
  return nodes;
}

TransactionLog decode_transaction_log(const sdk::Job& job, std::string_view file) {
  const Payload payload = unwrap(job, file, FileType::TransactionLog);
  const auto& root = wire::verified<wire::TransactionLog>(job, payload);
  TransactionLog log;
  log.groups = {decode_ids(root.new_groups()), decode_ids(root.deleted_groups()),
                decode_ids(root.updated_groups())};
  log.arrays = {decode_ids(root.new_arrays()), decode_ids(root.deleted_arrays()),
                decode_ids(root.updated_arrays())};
  for (const wire::WrittenChunks* written : *root.written()) {
    auto& indices = log.chunks[id_cast<NodeId>(*written->node())];
    for (const wire::Position* position : *written->positions()) {
      indices.emplace_back(position->index()->begin(), position->index()->end());
    }
  }
  if (root.moves() != nullptr) {
    for (const wire::Move* move : *root.moves()) {
      log.moves.push_back(decode_move(*move));
    }
  }
  return log;
}

std::string encode(const SnapshotId& id, const TransactionLog& log) {
  FlatBufferBuilder builder;
  const auto stored_id = id_cast<wire::Id12>(id);
  const auto written = wire::add_each(builder, log.chunks, [&](const auto& entry) {
    return add_written(builder, entry.first, entry.second);
  });
  const auto moves =
      wire::add_each(builder, log.moves, [&](const Move& move) { return add_move(builder, move); });
  const auto root = wire::CreateTransactionLog(
      builder, &stored_id, add_ids(builder, log.groups.added), add_ids(builder, log.arrays.added),
      add_ids(builder, log.groups.deleted), add_ids(builder, log.arrays.deleted),
      add_ids(builder, log.arrays.updated), add_ids(builder, log.groups.updated), written, moves);
  return wire::finish(builder, root, FileType::TransactionLog);
}

}  // namespace zt::icechunk
