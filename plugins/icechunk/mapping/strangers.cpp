#include "icechunk/mapping/strangers.hpp"

#include <set>

#include "common/blame.hpp"
#include "icechunk/mapping/document.hpp"

namespace zt::icechunk {
namespace {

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

bool is_plain_group(const sdk::Job& job, const Node& node) {
  return !node.is_array && !document_of(job, node).record.contains("layout");
}

// The model's attributes replace the root's, which loses those that it lacks.
void list_lost_attributes(const sdk::Job& job, const Node& before, const Node& after,
                          std::vector<std::string>& lost) {
  const Document old = document_of(job, before);
  if (old.is_ours() || old.attributes.empty()) {
    return;
  }
  const sdk::Value kept = sdk::Value::map(document_of(job, after).attributes);
  for (const auto& [key, value] : old.attributes) {
    if (!kept.contains(key)) {
      lost.push_back("/ (attribute " + key + ")");
    }
  }
}

}  // namespace

std::string carry_over(const sdk::Job& job, const Nodes& parent, Nodes& nodes, bool keep_all) {
  std::vector<std::string> lost;
  // The groups under which a node may stay. A parent comes before its children.
  std::set<Path> shelters;
  for (const auto& [path, node] : parent) {
    const auto found = nodes.find(path);
    Node* const successor = found != nodes.end() ? &found->second : nullptr;
    const bool is_group =
        successor != nullptr && (path.is_root() || is_plain_group(job, *successor));
    if (successor == nullptr && keep_all &&
        (shelters.contains(path.parent()) || !parent.contains(path.parent()))) {
      nodes.emplace(path, node);
      shelters.insert(path);
    } else if (path.is_root() && !node.is_array) {
      list_lost_attributes(job, node, *successor, lost);
      shelters.insert(path);
    } else if (is_group && is_plain_group(job, node)) {
      successor->zarr_json = node.zarr_json;
      shelters.insert(path);
    } else {
      // A tensor is a new version of the array of its name.
      const bool is_replaced = successor != nullptr && !is_group && node.is_array;
      if (!is_replaced && !document_of(job, node).is_ours()) {
        lost.push_back(path.text());
      }
    }
  }
  return lost.empty() ? ""
                      : sdk::concat("the branch's ", common::quoted_list(lost, 10),
                                    ", which ztconvert did not write");
}

}  // namespace zt::icechunk
