#include "icechunk/icechunk.hpp"
#include "icechunk/mapping/listing.hpp"
#include "icechunk/repository/history.hpp"

namespace zt::icechunk {
namespace {

// A file called `repo` or a folder called `refs` is common, so neither name will do as a marker.
bool probe(const sdk::Job& /*job*/, const sdk::Input& input) {
  if (input.file) {
    return false;
  }
  const sdk::File info = input.folder.find(repo_info_file);
  if (!info) {
    return static_cast<bool>(input.folder.find(main_branch_file));
  }
  std::string start(magic.size(), '\0');
  info.read(0, std::as_writable_bytes(std::span(start)));
  return start == magic;
}

Repository open_repository(const sdk::Job& job, const sdk::Input& input) {
  if (input.file && input.name != repo_info_file) {
    sdk::fail(ZT_ERROR_INVALID_INPUT, "an Icechunk repository is a folder; name that folder");
  }
  return Repository::open({job, input.folder});
}

std::optional<SnapshotId> chosen_snapshot(const sdk::Job& job, const Repository& repository) {
  const sdk::Value ref = job.option("ref");
  return ref.is_null() ? std::nullopt : std::optional(repository.resolve(ref.as_text()));
}

void open(const sdk::Job& job, const sdk::Input& input, const sdk::Catalog& catalog) {
  const Repository repository = open_repository(job, input);
  const std::optional<SnapshotId> chosen = chosen_snapshot(job, repository);
  const SnapshotId id = chosen ? *chosen : repository.resolve("main");
  const Snapshot snapshot = repository.objects().snapshot(id);
  // Unlike `repo`, this file stays as it is while others commit.
  const sdk::File root = input.folder.open(file_of(id));
  const PartMaker parts(repository, job.option("check-virtual").as_bool(), is_local(root.url()));
  const Listing listing = list_nodes(job, snapshot.nodes, parts);
  catalog.describe({.kind = ZT_SOURCE_REPOSITORY,
                    .attributes = listing.attributes,
                    .files = {root},
                    .views = true});
  for (const sdk::Tensor& tensor : listing.tensors) {
    catalog.add(tensor);
  }
}

sdk::Value log(const sdk::Job& job, const sdk::Input& input) {
  const Repository repository = open_repository(job, input);
  return describe_history(repository, chosen_snapshot(job, repository));
}

}  // namespace

sdk::Provider provider() {
  return {.name = "icechunk",
          .extensions = {".icechunk"},
          .magics = {{magic}},
          .options = {{"ref", ZT_OPTION_TEXT, nullptr,
                       "the branch, tag or snapshot id to read, in place of the branch main"},
                      {"check-virtual", ZT_OPTION_BOOL, "true",
                       "refuse a virtual chunk whose file has another etag or a later time"}},
          .probe = probe,
          .open = open,
          .log = log};
}

}  // namespace zt::icechunk
