#include "convert/attachments.hpp"

#include <algorithm>
#include <array>
#include <set>
#include <unordered_set>

#include "base/context.hpp"
#include "base/fail.hpp"
#include "base/limits.hpp"
#include "base/text.hpp"
#include "host/registry.hpp"
#include "store/compare.hpp"

namespace zt {
namespace {

// Links can make a tree endless, so it is cut off here.
constexpr std::size_t deepest_folder = 8;

// Of formats that we read, and of those that we only meet in the same folders.
constexpr std::array<std::string_view, 19> weight_endings = {
    ".zt",      ".gguf", ".safetensors", ".bin",       ".pt",        ".pth", ".ckpt",
    ".npz",     ".npy",  ".onnx",        ".onnx_data", ".onnx.data", ".h5",  ".hdf5",
    ".msgpack", ".ot",   ".tflite",      ".distcp",    ".mlmodel"};

bool is_weight_file(const Context& context, std::string_view name) {
  const std::string lower = to_lower(name);
  const auto ends = [&](std::string_view ending) {
    return lower.ends_with(ending) || glob_matches(fmt::format("*{}.index*.json", ending), lower);
  };
  const auto is_theirs = [&](const SinkOffer& sink) {
    return std::ranges::any_of(sink.extensions, ends);
  };
  return std::ranges::any_of(weight_endings, ends) ||
         std::ranges::any_of(sinks(context.plugins), is_theirs);
}

void walk(const Context& context, const Folder& folder, const std::string& prefix,
          std::vector<std::string>& files) {
  check_cancelled(context);
  for (const std::string& entry : folder.list(prefix)) {
    if (!entry.ends_with('/')) {
      files.push_back(prefix + entry);
      check_limit(context.limits, Limit::Keys, files.size(), "the count of files in the folder");
    } else if (entry.starts_with('.')) {
      continue;
    } else if (std::cmp_less(std::ranges::count(prefix, '/'), deepest_folder)) {
      walk(context, folder, prefix + entry, files);
    } else {
      warn(context,
           fmt::format("{}: left out, as it is nested too deep", folder.path_of(prefix + entry)));
    }
  }
}

// Where a folder cannot be listed, as over HTTP, a glob can only be taken as a name.
std::vector<std::string> files_named(const Context& context, const Folder& folder,
                                     std::span<const std::string> globs) {
  if (globs.empty()) {
    warn(context, fmt::format("{}: it cannot be listed, so files such as config.json are left out; "
                              "name each with -i attachments=NAME",
                              folder.path_of("")));
  }
  std::set<std::string> names;
  for (const std::string& name : globs) {
    check_name(name);
    if (!name.empty() && folder.find(name)) {
      names.insert(name);
    }
  }
  return {names.begin(), names.end()};
}

// The checkpoint's own files aside.
std::vector<std::string> other_files(const Context& context, const Folder& folder,
                                     std::span<const std::string> globs, const Catalog& catalog) {
  std::vector<std::string> names;
  try {
    walk(context, folder, "", names);
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::Unsupported) {
      throw;
    }
    names = files_named(context, folder, globs);
  }
  std::unordered_set<std::string_view> own;
  for (const auto& file : catalog.files) {
    own.insert(file->path());
  }
  std::erase_if(names, [&](const std::string& name) { return own.contains(folder.path_of(name)); });
  return names;
}

void keep_matching(std::vector<std::string>& names, std::span<const std::string> globs) {
  for (const std::string& glob : globs) {
    if (!glob.empty() &&
        std::ranges::none_of(names, [&](const auto& name) { return glob_matches(glob, name); })) {
      fail(ErrorKind::InvalidInput, "no file matches -i attachments={}", glob);
    }
  }
  std::erase_if(names, [&](const std::string& name) {
    return std::ranges::none_of(globs, [&](const auto& glob) { return glob_matches(glob, name); });
  });
}

void drop_weights(const Context& context, const Catalog& catalog, std::vector<std::string>& names) {
  const auto weights = std::ranges::stable_partition(
      names, [&](const std::string& name) { return !is_weight_file(context, name); });
  if (!weights.empty()) {
    warn(context, fmt::format("{}: left out other weight or optimizer files: {}", catalog.path,
                              join({weights.begin(), weights.end()}, 20)));
  }
  names.erase(weights.begin(), weights.end());
}

// Null for what is no regular file, such as a link that leads nowhere.
std::shared_ptr<const Store> open_attachment(const Context& context, const Folder& folder,
                                             const std::string& name) {
  try {
    return folder.open(name);
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::NotFound && error.kind() != ErrorKind::InvalidInput) {
      throw;
    }
    warn(context, fmt::format("{}: left out, as it is no regular file", folder.path_of(name)));
    return nullptr;
  }
}

}  // namespace

void collect_attachments(const Context& context, const Folder& folder,
                         std::span<const std::string> globs, Catalog& catalog) {
  std::vector<std::string> names = other_files(context, folder, globs, catalog);
  if (globs.empty()) {
    drop_weights(context, catalog, names);
  } else {
    keep_matching(names, globs);
  }
  std::ranges::sort(names);

  // A file in the folder takes the place of one that the checkpoint carries under its name.
  std::vector<Attachment> carried = std::exchange(catalog.attachments, {});
  for (const std::string& name : names) {
    if (auto file = open_attachment(context, folder, name)) {
      const std::uint64_t size = file->size();
      catalog.attachments.push_back({name, {std::move(file), 0, size}});
    }
  }
  const std::size_t found = catalog.attachments.size();
  for (Attachment& inner : carried) {
    const auto sorted = std::span(catalog.attachments).first(found);
    const auto outer = std::ranges::lower_bound(sorted, inner.name, {}, &Attachment::name);
    if (outer == sorted.end() || outer->name != inner.name) {
      catalog.attachments.push_back(std::move(inner));
    } else if (!same_content(outer->location, inner.location)) {
      catalog.losses.push_back(
          {"attachments",
           fmt::format("the checkpoint's own '{}', which differs from the folder's", inner.name)});
    }
  }
}

void choose_attachments(std::span<const std::string> globs, Catalog& catalog) {
  if (globs.empty()) {
    return;
  }
  std::vector<std::string> names;
  names.reserve(catalog.attachments.size());
  for (const Attachment& attachment : catalog.attachments) {
    names.push_back(attachment.name);
  }
  keep_matching(names, globs);
  const std::unordered_set<std::string_view> kept(names.begin(), names.end());
  std::erase_if(catalog.attachments, [&](const Attachment& a) { return !kept.contains(a.name); });
}

}  // namespace zt
