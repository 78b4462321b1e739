// The files in a model's folder, each with what it is for.
#pragma once

#include "convert/file_roles.hpp"
#include "convert/input.hpp"

namespace zt {

struct FolderEntry {
  std::string name{};  // a relative path; it ends in '/' for a folder that was not entered
  FileRole role = FileRole::Unknown;
  std::shared_ptr<const Store> file{};  // null if it cannot be read
  std::string remark{};                 // why not, or why the name does not give the role
};

// Sorted, and without the checkpoint's own files. A folder that stays behind is entered only if
// one of `globs` leads into it. Unsupported where the folder cannot be listed.
std::vector<FolderEntry> walk_model_folder(const Context& context, const Input& input,
                                           const Catalog& catalog,
                                           std::span<const std::string> globs);

}  // namespace zt
