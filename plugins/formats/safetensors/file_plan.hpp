// Decides which files to write, and which tensors go into each.
#pragma once

#include "common/shards.hpp"
#include "zt/sdk/sink.hpp"

namespace zt::safetensors {

struct FilePlan {
  std::vector<std::string> names{};
  common::Cuts cuts{};              // for each name
  std::vector<sdk::Value> hints{};  // for each name; null where the file is not the source's own
  std::string index{};              // its name, or empty for none
  bool restored = false;            // the cuts are the source's, so the tensors' hints apply
};

// A size limit cuts anew; else a folder gets the source's own files; else there is one file.
FilePlan plan_files(const sdk::Job& job, const sdk::Model& model, const sdk::Output& output);

}  // namespace zt::safetensors
