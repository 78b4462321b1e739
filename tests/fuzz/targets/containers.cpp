// Flax's MessagePack, and the formats that are folders or archives of other files.
#include "fuzz/targets/harness.hpp"
#include "plugins/container_craft.hpp"
#include "plugins/safetensors/craft.hpp"
#include "zt/sdk/checked.hpp"

namespace zt::fuzz {
namespace {

using testing::letters;
namespace msgpack = testing::msgpack;

// The name and content of each file.
Files files_of(std::span<const std::string> pieces) {
  Files files;
  for (std::size_t i = 0; i + 1 < pieces.size(); i += 2) {
    files.emplace_back(pieces[i], pieces[i + 1]);
  }
  return files;
}

// With no format named, so that the probes run, and after a refusal the search for signs.
void open_in(const Files& files, const std::string& name, std::size_t choice) {
  const Source source = Source::open(lay_out(files) + name, {}, context());
  for (const Attachment& attachment : source.catalog().attachments) {
    const Location& location = attachment.location;
    check_reads(location.length, [&](std::uint64_t offset, MutableByteSpan out) {
      location.store->read(location.offset + offset, out);
    });
  }
  exercise(source, choice);
}

void parse_flax(std::string_view input) {
  open_in({{"m.msgpack", std::string(input)}}, "m.msgpack", input.size());
}

Seeds flax_seeds() {
  using msgpack::array;
  using msgpack::map;
  using msgpack::number;
  const std::string chunks =
      map({{"1", array({1}, "int16", "Cc")}, {"0", array({2}, "int16", "AaBb")}});
  const std::string complex = "\xc7\x03\x02\x92\x01\x02";
  return {
      map({{"params", map({{"w", array({2, 1}, "bfloat16", "AaBb")}, {"n", "\xff"}})},
           {"list", "\x92" + array({}, "bool", "\1") + "\xc0"},
           {"settings", map({{"rate", "\xca\x3f\x81\x01\x01"}, {"on", "\xc3"}, {"z", complex}})}}),
      map({{"w", map({{"__msgpack_chunked_array__", "\xc3"},
                      {"shape", map({{"0", number(3)}})},
                      {"chunks", chunks}})},
           {"step", array({}, "int8", "\xfe", 3)},
           {"loss", array({}, "float16", "Aa", 3)},
           {"other", "\xd4\x09x"}})};
}

// The name and content of each file.
void parse_folder(std::string_view input) { open_in(files_of(split(input)), "", input.size()); }

// Each element may be a chunk, which costs a look for its file in each of several passes.
void parse_zarr(std::string_view input) {
  constexpr std::uint64_t most_elements = 2048;
  const Source source = Source::open(lay_out(files_of(split(input))), {}, context());
  if (std::ranges::all_of(source.catalog().tensors, [](const TensorInfo& tensor) {
        return sdk::element_count(tensor.shape).value_or(UINT64_MAX) <= most_elements;
      })) {
    exercise(source, input.size());
  }
}

Seeds zarr_seeds() {
  const std::string version_3 =
      R"({"zarr_format":3,"node_type":"array","shape":[3],"data_type":"uint8","fill_value":7,)"
      R"("chunk_grid":{"name":"regular","configuration":{"chunk_shape":[2]}},"codecs":["bytes"],)"
      R"("chunk_key_encoding":{"name":"default"},"attributes":{"a":1}})";
  return {
      joined({".zgroup", "{}", ".zattrs", R"({"step":7})", "g/w/.zarray",
              testing::zarray({2, 2}, ">i2", 'F'), "g/w/0.0", "AaBbCcDd"}),
      joined(
          {"w/.zarray", testing::zarray({}, "bfloat16"), "w/0", "Aa", "w/.zattrs", R"({"a":1})"}),
      joined({"zarr.json", R"({"node_type":"group"})", "w/zarr.json", version_3, "w/c/0", "ab"})};
}

Seeds folder_seeds() {
  const std::string snapshot = "snapshots/" + std::string(40, 'a');
  return {
      joined({"model_index.json", R"({"_a":1,"unet":["a","A"],"vae":["b","B"],"no":[null,null]})",
              "unet/model.safetensors", letters("ab"), "vae/model.safetensors", letters("a")}),
      joined({"modules.json", R"([{"path":""},{"path":"2_Dense"}])", "model.safetensors",
              letters("a"), "2_Dense/model.safetensors", letters("a")}),
      joined({"m.weights.json", R"({"weight_map":{"/a":"0.h5","/b":["0.h5","1.h5"]}})", "0.h5",
              letters("a"), "1.h5", letters("b"), "metadata.json", "{}", "assets/a/b", "c"}),
      joined({"refs/main", std::string(40, 'a'), snapshot + "/model.safetensors", letters("a")})};
}

// A whole file; or the name and content of each member, of a tar archive and then of a zip.
void parse_archive(std::string_view input) {
  const Files members = files_of(split(input));
  const auto open_file = [&](const std::string& bytes) {
    open_in({{"m", bytes}}, "m", input.size());
  };
  if (members.empty()) {
    open_file(std::string(input));
  } else if (!refusal_of([&] { open_file(testing::tar_of(members)); }).empty()) {
    open_file(testing::zip_archive(members, input.size() % 2 == 0));
  }
}

Seeds archive_seeds() {
  return {testing::tar_of({{"./model_weights.ckpt", letters("a")}, {"./a.yaml", "a: 1"}}),
          joined({"model_weights.ckpt", letters("ab"), "tokenizer.model", "a"}),
          joined({"config.json", "{}", "model.weights.h5", letters("ab")})};
}

}  // namespace

const Target flax_target{"flax", "plugins/formats/flax/", parse_flax, flax_seeds};
const Target zarr_folder_target{"zarr_folder", "plugins/formats/zarr/", parse_zarr, zarr_seeds};
const Target folders_target{"folders",
                            "plugins/formats/components/ plugins/formats/downloads/ "
                            "plugins/formats/keras/ plugins/formats/safetensors/components",
                            parse_folder, folder_seeds};
const Target archives_target{"archives",
                             "plugins/common/tar plugins/common/archive_member "
                             "plugins/formats/nemo/ plugins/formats/downloads/",
                             parse_archive, archive_seeds};

}  // namespace zt::fuzz
