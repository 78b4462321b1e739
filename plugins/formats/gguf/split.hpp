// Decides which files to write, and the keys and tensors of each.
#pragma once

#include "zt/sdk/sink.hpp"

namespace zt::gguf {

struct PlannedFile {
  std::string name{};
  sdk::Value::Entries keys{};
  std::vector<std::size_t> tensors{};  // positions in the model
  bool unpadded = false;
};

// A size limit cuts anew; else a folder gets the source's own parts; else there is one file.
// `keys` are the model's, with their types.
std::vector<PlannedFile> plan_files(const sdk::Model& model, const sdk::Output& output,
                                    sdk::Value::Entries keys);

// The alignment that a file with these keys has.
std::uint64_t alignment_in(const sdk::Value::Entries& keys);

}  // namespace zt::gguf
