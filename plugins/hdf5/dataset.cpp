#include "hdf5/dataset.hpp"

#include <algorithm>

#include "zt/sdk/checked.hpp"

namespace zt::hdf5 {
namespace {

// Gives why the chunks cannot be read, or nothing.
std::string read_chunking(const sdk::Job& job, hid_t creation, Dataset& dataset) {
  std::vector<hsize_t> chunk(dataset.shape.size());
  const int rank = static_cast<int>(chunk.size());
  if (check(H5Pget_chunk(creation, rank, chunk.data())) != rank ||
      std::ranges::count(chunk, 0U) != 0) {
    sdk::fail(ZT_ERROR_MALFORMED, "its chunks do not fit its shape");
  }
  dataset.chunk_shape.assign(chunk.begin(), chunk.end());
  unsigned options = 0;
  check(H5Pget_chunk_opts(creation, &options));
  dataset.decodable = (options & H5D_CHUNK_DONT_FILTER_PARTIAL_CHUNKS) == 0;
  for (int i = 0, count = check(H5Pget_nfilters(creation)); i < count; ++i) {
    std::array<char, 64> name{};
    unsigned parameter = 0;
    std::size_t parameters = 1;
    const H5Z_filter_t filter = check(H5Pget_filter2(creation, i, nullptr, &parameters, &parameter,
                                                     name.size(), name.data(), nullptr));
    if (filter >= H5Z_FILTER_RESERVED || H5Zfilter_avail(filter) <= 0) {
      return sdk::concat("it needs the HDF5 filter ", filter, " (", name.data(),
                         "), and filter plugins are not loaded; h5repack -f GZIP=4 can replace it");
    }
    const bool is_ours =
        (filter == H5Z_FILTER_DEFLATE && std::ranges::count(dataset.filters, filter) == 0) ||
        (filter == H5Z_FILTER_SHUFFLE && parameter == dataset.type.element.width());
    dataset.decodable = dataset.decodable && is_ours;
    dataset.filters.push_back(filter);
  }
  if (!dataset.filters.empty()) {
    job.check_limit(ZT_LIMIT_DECODED_BYTES,
                    common::array_length(dataset.chunk_shape, dataset.type.element),
                    "the size of a chunk");
  }
  return {};
}

// What was never written reads as a fill value, so a small file can claim any size. Gives why that
// is too much, or nothing.
std::string judge_unwritten(const sdk::Job& job, hid_t id, const Dataset& dataset) {
  const std::uint64_t most = job.limit(ZT_LIMIT_DECODED_BYTES);
  const std::uint64_t length = common::array_length(dataset.shape, dataset.type.element);
  if (length <= most) {
    return {};
  }
  sdk::Checked written;
  if (dataset.chunk_shape.empty()) {
    written = H5Dget_storage_size(id);
  } else {
    hsize_t chunks = 0;
    check(H5Dget_num_chunks(id, Id(H5Dget_space(id)), &chunks));
    written =
        sdk::checked_mul(chunks, common::array_length(dataset.chunk_shape, dataset.type.element));
  }
  const std::uint64_t unwritten = length - std::min(length, written.value_or(length));
  return unwritten <= most
             ? ""
             : sdk::concat(unwritten,
                           " of its bytes were never written; --limit decoded_bytes=", unwritten,
                           " makes them up from its fill value");
}

// Keras writes bfloat16 as opaque pairs of bytes, and says so in an attribute.
std::optional<NumberType> element_type(hid_t type, const sdk::Value& attributes) {
  if (H5Tget_class(type) == H5T_OPAQUE && H5Tget_size(type) == 2 &&
      attributes["dtype"] == sdk::Value::text("bfloat16")) {
    return NumberType{{"bf16", ZT_DTYPE_BF16}};
  }
  return number_type(type);
}

sdk::Part part_of(hid_t id, Dataset dataset, H5D_layout_t layout) {
  const auto [element, big_endian] = dataset.type;
  sdk::Part part = element.part(common::array_length(dataset.shape, element));
  const std::uint64_t stored = layout == H5D_CHUNKED ? 0 : H5Dget_storage_size(id);
  if ((stored != 0 || layout == H5D_COMPACT) && stored < part.length) {
    sdk::fail(ZT_ERROR_MALFORMED, "its shape needs ", part.length, " bytes, but it has ", stored);
  }
  if (part.length == 0 || (layout == H5D_CONTIGUOUS && stored != 0)) {
    const common::StoredBytes all{dataset.place.file, 0, dataset.place.file.length()};
    return common::array_part(
        {all.after(H5Dget_offset(id)), element, dataset.shape, {}, big_endian});
  }
  part.reader = std::make_shared<DatasetReader>(std::move(dataset));
  return part;
}

}  // namespace

sdk::Tensor read_dataset(const sdk::Job& job, const Place& place, const Id& id,
                         const sdk::Value& attributes) {
  const Id creation(H5Dget_create_plist(id));
  const H5D_layout_t layout = check(H5Pget_layout(creation));
  // Even asking for a virtual dataset's shape may open other files.
  if (layout == H5D_VIRTUAL) {
    return {.attributes = attributes,
            .unreadable = "it is a virtual dataset, and those are not followed"};
  }
  const Id type_id(H5Dget_type(id));
  const std::optional<NumberType> type = element_type(type_id, attributes);
  const std::optional<common::Extents> shape = shape_of(Id(H5Dget_space(id)));
  sdk::Tensor tensor{.shape = shape.value_or(common::Extents()),
                     .attributes = attributes,
                     .native_type = std::string(type ? type->element.name : class_name(type_id))};
  if (!type) {
    tensor.unreadable = sdk::concat("its HDF5 type (", tensor.native_type, ") is no tensor's");
  } else if (!shape) {
    tensor.unreadable = "it has neither a shape nor a value";
  } else if (check(H5Pget_external_count(creation)) > 0) {
    tensor.unreadable = "it has external storage, and other files are not opened";
  } else {
    Dataset dataset{place, *type, *shape};
    tensor.unreadable = layout == H5D_CHUNKED ? read_chunking(job, creation, dataset) : "";
    if (tensor.unreadable.empty()) {
      tensor.unreadable = judge_unwritten(job, id, dataset);
    }
    if (tensor.unreadable.empty()) {
      tensor.parts = {part_of(id, std::move(dataset), layout)};
    }
  }
  return tensor;
}

}  // namespace zt::hdf5
