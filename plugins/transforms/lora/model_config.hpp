// The base model's config.json, which says whether embeddings are tied and how many rows they have.
#pragma once

#include "zt/sdk/source.hpp"

namespace zt::lora {

// A key lies at the top, or in the text_config of a model that has several towers.
class ModelConfig {
 public:
  ModelConfig(const sdk::Job& job, const sdk::Source& model);

  bool exists() const { return config_.is_map(); }
  // Null if there is no such key, or no config.
  sdk::Value operator[](std::string_view key) const;

  // Changes the key wherever it is, or else adds it. Without a config it warns.
  void set(const sdk::Edit& edit, const std::string& key, const sdk::Value& value);

 private:
  sdk::Job job_;
  sdk::Value config_;
};

}  // namespace zt::lora
