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

// Whether the name is that of a file cut into raw pieces, such as m.gguf.part1of2.
bool is_piece_name(std::string_view name);
// If `error` comes of reading such a piece, fails with the advice to join them instead.
void explain_piece(std::string_view name, const sdk::Error& error);

}  // namespace zt::gguf
