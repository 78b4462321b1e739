#include "icechunk/mapping/strangers.hpp"

#include <algorithm>
#include <set>
#include <unordered_set>

#include "common/blame.hpp"
#include "icechunk/mapping/document.hpp"
#include "icechunk/zarr/metadata.hpp"

namespace zt::icechunk {
namespace {

using sdk::Value;

// What we cannot read, we did not write.
Document document_of(const sdk::Job& job, const Node& node) {
  try {
    return parse_document(job, node.zarr_json);
  } catch (const sdk::Error& error) {
    if (error.kind != ZT_ERROR_MALFORMED && error.kind != ZT_ERROR_UNSUPPORTED) {
      throw;
    }
    return {};
  }
}

bool has_same_shape(const Node& array, const Node& other) {
  return array.is_array && other.is_array &&
         std::ranges::equal(array.shape, other.shape, {}, &Dimension::length, &Dimension::length);
}

class Carrier {
 public:
  Carrier(const sdk::Job& job, const sdk::Model& model, Nodes& nodes, bool keep_all)
      : job_(job), nodes_(nodes), keep_all_(keep_all) {
    for (const sdk::Tensor& tensor : model.tensors) {
      names_.insert(tensor.name);
    }
  }

  // A group comes before its children.
  std::string carry(const Nodes& parent) && {
    for (const auto& [path, node] : parent) {
      job_.check_cancelled();
      const Document document = document_of(job_, node);
      if (path.is_root() && !node.is_array) {
        carry_root(document);
      } else {
        carry_node(path, node, document);
      }
    }
    return describe_losses();
  }

 private:
  void carry_root(const Document& old) {
    Node& root = nodes_.at(Path());
    Value::Entries given = document_of(job_, root).attributes;
    const Value replacements = Value::map(given);
    Value::Entries merged = old.attributes;
    for (auto& [key, value] : merged) {
      if (replacements.contains(key)) {
        value = replacements[key];
      } else if (!keep_all_ && !old.is_ours()) {
        foreign_.push_back("/ (attribute " + key + ")");
      }
    }
    if (keep_all_) {
      const Value before = Value::map(old.attributes);
      std::ranges::copy_if(given, std::back_inserter(merged),
                           [&](const auto& entry) { return !before.contains(entry.first); });
      root.zarr_json = document_text(zarr::group_json(with_record(Value::map(merged), {})));
    }
  }

  void carry_node(const Path& path, const Node& node, const Document& document) {
    const bool is_tensor = node.is_array
                               ? !document.is_ours() || !tensor_groups_.contains(path.parent())
                               : document.has_parts();
    if (document.has_parts()) {
      tensor_groups_.insert(path);
    }
    // The tensor may have another path now, since that depends on the names around it.
    const bool is_replaced = is_tensor && names_.contains(name_of(path, document));
    const auto found = nodes_.find(path);
    Node* const successor = found != nodes_.end() ? &found->second : nullptr;
    if (successor == nullptr && keep_all_ && !is_replaced && !gone_.contains(path.parent())) {
      nodes_.emplace(path, node);
    } else if (successor != nullptr && !node.is_array && !is_tensor && !successor->is_array &&
               !document_of(job_, *successor).has_parts()) {
      successor->zarr_json = node.zarr_json;
    } else {
      gone_.insert(path);
      if (document.is_ours()) {
        if (keep_all_ && is_tensor && !is_replaced) {
          displaced_.push_back(path.text());
        }
      } else if (successor == nullptr || !is_replaced || !has_same_shape(node, *successor)) {
        foreign_.push_back(path.text());
      }
    }
  }

  std::string describe_losses() const {
    const auto phrase = [](const std::vector<std::string>& paths, std::string_view which) {
      return paths.empty() ? ""
                           : sdk::concat("the branch's ", common::quoted_list(paths, 10), which);
    };
    return sdk::concat(phrase(foreign_, ", which ztconvert did not write"),
                       foreign_.empty() || displaced_.empty() ? "" : ", and ",
                       phrase(displaced_, ", whose place the model's tensors take"));
  }

  const sdk::Job& job_;
  Nodes& nodes_;
  bool keep_all_;
  std::unordered_set<std::string_view> names_;
  // Of the parent's nodes so far: those whose arrays are parts, and those that do not stay.
  std::set<Path> tensor_groups_;
  std::set<Path> gone_;
  std::vector<std::string> foreign_;
  std::vector<std::string> displaced_;
};

}  // namespace

std::string carry_over(const sdk::Job& job, const sdk::Model& model, const Nodes& parent,
                       Nodes& nodes, bool keep_all) {
  return Carrier(job, model, nodes, keep_all).carry(parent);
}

}  // namespace zt::icechunk
