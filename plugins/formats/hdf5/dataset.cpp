#include "hdf5/dataset.hpp"

#include <algorithm>

#include "hdf5/dataset_reader.hpp"
#include "zt/sdk/checked.hpp"

namespace zt::hdf5 {
namespace {

// A chunk's mask of skipped filters has this many bits.
constexpr std::size_t most_filters = 32;

// Gives why the chunks cannot be read, or nothing.
std::string add_chunking(const sdk::Job& job, const DatasetInfo& info, Dataset& dataset) {
  if (info.chunk_shape.size() != dataset.shape.size() ||
      std::ranges::count(info.chunk_shape, 0U) != 0) {
    sdk::fail(ZT_ERROR_MALFORMED, "its chunks do not fit its shape");
  }
  if (info.filters.size() > most_filters) {
    fail_invalid_reply();
  }
  dataset.chunk_shape = info.chunk_shape;
  dataset.decodable = info.edge_chunks_filtered;
  for (const FilterInfo& filter : info.filters) {
    if (!filter.available) {
      return sdk::concat("it needs the HDF5 filter ", filter.id, " (", filter.name,
                         "), and filter plugins are not loaded; h5repack -f GZIP=4 can replace it");
    }
    const bool is_ours =
        (filter.id == deflate_filter && std::ranges::count(dataset.filters, filter.id) == 0) ||
        (filter.id == shuffle_filter && filter.first_parameter == dataset.element.width());
    dataset.decodable = dataset.decodable && is_ours;
    dataset.filters.push_back(filter.id);
  }
  const std::uint64_t length = common::array_length(dataset.chunk_shape, dataset.element);
  if (!dataset.filters.empty()) {
    job.check_limit(ZT_LIMIT_DECODED_BYTES, length, "the size of a chunk");
  }
  return {};
}

// What was never written reads as a fill value, so a small file can claim any size. Gives why that
// is too much, or nothing.
std::string why_too_much_is_unwritten(const sdk::Job& job, const DatasetInfo& info,
                                      const Dataset& dataset) {
  const std::uint64_t most = job.limit(ZT_LIMIT_DECODED_BYTES);
  const std::uint64_t length = common::array_length(dataset.shape, dataset.element);
  if (length <= most) {
    return {};
  }
  const sdk::Checked written =
      dataset.chunk_shape.empty()
          ? info.stored_bytes
          : sdk::checked_mul(dataset.helper->call(CountChunks{dataset.address}),
                             common::array_length(dataset.chunk_shape, dataset.element));
  const std::uint64_t unwritten = length - std::min(length, written.value_or(length));
  return unwritten <= most
             ? ""
             : sdk::concat(unwritten,
                           " of its bytes were never written; the limit decoded_bytes=", unwritten,
                           " makes them up from its fill value");
}

// Keras writes bfloat16 as opaque pairs of bytes, and says so in an attribute.
std::optional<common::ElementType> element_of(const TypeInfo& type, const sdk::Value& attributes) {
  if (type.name == "opaque" && type.size == 2 &&
      attributes["dtype"] == sdk::Value::text("bfloat16")) {
    return common::ElementType{"bf16", ZT_DTYPE_BF16};
  }
  return element_type(type);
}

sdk::Part part_of(const DatasetInfo& info, Dataset dataset) {
  sdk::Part part = dataset.element.part(common::array_length(dataset.shape, dataset.element));
  const std::uint64_t stored = info.stored_bytes;
  if ((stored != 0 || info.storage == Storage::Compact) && stored < part.length) {
    sdk::fail(ZT_ERROR_MALFORMED, "its shape needs ", part.length, " bytes, but it has ", stored);
  }
  if (part.length == 0 || (info.storage == Storage::Contiguous && stored != 0)) {
    const sdk::File& file = dataset.helper->file();
    const common::StoredBytes all{file, 0, file.length()};
    return common::array_part(
        {all.after(info.offset), dataset.element, dataset.shape, {}, dataset.big_endian});
  }
  part.reader = std::make_shared<DatasetReader>(std::move(dataset));
  return part;
}

}  // namespace

std::optional<common::ElementType> element_type(const TypeInfo& type) {
  static constexpr auto logical_types =
      std::to_array<common::ElementType>({{"bool", ZT_DTYPE_U8, "bool"},
                                          {"complex64", ZT_DTYPE_F32, "complex64", 64},
                                          {"complex128", ZT_DTYPE_F64, "complex128", 128}});
  if (const std::optional<zt_dtype> dtype = sdk::parse_dtype(type.name)) {
    return common::ElementType{sdk::dtypes[*dtype].name, *dtype};
  }
  const common::ElementType* found = common::find_type(logical_types, type.name);
  return found != nullptr ? std::optional(*found) : std::nullopt;
}

sdk::Tensor convert_dataset(const sdk::Job& job, const std::shared_ptr<HelperClient>& helper,
                            Address address, const DatasetInfo& info,
                            const sdk::Value& attributes) {
  if (info.storage == Storage::Virtual) {
    return {.attributes = attributes,
            .unreadable = "it is a virtual dataset, and those are not followed"};
  }
  const std::optional<common::ElementType> element = element_of(info.type, attributes);
  sdk::Tensor tensor{.shape = info.shape.value_or(Numbers()),
                     .attributes = attributes,
                     .native_type = element ? std::string(element->name) : info.type.name};
  if (!element) {
    tensor.unreadable = sdk::concat("its HDF5 type (", tensor.native_type, ") is no tensor's");
  } else if (!info.shape) {
    tensor.unreadable = "it has neither a shape nor a value";
  } else if (info.storage == Storage::External) {
    tensor.unreadable = "it has external storage, and other files are not opened";
  } else {
    Dataset dataset{helper, address, *element, info.type.big_endian, *info.shape};
    tensor.unreadable = info.storage == Storage::Chunked ? add_chunking(job, info, dataset) : "";
    if (tensor.unreadable.empty()) {
      tensor.unreadable = why_too_much_is_unwritten(job, info, dataset);
    }
    if (tensor.unreadable.empty()) {
      tensor.parts = {part_of(info, std::move(dataset))};
    }
  }
  return tensor;
}

}  // namespace zt::hdf5
