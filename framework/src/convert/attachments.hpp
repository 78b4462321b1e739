// A model folder's other files.
#pragma once

#include "store/folder.hpp"
#include "zt/context.hpp"

namespace zt {

// Adds the folder's files that are not the checkpoint's own to the catalog: those that match a
// glob, or without any, all but weights and optimizer state, which a warning names.
void collect_attachments(const Context& context, const Folder& folder,
                         std::span<const std::string> globs, Catalog& catalog);

// For an input that is no folder: of those that it carries, keeps the ones that match a glob.
// Without any, it keeps all.
void choose_attachments(std::span<const std::string> globs, Catalog& catalog);

}  // namespace zt
