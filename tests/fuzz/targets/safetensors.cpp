// Safetensors files, and the index of a folder of them.
#include "fuzz/targets/harness.hpp"
#include "fuzz/targets/models.hpp"
#include "plugins/safetensors/craft.hpp"

namespace zt::fuzz {
namespace {

using testing::letters;

// A whole file; or a header and then the data.
void parse_file(std::string_view input) {
  const std::vector<std::string> pieces = split(input);
  const std::string file = pieces.size() == 1 ? pieces[0] : testing::framed(pieces[0], pieces[1]);
  exercise(open_bytes(file, "safetensors"), input.size());
}

Seeds file_seeds() {
  Seeds seeds = {
      letters("ab"),
      joined({"{ \"\\u00e9\\/\": {\"shape\": [2], \"dtype\": \"F4\", \"data_offsets\": [0, 1]},\n"
              "  \"__metadata__\": null }  ",
              "a"}),
      joined({R"({"__metadata__":{"n":[1.5e3,NaN,true]},)"
              R"("w":{"dtype":"BOOL","shape":[],"data_offsets":[0,1],"more":0}})",
              "\1"})};
  Catalog attributed = dense_model();
  attributed.attributes = sample_attributes();
  for (const Catalog& model : {dense_model(), attributed}) {
    const std::string file = written(source_of(model), "m.safetensors").at(0).second;
    std::uint64_t length = 0;
    file.copy(reinterpret_cast<char*>(&length), sizeof length);
    seeds.push_back(
        joined({file.substr(sizeof length, length), file.substr(sizeof length + length)}));
  }
  return seeds;
}

// The index, and then each other file's name and content.
void parse_index(std::string_view input) {
  const std::vector<std::string> pieces = split(input);
  Files files = {{"model.safetensors.index.json", pieces[0]}};
  for (std::size_t i = 1; i + 1 < pieces.size(); i += 2) {
    files.emplace_back(pieces[i], pieces[i + 1]);
  }
  exercise(Source::open(lay_out(files), {.format = "safetensors"}, context()), input.size());
}

Seeds index_seeds() {
  std::vector<std::string> ours(1);
  for (const auto& [name, bytes] :
       written(source_of(dense_model()), "", {.format = "safetensors", .max_shard_size = 16})) {
    if (name.ends_with(".json")) {
      ours[0] = bytes;
    } else {
      ours.insert(ours.end(), {name, bytes});
    }
  }
  const std::string untidy =
      "\xef\xbb\xbf{\r\n\t\"weight_map\": {\"b\": \"x/2.safetensors\", \"a\": \"1.safetensors\"},"
      "\r\n\t\"metadata\": {\"total_size\": 4, \"total_parameters\": 4}, \"more\": [1.0]\r\n}";
  return {joined(ours),
          joined({untidy, "1.safetensors", letters("a"), "x/2.safetensors",
                  letters("bc", R"({"format":"np"})"), "config.json", "{}"}),
          joined({R"({"weight_map":{"a":"1"}})", "1", letters("a")})};
}

}  // namespace

const Target safetensors_target{"safetensors",
                                "plugins/formats/safetensors/ framework/src/base/json_parse",
                                parse_file, file_seeds};
const Target index_target{"safetensors_index",
                          "plugins/common/weight_ plugins/formats/safetensors/index", parse_index,
                          index_seeds};

}  // namespace zt::fuzz
