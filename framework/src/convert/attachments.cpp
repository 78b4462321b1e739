#include "base/containers.hpp"
#include "base/context.hpp"
#include "base/fail.hpp"
#include "base/text.hpp"
#include "convert/input.hpp"

namespace zt {
namespace {

using Kind = OtherFile::Kind;

// Where a folder cannot be listed, as over HTTP, a glob can only be taken as a name.
std::vector<FolderEntry> list_entries(const Context& context, const Input& input,
                                      std::span<const std::string> globs, Catalog& catalog) {
  std::vector<FolderEntry> entries;
  if (!catch_error(ErrorKind::Unsupported,
                   [&] { entries = walk_model_folder(context, input, catalog, globs); })) {
    return entries;
  }
  if (globs.empty()) {
    const std::string folder = input.folder->path_of("");
    warn(context, fmt::format("{}: it cannot be listed, so the model's other files are left out; "
                              "name each with the input's option attachments=NAME",
                              folder));
    catalog.losses.push_back(
        {"files", fmt::format("any other files in {}, which cannot be listed", folder), false});
  }
  for (const std::string& name : std::set(globs.begin(), globs.end())) {
    check_name(name);
    if (auto file = name.empty() ? nullptr : input.folder->find(name)) {
      entries.push_back({name, ZT_ROLE_OWN, std::move(file)});
    }
  }
  return entries;
}

bool stays_behind(zt_file_role role) { return role == ZT_ROLE_COPY || role == ZT_ROLE_UNRELATED; }

// As in a shell, only a dot matches the one that hides a name. Nor does "*" take what stays behind.
bool chooses(const std::string& glob, const FolderEntry& entry) {
  const auto has_dot = [](const std::string& name) {
    return ("/" + name).find("/.") != std::string::npos;
  };
  const bool needs_own_glob = stays_behind(entry.role) || !entry.remark.empty();
  return entry.file && glob_matches(glob, entry.name) &&
         (!needs_own_glob || (glob != "*" && (has_dot(glob) || !has_dot(entry.name))));
}

void require_match(const std::string& glob, bool matched) {
  if (!matched && !glob.empty()) {
    fail(ErrorKind::InvalidInput, "no file matches attachments={}", glob);
  }
}

// A file in the folder takes the place of one that the checkpoint carries under its name.
void add_carried(std::vector<Attachment> carried, Catalog& catalog) {
  const std::size_t found = catalog.attachments.size();
  for (Attachment& inner : carried) {
    const auto sorted = std::span(catalog.attachments).first(found);
    const auto outer = std::ranges::lower_bound(sorted, inner.name, {}, &Attachment::name);
    if (outer == sorted.end() || outer->name != inner.name) {
      std::erase_if(catalog.other_files, [&](const OtherFile& other) {
        return other.name == inner.name && other.location.store &&
               same_content(other.location, inner.location);
      });
      catalog.attachments.push_back(std::move(inner));
    } else if (!same_content(outer->location, inner.location)) {
      catalog.losses.push_back(
          {"attachments",
           fmt::format("the checkpoint's own '{}', which differs from the folder's", inner.name)});
    }
  }
}

}  // namespace

void collect_attachments(const Context& context, const Input& input,
                         std::span<const std::string> globs, Catalog& catalog) {
  const std::vector<FolderEntry> entries = list_entries(context, input, globs, catalog);
  // Globs that choose none of the model's own files add to them.
  bool only_chosen = false;
  for (const std::string& glob : globs) {
    const auto is_chosen = [&](const FolderEntry& entry) { return chooses(glob, entry); };
    require_match(glob, std::ranges::any_of(entries, is_chosen));
    only_chosen |= glob.empty() || std::ranges::any_of(entries, [&](const FolderEntry& entry) {
                     return is_models(entry.role) && entry.remark.empty() && is_chosen(entry);
                   });
  }
  std::vector<Attachment> carried = std::exchange(catalog.attachments, {});
  std::vector<std::string> copies;
  for (const FolderEntry& entry : entries) {
    const Location location{entry.file, 0, entry.file ? entry.file->size() : 0};
    const bool wanted = is_kept(entry.role) && !only_chosen;
    if ((wanted && entry.remark.empty()) ||
        std::ranges::any_of(globs, [&](const std::string& glob) { return chooses(glob, entry); })) {
      catalog.attachments.push_back({entry.name, location});
      continue;
    }
    const bool decided = stays_behind(entry.role) || (!globs.empty() && !wanted);
    const Kind kind = decided                ? Kind::LeftBehind
                      : entry.remark.empty() ? Kind::Unknown
                                             : Kind::Unusable;
    catalog.other_files.push_back({entry.name, location, kind, entry.remark});
    if (entry.role == ZT_ROLE_COPY && entry.file) {
      copies.push_back(entry.name);
    }
  }
  if (!copies.empty()) {
    warn(context,
         fmt::format("{}: left out other weight files: {}", catalog.path, join(copies, 20)));
  }
  add_carried(std::move(carried), catalog);
}

void choose_attachments(std::span<const std::string> globs, Catalog& catalog) {
  for (const std::string& glob : globs) {
    require_match(glob, std::ranges::any_of(catalog.attachments, [&](const Attachment& attachment) {
                    return glob_matches(glob, attachment.name);
                  }));
  }
  const auto is_left = [&](const Attachment& file) {
    const auto matches = [&](const std::string& glob) { return glob_matches(glob, file.name); };
    return !globs.empty() && std::ranges::none_of(globs, matches);
  };
  for (const auto& [name, location] : take_if(catalog.attachments, is_left)) {
    catalog.other_files.push_back({name, location});
  }
}

}  // namespace zt
