#include "icechunk/repository/transaction.hpp"

#include <filesystem>

#include "fixture.hpp"
#include "icechunk/repository/prune.hpp"
#include "icechunk/repository/update.hpp"
#include "store/folder.hpp"

namespace zt::icechunk::test {
namespace {

using testing::mentions;

// A folder in which a test decides what becomes of each conditional update.
class UnreliableFolder final : public Folder {
 public:
  using Update = std::function<zt_put_result()>;

  explicit UnreliableFolder(const std::string& path) : real_(local_folder(path, {}, false)) {}

  std::function<zt_put_result(const Update&)> on_update =
      [](const Update& update) -> zt_put_result { return update(); };

  std::function<void(std::string_view name)> on_open = [](std::string_view) {};
  std::function<void()> on_remove = [] {};

  std::string path_of(std::string_view name) const override { return real_->path_of(name); }
  std::shared_ptr<const Store> open(std::string_view name) const override {
    on_open(name);
    return real_->open(name);
  }
  std::vector<std::string> list(std::string_view name) const override { return real_->list(name); }
  bool is_folder(std::string_view name) const override { return real_->is_folder(name); }
  std::string version_of(const Store& file, ByteSpan content) const override {
    return real_->version_of(file, content);
  }
  zt_put_result put(std::string_view name, ByteSpan bytes, zt_put_condition condition,
                    std::string_view version) const override {
    const auto update = [&] { return real_->put(name, bytes, condition, version); };
    return condition == ZT_PUT_IF_VERSION ? on_update(update) : update();
  }
  void remove(std::string_view name) const override {
    on_remove();
    real_->remove(name);
  }
  std::unique_ptr<Staging> stage(const StagingOptions& options) const override {
    return real_->stage(options);
  }

 private:
  std::shared_ptr<const Folder> real_;
};

// Paths and their zarr.json. One that starts with '[' stands for an array's.
using Tree = std::map<std::string, std::string>;

struct Writers {
  Host host;
  testing::Scratch scratch;
  std::shared_ptr<UnreliableFolder> folder = std::make_shared<UnreliableFolder>(scratch.path());
  zt_folder handle{folder, host.raw(), true};
  Objects objects{host.job(), sdk::Folder(&handle)};

  // Uploads one chunk, then runs `meanwhile`, then commits.
  void commit(
      const Tree& tree, const std::function<void()>& meanwhile = [] {},
      const CommitRequest& request = {.allows_rebase = true}) const {
    Transaction transaction(objects, request);
    Nodes nodes;
    for (const auto& [path, json] : tree) {
      nodes[Path(path)] = {.zarr_json = json, .is_array = json.starts_with('[')};
    }
    transaction.uploads().put(file_of(ChunkId::random()), sdk::as_bytes("chunk"));
    meanwhile();
    transaction.commit(draft_of(transaction.parent(), nodes), {});
  }

  Tree tip() const {
    Tree tree;
    for (const auto& [path, node] :
         objects.snapshot(Repository::open(objects).resolve("main")).nodes) {
      tree[path.text()] = node.zarr_json;
    }
    return tree;
  }

