#include "icechunk/mapping/tree.hpp"

#include <algorithm>

#include "icechunk/mapping/attachments.hpp"
#include "icechunk/mapping/digest.hpp"
#include "icechunk/mapping/document.hpp"
#include "icechunk/mapping/names.hpp"
#include "icechunk/repository/chunk_store.hpp"
#include "zt/sdk/checked.hpp"
#include "zt/sdk/host.hpp"

namespace zt::icechunk {
namespace {

using sdk::Value;

// The nearest type that the zarr package opens, or that any reader does with `extension_types`.
const zarr::DataType& stored_type(const sdk::Part& part, bool extension_types) {
  for (const std::string_view logical_type : {std::string_view(part.type), {}}) {
    const zarr::DataType* type = zarr::find_data_type(part.dtype, logical_type);
    if (type != nullptr && (extension_types || !type->is_extension) &&
        part.length % type->width() == 0) {
      return *type;
    }
  }
  const std::size_t width = sdk::dtypes.at(part.dtype).width;
  return zarr::unsigned_type(part.length % width == 0 ? width : 1);
}

// What the array's own type does not say.
Value::Entries true_type(const sdk::Part& part, const zarr::DataType& stored) {
  Value::Entries record;
  if (part.dtype != stored.dtype) {
    record.emplace_back("dtype", Value::text(sdk::dtypes.at(part.dtype).name));
  }
  if (part.type != stored.logical_type) {
    record.emplace_back("type", Value::text(part.type));
  }
  return record;
}

Node group(const Value& attributes, Value::Entries record) {
  return {.zarr_json = document_text(zarr::group_json(with_record(attributes, std::move(record))))};
}

// None unless each dimension has a name or a null, which is what Zarr allows.
decltype(Node::dimension_names) labels_of(const Value& names, std::size_t rank) {
  decltype(Node::dimension_names) labels;
  for (std::size_t d = 0; names.is_array() && names.size() == rank && d < rank; ++d) {
    const Value name = names.item(d);
    if (!name.is_null() && !(name.is_text() && is_utf8(name.as_text()))) {
      return {};
    }
    labels.push_back(name.is_null() ? std::nullopt : std::optional<std::string>(name.as_text()));
  }
  return labels;
}

// Writes the zarr.json and the dimension names of an array whose node has its shape.
void describe_array(const TreeOptions& options, const PartArray& array,
                    const Value::Entries& digest) {
  Value::Entries record = array.record;
  record.insert(record.end(), digest.begin(), digest.end());
  const Value attributes = with_record(array.attributes, std::move(record));

  Node& node = *array.node;
  zarr::Extents shape(node.shape.size());
  std::ranges::transform(node.shape, shape.begin(), &Dimension::length);
  const Value names = attributes["dimension_names"];
  node.dimension_names = labels_of(names, shape.size());
  node.zarr_json =
      zarr::array_text({array.type, shape, array.chunking.chunk_shape(), options.compressor,
                        array.compression, node.dimension_names.empty() ? Value() : names},
                       attributes);
  node.zarr_json.shrink_to_fit();
}

class TreeBuilder {
 public:
  TreeBuilder(const sdk::Job& job, const sdk::Model& model, const TreeOptions& options,
              const Nodes& parent)
      : job_(job), model_(model), options_(options), parent_(parent) {
    const auto is_nested = [](const sdk::Tensor& tensor) {
      return tensor.name.find('/') != std::string::npos;
    };
    if (std::ranges::any_of(model.tensors, is_nested)) {
      for (const sdk::Tensor& tensor : model.tensors) {
        names_.insert(tensor.name);
      }
    }
  }

  Tree build() && {
    tree_.nodes[Path()] = group(model_.attributes, {});
    // Nodes that are made in the order of their paths lie in it too, which keeps the cache warm.
    std::vector<std::pair<std::string, std::size_t>> order;
    order.reserve(model_.tensors.size());
    for (const sdk::Tensor& tensor : model_.tensors) {
      order.emplace_back(tensor.name, order.size());
    }
    std::sort(order.begin(), order.end());
    tree_.arrays.reserve(order.size());
    for (const auto& entry : order) {
      sdk::in_tensor(entry.first, [&] { add_tensor(entry.second); });
    }
    return std::move(tree_);
  }

