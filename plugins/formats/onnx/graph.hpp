// Finds the initializers and constant weights of a graph, and of the subgraphs in its nodes.
#pragma once

#include <unordered_map>

#include "onnx/initializer.hpp"
#include "zt/sdk/provider.hpp"

namespace zt::onnx {

class GraphReader {
 public:
  GraphReader(Wire& wire, ExternalData& external, const sdk::Catalog& catalog)
      : wire_(wire), external_(external), catalog_(catalog) {}

  // Protobuf lets a message come in pieces, so there may be several calls.
  void read(Range graph) { read_graph(graph, 0, 0); }
  // Adds the subgraphs' tensors, and declares the rest of the graph as lost.
  void finish();

 private:
  void read_graph(Range graph, std::uint64_t number, std::uint64_t depth);
  void read_node(Range node, std::uint64_t graph_number, std::uint64_t depth);
  void read_attribute(Range attribute, std::uint64_t depth);
  void add(sdk::Tensor tensor, std::uint64_t graph_number);

  Wire& wire_;
  ExternalData& external_;
  sdk::Catalog catalog_;
  std::uint64_t nodes_ = 0;
  std::uint64_t constant_bytes_ = 0;
  std::uint64_t subgraphs_ = 0;
  // Two subgraphs may use one name, so theirs wait until all names are known.
  std::vector<std::pair<sdk::Tensor, std::uint64_t>> waiting_;
  std::unordered_map<std::string, std::uint64_t> uses_;
};

}  // namespace zt::onnx