  std::size_t commits() const { return Repository::open(objects).info()->commits().size() - 1; }
  std::size_t files(std::string_view under) const { return folder->list(under).size(); }
};

const Tree start = {{"/", "{}"}, {"/a", "[0]"}, {"/b", "[0]"}, {"/g", "{}"}};

Tree with(Tree changes) {
  changes.insert(start.begin(), start.end());
  std::erase_if(changes, [](const auto& entry) { return entry.second.empty(); });
  return changes;
}

TEST_CASE("a writer that loses a race to other nodes is rebased") {
  const Writers writers;
  writers.commit(start);
  writers.commit(with({{"/a", "[1]"}, {"/h", "{}"}, {"/h/x", "[1]"}}),
                 [&] { writers.commit(with({{"/b", ""}, {"/h", "{}"}, {"/h/y", "[2]"}})); });
  CHECK((writers.tip() ==
         with({{"/a", "[1]"}, {"/b", ""}, {"/h", "{}"}, {"/h/x", "[1]"}, {"/h/y", "[2]"}})));
  CHECK(writers.commits() == 3);
}

TEST_CASE("a writer that loses a race to its own nodes fails, and takes its files away") {
  const std::vector<std::tuple<Tree, Tree, std::string>> cases = {
      {{{"/a", "[1]"}}, {{"/a", "[2]"}}, "'/a'"}, {{{"/a", "[1]"}}, {{"/a", ""}}, "'/a'"},
      {{{"/a", ""}}, {{"/a", "[2]"}}, "'/a'"},    {{{"/n", "[1]"}}, {{"/n", "[1]"}}, "'/n'"},
      {{{"/g/x", "[1]"}}, {{"/g", ""}}, "'/g'"},  {{{"/g", ""}}, {{"/g/x", "[2]"}}, "'/g'"},
  };
  for (const auto& [ours, theirs, culprit] : cases) {
    const Writers writers;
    writers.commit(start);
    const sdk::Error error = refusal([&, &first = theirs, &second = ours] {
      writers.commit(with(second), [&] { writers.commit(with(first)); });
    });
    CHECK(error.kind == ZT_ERROR_CONFLICT);
    CHECK(error.what() == mentions(culprit));
    CHECK((writers.tip() == with(theirs)));
    CHECK(writers.files("chunks") == 2);
  }
}

TEST_CASE("a commit that may not be rebased fails once its branch has moved, and only then") {
  const Writers writers;
  writers.commit(start);
  const Tree theirs = with({{"/b", "[2]"}});
  const auto commit_during = [&](const CommitRequest& rival) {
    writers.commit(with({{"/a", "[1]"}}), [&] { writers.commit(theirs, [] {}, rival); }, {});
  };
  CHECK(refusal([&] { commit_during({}); }).kind == ZT_ERROR_CONFLICT);
  CHECK((writers.tip() == theirs));
  CHECK(writers.files("chunks") == 2);
  commit_during({.branch = "side"});
  CHECK((writers.tip() == with({{"/a", "[1]"}})));
}

TEST_CASE("two writers that create the repository both land") {
  const Writers writers;
  writers.commit({{"/", "{}"}, {"/a", "[1]"}},
                 [&] { writers.commit({{"/", "{}"}, {"/b", "[2]"}}); });
  CHECK((writers.tip() == Tree{{"/", "{}"}, {"/a", "[1]"}, {"/b", "[2]"}}));
}

TEST_CASE("a tag that another writer took first is a conflict") {
  const Writers writers;
  writers.commit(start);
  const auto rival = [&] { writers.commit(start, [] {}, {.branch = "side", .tag = "v1"}); };
  CHECK(refusal([&] { writers.commit(start, rival, {.tag = "v1"}); }).what() == mentions("'v1'"));
  CHECK(writers.commits() == 2);
}

TEST_CASE("a commit lands once, whatever the store answers") {
  using Update = UnreliableFolder::Update;
  for (const zt_put_result answer : {ZT_PUT_UNKNOWN, ZT_PUT_CONFLICT}) {
    for (const bool lands : {false, true}) {
      for (const bool is_overtaken : {false, true}) {
        const Writers writers;
        writers.commit(start);
        bool is_first = true;
        writers.folder->on_update = [&](const Update& update) -> zt_put_result {
          if (!std::exchange(is_first, false)) {
            return update();
          }
          if (lands) {
            update();
          }
          if (is_overtaken) {
            writers.commit(start, [] {}, {.branch = "side"});
          }
          return answer;
        };
        writers.commit(with({{"/a", "[1]"}}));
        CHECK((writers.tip() == with({{"/a", "[1]"}})));
        const std::size_t commits = is_overtaken ? 3 : 2;
        CHECK(writers.commits() == commits);
        CHECK(writers.files("snapshots") == commits + 1);
        CHECK(writers.files("overwritten") == commits);
        CHECK(writers.files("chunks") == commits);
      }
    }
  }
}

TEST_CASE("a commit that may yet land keeps its files") {
  const Writers writers;
  writers.commit(start);
  writers.folder->on_update = [tries = 0](const auto&) mutable -> zt_put_result {
    return ++tries < 3 ? ZT_PUT_UNKNOWN : throw Error(ErrorKind::Io, "the store is gone");
  };
  CHECK(refusal([&] { writers.commit(start); }).kind == ZT_ERROR_IO);
  CHECK(writers.files("chunks") == 2);
  CHECK(writers.files("snapshots") == 3);
}

// Each commit has one array with a chunk of its own.
struct Run : Writers {
  Run() { host.raw()->context.threads = 1; }

