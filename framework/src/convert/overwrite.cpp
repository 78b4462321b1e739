// What an output may replace.

#include <ranges>

#include "base/fail.hpp"
#include "base/part.hpp"
#include "base/text.hpp"
#include "convert/plan.hpp"

namespace zt {
namespace {

[[noreturn]] void refuse_input() {
  fail(ErrorKind::InvalidInput,
       "the output is an input, or a part of one, and an input is never replaced; choose another "
       "path");
}

class OverwriteCheck {
 public:
  explicit OverwriteCheck(const Plan::Impl& plan)
      : plan_(plan), folder_(*plan.place.folder), entries_(list("")) {
    std::ranges::transform(plan.files, std::back_inserter(names_), &WrittenFile::path);
    std::ranges::transform(plan.attachments, std::back_inserter(names_), &Attachment::name);
    check_output_names(folder_, names_);
    planned_.insert(names_.begin(), names_.end());
    add_direct_inputs();
  }

  std::vector<std::string> run() && {
    find_old_output();
    std::vector<std::string> taken;
    for (const std::string& file : names_) {
      in_file(folder_.path_of(file), [&] {
        if (const auto id = existing(file)) {
          if (is_input(*id, file) || in_input_sets_.contains(file)) {
            refuse_input();
          }
          taken.push_back(file);
        }
      });
    }
    const bool to_folder = plan_.place.name.empty();
    if (!to_folder && !taken.empty() && taken[0] == plan_.name) {
      check_is_checkpoint(taken[0]);
    }
    if (!plan_.options.force) {
      if (!taken.empty() || !old_.empty() || (to_folder && !entries_.empty())) {
        const std::string name = !taken.empty() ? taken[0] : !old_.empty() ? old_[0] : "";
        throw Error(ErrorKind::InvalidInput, "it exists already")
            .with_remedy("force")
            .in_file(folder_.path_of(name));
      }
    } else if (to_folder && !entries_.empty()) {
      check_folder({taken.begin(), taken.end()});
    }
    std::erase_if(old_, [&](const std::string& name) { return planned_.contains(name); });
    return std::move(old_);
  }

  // Only the source's own files may go: its weights, and the side files that an edit has dropped.
  std::vector<std::string> run_in_place() && {
    const Catalog& catalog = plan_.catalog;
    const std::string root = split_path(catalog.root).name;
    if (!is_input(root)) {
      fail(ErrorKind::Conflict, "another process has replaced or removed it meanwhile");
    }
    for (const std::string& name : names_) {
      if (existing(name) && !is_input(name)) {
        refuse(name, "it is in the way, and is no file of the model that is edited in place");
      }
    }
    std::vector<FileSet> sets = old_sets(plan_, entries_);
    sets.insert(sets.begin(), {root});
    sets.push_back(has_side_files(catalog) ? entries_ : FileSet());
    for (const std::string& name : sets | std::views::join) {
      if (!name.ends_with('/') && !find_named(catalog.attachments, name) &&
          !find_named(catalog.other_files, name) && is_input(name) &&
          planned_.insert(name).second) {
        old_.push_back(name);
      }
    }
    return std::move(old_);
  }

 private:
  [[noreturn]] void refuse(const std::string& name, std::string cause) const {
    throw Error(ErrorKind::InvalidInput, std::move(cause)).in_file(folder_.path_of(name));
  }

  // With their prefix. None where the folder may only be written, or cannot be listed.
  std::vector<std::string> list(const std::string& prefix) const {
    return map_to_vector(or_nothing([&] { return folder_.list(prefix); }),
                         [&](const std::string& name) { return prefix + name; });
  }

  // A catalog that a program built has no record of its inputs.
  void add_direct_inputs() {
    for_each_store(plan_.catalog, [&](const Store& file) { inputs_.insert(file_id(file)); });
    for (const Attachment& attachment : plan_.attachments) {
      inputs_.insert(file_id(*attachment.location.store));
    }
    for (const std::string& path : plan_.options.other_inputs) {
      inputs_.insert(local_file_id(path).value_or(FileId()));
    }
  }

