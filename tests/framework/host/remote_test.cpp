// The host's side of a store, over one that keeps its objects in memory.

#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <map>
#include <mutex>

#include "base/containers.hpp"
#include "base/text.hpp"
#include "base/value.hpp"
#include "convert/input.hpp"
#include "store/read_ahead.hpp"
#include "support/testing.hpp"
#include "zt/convert.hpp"
#include "zt/sdk/plugin.hpp"

namespace zt::testing {
namespace {

constexpr std::uint64_t mib = 1U << 20;
constexpr std::uint64_t part_bytes = 10'000;

struct Cloud {
  std::map<std::string, std::string, std::less<>> objects;
  std::map<std::string, std::string> unfinished;  // by the token of a suspended upload
  std::string digest;                             // that is stated for every object
  std::vector<std::string> published;
  std::uint64_t upper_bound = 0;
  std::string refused;  // a URL that cannot be published
  bool down = false;
  std::uint64_t reads = 0;
  std::uint64_t bytes_read = 0;
  int open_uploads = 0;
};

// A store's slots are plain functions.
Cloud cloud;
std::mutex cloud_mutex;
std::atomic<int> reads_begun = 0;

class MemoryObject final : public sdk::Object {
 public:
  explicit MemoryObject(std::string_view bytes)
      : bytes_(bytes), info_{.length = bytes.size(), .digest = cloud.digest} {}
  const Info& info() const override { return info_; }
  void read(std::uint64_t offset, sdk::MutableBytes out) const override {
    ++reads_begun;
    const std::scoped_lock lock(cloud_mutex);
    if (cloud.down) {
      sdk::fail(ZT_ERROR_IO, "the cloud is down");
    }
    ++cloud.reads;
    cloud.bytes_read += out.size();
    bytes_.copy(reinterpret_cast<char*>(out.data()), out.size(), offset);
  }

 private:
  std::string_view bytes_;
  Info info_;
};

class MemoryUpload final : public sdk::Upload {
 public:
  explicit MemoryUpload(std::string_view url) : url_(url) { ++cloud.open_uploads; }
  MemoryUpload(std::string_view url, std::string_view token) : MemoryUpload(url) {
    const auto node = cloud.unfinished.extract(std::string(token));
    if (!node) {
      sdk::fail(ZT_ERROR_NOT_FOUND, "no such upload");
    }
    bytes_ = node.mapped();
  }
  ~MemoryUpload() override { --cloud.open_uploads; }
  std::uint64_t part_length(std::uint64_t /*index*/) const noexcept override { return part_bytes; }
  void set_upper_bound(std::uint64_t length) noexcept override { cloud.upper_bound = length; }
  void send(std::uint64_t index, sdk::Bytes bytes) override {
    const std::scoped_lock lock(cloud_mutex);
    bytes_.resize(std::max(bytes_.size(), index * part_bytes + bytes.size()), '?');
    bytes_.replace(index * part_bytes, bytes.size(), sdk::as_text(bytes));
  }
  void publish(sdk::Bytes whole, bool /*replace*/) override {
    if (url_ == cloud.refused) {
      sdk::fail(ZT_ERROR_CONFLICT, "taken");
    }
    cloud.objects[url_] = bytes_ + std::string(sdk::as_text(whole));
    cloud.published.push_back(url_);
  }
  std::string suspend(sdk::Bytes whole) override {
    const std::string token = "of " + url_;
    cloud.unfinished[token] = bytes_ + std::string(sdk::as_text(whole));
    return token;
  }