  SnapshotId save(
      const std::function<void()>& meanwhile = [] {}, const CommitRequest& request = {}) const {
    Transaction transaction(objects, request);
    Draft draft =
        draft_of(transaction.parent(),
                 {{Path("/w"), {.zarr_json = "[]", .is_array = true, .shape = {{1, 1}}}}});
    const ChunkId id = ChunkId::random();
    transaction.uploads().put(file_of(id), sdk::as_bytes("x"));
    const std::array chunks = {IndexedChunk{{0}, NativeChunk{id, {0, 1}}}};
    ManifestWriter manifests(transaction.uploads(), draft.snapshot);
    manifests.add(draft.snapshot.nodes.at(Path("/w")), chunks);
    manifests.flush();
    meanwhile();
    return transaction.commit(std::move(draft), {});
  }

  sdk::Value prune(std::uint64_t keep = 1) const {
    return prune_history(Repository::open(objects), keep, false);
  }

  // Runs `other` just before the next update of `repo`, or just after it.
  void interleave(const std::function<void()>& other, bool after = false) const {
    folder->on_update =
        [=, is_first = true](const UnreliableFolder::Update& update) mutable -> zt_put_result {
      if (!std::exchange(is_first, false)) {
        return update();
      }
      const zt_put_result result = after ? update() : zt_put_result{ZT_PUT_UNKNOWN};
      other();
      return after ? result : update();
    };
  }

  void age(std::chrono::hours hours) const {
    for (const auto& file : std::filesystem::recursive_directory_iterator(scratch.path())) {
      std::filesystem::last_write_time(file, std::filesystem::file_time_type::clock::now() - hours);
    }
  }

  std::string chunk_of(const SnapshotId& commit) const {
    const Node array = objects.snapshot(commit).nodes.at(Path("/w"));
    return file_of(objects.manifest(array.manifests.at(0).id).files(array.id).at(0));
  }

