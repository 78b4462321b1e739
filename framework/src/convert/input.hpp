// What the user named, as a folder and perhaps a file in it: its format, and which of the other
// files in a model's folder travel with it. docs/folders.md has the rules for those.
#pragma once

#include <map>

#include "base/fail.hpp"
#include "bridge/registry.hpp"
#include "zt/format.hpp"

namespace zt {

// Removes every store's options, SCHEME.NAME, and gives them.
Options take_store_options(const Context& context, Options& options);

// A path or a URL. `sync` is for a local folder's put(), and `access` as in open_url_with.
ResolvedPath resolve_path(const Context& context, std::string_view path, Options store_options,
                          bool sync = true, std::string_view access = {});

struct Input {
  std::string path{};  // as the user gave it
  std::shared_ptr<const Folder> folder{};
  std::string name{};                     // empty for a folder
  std::shared_ptr<const Store> file{};    // null for a folder
  Options store_options{};                // for the URLs that the checkpoint names
  bool nested = false;                    // it lies in a container
  std::vector<std::string> subfolders{};  // as zt_checkpoint.subfolders
};

// Takes every store's options out of `options`, and adds `ref` for REPOSITORY@REF.
Input find_input(const Context& context, std::string_view path, Options& options);
// A file or subfolder of the input's folder.
Input member_input(const Context& context, const Input& outer, std::string_view name);
// A file with no neighbours.
Input lone_input(std::shared_ptr<const Store> file);

// One use of a provider on an input: the job, with the handles that live as long as it does.
struct ProviderCall {
  ProviderCall(const Context& context, const Entry& provider, Input named, const Options& options);

  Input source;
  zt_provider slots;
  zt_job job;
  std::shared_ptr<InputFiles> inputs = std::make_shared<InputFiles>();
  zt_folder folder;
  std::optional<zt_file> file;
  zt_input input = bridge::sized<zt_input>();

 private:
  // For the URLs that a checkpoint names. Many chunks lie in few files, so each is opened once.
  std::shared_ptr<const Store> open_url(std::string_view url, std::string_view access);

  std::mutex mutex_;
  std::map<std::string, std::shared_ptr<const Store>> opened_;
};

// The provider of `format`, or of the content if that is empty.
const Entry& choose_provider(const Context& context, const Input& input, std::string_view format);

// Whether the folder is a repository of a format that we commit to.
bool is_repository(const Context& context, const std::string& folder, const Options& store_options);

// For a provider that takes no folders: the folder's first file in its format, if it has any.
Input with_root(const Context& context, const Entry& provider, Input input);

// As zt_provider.recognize, of all providers; empty if none knows the input.
std::string recognize(const Context& context, const Input& input, bool is_side_file);

// Refuses a local file whose download has not ended.
void require_finished(const Store& file);

// A parser's complaint about a web page or a foreign store helps nobody: this says what it is.
Error explain(const Context& context, const Error& error, const Input& input);

template <class Body>
auto with_input(const Context& context, const Input& input, const Body& body) {
  try {
    return body();
  } catch (const Error& error) {
    throw explain(context, error.in_file(input.path), input);
  }
}

inline bool is_models(zt_file_role role) {
  return role == ZT_ROLE_CONFIG || role == ZT_ROLE_LOADED || role == ZT_ROLE_OWN;
}

inline bool is_kept(zt_file_role role) { return is_models(role) || role == ZT_ROLE_TRAINER; }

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

// Calls the provider. The format is empty unless it names one.
zt_catalog read_catalog(const Context& context, const Entry& provider, const Input& input,
                        OpenOptions options);

}  // namespace zt

struct zt_catalog : zt::OpenedCatalog {
  std::shared_ptr<const zt::ProviderCall> call{};
  zt::Options passed_on{};  // those that a container does not declare
  std::vector<std::string> subfolders{};
  std::string redirect{};
};
