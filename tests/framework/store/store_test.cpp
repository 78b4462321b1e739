#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/text.hpp"
#include "store/folder.hpp"
#include "store/url.hpp"
#include "store/workspace.hpp"
#include "support/testing.hpp"

namespace zt::testing {
namespace {

using Names = std::vector<std::string>;

TEST_CASE("a range past the end gives both sizes") {
  const Scratch scratch;
  const auto file = Store::open(scratch.write("f", "0123456789"));
  CHECK(read_all({file, 2, 3}) == "234");
  CHECK(refusal([&] { read_all({file, 8, 5}); }).what() ==
        mentions("has 10 bytes but needs at least 13"));
}

TEST_CASE("a file that shrinks is an error, not a short read") {
  const Scratch scratch;
  const auto file = Store::open(scratch.write("f", "0123456789"));
  REQUIRE(truncate(scratch.path("f").c_str(), 4) == 0);
  CHECK(refusal([&] { read_all({file, 0, 10}); }).what() == mentions("shrank"));
}

TEST_CASE("a FIFO is refused without blocking") {
  const Scratch scratch;
  REQUIRE(mkfifo(scratch.path("f").c_str(), 0600) == 0);
  CHECK(refusal([&] { Store::open(scratch.path("f")); }).what() == mentions("FIFO"));
}

TEST_CASE("more files than descriptors can be open, and a replaced one is noticed") {
  const Scratch scratch;
  rlimit before{};
  getrlimit(RLIMIT_NOFILE, &before);
  const rlimit few{64, before.rlim_max};
  setrlimit(RLIMIT_NOFILE, &few);
  std::vector<std::shared_ptr<const Store>> files(300);
  for (std::size_t i = 0; i < files.size(); ++i) {
    files[i] = Store::open(scratch.write(std::to_string(i), std::to_string(i)));
  }
  scratch.write("0", "other");
  CHECK(read_all({files[17], 0, 2}) == "17");
  CHECK(refusal([&] { read_all({files[0], 0, 1}); }).what() == mentions("changed"));
  setrlimit(RLIMIT_NOFILE, &before);
}

TEST_CASE("a name must stay under its folder") {
  for (const char* name : {"/etc/passwd", "..", "../a", "a/../../b", "a/.."}) {
    CHECK(refusal([&] { check_name(name); }).what() == mentions(name));
  }
  CHECK_NOTHROW(check_name("a..b/..c"));
}

TEST_CASE("a URL is under a prefix only at a segment's edge, and never by climbing") {
  CHECK(is_under("s3://data/a", "s3://data"));
  CHECK(is_under("file:///data/a", "file:///data/"));
  CHECK_FALSE(is_under("s3://database/a", "s3://data"));
  CHECK_FALSE(is_under("https://example.org@evil.example/a", "https://example.org"));
  CHECK_FALSE(is_under("file:///data/../etc/a", "file:///data/"));
  CHECK_FALSE(is_under("file:///data/%2e%2e%2fetc", "file:///data/"));
  CHECK(file_url("/a b/é") == "file:///a%20b/%C3%A9");
  CHECK(file_url_path("file:///a%20b/%C3%A9") == "/a b/é");
}

TEST_CASE("staged files appear together, or not at all") {
  const Scratch scratch;
  const auto fill = [&](bool replace, std::string_view content) {
    auto staging = local_folder(scratch.path())->stage({.replace = replace, .sync = true});
    staging->create("root", 4).write(1, as_bytes(content));
    staging->create("sub/shard", 0).write(0, as_bytes(content));
    return staging;
  };
  fill(false, "a");
  CHECK(scratch.entries().empty());

  fill(false, "a")->publish(nullptr);
  CHECK(refusal([&] { fill(false, "b")->publish(nullptr); }).kind() == ErrorKind::Conflict);
  CHECK(scratch.read("root") == std::string("\0a\0\0", 4));

  fill(true, "c")->publish(nullptr);
  CHECK(scratch.read("sub/shard") == "c");
  CHECK(scratch.entries() == Names{"root", "sub", "sub/shard"});
}

TEST_CASE("a sweep removes what a killed run left, and spares a running one") {
  const Scratch scratch;
  scratch.write(".m.zt.ztconvert-abcdef/0", "litter");
  scratch.write(".other.zt.ztconvert-abcdef/0", "litter");
  const Workspace running(scratch.path(), "m.zt", "m.zt");
  Workspace::sweep(scratch.path(), "m.zt");
  CHECK(access(scratch.path(".m.zt.ztconvert-abcdef").c_str(), F_OK) != 0);
  CHECK(access(scratch.path(".other.zt.ztconvert-abcdef").c_str(), F_OK) == 0);
  CHECK(access(running.path().c_str(), F_OK) == 0);
}

TEST_CASE("a conditional put succeeds only on the version that was read") {
  const Scratch scratch;
  const auto folder = local_folder(scratch.path());
  const auto put = [&](std::string_view text, zt_put_condition condition,
                       std::string_view version) {
    return folder->put("a/ref", as_bytes(text), condition, version) == ZT_PUT_DONE;
  };
  CHECK(put("one", ZT_PUT_IF_ABSENT, ""));
  CHECK_FALSE(put("two", ZT_PUT_IF_ABSENT, ""));
  const std::string first = folder->version_of(*folder->open("a/ref"), as_bytes("one"));
  CHECK(put("two", ZT_PUT_IF_VERSION, first));
  CHECK_FALSE(put("six", ZT_PUT_IF_VERSION, first));
  folder->flush();
  CHECK(scratch.read("a/ref") == "two");
  CHECK(scratch.entries() == Names{"a", "a/ref"});
}

}  // namespace
}  // namespace zt::testing
