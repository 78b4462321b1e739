#include "icechunk/mapping/listing.hpp"

#include <algorithm>
#include <unordered_map>

#include "icechunk/mapping/names.hpp"

namespace zt::icechunk {
namespace {

using sdk::Value;

Value map_or_null(const Value::Entries& entries) {
  return entries.empty() ? Value() : Value::map(entries);
}

// Zarr keeps the names of the dimensions beside the attributes.
Value tensor_attributes(const Document& document) {
  constexpr std::string_view key = "dimension_names";
  Value::Entries entries = document.attributes;
  const Value names = document.json[key];
  if (names.size() != 0 && document.json["attributes"][key] != names) {
    entries.emplace_back(document.json["attributes"].contains(key) ? "zarr.dimension_names" : key,
                         names);
  }
  return map_or_null(entries);
}

// A fault of one array leaves the others readable.
template <class Describe>
void describe_or_mark(sdk::Tensor& tensor, Describe describe) {
  try {
    describe();
  } catch (sdk::Error& error) {
    if (error.kind != ZT_ERROR_MALFORMED && error.kind != ZT_ERROR_UNSUPPORTED) {
      error.tensor = tensor.name;
      throw;
    }
    tensor.parts.clear();
    tensor.unreadable = error.cause;
  }
}

class Lister {
 public:
  Lister(const sdk::Job& job, const Nodes& nodes, const PartMaker& parts)
      : job_(job), nodes_(nodes), parts_(parts) {}

  // A group comes before the arrays that it claims as parts.
  Listing list() && {
    tensors_.reserve(nodes_.size());
    for (const auto& [path, node] : nodes_) {
      job_.check_cancelled();
      if (!node.is_array) {
        add_group(path, with_file_context("the group " + path.text(), [&, &json = node.zarr_json] {
                    return parse_document(job_, json);
                  }));
      } else if (!claimed_.contains(path)) {
        add_array(path, node);
      }
    }
    return {std::move(tensors_), map_or_null(attributes_)};
  }

 private:
  sdk::Tensor& new_tensor(const Path& path) {
    job_.check_limit(ZT_LIMIT_TENSORS, tensors_.size() + 1, "the number of arrays");
    return tensors_.emplace_back(sdk::Tensor{.name = name_of(path, {})});
  }

  void add_array(const Path& path, const Node& node) {
    sdk::Tensor& tensor = new_tensor(path);
    for (const Dimension& dimension : node.shape) {
      tensor.shape.push_back(dimension.length);
    }
    describe_or_mark(tensor, [&] {
      const Document document = parse_document(job_, node.zarr_json);
      tensor.name = name_of(path, document);
      tensor.attributes = tensor_attributes(document);
      tensor.parts = {part_of(node, document)};
    });
  }

  sdk::Part part_of(const Node& node, const Document& document) const {
    job_.check_limit(ZT_LIMIT_RANK, document.json["shape"].size(), "its rank");
    return parts_.part_of(node, document, zarr::parse_array(document.json));
  }

  void add_group(const Path& path, Document document) {
    if (path.is_root()) {
      take_root_attributes(std::move(document.attributes));
      return;
    }
    if (!document.has_parts()) {
      add_attributes(name_of(path, document) + "/", document.attributes);
      return;
    }
    sdk::Tensor& tensor = new_tensor(path);
    tensor.name = name_of(path, document);
    tensor.attributes = map_or_null(document.attributes);
    const Value names = document.record["parts"];
    describe_or_mark(tensor, [&] {
      for (std::size_t i = 0; i < names.size(); ++i) {
        claimed_.insert(path / escape(names.item(i).as_text("the name of a part")));
      }
      tensor.layout = document.record["layout"].as_text("layout");
      tensor.shape = zarr::parse_extents(document.record["shape"], "shape");
      for (std::size_t i = 0; i < names.size(); ++i) {
        tensor.parts.push_back(named_part(path, names.item(i).as_text()));
      }
    });
  }

  sdk::Part named_part(const Path& group, std::string_view name) const {
    const auto found = nodes_.find(group / escape(name));
    if (found == nodes_.end() || !found->second.is_array) {
      sdk::fail(ZT_ERROR_MALFORMED, "the array of its part '", name, "' is gone");
    }
    sdk::Part part = part_of(found->second, parse_document(job_, found->second.zarr_json));
    part.name = name;
    return part;
  }

  void take_root_attributes(Value::Entries entries) {
    const auto has_slash = [](const auto& entry) {
      return entry.first.find('/') != std::string::npos;
    };
    if (std::ranges::any_of(entries, has_slash)) {
      add_attributes("", entries);
    } else {
      attributes_ = std::move(entries);
    }
  }

  // The root may have such a key already, from a model that was read here and committed again.
  void add_attributes(const std::string& prefix, const Value::Entries& entries) {
    for (const auto& [name, value] : entries) {
      std::string key = prefix + name;
      while (seen_.contains(key) && seen_.at(key) != value) {
        key.insert(0, "/");
      }
      job_.check_limit(ZT_LIMIT_METADATA_BYTES, key_bytes_ += key.size(), "the groups' attributes");
      if (key.find('/') == std::string::npos || seen_.emplace(key, value).second) {
        attributes_.emplace_back(key, value);
      }
    }
  }

  const sdk::Job& job_;
  const Nodes& nodes_;
  const PartMaker& parts_;
  std::set<Path> claimed_;
  std::vector<sdk::Tensor> tensors_;
  Value::Entries attributes_;
  std::unordered_map<std::string, Value> seen_;  // the keys with a slash: no others can clash
  std::uint64_t key_bytes_ = 0;                  // each key repeats the path of its group
};

}  // namespace

Listing list_nodes(const sdk::Job& job, const Nodes& nodes, const PartMaker& parts) {
  return Lister(job, nodes, parts).list();
}

}  // namespace zt::icechunk
