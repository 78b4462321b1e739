// What downloads leave: a repository in the hub's cache, and files that are not what was wanted.
#include "zt/sdk/plugin.hpp"

#include <algorithm>

#include "downloads/signs.hpp"

namespace zt::downloads {
namespace {

constexpr std::string_view snapshots_folder = "snapshots/";

// Without their slashes.
std::vector<std::string> commits_in(const sdk::Folder& folder) {
  constexpr std::size_t hash_digits = 40;
  const std::vector<std::string> top = folder.list();
  const bool has_blobs = std::ranges::count(top, "blobs/") != 0;
  std::vector<std::string> commits;
  for (const std::string& name : folder.list(snapshots_folder)) {
    if (name.ends_with('/') && (name.size() == hash_digits + 1 || has_blobs)) {
      commits.push_back(name.substr(0, name.size() - 1));
    }
  }
  return commits;
}

void open(const sdk::Job& job, const sdk::Input& input, const sdk::Catalog& catalog) {
  const std::vector<std::string> commits =
      input.file ? std::vector<std::string>() : commits_in(input.folder);
  if (commits.empty()) {
    sdk::fail(ZT_ERROR_NOT_FOUND, "it has no snapshot; download the model first");
  }
  const auto ref = input.folder.get("refs/main");
  const std::string_view text = ref ? ref->bytes.as_text() : "";
  const std::string_view wanted = text.substr(0, text.find_first_of(" \r\n"));
  const bool is_there = std::ranges::count(commits, wanted) != 0;
  if (!is_there && commits.size() > 1) {
    sdk::fail(ZT_ERROR_INVALID_INPUT, "refs/main names none of its snapshots, ",
              sdk::quoted_list(commits, 20), "; name the folder of one, snapshots/COMMIT");
  }
  if (!is_there && ref) {
    job.warn("the snapshot of refs/main is not there; taking the only one, ", commits.front());
  }
  catalog.describe(
      {.redirect = sdk::concat(snapshots_folder, is_there ? wanted : commits.front(), "/")});
}

bool probe(const sdk::Job& /*job*/, const sdk::Input& input) {
  return !input.file && !commits_in(input.folder).empty();
}

void describe(sdk::Plugin& plugin) {
  plugin.add(sdk::Provider{.name = "hub_cache",
                           .probe = probe,
                           .open = open,
                           .container = true,
                           .recognize = recognize});
}

}  // namespace
}  // namespace zt::downloads

ZT_PLUGIN("downloads", ZT_VERSION, zt::downloads::describe)
