#include "convert/overwrite.hpp"

#include <sys/stat.h>

#include <algorithm>
#include <unordered_set>

#include "base/fail.hpp"
#include "base/text.hpp"
#include "convert/detect.hpp"
#include "convert/file_roles.hpp"
#include "convert/old_output.hpp"
#include "convert/output_names.hpp"
#include "store/compare.hpp"
#include "store/local_folder.hpp"

namespace zt {
namespace {

[[noreturn]] void refuse_input() {
  fail(ErrorKind::InvalidInput,
       "the output is an input, or a part of one, and an input is never replaced; choose another "
       "path");
}

class OverwriteCheck {
 public:
  OverwriteCheck(const Context& context, const PlannedOutput& output)
      : context_(context),
        output_(output),
        folder_(*output.place.folder),
        entries_(list_if_possible(folder_, "")) {
    for (const WrittenFile& file : output.files) {
      planned_.insert(file.path);
    }
    add_direct_inputs();
  }

  std::vector<std::string> run() && {
    check_output_names(output_.place, output_.files);
    find_old_output();
    std::vector<std::string> taken;
    for (const WrittenFile& file : output_.files) {
      in_file(folder_.path_of(file.path), [&] {
        if (const auto id = existing(file.path)) {
          if (is_input(*id, file.path) || in_input_sets_.contains(file.path)) {
            refuse_input();
          }
          taken.push_back(file.path);
        }
      });
    }
    const bool to_folder = output_.place.name.empty();
    if (!to_folder && !taken.empty() && taken[0] == output_.name) {
      check_is_checkpoint(taken[0]);
    }
    if (!output_.options.force) {
      if (!taken.empty() || !old_.empty() || (to_folder && !entries_.empty())) {
        refuse(!taken.empty()  ? taken[0]
               : !old_.empty() ? old_[0]
                               : "",
               "it exists already; pass --force to replace it");
      }
    } else if (to_folder && !entries_.empty()) {
      check_folder({taken.begin(), taken.end()});
    }
    std::erase_if(old_, [&](const std::string& name) { return planned_.contains(name); });
    return std::move(old_);
  }

 private:
  [[noreturn]] void refuse(const std::string& name, std::string cause) const {
    throw Error(ErrorKind::InvalidInput, std::move(cause)).in_file(folder_.path_of(name));
  }

  // A catalog that a program built has no record of its inputs.
  void add_direct_inputs() {
    std::unordered_set<const Store*> seen = {nullptr};
    const auto add = [&](const std::shared_ptr<const Store>& store) {
      if (seen.insert(store.get()).second) {
        inputs_.insert(file_id(*store));
      }
    };
    std::ranges::for_each(output_.source.files, add);
    for (const auto* list : {&output_.source.attachments, &output_.attachments}) {
      for (const Attachment& attachment : *list) {
        add(attachment.location.store);
      }
    }
    for (const TensorInfo& tensor : output_.source.tensors) {
      for (const PartInfo& part : tensor.parts) {
        add(part.location.store);
      }
    }
    for (const std::string& path : output_.options.other_inputs) {
      inputs_.insert(local_file_id(path).value_or(FileId()));
    }
  }