  // It has that many commits, and each has all its files.
  void check_whole(std::size_t count) const {
    CHECK(commits() == count);
    for (const CommitInfo& commit : Repository::open(objects).info()->commits()) {
      CHECK(folder->find(log_file_of(commit.id)));
      for (const SnapshotId& id : commit.pruned_logs) {
        CHECK(folder->find(log_file_of(id)));
      }
      if (commit.parent) {
        CHECK(folder->find(chunk_of(commit.id)));
      }
    }
  }
};

TEST_CASE("prune spares the files of a writer in progress, and frees a dead one's after a day") {
  const Run run;
  run.save();
  run.save();
  run.save([&] { CHECK(run.prune()["expired"].size() == 1); });
  run.check_whole(2);
  run.folder->put(file_of(ChunkId::random()), {}, ZT_PUT_ALWAYS, "");
  run.folder->put("chunks/notes.txt", {}, ZT_PUT_ALWAYS, "");
  run.age(std::chrono::hours(23));
  CHECK(run.prune(2)["files"].as_unsigned() == 0);
  run.age(std::chrono::hours(25));
  CHECK(run.prune(2)["files"].as_unsigned() == 1);
  CHECK(run.folder->find("chunks/notes.txt"));
  run.check_whole(2);
}

TEST_CASE("a writer that is slower than the grace period lands whole or not at all") {
  const Run run;
  run.save();
  run.save([&] { run.age(std::chrono::hours(25)); });
  // It would land between the update of `repo` and the first removal.
  const sdk::Error error = refusal([&] {
    run.save([&] {
      run.age(std::chrono::hours(25));
      update(Repository::open(run.objects), &RepoInfo::begin_collection);
    });
  });
  CHECK(error.kind == ZT_ERROR_CONFLICT);
  const auto collect = [&] {
    run.age(std::chrono::hours(25));
    run.prune(2);
  };
  CHECK(refusal([&] { run.save(collect); }).kind == ZT_ERROR_CONFLICT);
  run.check_whole(2);
}

TEST_CASE("prune keeps what is committed or tagged while it runs") {
  for (const bool after : {false, true}) {
    const Run run;
    const SnapshotId first = run.save();
    run.save();
    run.interleave([&] { run.save(); }, after);
    run.prune();
    run.check_whole(after ? 2 : 1);
    CHECK(refusal([&] { run.save([] {}, {.source = first}); }).kind == ZT_ERROR_CONFLICT);
  }
  const Run run;
  const SnapshotId first = run.save();
  run.save();
  run.interleave([&] { create_tag(Repository::open(run.objects), "best", first); });
  CHECK(run.prune()["files"].as_unsigned() == 0);
  run.check_whole(2);
}

TEST_CASE("a commit that is pruned before its lost answer is read back has still landed") {
  const Run run;
  run.save();
  run.folder->on_update = [&, is_first = true](const auto& update) mutable -> zt_put_result {
    const zt_put_result result = update();
    if (!std::exchange(is_first, false)) {
      return result;
    }
    run.save();
    run.prune();
    return ZT_PUT_UNKNOWN;
  };
  run.save();
  run.check_whole(1);
}

TEST_CASE("a writer is rebased although its parent has been pruned") {
  const Writers writers;
  writers.commit(start);
  const auto overtake = [&](const Tree& theirs) {
    writers.commit(theirs);
    prune_history(Repository::open(writers.objects), 1, false);
  };
  writers.commit(with({{"/a", "[1]"}}), [&] { overtake(with({{"/b", "[2]"}})); });
  CHECK((writers.tip() == with({{"/a", "[1]"}, {"/b", "[2]"}})));
  const sdk::Error error =
      refusal([&] { writers.commit(start, [&] { overtake(with({{"/a", "[3]"}})); }); });
  CHECK(error.kind == ZT_ERROR_CONFLICT);
}

TEST_CASE("a prune that stops at any removal leaves all whole, and the next one finishes it") {
  constexpr int garbage = 6;  // a snapshot, a manifest and a chunk of two commits
  for (int allowed = 0; allowed < garbage; ++allowed) {
    const Run run;
    for (int i = 0; i < 3; ++i) {
      run.save();
    }
    run.folder->on_remove = [left = allowed]() mutable {
      if (left-- <= 0) {
        throw Error(ErrorKind::Io, "stopped");
      }
    };
    CHECK(refusal([&] { run.prune(); }).kind == ZT_ERROR_IO);
    run.check_whole(1);
    run.folder->on_remove = [] {};
    CHECK(run.prune()["files"].as_signed() == garbage - allowed);
    CHECK(run.files("chunks") == 1);
    run.check_whole(1);
  }
}

TEST_CASE("nothing is pruned if a commit that would stay has lost a manifest or a chunk") {
  for (const bool is_chunk : {false, true}) {
    const Run run;
    run.save();
    const SnapshotId last = run.save();
    const ManifestId manifest = run.objects.snapshot(last).manifests.begin()->first;
    const std::string lost = is_chunk ? run.chunk_of(last) : file_of(manifest);
    run.folder->remove(lost);
    const sdk::Error error = refusal([&] { run.prune(); });
    CHECK(error.what() == mentions(lost));
    CHECK(error.what() == mentions(last.text()));
    CHECK(run.commits() == 2);
    CHECK(run.files("chunks") == (is_chunk ? 1 : 2));
    run.save();
    run.prune();
    run.check_whole(1);
  }
}

TEST_CASE("a prune whose clock is days ahead of the store's spares a writer's files") {
  const Run run;
  run.save();
  const std::string writers = file_of(ChunkId::random());
  run.folder->put(writers, {}, ZT_PUT_ALWAYS, "");
  const auto set_times_back = [&] { run.age(std::chrono::hours(48)); };
  set_times_back();
  run.interleave(set_times_back, true);
  CHECK(run.prune()["files"].as_unsigned() == 0);
  CHECK(run.folder->find(writers));
}

TEST_CASE("a writer starts from the newer tip if the one that it is about to read is pruned") {
  for (const bool while_rebasing : {false, true}) {
    const Writers writers;
    writers.commit(start);
    bool is_armed = !while_rebasing;
    writers.folder->on_open = [&](std::string_view name) {
      if (name.starts_with("snapshots/") && std::exchange(is_armed, false)) {
        writers.commit(writers.tip());
        prune_history(Repository::open(writers.objects), 1, false);
      }
    };
    writers.commit(with({{"/a", "[1]"}}), [&] {
      writers.commit(with({{"/b", "[2]"}}));
      is_armed = while_rebasing;
    });
    CHECK((writers.tip() == with({{"/a", "[1]"}, {"/b", "[2]"}})));
  }
}

TEST_CASE("a repository that has lost its file `repo` is not started afresh") {
  const Writers writers;
  writers.commit(start);
  writers.folder->remove("repo");
  CHECK(refusal([&] { writers.commit(start); }).what() == mentions("overwritten/"));
}

TEST_CASE("a message that the library could not read is refused") {
  const Writers writers;
  CHECK(refusal([&] { writers.commit(start, [] {}, {.message = "\xff"}); }).rule == "Usage");
}

}  // namespace
}  // namespace zt::icechunk::test