 private:
  std::string url_;
  std::string bytes_;
};

std::unique_ptr<sdk::Object> open_object(const sdk::Job& /*job*/, std::string_view url,
                                         sdk::MutableBytes head) {
  const auto found = cloud.objects.find(url);
  if (found == cloud.objects.end()) {
    sdk::fail(ZT_ERROR_NOT_FOUND, "no such object");
  }
  found->second.copy(reinterpret_cast<char*>(head.data()), head.size());
  return std::make_unique<MemoryObject>(found->second);
}

void describe_cloud(sdk::Plugin& plugin) {
  plugin.add(sdk::Store{
      .scheme = "mem",
      .open = open_object,
      .list =
          [](const sdk::Job&, std::string_view) {
            return std::vector<std::string>{"b", "", "../", "a/", "/", "x/y"};
          },
      .remove = [](const sdk::Job&,
                   std::string_view url) { cloud.objects.erase(std::string(url)); },
      .create = [](const sdk::Job&, std::string_view url, std::uint64_t)
          -> std::unique_ptr<sdk::Upload> { return std::make_unique<MemoryUpload>(url); },
      .resume = [](const sdk::Job&, std::string_view url, std::string_view token)
          -> std::unique_ptr<sdk::Upload> { return std::make_unique<MemoryUpload>(url, token); }});
}

const zt_plugin* cloud_entry(const zt_host* host) {
  return sdk::enter<describe_cloud>(host, "cloud", "1");
}

ResolvedPath fresh_path(std::string_view url = "mem://b/") {
  cloud = {};
  const Context context{.plugins = Plugins({.linked = {cloud_entry}, .search = false})};
  return resolve_path(context, url, {}, false);
}

const std::string& large() {
  static const std::string bytes = [] {
    const std::string piece = noise(1'000'003);
    std::string all;
    while (all.size() < 48 * mib) {
      all += piece;
    }
    return all.substr(0, 48 * mib);
  }();
  return bytes;
}

std::shared_ptr<const Store> open_large() {
  const auto folder = fresh_path().folder;
  cloud.objects["mem://b/f"] = large();
  return folder->open("f");
}

bool reads_rightly(const Location& at) {
  return read_all(at) == std::string_view(large()).substr(at.offset, at.length);
}

TEST_CASE("a URL reaches the store whole and encoded, and is shown without its secrets") {
  const auto [folder, name] = fresh_path("MEM://me:word@b/a b/c+%2B.zt?sig=x/y#part");
  cloud.objects = {{"mem://me:word@b/a%20b/c+%2B.zt?sig=x/y#part", "named"},
                   {"mem://me:word@b/a%20b/50%25?sig=x/y#part", "sibling"}};
  CHECK(name == "c++.zt");
  CHECK(folder->open(name)->path() == "mem://b/a b/c++.zt");
  CHECK(folder->open("50%")->identity().url == "mem://b/a%20b/50%25");
  CHECK(refusal([&, f = folder] { f->open("absent"); }).path() == "mem://b/a b/absent");
}

TEST_CASE("a listing is sorted, and has no name that leads elsewhere") {
  CHECK(fresh_path().folder->list("") == std::vector<std::string>{"a/", "b"});
}

TEST_CASE("small reads in a row become few requests, and a header causes no reading ahead") {
  auto store = open_large();
  bool right = true;
  for (std::uint64_t at = 0; at < large().size(); at += 32U << 10) {
    right = right && reads_rightly({store, at, 32U << 10});
    if (at == 3 * mib) {
      CHECK(cloud.bytes_read <= 5 * mib);
      CHECK(cloud.reads == 2);
    }
  }
  store.reset();
  CHECK(right);
  CHECK(cloud.reads <= 32);
  CHECK(cloud.bytes_read <= large().size());
}

TEST_CASE("a read that crosses the end of what was fetched costs no request of its own") {
  const auto store = open_large();
  for (std::uint64_t at = 0; at < 2 * mib; at += 50'000) {
    REQUIRE(reads_rightly({store, at, 50'000}));
  }
  CHECK(cloud.reads == 2);
}

TEST_CASE("a footer brings the index before it along") {
  const auto store = open_large();
  for (const std::uint64_t end : {large().size(), 9 * mib}) {
    CHECK(reads_rightly({store, end - 40, 40}));
    CHECK(reads_rightly({store, end - 10'000, 9960}));
  }
  CHECK(cloud.reads == 2);
}

TEST_CASE("one read may be larger than the cache") {
  CHECK(reads_rightly({open_large(), 1, large().size() - 1}));
  CHECK(cloud.bytes_read <= large().size());
}

TEST_CASE("planned reads are joined in whatever order they come, within the cache's bound") {
  constexpr std::uint64_t piece = 128U << 10;
  const auto store = open_large();
  ReadAhead ahead;
  for (std::uint64_t end = large().size(); end > 0; end -= piece) {
    ahead.add({store, end - piece, piece}, piece);
  }
  ahead.start();
  bool right = true;
  std::uint64_t most_ahead = 0;
  for (std::uint64_t end = large().size(); end > 0; end -= piece) {
    right = right && reads_rightly({store, end - piece, piece});
    const std::scoped_lock lock(cloud_mutex);
    most_ahead = std::max(most_ahead, cloud.bytes_read + end - piece - large().size());
  }
  CHECK(right);
  CHECK(most_ahead <= 30 * mib);
  CHECK(cloud.reads == 8 + 8);  // of 2 MiB, and then of 4
}

TEST_CASE("a failed read names the file, and is not remembered") {
  const auto store = open_large();
  cloud.down = true;
  CHECK(refusal([&] { read_all({store, mib, 10}); }).path() == "mem://b/f");
  cloud.down = false;
  CHECK(reads_rightly({store, mib, 10}));
}

TEST_CASE("a fork reads a file for which its parent's threads are waiting") {
  const auto folder = fresh_path().folder;
  const std::string& bytes = cloud.objects["mem://b/f"] = large().substr(0, mib);
  cloud.digest = digest_of(DigestAlgorithm::Sha256, as_bytes(bytes));
  auto store = std::dynamic_pointer_cast<const CachedStore>(folder->open("f"));
  std::unique_lock stall(cloud_mutex);
  reads_begun = 0;
  store->prefetch(mib / 2, mib / 2);
  const std::jthread checker([&] { store->verify(); });
  while (reads_begun < 2) {
    std::this_thread::yield();
  }
  const pid_t child = fork();
  stall.unlock();
  if (child == 0) {
    alarm(60);
    const bool right = reads_rightly({store, mib - 9, 9});
    store->verify();
    store.reset();
    _exit(right ? 0 : 1);
  }
  int status = -1;
  CHECK(waitpid(child, &status, 0) == child);
  CHECK(status == 0);
  CHECK(reads_rightly({store, 0, mib}));
}

TEST_CASE("files are written in turns, gaps are zeros, and the root is published last") {
  const auto staging = fresh_path().folder->stage({});
  const std::string bytes = noise(25'000);
  OutputFile& root = staging->create("root", 0);
  OutputFile& padded = staging->create("padded", 40'000);
  staging->create("empty", 0);
  root.write(0, as_bytes(bytes));
  padded.write(12'000, as_bytes(bytes));
  root.write(25'001, as_bytes("end"));
  CHECK(refusal([&] { root.write(0, as_bytes("x")); }).kind() == ErrorKind::Unsupported);
  CHECK(cloud.objects.empty());

  staging->publish(nullptr);
  CHECK((cloud.objects["mem://b/root"] == bytes + '\0' + "end"));
  CHECK((cloud.objects["mem://b/padded"] ==
         std::string(12'000, '\0') + bytes + std::string(3000, '\0')));
  CHECK(cloud.published ==
        std::vector<std::string>{"mem://b/empty", "mem://b/padded", "mem://b/root"});
}

TEST_CASE("a header may come after the bytes that follow it") {
  for (const std::size_t header : {16, 10'000, 24'000}) {
    for (const std::size_t left_out : {0, 3}) {
      const auto staging = fresh_path().folder->stage({});
      std::string bytes = noise(header + 25'000);
      bytes.replace(header - left_out, left_out, left_out, '\0');
      const ByteSpan all = as_bytes(bytes);
      OutputFile& file = staging->create("f", bytes.size());
      file.write(header, all.subspan(header, 100));
      file.write(0, all.first(8));
      file.write(header + 100, all.subspan(header + 100));
      file.write(8, all.subspan(8, header - 8 - left_out));
      staging->publish(nullptr);
      CHECK((cloud.objects["mem://b/f"] == bytes));
    }
  }
}

TEST_CASE("a store learns a bound on the length of a file that is encoded on its way") {
  fresh_path();
  const Context context{.plugins = Plugins({.linked = {cloud_entry}})};
  const Catalog model{.tensors = {dense("w", {100'000}, DType::U8, std::string(100'000, 'w'))}};
  convert(Source(model, context), "mem://b/m.zt", {.encode = {"zstd"}});
  CHECK(cloud.objects["mem://b/m.zt"].size() < 20'000);
  CHECK((cloud.upper_bound >= 100'000 && cloud.upper_bound < 120'000));
}

TEST_CASE("a set whose root cannot be published leaves nothing") {
  auto staging = fresh_path().folder->stage({});
  staging->create("root", 5);
  staging->create("shard", 30'000);
  cloud.refused = "mem://b/root";
  CHECK(refusal([&] { staging->publish(nullptr); }).kind() == ErrorKind::Conflict);
  staging.reset();
  CHECK(cloud.objects.empty());
  CHECK(cloud.open_uploads == 0);
}

// As each process makes it. One shard is shorter than a part.
Plan plan_of_shards(const ConvertOptions& options = {.max_shard_size = 30'000}) {
  const Catalog model{.tensors = {dense("a", {25'000}, DType::U8, noise(25'000)),
                                  dense("b", {29'000}, DType::U8, noise(29'000)),
                                  dense("c", {2000}, DType::U8, noise(2000))}};
  return {Source(model, {.plugins = Plugins({.linked = {cloud_entry}})}), "mem://b/m.zt", options};
}

std::vector<Value> write_apart(const Plan& plan) {
  std::vector<Value> receipts(plan.report().files.size());
  for (std::size_t file = 0; file < receipts.size(); ++file) {
    receipts[file] = parse_json(to_json(plan_of_shards().write(file)), {});
  }
  return receipts;
}

TEST_CASE("files that separate plans upload are hidden until one publishes them, the root last") {
  fresh_path();
  const ConvertReport plain = plan_of_shards().publish();
  const auto wanted = std::exchange(cloud, {}).objects;

  Plan plan = plan_of_shards();
  const std::vector<Value> receipts = write_apart(plan);
  CHECK(cloud.objects.empty());
  CHECK(cloud.unfinished.size() == 3);
  const ConvertReport report = plan.publish(receipts);
  CHECK((cloud.objects == wanted));
  CHECK(cloud.published.back() == "mem://b/m.zt");
  CHECK(cloud.unfinished.empty());
  CHECK(map_to_vector(report.files, &WrittenFile::size) ==
        map_to_vector(plain.files, &WrittenFile::size));
}

TEST_CASE("discarded uploads are abandoned, and their receipts then replace nothing") {
  fresh_path();
  Plan plan = plan_of_shards();
  const std::vector<Value> receipts = write_apart(plan);
  plan.discard(receipts);
  CHECK(cloud.unfinished.empty());
  CHECK(cloud.open_uploads == 0);
  plan.discard(receipts);

  plan_of_shards().publish();
  const auto old = cloud.objects;
  Plan forced = plan_of_shards({.force = true, .max_shard_size = 30'000});
  CHECK(refusal([&] { forced.publish(receipts); }).kind() == ErrorKind::NotFound);
  CHECK((cloud.objects == old));
}

TEST_CASE("a model is not edited in place in a store, where a failure could lose it") {
  fresh_path();
  CHECK(refusal([] { plan_of_shards({.in_place = true}); }).rule() == "Usage");
}

}  // namespace
}  // namespace zt::testing
