#include "icechunk/repository/repository.hpp"

#include "icechunk/format/yaml.hpp"

namespace zt::icechunk {
namespace {

// Under version 1 a ref is the file refs/KIND.NAME/ref.json.
std::string_view folder_prefix(RefKind kind) {
  return kind == RefKind::Branch ? "branch." : "tag.";
}

std::optional<SnapshotId> read_ref_file(const Objects& objects, RefKind kind,
                                        std::string_view name) {
  if (name.find('/') != std::string_view::npos) {
    return std::nullopt;
  }
  const std::string file = sdk::concat("refs/", folder_prefix(kind), name, "/ref.json");
  const auto content = objects.folder().get(file);
  if (!content || (kind == RefKind::Tag && objects.folder().find(file + ".deleted"))) {
    return std::nullopt;
  }
  return with_file_context(file, [&] {
    const sdk::Value json = objects.job().parse_json(content->bytes.as_text());
    const auto id = SnapshotId::parse(json["snapshot"].as_text("snapshot"));
    if (!id) {
      sdk::fail(ZT_ERROR_MALFORMED, "it does not hold a snapshot's id");
    }
    return id;
  });
}

}  // namespace

template <class Decode>
auto Objects::load(const std::string& name, Decode decode) const {
  const auto content = folder_.get(name);
  if (!content) {
    sdk::fail(ZT_ERROR_NOT_FOUND, "the repository has no file ", name);
  }
  return with_file_context(name, [&] { return decode(content->bytes.as_text()); });
}

Snapshot Objects::snapshot(const SnapshotId& id) const {
  return load(file_of(id), [&](std::string_view file) { return decode_snapshot(job_, file, id); });
}

Manifest Objects::manifest(const ManifestId& id) const {
  return load(file_of(id), [&](std::string_view file) { return Manifest(job_, file, id); });
}

TransactionLog Objects::log(const SnapshotId& id) const {
  return load(log_file_of(id),
              [&](std::string_view file) { return decode_transaction_log(job_, file); });
}

std::optional<Repository> Repository::find(const Objects& objects) {
  Repository repository(objects);
  if (auto content = objects.folder().get(repo_info_file)) {
    repository.info_file_ = std::move(*content);
    repository.info_ = with_file_context(repo_info_file, [&] {
      return std::make_shared<RepoInfo>(objects.job(), repository.info_file_.bytes.as_text());
    });
    repository.info_->expect_readable();
  } else if (!objects.folder().find(main_branch_file)) {
    return std::nullopt;
  }
  return repository;
}

Repository Repository::open(const Objects& objects) {
  auto repository = find(objects);
  if (!repository) {
    sdk::fail(ZT_ERROR_NOT_FOUND, "this is no Icechunk repository: it has neither the file '",
              repo_info_file, "' nor '", main_branch_file, "'");
  }
  return std::move(*repository);
}

Config Repository::config() const {
  if (info_) {
    return info_->config();
  }
  constexpr std::string_view name = "config.yaml";
  const auto file = objects_.folder().get(name);
  return with_file_context(
      name, [&] { return Config(decode_yaml(objects_.job(), file ? file->bytes.as_text() : "")); });
}

Refs Repository::refs(RefKind kind) const {
  if (info_) {
    return info_->refs(kind);
  }
  Refs result;
  const std::string_view prefix = folder_prefix(kind);
  for (const std::string& entry : objects_.folder().list("refs")) {
    if (entry.starts_with(prefix) && entry.ends_with('/')) {
      const std::string name = entry.substr(prefix.size(), entry.size() - prefix.size() - 1);
      if (const auto id = read_ref_file(objects_, kind, name)) {
        result.emplace(name, *id);
      }
    }
  }
  return result;
}

std::optional<SnapshotId> Repository::find_ref(RefKind kind, std::string_view name) const {
  if (!info_) {
    return read_ref_file(objects_, kind, name);
  }
  const Refs all = info_->refs(kind);
  const auto found = all.find(name);
  return found != all.end() ? std::optional(found->second) : std::nullopt;
}

SnapshotId Repository::resolve(std::string_view ref) const {
  const auto look_up = [&](RefKind kind, std::string_view mark) {
    const auto id = find_ref(kind, ref);
    return id || !ref.starts_with(mark) ? id : find_ref(kind, ref.substr(mark.size()));
  };
  const auto branch = look_up(RefKind::Branch, "branch:");
  if (branch && ref == "main") {
    return *branch;
  }
  const auto tag = look_up(RefKind::Tag, "tag:");
  if (branch && tag && branch != tag) {
    sdk::fail(ZT_ERROR_INVALID_INPUT, "'", ref, "' is both a branch and a tag; say branch:", ref,
              " or tag:", ref);
  }
  if (branch || tag) {
    return branch ? *branch : *tag;
  }
  const auto id = SnapshotId::parse(ref);
  if (!id || (info_ ? !info_->find_commit(*id) : !objects_.folder().find(file_of(*id)))) {
    sdk::fail(ZT_ERROR_NOT_FOUND, "there is no branch, tag or snapshot '", ref,
              "'; `ztconvert log` lists them");
  }
  return *id;
}

std::vector<CommitInfo> Repository::ancestry(const std::vector<SnapshotId>& tips) const {
  std::vector<CommitInfo> commits;
  std::set<SnapshotId> seen;
  for (const SnapshotId& tip : tips) {
    for (std::optional id = tip; id && seen.insert(*id).second; id = commits.back().parent) {
      commits.push_back(info_ ? info_->find_commit(*id).value() : objects_.snapshot(*id).commit);
    }
  }
  return commits;
}

}  // namespace zt::icechunk
