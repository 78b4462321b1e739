#include "sample_makers.hpp"

#include <fmt/format.h>
#ifdef ZT_TEST_HDF5
#include <hdf5.h>
#endif

#include "plugins/npz/craft.hpp"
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

std::string make_npz(const Workbench& bench, const Source& model) {
  ZipMembers members;
  for (const TensorInfo& tensor : model.catalog().tensors) {
    std::string shape;
    for (const std::uint64_t size : tensor.shape) {
      shape += fmt::format("{},", size);
    }
    const std::string header =
        fmt::format("{{'descr': '{}', 'fortran_order': False, 'shape': ({})}}\n",
                    native_type(tensor).numpy, shape);
    members.emplace_back(tensor.name + ".npy", npy_file(header, bytes_of(model, tensor.name)));
  }
  return bench.write("m.npz", zip_archive(members, false));
}

// The call that rebuilds a row-major tensor from the whole of the storage `key`.
std::string pickled_tensor(const TensorInfo& tensor, const std::string& key) {
  using namespace pickling;
  std::string shape;
  std::string strides;
  std::uint64_t count = 1;
  for (std::size_t i = tensor.shape.size(); i-- > 0;) {
    shape.insert(0, number(tensor.shape[i]));
    strides.insert(0, number(count));
    count *= tensor.shape[i];
  }
  const std::string storage = "(" + text("storage") + "ctorch\n" +
                              native_type(tensor).torch_storage + "\n" + text(key) + text("cpu") +
                              number(count) + "tQ";
  return "ctorch._utils\n_rebuild_tensor_v2\n(" + storage + number(0) + "(" + shape + "t(" +
         strides + "t\x89}tR";
}

std::string make_pytorch(const Workbench& bench, const Source& model) {
  ZipMembers members = {{"m/data.pkl", ""}};
  std::string entries;
  for (const TensorInfo& tensor : model.catalog().tensors) {
    const std::string key = std::to_string(members.size());
    entries += pickling::text(tensor.name) + pickled_tensor(tensor, key);
    members.emplace_back("m/data/" + key, bytes_of(model, tensor.name));
  }
  members.front().second = pickling::pickle("}(" + entries + "u");
  return bench.write("m.pt", zip_archive(members, false));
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
      {"npz", make_npz},
      {"onnx", make_onnx},
      {"pytorch", make_pytorch},
#ifdef ZT_TEST_HDF5
      {"hdf5", make_hdf5},
#endif
  };
  const auto found = makers.find(format);
  return found != makers.end() ? found->second : nullptr;
}

}  // namespace zt::testing
