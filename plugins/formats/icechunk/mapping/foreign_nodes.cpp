#include "icechunk/mapping/foreign_nodes.hpp"

#include <algorithm>
#include <set>
#include <unordered_set>

#include "common/zarr/metadata.hpp"
#include "icechunk/mapping/attachments.hpp"
#include "icechunk/mapping/document.hpp"
#include "icechunk/mapping/names.hpp"
#include "icechunk/mapping/root_merge.hpp"
#include "zt/sdk/host.hpp"

namespace zt::icechunk {
namespace {

using sdk::Value;

bool has_same_shape(const Node& array, const Node& other) {
  return array.is_array && other.is_array &&
         std::ranges::equal(array.shape, other.shape, {}, &Dimension::length, &Dimension::length);
}

std::string root_attribute_name(const std::string& key) { return "/ (attribute " + key + ")"; }

class NodeMerger {
 public:
  NodeMerger(const sdk::Job& job, const sdk::Model& model, Nodes& nodes, bool keep_all)
      : job_(job),
        nodes_(nodes),
        keep_all_(keep_all),
        attachments_(model.attributes[attachments_key]) {
    for (const sdk::Tensor& tensor : model.tensors) {
      names_.insert(tensor.name);
    }
  }

  // A group comes before its children.
  std::string merge(const Nodes& parent) && {
    const Node* root = nullptr;
    for (const auto& [path, node] : parent) {
      job_.check_cancelled();
      if (path.is_root() && !node.is_array) {
        root = &node;
      } else {
        merge_node(path, node, parse_document_leniently(job_, node.zarr_json));
      }
    }
    if (root != nullptr) {
      merge_root(parse_document_leniently(job_, root->zarr_json));
    }
    return describe_losses();
  }

 private:
  void merge_root(const Document& old) {
    Node& root = nodes_.at(Path());
    const Value given = Value::map(parse_document_leniently(job_, root.zarr_json).attributes);
    if (old.json.is_null()) {
      foreign_.emplace_back("/");
    } else if (keep_all_) {
      const MergedRoot merged =
          merge_root_attributes(job_, Value::map(old.attributes), given, names_, keeps_tensors_);
      std::ranges::transform(merged.dropped, std::back_inserter(foreign_), root_attribute_name);
      root.zarr_json = document_text(zarr::group_json(with_record(merged.attributes, {})));
      job_.check_limit(ZT_LIMIT_METADATA_BYTES, root.zarr_json.size(),
                       "the size of the branch's attributes and attachments with the model's");
    } else if (!old.is_ours()) {
      for (const auto& [key, value] : old.attributes) {
        if (!given.contains(key)) {
          foreign_.push_back(root_attribute_name(key));
        }
      }
    }
  }

  // An attachment that was a tensor may now be small enough for the attribute.
  bool is_in_model(std::string_view name) const {
    return names_.contains(name) ||
           (is_attachment(name) &&
            attachments_.contains(unescape(name.substr(attachment_prefix.size()))));
  }

  void merge_node(const Path& path, const Node& node, const Document& document) {
    const bool is_tensor = node.is_array
                               ? !document.is_ours() || !tensor_groups_.contains(path.parent())
                               : document.has_parts();
    if (document.has_parts()) {
      tensor_groups_.insert(path);
    }
    // The tensor may have another path now, since that depends on the names around it.
    const bool is_replaced = is_tensor && is_in_model(name_of(path, document));
    const auto found = nodes_.find(path);
    Node* const successor = found != nodes_.end() ? &found->second : nullptr;
    if (successor == nullptr && keep_all_ && !is_replaced && !dropped_.contains(path.parent())) {
      nodes_.emplace(path, node);
      keeps_tensors_ = keeps_tensors_ || (is_tensor && !is_attachment(path.relative()));
    } else if (successor != nullptr && !node.is_array && !is_tensor && !successor->is_array &&
               !parse_document_leniently(job_, successor->zarr_json).has_parts()) {
      successor->zarr_json = node.zarr_json;
    } else {
      dropped_.insert(path);
      if (document.is_ours()) {
        if (keep_all_ && !is_replaced && (is_tensor || !document.attributes.empty())) {
          displaced_.push_back(path.text());
        }
      } else if (successor == nullptr || !is_replaced || !has_same_shape(node, *successor)) {
        foreign_.push_back(path.text());
      }
    }
  }

  std::string describe_losses() const {
    const auto phrase = [](const std::vector<std::string>& paths, std::string_view which) {
      return paths.empty() ? "" : sdk::concat("the branch's ", sdk::quoted_list(paths, 10), which);
    };
    return sdk::concat(phrase(foreign_, ", which ztconvert did not write"),
                       foreign_.empty() || displaced_.empty() ? "" : ", and ",
                       phrase(displaced_, ", whose place the model's tensors take"));
  }

  const sdk::Job& job_;
  Nodes& nodes_;
  bool keep_all_;
  Value attachments_;
  bool keeps_tensors_ = false;
  std::unordered_set<std::string_view> names_;
  // Of the parent's nodes so far: those whose arrays are parts, and those that do not stay.
  std::set<Path> tensor_groups_;
  std::set<Path> dropped_;
  std::vector<std::string> foreign_;
  std::vector<std::string> displaced_;
};

}  // namespace

std::string keep_parent_nodes(const sdk::Job& job, const sdk::Model& model, const Nodes& parent,
                              Nodes& nodes, bool keep_all) {
  return parent.empty() ? "" : NodeMerger(job, model, nodes, keep_all).merge(parent);
}

}  // namespace zt::icechunk
