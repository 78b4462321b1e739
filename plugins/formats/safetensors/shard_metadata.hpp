// A model has one map of attributes, and each of its shards has metadata of its own.
#pragma once

#include "zt/sdk/job.hpp"

namespace zt::safetensors {

struct MergedMetadata {
  sdk::Value attributes;  // every key, with the value that it has first
  // For each shard, the hints that give its metadata back.
  std::vector<sdk::Value::Entries> hints;
  std::vector<std::string> disputed;  // the keys that have several values
};

MergedMetadata merge_metadata(const std::vector<sdk::Value>& shards);

// The metadata of each shard, given its map of hints or null. Without hints, every shard gets the
// short values and only the first gets the long ones, such as a tokenizer.
std::vector<sdk::Value::Entries> spread_metadata(const sdk::Value& attributes,
                                                 const std::vector<sdk::Value>& hints);

// The keys for which the shards' hints hold other values than `attributes`.
std::vector<std::string> conflicting_keys(const sdk::Value& attributes,
                                          const sdk::Value& file_hints);

}  // namespace zt::safetensors
