// Which of a model folder's other files travel with it. docs/folders.md has the rules.
#pragma once

#include "convert/input.hpp"

namespace zt {

// Adds each file of the input's folder that is not the checkpoint's own to the catalog: as an
// attachment if it is the model's or one of `globs` chooses it, and else among its other files.
void collect_attachments(const Context& context, const Input& input,
                         std::span<const std::string> globs, Catalog& catalog);

// For an input that is no folder: of those that it carries, keeps the ones that match a glob.
// Without any, it keeps all.
void choose_attachments(std::span<const std::string> globs, Catalog& catalog);

// The loss of those files; nothing if there is none.
std::optional<Loss> loss_of_files(std::span<const OtherFile> files, bool needs_consent);

}  // namespace zt
