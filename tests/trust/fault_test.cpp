#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <filesystem>

#include "bridge/registry.hpp"
#include "store/workspace.hpp"
#include "support/workbench.hpp"
#include "trust/faults.hpp"
#include "zt/verify.hpp"

namespace zt::testing {
namespace {

struct Destination {
  std::string format;
  std::string output;
  std::string root;  // what opens it
  std::uint64_t max_shard_size = 0;
  bool old_is_sharded = true;  // as the new one is
};

std::vector<Destination> destinations() {
  std::vector<Destination> all = {{"zt", "out.zt", "out.zt"},
                                  {"zt", "out.zt", "out.zt", 70'000},
                                  {"zt", "out.zt", "out.zt", 70'000, false},
                                  {"gguf", "out.gguf", "out.gguf"},
                                  {"gguf", "out.gguf", "out-00001-of-00002.gguf", 70'000},
                                  {"safetensors", "out.safetensors", "out.safetensors"},
                                  {"safetensors", "out/", "out/", 70'000},
                                  {"icechunk", "out/", "out/"}};
  const Plugins plugins;
  std::erase_if(all, [&](const Destination& to) {
    const bool built = find_entry(plugins, PluginKind::Sink, to.format) != nullptr;
    if (!built) {
      MESSAGE("skipped: the plugin " << to.format << " is switched off");
    }
    return !built;
  });
  return all;
}

Source model(std::uint64_t seed, const Context& context = {}) {
  return Source({.tensors = {dense("a", {15'000}, DType::F32, noise(60'000, seed)),
                             dense("b", {15'000}, DType::F32, noise(60'000, seed + 1))}},
                context);
}

// The content digest of the output, whose every byte must be there; empty if there is no output.
std::string outcome(const Workbench& bench, const Destination& to) {
  if (!std::filesystem::exists(bench.path(to.root))) {
    return "";
  }
  const Source source = bench.open(to.root);
  verify(source, {.deep = true});
  return content_digest(source);
}

// Writes the input, and the old output if there is to be one. Gives the conversion's options.
ConvertOptions prepare(Workbench& bench, const Destination& to, bool replacing) {
  bench.context.threads = 1;
  bench.save(model(1), "in.zt");
  // Loads the plugin, whose own file is not to be struck.
  bench.save(bench.open("in.zt"), to.output, {.format = to.format, .dry_run = true});
  if (replacing) {
    bench.save(model(3), to.output,
               {.format = to.format, .max_shard_size = to.old_is_sharded ? to.max_shard_size : 0});
  }
  return {.format = to.format, .force = true, .max_shard_size = to.max_shard_size};
}

void check_no_litter(const Workbench& bench) {
  for (const std::string& entry : bench.entries()) {
    CHECK(entry.find(".ztconvert-") == std::string::npos);
  }
}

// Gives whether the fault struck.
bool survives(const Destination& to, bool replacing, std::int64_t call) {
  Workbench bench;
  const ConvertOptions options = prepare(bench, to, replacing);
  const std::string input = bench.read("in.zt");
  const std::string before = outcome(bench, to);

  bool done = false;
  bool struck = false;
  {
    const Fault fault(call);
    try {
      convert(bench.open("in.zt"), bench.path(to.output), options);
      done = true;
    } catch (const Error& error) {
      CHECK(error.kind() == ErrorKind::Io);
      CHECK(std::string_view(error.what()).find(".ztconvert-") == std::string_view::npos);
    }
    struck = Fault::struck();
  }
  // A sync that fails after the last rename leaves the new output, whole.
  const std::string after = outcome(bench, to);
  CHECK((after == content_digest(model(1)) || (!done && after == before)));
  CHECK((done || struck));
  CHECK((bench.read("in.zt") == input));
  check_no_litter(bench);
  return struck;
}

bool is_killed(std::int64_t call, const std::function<void()>& work) {
  const pid_t child = fork();
  if (child == 0) {
    const Fault fault(call, true);
    work();
    _exit(0);
  }
  int status = 0;
  REQUIRE(waitpid(child, &status, 0) == child);
  REQUIRE((WIFSIGNALED(status) ? WTERMSIG(status) == SIGKILL : status == 0));
  return status != 0;
}

// The next run fails midway, which must not cost the old output either. The one after it succeeds.
bool survives_kill(const Destination& to, bool replacing, std::int64_t call) {
  Workbench bench;
  const ConvertOptions options = prepare(bench, to, replacing);
  const std::string before = outcome(bench, to);
  const bool killed =
      is_killed(call, [&] { convert(bench.open("in.zt"), bench.path(to.output), options); });

  Catalog unreadable = model(5).catalog();
  unreadable.tensors[1].parts[0].digest = "xxh3:0000000000000000";
  CHECK(refusal([&] { convert(Source(unreadable), bench.path(to.output), options); }).rule() ==
        "Digest");
  const std::string after = outcome(bench, to);
  CHECK((after == content_digest(model(1)) || (killed && after == before)));
  bench.save(model(5), to.output, options);
  check_no_litter(bench);
  return killed;
}

void try_each_call(bool (*trial)(const Destination&, bool, std::int64_t)) {
  for (const Destination& to : destinations()) {
    for (const bool replacing : {false, true}) {
      std::int64_t call = 0;
      for (bool more = true; more; ++call) {
        INFO(to.format << " as " << to.root << ", replacing: " << replacing << ", call " << call);
        more = trial(to, replacing, call);
      }
      CHECK(call > 8);
    }
  }
}

TEST_CASE("whichever call fails, the output is the old one or the new one, with no litter") {
  try_each_call(survives);
}

TEST_CASE("at whichever call it is killed, the old output or the new one is whole after a rerun") {
  try_each_call(survives_kill);
}

TEST_CASE("a set that was being edited in place is old or new after a kill and its recovery") {
  const Destination set{"zt", "out.zt", "out.zt", 70'000};
  const Transforms edit{.rename = {{"a", "c"}}};
  const std::string edited = content_digest(transform(model(3), edit));
  int without_root = 0;
  bool killed = true;
  for (std::int64_t call = 0; killed; ++call) {
    CAPTURE(call);
    Workbench bench;
    prepare(bench, set, true);
    killed = is_killed(call, [&] {
      convert(transform(bench.open(set.root), edit), bench.path(set.root),
              {.max_shard_size = set.max_shard_size, .in_place = true});
    });
    without_root += outcome(bench, set).empty() ? 1 : 0;
    recover(bench.path(set.root));
    const std::string after = outcome(bench, set);
    CHECK((after == edited || (killed && after == content_digest(model(3)))));
  }
  CHECK(without_root > 0);
}

void make_older(const std::string& path, std::chrono::minutes age) {
  std::filesystem::last_write_time(path, std::filesystem::file_time_type::clock::now() - age);
}

TEST_CASE("what a killed process left for another output goes once it is a week old") {
  const Workbench bench;
  for (const int days : {6, 8}) {
    const std::string folder = ".other.ztconvert-00000" + std::to_string(days);
    bench.write(folder + "/0", "left");
    make_older(bench.path(folder), std::chrono::days(days));
  }
  bench.save(model(1), "out.zt");
  CHECK(bench.entries() ==
        std::vector<std::string>{".other.ztconvert-000006", ".other.ztconvert-000006/0", "out.zt"});
}

TEST_CASE("on NFS, and without locks, a live workspace stays and a commit waits for another") {
  for (const Mount kind : {Mount::Nfs, Mount::WithoutLocks}) {
    const Mounted mounted(kind);
    Workbench bench;
    bench.save(model(1), "out/", {.format = "icechunk"});
    {
      const Workspace running(bench.path("out/"), "put", "out");
      const auto lock = FolderLock::wait({}, bench.path("out/"), "out");
      REQUIRE(lock != nullptr);
      const auto waits = [&] { return bench.warnings.find("waiting") != std::string::npos; };
      bench.context.cancelled = waits;
      CHECK(refusal([&] {
              bench.save(model(3, bench.context), "out/", {.format = "icechunk"});
            }).kind() == ErrorKind::Cancelled);
      CHECK(std::filesystem::exists(running.path()));
    }
    bench.context.cancelled = nullptr;
    bench.save(model(3), "out/", {.format = "icechunk"});
    CHECK(content_digest(bench.open("out/")) == content_digest(model(3)));
    check_no_litter(bench);
  }
}

TEST_CASE("without locks, what a killed process left goes by its age") {
  const Mounted mounted(Mount::WithoutLocks);
  const Workbench bench;
  bench.write(".out.zt.ztconvert-000000/0", "left");
  bench.write(".ztconvert-linked", "");
  make_older(bench.path(".ztconvert-linked"), std::chrono::minutes(11));
  bench.save(model(1), "out.zt");
  CHECK(bench.read(".out.zt.ztconvert-000000/0") == "left");
  make_older(bench.path(".out.zt.ztconvert-000000"), std::chrono::days(8));
  bench.save(model(1), "out.zt");
  CHECK(bench.entries() == std::vector<std::string>{"out.zt"});
}

TEST_CASE("a file system that cannot rename is refused before the work") {
  const Mounted mounted(Mount::WithoutRename);
  Workbench bench;
  bool began = false;
  bench.context.progress = [&](const Progress& progress) { began |= progress.task == "writing"; };
  CHECK(refusal([&] {
          bench.save(model(1, bench.context), "out.zt", {.max_shard_size = 70'000});
        }).what() == mentions("s3://"));
  CHECK_FALSE(began);
  CHECK(bench.entries().empty());
}

TEST_CASE("short and interrupted reads and writes change nothing") {
  for (const Destination& to : destinations()) {
    const Workbench bench;
    bench.save(model(1), "in.zt");
    {
      const ShortTransfers short_transfers;
      bench.save(bench.open("in.zt"), to.output,
                 {.format = to.format, .max_shard_size = to.max_shard_size});
    }
    CHECK(outcome(bench, to) == content_digest(model(1)));
  }
}

TEST_CASE("an input that shrinks or is rewritten midway leaves no output") {
  for (const Destination& to : destinations()) {
    for (const bool shrinks : {true, false}) {
      Workbench bench;
      bench.save(model(1), "in.gguf");
      bench.save(model(3), "other.gguf");
      const Source source = bench.open("in.gguf");
      const auto modified = std::filesystem::last_write_time(bench.path("in.gguf"));
      bench.write("in.gguf", bench.read("other.gguf").substr(0, shrinks ? 70'000 : SIZE_MAX));
      std::filesystem::last_write_time(bench.path("in.gguf"), modified + std::chrono::seconds(1));

      const Error error = refusal([&] { bench.save(source, to.output, {.format = to.format}); });
      CHECK(error.path() == bench.path("in.gguf"));
      CHECK(bench.entries() == std::vector<std::string>{"in.gguf", "other.gguf"});
    }
  }
}

}  // namespace
}  // namespace zt::testing
