// Checkpoints that many ranks wrote.
#include "fuzz/targets/harness.hpp"
#include "plugins/pytorch/craft.hpp"

namespace zt::fuzz {
namespace {

using namespace testing::pickling;
using testing::little;

// The file .metadata, and the one file of chunks.
void parse_distcp(std::string_view input) {
  std::vector<std::string> pieces = split(input);
  pieces.resize(2);
  const std::string folder = lay_out({{".metadata", pieces[0]}, {"__0_0.distcp", pieces[1]}});
  exercise(Source::open(folder, {.format = "distcp", .options = {{"crc", "ignore"}}}, context()),
           input.size());
}

Seeds distcp_seeds() {
  Distcp checkpoint;
  checkpoint.add("w", "ByteStorage", {2, 3},
                 {{{0, 0}, {2, 1}, "ad"}, {{0, 1}, {1, 2}, "bc"}, {{1, 1}, {1, 2}, "ef"}});
  checkpoint.add("none", "FloatStorage", {0}, {{{0}, {0}, ""}});
  checkpoint.add_object("step", "K\7", "");
  return {joined({checkpoint.metadata(), checkpoint.data()})};
}

// Each rank's pickle, or else each rank's Safetensors header.
void parse_ranks(std::string_view input) {
  const std::vector<std::string> pieces = split(input);
  Files files;
  for (const std::string& piece : pieces) {
    if (input.starts_with('{')) {
      files.emplace_back(
          fmt::format("shard-{:05}-model-00001-of-00001.safetensors", files.size() + 1),
          little(piece.size(), 8) + piece + "AaBb");
    } else {
      files.emplace_back(fmt::format("model_world_size_{}_rank_{}.pt", pieces.size(), files.size()),
                         zip_form(piece, "AaBb"));
    }
  }
  exercise(Source::open(lay_out(files), {}, context()), input.size());
}

std::string dtensor(std::uint64_t rank, const Entries& mesh_shape, const Entries& shard) {
  Entries mesh = mesh_shape;
  mesh.emplace_back("_coordinate_on_dim", tuple({0, rank}));
  const std::string placements = "(" + object("t\nReplicate", {}) + object("t\nShard", shard) + "t";
  const std::string spec =
      object("t\nSpec", {{"mesh", object("t\nMesh", mesh)},
                         {"placements", placements},
                         {"shard_order", call("t\nOrder", "K\1" + tuple({1})) + "\x85"}});
  return call("torch._tensor\n_rebuild_from_type_v2",
              "Nctorch.distributed.tensor\nDTensor\nNN" + tuple({2, 4}) + "\x87N" +
                  dict({{"_local_tensor", whole_tensor("ByteStorage", {2, 2})}, {"_spec", spec}}) +
                  "\x86");
}

Seeds rank_seeds() {
  const std::string axes = "(" + object("t\nFlat", {{"shape", tuple({1})}}) +
                           object("t\nFlat", {{"shape", tuple({2})}}) + "t";
  std::vector<std::string> pickles;
  std::vector<std::string> headers;
  for (const std::uint64_t rank : {0U, 1U}) {
    pickles.push_back(dict(
        {{"old", dtensor(rank, {{"mesh", whole_tensor("ByteStorage", {1, 2})}}, {{"dim", "K\1"}})},
         {"new", dtensor(rank, {{"_layout", object("t\nLayout", {{"axes", axes}})}},
                         {{"dim", "K\1"}, {"split_factor", "K\1"}})},
         {"plain", whole_tensor("HalfStorage", {2})},
         {"step", "K\7"}}));
    headers.push_back(R"({"__metadata__":{"DCP_SHARDING_INFO":"{\"w\":{\"saved_offsets\":[0,)" +
                      std::to_string(2 * rank) +
                      R"(]}}"},"w":{"dtype":"U8","shape":[2,2],"data_offsets":[0,4]}})");
  }
  return {joined(pickles), joined(headers)};
}

}  // namespace

const Target distcp_target{"distcp", "plugins/formats/pytorch/distcp plugins/common/slices",
                           parse_distcp, distcp_seeds};
const Target ranks_target{"ranks",
                          "plugins/formats/pytorch/rank_ plugins/formats/safetensors/rank_ "
                          "plugins/common/pickle/dtensor plugins/common/slices",
                          parse_ranks, rank_seeds};

}  // namespace zt::fuzz
