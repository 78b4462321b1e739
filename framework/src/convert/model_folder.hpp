// The other files in a model's folder, and which travel with it. docs/folders.md has the rules.
#pragma once

#include "convert/input.hpp"

namespace zt {

inline bool is_models(zt_file_role role) {
  return role == ZT_ROLE_CONFIG || role == ZT_ROLE_LOADED || role == ZT_ROLE_OWN;
}

inline bool is_weights(zt_file_role role) {
  return role == ZT_ROLE_WEIGHTS || role == ZT_ROLE_COPY;
}

// As zt_runtime.classify_files, of all runtimes, and then by the formats' extensions.
std::vector<zt_file_role> file_roles(const Context& context,
                                     const std::shared_ptr<const Folder>& folder,
                                     std::string_view root, std::span<const std::string> names);

struct FolderEntry {
  std::string name{};  // a relative path; it ends in '/' for a folder that was not entered
  zt_file_role role = ZT_ROLE_UNKNOWN;
  std::shared_ptr<const Store> file{};  // null if it cannot be read
  std::string remark{};                 // why not, or why the name does not give the role
};

// Sorted, and without the checkpoint's own files. A folder that stays behind is entered only if
// one of `globs` leads into it. Unsupported where the folder cannot be listed.
std::vector<FolderEntry> walk_model_folder(const Context& context, const Input& input,
                                           const Catalog& catalog,
                                           std::span<const std::string> globs);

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
