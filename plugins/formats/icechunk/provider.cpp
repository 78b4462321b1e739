#include "icechunk/icechunk.hpp"
#include "icechunk/mapping/listing.hpp"
#include "icechunk/repository/history.hpp"
#include "icechunk/repository/prune.hpp"
#include "icechunk/repository/update.hpp"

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

SnapshotId chosen_or_main(const sdk::Job& job, const Repository& repository) {
  const std::optional<SnapshotId> chosen = chosen_snapshot(job, repository);
  return chosen ? *chosen : repository.resolve("main");
}

void open(const sdk::Job& job, const sdk::Input& input, const sdk::Catalog& catalog) {
  const Repository repository = open_repository(job, input);
  const SnapshotId id = chosen_or_main(job, repository);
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

sdk::Value tag(const sdk::Job& job, const sdk::Input& input, std::string_view name) {
  const Repository repository = open_repository(job, input);
  const SnapshotId id = chosen_or_main(job, repository);
  create_tag(repository, std::string(name), id);
  return sdk::Value::map(
      {{"tag", sdk::Value::text(name)}, {"snapshot", sdk::Value::text(id.text())}});
}

sdk::Value prune(const sdk::Job& job, const sdk::Input& input, std::uint64_t keep, bool dry_run) {
  if (!job.option("ref").is_null()) {
    sdk::misuse("pruning is for all branches at once, so name the repository without a ref");
  }
  return prune_history(open_repository(job, input), keep, dry_run);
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
          .log = log,
          .tag = tag,
          .prune = prune};
}

}  // namespace zt::icechunk