  bool is_input(const FileId& id, const std::string& name) const {
    return inputs_.contains(id) ||
           std::ranges::any_of(output_.source.input_files, [&](const auto& files) {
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
    if (!output_.place.local) {
      const auto file = folder_.find(name);
      return file ? std::optional(file_id(*file)) : std::nullopt;
    }
    const std::string path = folder_.path_of(name);
    struct stat status{};
    if (stat(path.c_str(), &status) != 0 && lstat(path.c_str(), &status) != 0) {
      return std::nullopt;
    }
    if (S_ISDIR(status.st_mode)) {
      refuse(name, "it is a folder; to write into it, end the path with '/'");
    }
    if (!S_ISREG(status.st_mode) && !S_ISLNK(status.st_mode)) {
      refuse(name, "it is a pipe, socket or device; an output is a regular file");
    }
    return FileId(status.st_dev, status.st_ino, "");
  }

  // A set that holds an input stays whole. So does the set that a shell's glob ends in, when
  // `ztconvert m-*.EXT` makes its last shard the output.
  void find_old_output() {
    const std::vector<FileSet> sets = old_sets(context_, output_, entries_);
    const auto holds_input = [&](const FileSet& set) {
      return std::ranges::any_of(set, [&](const std::string& name) { return is_input(name); });
    };
    for (const FileSet& set : sets) {
      if (holds_input(set)) {
        in_input_sets_.insert(set.begin(), set.end());
      }
    }
    if (const std::string key = shard_set_of(output_.name); !key.empty()) {
      FileSet siblings = entries_;
      std::erase_if(siblings, [&](const std::string& name) { return shard_set_of(name) != key; });
      if (holds_input(siblings)) {
        in_input_sets_.insert(siblings.begin(), siblings.end());
      }
    }
    std::set<std::string> seen = in_input_sets_;
    for (const FileSet& set : sets) {
      std::ranges::copy_if(set, std::back_inserter(old_),
                           [&](const std::string& name) { return seen.insert(name).second; });
    }
  }

  // A damaged checkpoint is known by its name.
  void check_is_checkpoint(const std::string& name) const {
    const FileRole role = file_role(context_, name.substr(name.starts_with('.') ? 1 : 0), "");
    const auto file =
        role == FileRole::Weights || role == FileRole::Copy ? nullptr : folder_.find(name);
    if (file && file->size() != 0) {
      const std::optional<Source> old = open_old(context_, output_, name);
      if (!old || old->catalog().kind == SourceKind::Repository) {
        refuse(
            name,
            "it exists and is no model, so it is never replaced; remove it or choose another path");
      }
    }
  }

  // The side files that a runtime would read, and the other models that they may belong to.
  void survey(const std::string& prefix, std::vector<std::string>& loaded,
              std::vector<std::string>& models) const {
    for (const std::string& entry : prefix.empty() ? entries_ : list_if_possible(folder_, prefix)) {
      const std::string name = prefix + entry;
      const FileRole role = file_role(context_, name, output_.name);
      if (entry.ends_with('/')) {
        if (prefix.empty() && role == FileRole::Loaded) {
          survey(name, loaded, models);
        }
      } else if (role == FileRole::Config || role == FileRole::Loaded) {
        loaded.push_back(name);
      } else if ((role == FileRole::Weights || role == FileRole::Copy) &&
                 !planned_.contains(name) && std::ranges::count(old_, name) == 0) {
        models.push_back(name);
      }
    }
  }

  void check_folder(const std::set<std::string>& taken) {
    if (!in_input_sets_.empty()) {
      in_file(folder_.path_of(*in_input_sets_.begin()), refuse_input);
    }
    if (is_repository(context_, folder_.path_of(""), output_.store_options)) {
      refuse("", "it is a repository, which takes commits and no files; choose another folder");
    }
    std::vector<std::string> stale;
    std::vector<std::string> models;
    survey("", stale, models);
    // The side files are those of the model that the folder opens as.
    const auto opened =
        models.empty() || old_.empty() ? std::nullopt : open_old(context_, output_, "");
    const bool ours =
        models.empty() ||
        (opened && std::ranges::count(old_, split_path(opened->catalog().root).name) != 0);
    bool brings_config = false;
    bool brings_loaded = false;
    for (const auto& [name, location] : output_.attachments) {
      const FileRole role = file_role(context_, name, output_.name);
      brings_config |= role == FileRole::Config;
      brings_loaded |= role == FileRole::Config || role == FileRole::Loaded;
      const auto old = taken.contains(name) ? folder_.find(name) : nullptr;
      const bool replaceable = is_models(role) || role == FileRole::Trainer;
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

  const Context& context_;
  const PlannedOutput& output_;
  const Folder& folder_;
  std::vector<std::string> entries_;
  std::set<std::string> planned_;
  std::set<FileId> inputs_;
  std::set<std::string> in_input_sets_;
  std::vector<std::string> old_;  // the files of the output that is replaced
};

}  // namespace

std::vector<std::string> check_overwrite(const Context& context, const PlannedOutput& output) {
  return OverwriteCheck(context, output).run();
}

void check_repository(const Catalog& source, const Place& place) {
  const std::string path = place.folder->path_of("");
  if (std::ranges::any_of(source.input_files, [&](const auto& files) {
        return files->is_repository() && files->contains({0, 0, path}, path);
      })) {
    refuse_input();
  }
}

}  // namespace zt
