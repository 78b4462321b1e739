#include "fixture.hpp"
#include "icechunk/format/repo_info.hpp"
#include "icechunk/format/transaction_log.hpp"
#include "icechunk/format/wire.hpp"
#include "snapshot_generated.h"

namespace zt::icechunk::test {
namespace {

using testing::mentions;

constexpr SnapshotId second_snapshot = {{1, 2, 3}};
constexpr ManifestId manifest_id = {{4, 5, 6}};
constexpr NodeId array_id = {{7}};

std::vector<IndexedChunk> three_chunks() {
  return {{{0, 0}, InlineChunk{"tiny"}},
          {{0, 1}, NativeChunk{{{9}}, {16, 32}}},
          {{2, 0}, VirtualChunk{"file:///data/m.bin", {1, 2}, "etag"}}};
}

std::string snapshot_file() {
  Snapshot snapshot{{.id = second_snapshot, .message = "second"}, {}, {{manifest_id, {100, 3}}}};
  snapshot.nodes[Path()] = {.zarr_json = "{}"};
  snapshot.nodes[Path("/w")] = {array_id,
                                "{}",
                                true,
                                {{6, 3}, {4, 2}},
                                {"y", std::nullopt},
                                {{manifest_id, {{0, 3}, {0, 2}}}}};
  return encode(snapshot);
}

std::string info_file(const sdk::Job& job) {
  RepoInfo info(job, CommitInfo{.id = first_snapshot});
  Config config = info.config();
  config.declare_container("s3://bucket/folder/m.bin");
  info.set_config(config);
  info.add_commit("side", {.id = second_snapshot, .parent = first_snapshot});
  info.add_tag("v1", second_snapshot);
  return info.encode();
}

// Damages each byte of the FlatBuffer in turn. Under a sanitizer this also finds any stray read.
void check_survives_damage(const Host& host, const std::string& file, FileType type,
                           const std::function<void(const std::string&)>& use) {
  use(file);
  const Payload payload = unwrap(host.job(), file, type);
  const std::string header = file.substr(0, 38) + '\0';
  std::size_t refused = 0;
  for (std::size_t at = 0; at < payload.size(); ++at) {
    for (const int mask : {0x01, 0x04, 0xff}) {
      std::string damaged = header + std::string(payload.begin(), payload.end());
      damaged[header.size() + at] = static_cast<char>(payload[at] ^ mask);
      refused += is_refused([&] { use(damaged); }) ? 1 : 0;
    }
  }
  CHECK(refused > payload.size() / 2);
  for (std::size_t length = 0; length < file.size(); ++length) {
    CHECK(is_refused([&] { use(file.substr(0, length)); }));
  }
}

TEST_CASE("ids are encoded as in the specification") {
  CHECK(first_snapshot.text() == "1CECHNKREP0F1RSTCMT0");
  CHECK((SnapshotId::parse("1cechnkrep0f1rstcmt0") == first_snapshot));
  CHECK(NodeId{{255, 255, 255, 255, 255, 255, 255, 255}}.text() == "ZZZZZZZZZZZZY");
  for (const char* text : {"1CECHNKREP0F1RSTCMT", "1CECHNKREP0F1RSTCMT1", "UCECHNKREP0F1RSTCMT0"}) {
    CHECK_FALSE(SnapshotId::parse(text).has_value());
  }
}

TEST_CASE("a path is normal, and sorts by its bytes") {
  for (const char* text : {"", "a", "/a/", "//", "/a//b", "/.", "/a/../b"}) {
    CHECK(refusal([&] { Path{text}; }).kind == ZT_ERROR_MALFORMED);
  }
  CHECK((Path("/a-b") < Path("/a/b") && Path("/z") < Path("/é")));
  CHECK((Path() / "a" / "...").parent().text() == "/a");
  CHECK(Path("/a").parent().is_root());
}

TEST_CASE("only well-formed UTF-8 passes") {
  CHECK(is_utf8("aé€🧊"));
  for (const char* text : {"\x80", "\xc3", "\xc0\xaf", "\xed\xa0\x80", "\xf4\x90\x80\x80"}) {
    CHECK_FALSE(is_utf8(text));
  }
}

TEST_CASE("a header of a later version or another type is refused") {
  const Host host;
  std::string file = snapshot_file();
  CHECK(refusal([&] { unwrap(host.job(), file, FileType::Manifest); }).what() == mentions("type"));
  CHECK(refusal([&] { decode_snapshot(host.job(), file, first_snapshot); }).what() ==
        mentions(second_snapshot.text()));
  file[36] = 3;
  CHECK(refusal([&] { unwrap(host.job(), file, FileType::Snapshot); }).kind ==
        ZT_ERROR_UNSUPPORTED);
}

TEST_CASE("a small file cannot unfold past the limit on metadata") {
  Host host;
  host.limits().metadata_bytes = 1U << 20;
  const std::string zeros = wrap(Payload(8U << 20), FileType::Snapshot);
  CHECK(refusal([&] { unwrap(host.job(), zeros, FileType::Snapshot); }).kind ==
        ZT_ERROR_LIMIT_EXCEEDED);

  flatbuffers::FlatBufferBuilder builder;
  const wire::Id8 node_id;
  const wire::Id12 id;
  const auto path = builder.CreateString("/");
  const auto json = wire::add_bytes(builder, std::string(100'000, ' '));
  const auto node = wire::CreateNode(builder, &node_id, path, json, wire::Body::GroupBody,
                                     wire::CreateGroupBody(builder).Union());
  const std::vector nodes(100, node);
  const std::vector<flatbuffers::Offset<wire::Property>> properties;
  const std::vector<wire::ManifestSummaryV1> manifests;
  const std::string shared = wire::finish(
      builder,
      wire::CreateSnapshotDirect(builder, &id, nullptr, &nodes, 0, "", &properties, &manifests),
      FileType::Snapshot);
  CHECK(refusal([&] { decode_snapshot(host.job(), shared, {}); }).kind == ZT_ERROR_LIMIT_EXCEEDED);
}

TEST_CASE("a manifest finds each kind of reference, and refuses to be searched out of order") {
  const Host host;
  std::vector<IndexedChunk> chunks = three_chunks();
  const Manifest manifest(host.job(), encode(manifest_id, {{array_id, chunks}}), manifest_id);
  for (const IndexedChunk& chunk : chunks) {
    CHECK((manifest.find(array_id, chunk.index) == chunk.ref));
  }
  CHECK_FALSE(manifest.find(array_id, {1, 0}).has_value());
  CHECK(refusal([&] { manifest.find({}, {0, 0}); }).kind == ZT_ERROR_MALFORMED);

  std::swap(chunks[0], chunks[2]);
  const std::string unsorted = encode(manifest_id, {{array_id, chunks}});
  CHECK(refusal([&] { Manifest(host.job(), unsorted, manifest_id); }).what() == mentions("order"));
}

TEST_CASE("refs and parents stay true when a commit sorts before its parent") {
  const Host host;
  const RepoInfo info(host.job(), info_file(host.job()));
  CHECK((info.refs(RefKind::Branch) == Refs{{"main", first_snapshot}, {"side", second_snapshot}}));
  CHECK((info.refs(RefKind::Tag) == Refs{{"v1", second_snapshot}}));
  CHECK((info.find_commit(second_snapshot)->parent == first_snapshot));
  CHECK_FALSE(info.find_commit(first_snapshot)->parent.has_value());
  CHECK_FALSE(info.config().declare_container("s3://bucket/folder/deeper/m.bin"));
}

TEST_CASE("damage to any byte of any file is refused or harmless") {
  const Host host;
  check_survives_damage(host, snapshot_file(), FileType::Snapshot, [&](const std::string& file) {
    encode(decode_snapshot(host.job(), file, second_snapshot));
  });

  const std::vector<IndexedChunk> chunks = three_chunks();
  check_survives_damage(host, encode(manifest_id, {{array_id, chunks}}), FileType::Manifest,
                        [&](const std::string& file) {
                          const Manifest manifest(host.job(), file, manifest_id);
                          for (const IndexedChunk& chunk : chunks) {
                            manifest.find(array_id, chunk.index);
                          }
                        });

  TransactionLog log;
  log.arrays.added = {array_id};
  log.chunks[array_id] = {{0, 1}};
  log.moves = {{array_id, Path("/a"), Path("/b"), true}};
  check_survives_damage(host, encode(second_snapshot, log), FileType::TransactionLog,
                        [&](const std::string& file) { decode_transaction_log(host.job(), file); });

  check_survives_damage(host, info_file(host.job()), FileType::RepoInfo,
                        [&](const std::string& file) {
                          RepoInfo info(host.job(), file);
                          info.commits();
                          info.refs(RefKind::Branch);
                          info.expect_writable();
                          info.set_config(info.config());
                          info.encode();
                        });
}

}  // namespace
}  // namespace zt::icechunk::test
