#include "sample_makers.hpp"

#include <fmt/format.h>

#include <filesystem>
#ifdef ZT_TEST_HDF5
#include <hdf5.h>
#endif

#include "plugins/container_craft.hpp"
#include "plugins/onnx/craft.hpp"
#include "plugins/pytorch/craft.hpp"
#include "plugins/zip_craft.hpp"

namespace zt::testing {
namespace {

struct NativeType {
  const char* numpy;
  const char* torch_storage;
  std::uint64_t onnx;
  const char* flax;
};

NativeType native_type(const TensorInfo& tensor) {
  const std::map<DType, NativeType> types = {{DType::I8, {"|i1", "CharStorage", 3, "int8"}},
                                             {DType::I16, {"<i2", "ShortStorage", 5, "int16"}},
                                             {DType::F32, {"<f4", "FloatStorage", 1, "float32"}},
                                             {DType::F64, {"<f8", "DoubleStorage", 11, "float64"}}};
  return types.at(tensor.parts.at(0).dtype);
}

// "large" is in two chunks of columns.
std::string make_distcp(const Workbench& bench, const Source& model) {
  constexpr std::uint64_t left_columns = 400;
  pickling::Distcp checkpoint;
  for (const TensorInfo& tensor : model.catalog().tensors) {
    const std::string bytes = bytes_of(model, tensor.name);
    std::vector<pickling::Distcp::Chunk> chunks = {
        {pickling::Numbers(tensor.shape.size()), tensor.shape, bytes}};
    if (tensor.name == "large") {
      const std::uint64_t rows = tensor.shape[0];
      chunks = {{{0, 0}, {rows, left_columns}, ""},
                {{0, left_columns}, {rows, tensor.shape[1] - left_columns}, ""}};
      for (std::size_t at = 0, turn = 0; at < bytes.size(); turn = 1 - turn) {
        const std::size_t length = chunks[turn].shape[1] * width(tensor.parts[0].dtype);
        chunks[turn].elements += bytes.substr(std::exchange(at, at + length), length);
      }
    }
    checkpoint.add(tensor.name, native_type(tensor).torch_storage, tensor.shape, chunks);
  }
  bench.write("m/__0_0.distcp", checkpoint.data());
  return bench.write("m/.metadata", checkpoint.metadata());
}

std::string make_pytorch_tar(const Workbench& bench, const Source& model) {
  pickling::TarForm form;
  for (const TensorInfo& tensor : model.catalog().tensors) {
    const PartInfo& part = tensor.parts.at(0);
    form.add(tensor.name, native_type(tensor).torch_storage, tensor.shape,
             part.length / width(part.dtype), bytes_of(model, tensor.name));
  }
  return bench.write("m.pth", tar_of(form.members()));
}

std::string make_onnx(const Workbench& bench, const Source& model) {
  enum Field : std::uint8_t {
    IrVersion = 1,
    Graph = 7,
    Initializer = 5,
    Dims = 1,
    DataType = 2,
    Name = 8,
    RawData = 9
  };
  std::string graph;
  for (const TensorInfo& tensor : model.catalog().tensors) {
    std::string dims;
    for (const std::uint64_t size : tensor.shape) {
      dims += field(Dims, size);
    }
    graph += field(Initializer, dims + field(DataType, native_type(tensor).onnx) +
                                    field(Name, tensor.name) +
                                    field(RawData, bytes_of(model, tensor.name)));
  }
  return bench.write("m.onnx", field(IrVersion, 8) + field(Graph, graph));
}

// Gives the content of a file, and removes it.
std::string take_file(const Workbench& bench, const std::string& path) {
  std::string bytes = bench.read(std::filesystem::path(path).filename().string());
  std::filesystem::remove(path);
  return bytes;
}

std::string make_nemo(const Workbench& bench, const Source& model) {
  const std::string weights = take_file(bench, bench.save(model, "m.safetensors").files.at(0).path);
  return bench.write("m.nemo",
                     tar_of({{"./model_config.yaml", "a: 1"}, {"./model_weights.ckpt", weights}}));
}

std::string make_flax(const Workbench& bench, const Source& model) {
  ZipMembers entries;
  for (const TensorInfo& tensor : model.catalog().tensors) {
    entries.emplace_back(tensor.name, msgpack::array(tensor.shape, native_type(tensor).flax,
                                                     bytes_of(model, tensor.name)));
  }
  return bench.write("checkpoint_7", msgpack::map(entries));
}

std::string make_zarr(const Workbench& bench, const Source& model) {
  for (const TensorInfo& tensor : model.catalog().tensors) {
    const std::string folder = "m/" + tensor.name;
    bench.write(folder + "/.zarray", zarray(tensor.shape, native_type(tensor).numpy));
    bench.write(folder + (tensor.shape.size() == 2 ? "/0.0" : "/0"), bytes_of(model, tensor.name));
  }
  return bench.path("m");
}

// The model is at the top, so that its tensors keep their names, and a second has no tensor.
std::string make_folder_of_models(const Workbench& bench, const Source& model,
                                  const std::string& list_file, std::string_view list) {
  bench.save(model, "m/", {.format = "safetensors"});
  bench.save(Source(Catalog()), "m/second/", {.format = "safetensors"});
  bench.write("m/" + list_file, list);
  return bench.path("m");
}

std::string make_diffusers(const Workbench& bench, const Source& model) {
  return make_folder_of_models(bench, model, "model_index.json",
                               R"({".": ["a", "A"], "second": ["b", "B"]})");
}

std::string make_sentence_transformers(const Workbench& bench, const Source& model) {
  return make_folder_of_models(bench, model, "modules.json",
                               R"([{"path": ""}, {"path": "second"}])");
}

std::string make_hub_cache(const Workbench& bench, const Source& model) {
  const std::string snapshot = "m/snapshots/" + std::string(40, 'a');
  bench.write(snapshot + "/README.md", "");
  bench.save(model, snapshot + "/model.safetensors");
  return bench.path("m");
}

#ifdef ZT_TEST_HDF5
std::string make_hdf5(const Workbench& bench, const Source& model) {
  const std::map<DType, hid_t> types = {{DType::I8, H5T_STD_I8LE},
                                        {DType::I16, H5T_STD_I16LE},
                                        {DType::F32, H5T_IEEE_F32LE},
                                        {DType::F64, H5T_IEEE_F64LE}};
  std::string path = bench.path("m.h5");
  const hid_t file = H5Fcreate(path.c_str(), H5F_ACC_TRUNC, H5P_DEFAULT, H5P_DEFAULT);
  for (const TensorInfo& tensor : model.catalog().tensors) {
    const std::vector<hsize_t> shape(tensor.shape.begin(), tensor.shape.end());
    const hid_t type = types.at(tensor.parts.at(0).dtype);
    const hid_t space = H5Screate_simple(static_cast<int>(shape.size()), shape.data(), nullptr);
    const hid_t dataset =
        H5Dcreate2(file, tensor.name.c_str(), type, space, H5P_DEFAULT, H5P_DEFAULT, H5P_DEFAULT);
    const std::string bytes = bytes_of(model, tensor.name);
    REQUIRE(H5Dwrite(dataset, type, H5S_ALL, H5S_ALL, H5P_DEFAULT, bytes.data()) >= 0);
    H5Dclose(dataset);
    H5Sclose(space);
  }
  REQUIRE(H5Fclose(file) >= 0);
  return path;
}

std::string make_keras(const Workbench& bench, const Source& model) {
  const std::string weights = take_file(bench, make_hdf5(bench, model));
  return bench.write("m.keras",
                     zip_archive({{"config.json", "{}"}, {"model.weights.h5", weights}}, false));
}
#endif

}  // namespace

SampleMaker find_sample_maker(std::string_view format) {
  const std::map<std::string_view, SampleMaker> makers = {
      {"distcp", make_distcp}, {"diffusers", make_diffusers},
      {"flax", make_flax},     {"hub_cache", make_hub_cache},
      {"nemo", make_nemo},     {"sentence_transformers", make_sentence_transformers},
      {"zarr", make_zarr},

      {"onnx", make_onnx},     {"pytorch_tar", make_pytorch_tar},
#ifdef ZT_TEST_HDF5
      {"hdf5", make_hdf5},     {"keras", make_keras},
#endif
  };
  const auto found = makers.find(format);
  return found != makers.end() ? found->second : nullptr;
}

}  // namespace zt::testing