  bool is_input(const FileId& id, const std::string& name) const {
    return inputs_.contains(id) ||
           std::ranges::any_of(plan_.catalog.input_files, [&](const auto& files) {
             return files->contains(id, folder_.path_of(name));
           });
  }
  bool is_input(const std::string& name) const {
    const auto id = existing(name);
    return id && is_input(*id, name);
  }

  // Nothing if the name is free. Only a regular file, or a link that leads nowhere, may be
  // replaced.
  std::optional<FileId> existing(const std::string& name) const {
    const FileStatus found = folder_.status(name);
    if (found.kind == FileStatus::Kind::Folder) {
      refuse(name, "it is a folder; to write into it, end the path with '/'");
    }
    if (found.kind == FileStatus::Kind::Special) {
      refuse(name, "it is a pipe, socket or device; an output is a regular file");
    }
    return found.kind == FileStatus::Kind::File ? std::optional(found.id) : std::nullopt;
  }

  std::vector<zt_file_role> roles_of(std::span<const std::string> names) const {
    return file_roles(plan_.context, plan_.place.folder, plan_.name, names);
  }

  // A set that holds an input stays whole. So does the set that a shell's glob ends in, when
  // `ztconvert m-*.EXT` makes its last shard the output.
  void find_old_output() {
    std::set<std::string> nearby(entries_.begin(), entries_.end());
    for (const WrittenFile& file : plan_.files) {
      const std::string prefix = file.path.substr(0, file.path.rfind('/') + 1);
      if (!prefix.empty()) {
        std::ranges::copy(list(prefix), std::inserter(nearby, nearby.end()));
      }
    }
    const std::vector<FileSet> sets = old_sets(plan_, FileSet(nearby.begin(), nearby.end()));
    const auto keep_if_input = [&](const FileSet& set) {
      if (std::ranges::any_of(set, [&](const std::string& name) { return is_input(name); })) {
        in_input_sets_.insert(set.begin(), set.end());
      }
    };
    std::ranges::for_each(sets, keep_if_input);
    const auto set_of = [&](const std::string& name) { return plan_.sink->parse_name(name).set; };
    if (const std::string key = set_of(plan_.name); !key.empty()) {
      keep_if_input(
          filtered(entries_, [&](const std::string& name) { return set_of(name) == key; }));
    }
    std::set<std::string> seen = in_input_sets_;
    for (const FileSet& set : sets) {
      std::ranges::copy_if(set, std::back_inserter(old_),
                           [&](const std::string& name) { return seen.insert(name).second; });
    }
  }

  // A damaged checkpoint is known by its name.
  void check_is_checkpoint(const std::string& name) const {
    const bool named =
        is_weights(roles_of(std::array{name.substr(name.starts_with('.') ? 1 : 0)})[0]);
    const auto file = named ? nullptr : folder_.find(name);
    if (file && file->size() != 0) {
      const std::optional<Source> old = open_old(plan_, name);
      if (!old || old->catalog().kind == SourceKind::Repository) {
        refuse(
            name,
            "it exists and is no model, so it is never replaced; remove it or choose another path");
      }
    }
  }

  // The side files that a runtime would read, and the other models that they may belong to.
  void find_side_files(const std::string& prefix, std::vector<std::string>& loaded,
                       std::vector<std::string>& models) const {
    const std::vector<std::string> names = prefix.empty() ? entries_ : list(prefix);
    const std::vector<zt_file_role> roles = roles_of(names);
    for (const std::string& name : names) {
      const zt_file_role role = roles[&name - names.data()];
      if (name.ends_with('/')) {
        if (prefix.empty() && role == ZT_ROLE_LOADED) {
          find_side_files(name, loaded, models);
        }
      } else if (role == ZT_ROLE_CONFIG || role == ZT_ROLE_LOADED ||
                 (role == ZT_ROLE_TRAINER && brings_state_)) {
        loaded.push_back(name);
      } else if (is_weights(role) && !planned_.contains(name) &&
                 std::ranges::count(old_, name) == 0) {
        models.push_back(name);
      }
    }
  }

