// Finds the files of one model: in a folder, and from any part of a split.
#pragma once

#include "gguf/header.hpp"
#include "zt/sdk/provider.hpp"

namespace zt::gguf {

struct FileSet {
  std::string name;           // of the one file, or what a split would be called as one
  std::vector<Header> parts;  // in order; at least one
};

FileSet open_file_set(const sdk::Job& job, const sdk::Input& input);

}  // namespace zt::gguf
