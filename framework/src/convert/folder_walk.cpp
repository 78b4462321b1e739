#include "convert/folder_walk.hpp"

#include <algorithm>
#include <filesystem>
#include <unordered_set>

#include "base/context.hpp"
#include "base/fail.hpp"
#include "base/limits.hpp"
#include "base/text.hpp"
#include "convert/detect.hpp"
#include "store/local_folder.hpp"
#include "store/url.hpp"

namespace zt {
namespace {

namespace fs = std::filesystem;

constexpr std::uint64_t largest_code = 4U << 20;

// The hub's cache keeps each file under its hash, and links the names to those.
bool is_cache_blob(const fs::path& path) {
  const std::string name = path.filename();
  return path.parent_path().filename() == "blobs" && (name.size() == 40 || name.size() == 64) &&
         name.find_first_not_of("0123456789abcdef") == std::string::npos;
}

class Walker {
 public:
  Walker(const Context& context, const Input& input, const Catalog& catalog,
         std::span<const std::string> globs)
      : context_(context),
        input_(input),
        globs_(globs),
        root_name_(split_path(catalog.root).name),
        real_root_(real_path("")) {
    for (const auto& file : catalog.files) {
      own_.insert(file->path());
    }
  }

  std::vector<FolderEntry> run() && {
    walk("", input_.folder->list(""));
    adopt_imported_code();
    std::ranges::sort(entries_, {}, &FolderEntry::name);
    return std::move(entries_);
  }

 private:
  // Empty for a URL, and for a link that leads nowhere.
  fs::path real_path(const std::string& name) const {
    std::error_code error;
    const std::string path = input_.folder->path_of(name);
    return scheme_of(path) ? fs::path() : fs::canonical(path, error);
  }

  void walk(const std::string& prefix, const std::vector<std::string>& names) {
    for (const std::string& entry : names) {
      check_cancelled(context_);
      check_limit(context_.limits, Limit::Keys, ++count_, "the count of files in the folder");
      const std::string name = prefix + entry;
      if (!own_.contains(input_.folder->path_of(name))) {
        FolderEntry found{name, file_role(context_, name, root_name_)};
        try {
          if (name.ends_with('/') ? enter(found) : (open(found), false)) {
            continue;
          }
        } catch (const Error& error) {
          note_failure(found, error);
        }
        entries_.push_back(std::move(found));
      }
    }
  }

  void note_failure(FolderEntry& entry, const Error& error) const {
    // A remote file that fails is no reason to go on without it.
    if (error.kind() == ErrorKind::Cancelled || error.kind() == ErrorKind::LimitExceeded ||
        (real_root_.empty() && error.kind() != ErrorKind::NotFound)) {
      throw error;
    }
    std::error_code code;
    const bool loops =
        fs::status(input_.folder->path_of(entry.name), code).type() == fs::file_type::none &&
        code == std::errc::too_many_symbolic_link_levels;
    const bool special = error.kind() == ErrorKind::InvalidInput;
    entry.remark = loops                                 ? "a loop of links"
                   : special                             ? "no regular file"
                   : error.kind() == ErrorKind::NotFound ? "a link that leads nowhere"
                                                         : error.cause();
    if ((loops || special || entry.name.ends_with('/')) && !is_models(entry.role)) {
      entry.role = FileRole::Unrelated;
    }
  }

  // False if the folder stays behind as a whole.
  bool enter(FolderEntry& folder) {
    const bool asked = std::ranges::any_of(
        globs_, [&](const std::string& glob) { return glob.starts_with(folder.name); });
    if (!asked && (folder.role == FileRole::Unrelated || folder.role == FileRole::Copy)) {
      return false;
    }
    const fs::path real = real_path(folder.name);
    const std::vector<std::string> names = input_.folder->list(folder.name);
    const auto has = [&](std::string_view name) { return std::ranges::count(names, name) != 0; };
    if (real != real_root_ / folder.name.substr(0, folder.name.size() - 1) && !real.empty() &&
        (is_inside(real, real_root_) || is_inside(real_root_, real) ||
         !entered_.insert(real).second)) {
      folder.remark = "a link back into the folder";
    } else if (!asked && (has(".git/") || has(".git") || has("pyvenv.cfg") ||
                          is_repository(context_, input_.folder->path_of(folder.name),
                                        input_.store_options))) {
      folder.remark = "a repository";
    } else {
      walk(folder.name, names);
      return true;
    }
    folder.role = FileRole::Unrelated;
    return false;
  }

  // A link counts as its target, so both names must be a model's.
  void open(FolderEntry& entry) const {
    entry.file = input_.folder->open(entry.name);
    const fs::path real = real_path(entry.name);
    if (real.empty() || real == real_root_ / entry.name || is_cache_blob(real)) {
      return;
    }
    const fs::path route = real.lexically_relative(real_root_);
    const bool hidden = std::ranges::any_of(route.parent_path(), [](const fs::path& step) {
      return step != ".." && step.string().starts_with('.');
    });
    const FileRole target =
        hidden ? FileRole::Unrelated : file_role(context_, real.filename().string(), root_name_);
    if (is_models(entry.role) ? !is_models(target) : target == FileRole::Unrelated) {
      entry.remark = "a link to " + real.string();
      entry.role = is_models(entry.role) ? entry.role : target;
    }
  }

  void adopt_imported_code() {
    const auto is_stray = [](const FolderEntry& entry) {
      return entry.role == FileRole::Unknown && entry.name.ends_with(".py");
    };
    std::vector<const FolderEntry*> unread;
    for (const FolderEntry& entry : entries_) {
      if (is_models(entry.role) &&
          (entry.name.ends_with("config.json") || entry.name.ends_with(".py"))) {
        unread.push_back(&entry);
      }
    }
    for (std::size_t i = 0; i < unread.size() && std::ranges::any_of(entries_, is_stray); ++i) {
      const auto& file = unread[i]->file;
      const std::string text =
          file ? read_all({file, 0, std::min(file->size(), largest_code)}) : "";
      for (FolderEntry& entry : entries_) {
        if (is_stray(entry) && imports_code(text, entry.name)) {
          entry.role = FileRole::Own;
          unread.push_back(&entry);
        }
      }
    }
  }

  const Context& context_;
  const Input& input_;
  std::span<const std::string> globs_;
  std::string root_name_;
  fs::path real_root_;
  std::unordered_set<std::string_view> own_;
  std::set<fs::path> entered_;  // through links
  std::uint64_t count_ = 0;
  std::vector<FolderEntry> entries_;
};

}  // namespace

std::vector<FolderEntry> walk_model_folder(const Context& context, const Input& input,
                                           const Catalog& catalog,
                                           std::span<const std::string> globs) {
  return Walker(context, input, catalog, globs).run();
}

}  // namespace zt