  void check_folder(const std::set<std::string>& taken) {
    if (!in_input_sets_.empty()) {
      in_file(folder_.path_of(*in_input_sets_.begin()), refuse_input);
    }
    if (is_repository(plan_.context, folder_.path_of(""), plan_.store_options)) {
      refuse("", "it is a repository, which takes commits and no files; choose another folder");
    }
    const std::vector<zt_file_role> roles = roles_of(std::span(names_).subspan(plan_.files.size()));
    brings_state_ = std::ranges::count(roles, ZT_ROLE_TRAINER) != 0;
    std::vector<std::string> stale;
    std::vector<std::string> models;
    find_side_files("", stale, models);
    // The side files are those of the model that the folder opens as.
    const auto opened = models.empty() || old_.empty() ? std::nullopt : open_old(plan_, "");
    const bool ours =
        models.empty() ||
        (opened && std::ranges::count(old_, split_path(opened->catalog().root).name) != 0);
    bool brings_config = false;
    bool brings_loaded = false;
    for (std::size_t i = 0; i < roles.size(); ++i) {
      const auto& [name, location] = plan_.attachments[i];
      const zt_file_role role = roles[i];
      brings_config |= role == ZT_ROLE_CONFIG;
      brings_loaded |= role == ZT_ROLE_CONFIG || role == ZT_ROLE_LOADED;
      const auto old = taken.contains(name) ? folder_.find(name) : nullptr;
      const bool replaceable = is_kept(role);
      if (old && !(replaceable && ours) && !same_content({old, 0, old->size()}, location)) {
        refuse(name, fmt::format("it differs from the new one and {}, so it is never replaced; "
                                 "remove it or choose another folder",
                                 replaceable ? "belongs to " + models[0] : "is no model's file"));
      }
    }
    std::erase_if(stale, [&](const std::string& name) { return planned_.contains(name); });
    if (stale.empty() || (!ours && !brings_config)) {
      return;
    }
    if (old_.empty() || !models.empty() || !brings_loaded ||
        std::ranges::any_of(stale, [&](const std::string& name) { return is_input(name); })) {
      refuse("",
             fmt::format(
                 "the new model would be read with {}, which it did not bring; remove "
                 "that or choose another folder, or name the weight file as the output to keep it",
                 join(stale, 20)));
    }
    old_.insert(old_.end(), stale.begin(), stale.end());
  }

  const Plan::Impl& plan_;
  const Folder& folder_;
  std::vector<std::string> entries_;
  std::vector<std::string> names_;  // of the new files
  std::set<std::string> planned_;
  std::set<FileId> inputs_;
  std::set<std::string> in_input_sets_;
  std::vector<std::string> old_;  // the files of the output that is replaced
  bool brings_state_ = false;     // a trainer's, which must not be mixed with the old one
};

void check_repository(const Plan::Impl& plan) {
  const std::string folder = plan.place.folder->path_of("");
  const auto holds_it = [&](const auto& files) { return files->contains({0, 0, folder}, folder); };
  if (plan.target.source_root.empty() && std::ranges::any_of(plan.catalog.input_files, holds_it)) {
    refuse_input();
  }
  if (const std::size_t at = plan.path.rfind('@');
      at + 1 > 1 && !plan.place.folder->is_folder("") &&
      is_repository(plan.context, plan.path.substr(0, at) + "/", plan.store_options)) {
    fail({"output_options", "branch=NAME"}, ErrorKind::InvalidInput,
         "REPO@REF names an input, and a commit goes to REPO");
  }
}

}  // namespace

std::vector<std::string> Plan::Impl::check_overwrite() {
  if (target.repository) {
    check_repository(*this);
    return {};
  }
  std::vector<std::string> old =
      options.in_place ? OverwriteCheck(*this).run_in_place() : OverwriteCheck(*this).run();
  report.removed = map_to_vector(old, [&](auto& file) { return place.folder->path_of(file); });
  return old;
}

}  // namespace zt