 private:
  bool is_one_array(const sdk::Tensor& tensor) const {
    if (tensor.layout != "dense" || tensor.parts.size() != 1) {
      return false;
    }
    const sdk::Part& part = tensor.parts[0];
    const std::size_t width = stored_type(part, options_.extension_types).width();
    return sdk::checked_mul(sdk::element_count(tensor.shape), width) == part.length;
  }

  void add_tensor(std::size_t t) {
    const sdk::Tensor& tensor = model_.tensors[t];
    const Path path = path_of(tensor.name, names_);
    for (Path above = path.parent(); !tree_.nodes.contains(above); above = above.parent()) {
      tree_.nodes[above] = group({}, {});
    }
    if (is_one_array(tensor)) {
      add_array(path, nullptr, t, 0);
      return;
    }
    Node& node = tree_.nodes[path];
    std::vector<Value> parts;
    for (std::size_t p = 0; p < tensor.parts.size(); ++p) {
      parts.push_back(Value::text(tensor.parts[p].name));
      add_array(path / escape(tensor.parts[p].name), &node, t, p);
    }
    node = group(tensor.attributes, {{"layout", Value::text(tensor.layout)},
                                     {"shape", zarr::extents_json(tensor.shape)},
                                     {"parts", Value::array(parts)}});
  }

  void add_array(const Path& path, const Node* tensor_group, std::size_t t, std::size_t p) {
    const sdk::Tensor& tensor = model_.tensors[t];
    const sdk::Part& part = tensor.parts[p];
    const bool is_whole = tensor_group == nullptr;
    const zarr::DataType& type = stored_type(part, options_.extension_types);
    const zarr::Extents shape = is_whole ? tensor.shape : zarr::Extents{part.length / type.width()};
    const bool is_file = is_attachment(tensor.name) && shape.size() == 1 && type.width() == 1;
    const bool is_virtual = options_.is_virtual && !is_attachment(tensor.name);
    const Chunking chunking = is_file
                                  ? Chunking::of_file(part.length, options_.chunk_size)
                                  : Chunking(shape, type.width(), options_.chunk_size, !is_virtual);
    job_.check_limit(ZT_LIMIT_ARRAY_ITEMS, chunking.count(), "its number of chunks");

    Node node{.is_array = true};
    const ChunkIndex grid = to_chunk_index(chunking.grid());
    for (std::size_t d = 0; d < shape.size(); ++d) {
      node.shape.push_back({shape[d], grid[d]});
    }
    const auto placed = tree_.nodes.insert_or_assign(tree_.nodes.end(), path, std::move(node));
    tree_.arrays.push_back({&placed->first,
                            &placed->second,
                            tensor_group,
                            t,
                            p,
                            chunking,
                            {options_.level, type.width()},
                            is_virtual,
                            &type,
                            is_whole ? tensor.attributes : Value(),
                            true_type(part, type)});

    PartArray& array = tree_.arrays.back();
    if (const auto before = parent_.find(path); before != parent_.end()) {
      const Value old_record = parse_document_leniently(job_, before->second.zarr_json).record;
      array.parent_digest = recorded_digest(before->second, old_record);
      describe_array(options_, array, digest_entries(old_record));
    }
  }

  const sdk::Job& job_;
  const sdk::Model& model_;
  const TreeOptions& options_;
  const Nodes& parent_;
  std::unordered_set<std::string_view> names_;  // only a name with a slash asks for them
  Tree tree_;
};

}  // namespace

Tree tree_of(const sdk::Job& job, const sdk::Model& model, const TreeOptions& options,
             const Nodes& parent) {
  return TreeBuilder(job, model, options, parent).build();
}

void set_digest(const TreeOptions& options, const PartArray& array, std::string_view digest) {
  describe_array(options, array, digest_entries(*array.node, digest));
}

}  // namespace zt::icechunk
