// NumPy's .npy, which is one array, and .npz, which is a zip archive of them.
#include "zt/sdk/plugin.hpp"

#include "common/single_file.hpp"
#include "common/zip.hpp"
#include "npz/header.hpp"
#include "zt/sdk/host.hpp"

namespace zt::npz {
namespace {

constexpr std::string_view npy_extension = ".npy";

constexpr auto types = std::to_array<common::ElementType>({
    {"b1", ZT_DTYPE_U8, "bool"},
    {"u1", ZT_DTYPE_U8},
    {"u2", ZT_DTYPE_U16},
    {"u4", ZT_DTYPE_U32},
    {"u8", ZT_DTYPE_U64},
    {"i1", ZT_DTYPE_I8},
    {"i2", ZT_DTYPE_I16},
    {"i4", ZT_DTYPE_I32},
    {"i8", ZT_DTYPE_I64},
    {"f2", ZT_DTYPE_F16},
    {"f4", ZT_DTYPE_F32},
    {"f8", ZT_DTYPE_F64},
    {"c8", ZT_DTYPE_F32, "complex64", 64},
    {"c16", ZT_DTYPE_F64, "complex128", 128},
});

common::Extents column_major_strides(const common::Extents& shape, std::uint64_t width) {
  const common::Extents strides =
      common::row_major_strides(common::Extents(shape.rbegin(), shape.rend()), width);
  return {strides.rbegin(), strides.rend()};
}

sdk::Tensor tensor_of(const sdk::Job& job, const std::string& name, const Header& header,
                      const common::StoredBytes& elements) {
  constexpr std::size_t longest_shown = 80;
  sdk::Tensor tensor{
      .name = name, .shape = header.shape, .native_type = header.descr.substr(0, longest_shown)};
  const std::string_view code =
      std::string_view(header.descr).substr(header.descr.find_first_of("<>|=") == 0 ? 1 : 0);
  const common::ElementType* type = common::find_type(types, code);
  if (type == nullptr) {
    tensor.unreadable = code.starts_with('O')
                            ? "it is an object array, whose elements are pickled Python objects"
                            : sdk::concat("its NumPy type ", tensor.native_type, " is no tensor's");
    return tensor;
  }
  tensor.parts = {common::array_part(
      {elements, *type, header.shape,
       header.fortran_order ? column_major_strides(header.shape, type->width()) : common::Extents(),
       header.descr.starts_with('>')})};
  if (const std::uint64_t spare = elements.length - tensor.parts[0].length; spare != 0) {
    job.warn(elements.file.path(), ": ignoring ", spare, " spare bytes after '", name, "'");
  }
  return tensor;
}

// False if the bytes are no .npy file.
bool add_array(const sdk::Job& job, const sdk::Catalog& catalog, const std::string& name,
               const common::StoredBytes& bytes) {
  return sdk::in_tensor(name, [&] {
    const std::optional<Header> header = read_header(job, bytes);
    if (header) {
      catalog.add(tensor_of(job, name, *header, bytes.after(header->length)));
    }
    return header.has_value();
  });
}

void open(const sdk::Job& job, const sdk::Input& input, const sdk::Catalog& catalog) {
  const sdk::File& file = common::file_of(input);
  const common::StoredBytes all{file, 0, file.length()};
  if (add_array(job, catalog, common::stem_of(input.name), all)) {
    return;
  }
  std::vector<std::string> others;
  for (const auto& [name, bytes] : common::zip_members(job, file)) {
    const bool is_npy = name.ends_with(npy_extension);
    if (add_array(job, catalog, name.substr(0, name.size() - (is_npy ? npy_extension.size() : 0)),
                  bytes)) {
      continue;
    }
    if (is_npy) {
      sdk::fail(ZT_ERROR_MALFORMED, "the zip member '", name, "' lacks the magic of a .npy file");
    }
    others.push_back(name);
  }
  if (!others.empty()) {
    catalog.add_loss("objects", sdk::concat("the zip members that are no arrays (",
                                            sdk::quoted_list(others, 20), ")"));
  }
}

bool probe(const sdk::Job& /*job*/, const sdk::Input& input) {
  return input.file && common::first_zip_name(input.file).ends_with(npy_extension);
}

void describe(sdk::Plugin& plugin) {
  plugin.add(sdk::Provider{.name = "npz",
                           .extensions = {".npz", ".npy"},
                           .magics = {{npy_magic}, {common::zip_magic}, {common::empty_zip_magic}},
                           .options = {common::zip_option()},
                           .probe = probe,
                           .open = open});
}

}  // namespace
}  // namespace zt::npz

ZT_PLUGIN("npz", ZT_VERSION, zt::npz::describe)
