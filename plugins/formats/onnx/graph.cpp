#include "onnx/graph.hpp"

namespace zt::onnx {
namespace {

enum GraphField : std::uint32_t { Node = 1, Initializer = 5, SparseInitializer = 15 };
enum NodeField : std::uint32_t { Output = 2, Operator = 4, Attribute = 5 };
enum AttributeField : std::uint32_t { OneTensor = 5, OneGraph = 6, Tensors = 10, Graphs = 11 };

// The name of its output if the node is a Constant, and else nothing.
std::optional<std::string> constant_name(Wire& wire, Range node) {
  constexpr std::string_view constant = "Constant";
  std::optional<Field> output;
  bool is_constant = false;
  while (const auto field = wire.next(node)) {
    if (field->number == Output) {
      output = field;
    } else if (field->number == Operator) {
      is_constant = field->bytes.length() == constant.size() && wire.text(*field) == constant;
    }
  }
  return is_constant && output ? std::optional(wire.text(*output)) : std::nullopt;
}

}  // namespace

// The main graph has the number 0.
void GraphReader::read_graph(Range graph, std::uint64_t number, std::uint64_t depth) {
  wire_.job().check_limit(ZT_LIMIT_DEPTH, depth, "the nesting of subgraphs");
  while (const auto field = wire_.next(graph)) {
    if (field->number == Node) {
      read_node(Wire::body(*field), number, depth);
    } else if (field->number == Initializer) {
      add(read_initializer(wire_, Wire::body(*field), external_), number);
    } else if (field->number == SparseInitializer) {
      add(read_sparse_initializer(wire_, Wire::body(*field)), number);
    }
  }
}

void GraphReader::read_node(Range node, std::uint64_t graph_number, std::uint64_t depth) {
  ++nodes_;
  const std::optional<std::string> name = constant_name(wire_, node);
  while (const auto field = wire_.next(node)) {
    if (field->number != Attribute) {
      continue;
    }
    const Range attribute = Wire::body(*field);
    if (auto tensor = name ? read_constant(wire_, attribute, *name, external_) : std::nullopt) {
      add(*std::move(tensor), graph_number);
    } else {
      read_attribute(attribute, depth);
    }
  }
}

void GraphReader::read_attribute(Range attribute, std::uint64_t depth) {
  while (const auto field = wire_.next(attribute)) {
    if (field->number == OneGraph || field->number == Graphs) {
      read_graph(Wire::body(*field), ++subgraphs_, depth + 1);
    } else if (field->number == OneTensor || field->number == Tensors) {
      constant_bytes_ += field->bytes.length();
    }
  }
}

void GraphReader::add(sdk::Tensor tensor, std::uint64_t graph_number) {
  ++uses_[tensor.name];
  if (graph_number == 0) {
    catalog_.add(tensor);
  } else {
    waiting_.emplace_back(std::move(tensor), graph_number);
    wire_.job().check_limit(ZT_LIMIT_TENSORS, waiting_.size(), "the count of tensors");
  }
}

void GraphReader::finish() {
  for (auto& [tensor, graph_number] : waiting_) {
    if (uses_.at(tensor.name) > 1) {
      tensor.name = sdk::concat("subgraph", graph_number, "/", tensor.name);
    }
    catalog_.add(tensor);
  }
  std::string what = sdk::concat("the graph of ", nodes_, nodes_ == 1 ? " node" : " nodes");
  if (constant_bytes_ != 0) {
    what += sdk::concat(", with ", constant_bytes_, " bytes of constant tensors in them");
  }
  catalog_.add_loss("graph", what);
}

}  // namespace zt::onnx
