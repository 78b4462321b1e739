#include "sample_makers.hpp"

#include <fmt/format.h>
#ifdef ZT_TEST_HDF5
#include <hdf5.h>
#endif

#include "plugins/onnx/craft.hpp"
#include "plugins/pytorch/craft.hpp"
#include "plugins/zip_craft.hpp"

namespace zt::testing {
namespace {

struct NativeType {
  const char* numpy;
  const char* torch_storage;
  std::uint64_t onnx;
};

NativeType native_type(const TensorInfo& tensor) {
  const std::map<DType, NativeType> types = {{DType::I8, {"|i1", "CharStorage", 3}},
                                             {DType::I16, {"<i2", "ShortStorage", 5}},
                                             {DType::F32, {"<f4", "FloatStorage", 1}},
                                             {DType::F64, {"<f8", "DoubleStorage", 11}}};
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
#endif

}  // namespace

SampleMaker find_sample_maker(std::string_view format) {
  const std::map<std::string_view, SampleMaker> makers = {
      {"distcp", make_distcp},
      {"onnx", make_onnx},
      {"pytorch_tar", make_pytorch_tar},
#ifdef ZT_TEST_HDF5
      {"hdf5", make_hdf5},
#endif
  };
  const auto found = makers.find(format);
  return found != makers.end() ? found->second : nullptr;
}

}  // namespace zt::testing
