#include <filesystem>
#include <unordered_set>

#include "base/context.hpp"
#include "convert/input.hpp"
#include "store/folder.hpp"
#include "store/url.hpp"

namespace zt {
namespace {

namespace fs = std::filesystem;

std::string stem_of(std::string_view name) {
  const std::string whole = parse_numbered_name(to_lower(name)).output;
  return whole.substr(0, whole.find('.'));
}

// A file of the root's own format under another name may be a further part of the model.
zt_file_role fallback_role(const Context& context, const std::string& name, std::string_view root) {
  if (("/" + name).find("/.") != std::string::npos) {
    return ZT_ROLE_UNRELATED;
  }
  for (const PluginKind kind : {PluginKind::Provider, PluginKind::Sink}) {
    for (const Entry& format : entries(context.plugins, kind)) {
      if (has_extension(format, name)) {
        return has_extension(format, root) && stem_of(name) != stem_of(root) ? ZT_ROLE_WEIGHTS
                                                                             : ZT_ROLE_COPY;
      }
    }
  }
  return ZT_ROLE_UNKNOWN;
}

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

  std::vector<zt_file_role> roles_in(const std::string& prefix,
                                     std::vector<std::string> names) const {
    if (std::ranges::count(input_.subfolders, prefix) == 0) {
      return file_roles(context_, input_.folder, root_name_, names);
    }
    std::ranges::for_each(names, [&](std::string& name) { name.erase(0, prefix.size()); });
    return file_roles(context_, member_input(context_, input_, prefix).folder, root_name_, names);
  }

  void walk(const std::string& prefix, std::vector<std::string> names) {
    check_limit(context_.limits, &Limits::keys, count_ += names.size(),
                "the count of files in the folder");
    for (std::string& name : names) {
      name.insert(0, prefix);
    }
    std::erase_if(names, [&](const std::string& name) {
      return own_.contains(input_.folder->path_of(name));
    });
    const std::vector<zt_file_role> roles = roles_in(prefix, names);
    for (std::size_t i = 0; i < names.size(); ++i) {
      check_cancelled(context_);
      FolderEntry found{names[i], roles[i]};
      try {
        if (!found.name.ends_with('/')) {
          open(found);
        } else if (enter(found)) {
          continue;
        }
      } catch (const Error& error) {
        note_failure(found, error);
      }
      entries_.push_back(std::move(found));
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
    entry.remark = loops     ? "a loop of links"
                   : special ? "no regular file"
                   : error.kind() == ErrorKind::NotFound && !real_root_.empty()
                       ? "a link that leads nowhere"
                       : error.cause();
    if ((loops || special || entry.name.ends_with('/')) && !is_models(entry.role)) {
      entry.role = ZT_ROLE_UNRELATED;
    }
  }

  // False if the folder stays behind as a whole.
  bool enter(FolderEntry& folder) {
    const bool asked = std::ranges::any_of(
        globs_, [&](const std::string& glob) { return glob.starts_with(folder.name); });
    if (!asked && (folder.role == ZT_ROLE_UNRELATED || folder.role == ZT_ROLE_COPY)) {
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
    folder.role = ZT_ROLE_UNRELATED;
    return false;
  }

  // A link counts as its target, so both names must be a model's.
  void open(FolderEntry& entry) const {
    const Input member = member_input(context_, input_, entry.name);
    entry.file = member.file;
    if (is_models(entry.role)) {
      require_finished(*entry.file);
    }
    if (entry.role != ZT_ROLE_COPY && entry.role != ZT_ROLE_UNRELATED) {
      entry.remark = recognize(context_, member, true);
    }
    const fs::path real = real_path(entry.name);
    if (real.empty() || real == real_root_ / entry.name || is_cache_blob(real)) {
      return;
    }
    const fs::path route = real.lexically_relative(real_root_);
    const bool hidden = std::ranges::any_of(route.parent_path(), [](const fs::path& step) {
      return step != ".." && step.string().starts_with('.');
    });
    const zt_file_role target = hidden ? zt_file_role{ZT_ROLE_UNRELATED}
                                       : file_roles(context_, input_.folder, root_name_,
                                                    std::array{real.filename().string()})[0];
    if (is_kept(entry.role) ? !is_kept(target) : target == ZT_ROLE_UNRELATED) {
      entry.remark = "a link to " + real.string();
      entry.role = is_kept(entry.role) ? entry.role : target;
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

std::vector<zt_file_role> file_roles(const Context& context,
                                     const std::shared_ptr<const Folder>& folder,
                                     std::string_view root, std::span<const std::string> names) {
  std::vector<zt_file_role> roles(names.size(), ZT_ROLE_UNKNOWN);
  const zt_value list{Value::array({names.begin(), names.end()})};
  for (const Entry& runtime :
       names.empty() ? std::span<const Entry>() : entries(context.plugins, PluginKind::Runtime)) {
    if (const auto slots = runtime.load<zt_runtime>(); slots.classify_files != nullptr) {
      const zt_job job{context, {resolve_options(runtime.options, {}, runtime.name)}};
      const zt_folder handle{folder, &job};
      bridge::check(
          slots.classify_files(slots.self, &job, &handle, bridge::str(root), &list, roles.data()));
    }
  }
  for (std::size_t i = 0; i < names.size(); ++i) {
    roles[i] = roles[i] != ZT_ROLE_UNKNOWN ? roles[i] : fallback_role(context, names[i], root);
  }
  return roles;
}

std::vector<FolderEntry> walk_model_folder(const Context& context, const Input& input,
                                           const Catalog& catalog,
                                           std::span<const std::string> globs) {
  return Walker(context, input, catalog, globs).run();
}

}  // namespace zt
