// Works out from a DTensor's spec where its rank's slice lies.
#include <algorithm>
#include <numeric>

#include "common/pickle/rebuilders.hpp"
#include "zt/sdk/checked.hpp"

namespace zt::pickle {
namespace {

using common::Extents;

// One axis of the mesh, along which a dimension of the tensor is cut.
struct Cut {
  std::uint64_t mesh_axis;
  std::uint64_t dimension;
  std::uint64_t count;
  std::uint64_t index;  // of this rank's piece
};

// Of a count, or of a tuple of them.
std::uint64_t product_of(Interpreter& interpreter, const Node& node) {
  return node.kind == Kind::Integer
             ? node.bits
             : sdk::element_count(interpreter.extents_of(node, "a mesh's shape")).value_or(0);
}

// Up to PyTorch 2.9 a mesh has a tensor of its ranks, and since then a layout.
Extents mesh_shape(Interpreter& interpreter, const Fields& mesh) {
  if (const Node* ranks = mesh.find("mesh")) {
    return interpreter.extents_of(*Call(interpreter, *ranks).at_least(3)[2], "a mesh's shape");
  }
  const Fields layout(interpreter, mesh.at("_layout").state);
  const Node* axes = layout.find("axes");
  const Node& sizes = axes != nullptr ? *axes : layout.at("shape");
  if (sizes.kind == Kind::Integer) {
    return {sizes.bits};
  }
  interpreter.job().check_limit(ZT_LIMIT_RANK, sizes.items.size(), "a mesh's rank");
  Extents shape;
  for (const Node* axis : sizes.items) {
    shape.push_back(product_of(
        interpreter, axes != nullptr ? Fields(interpreter, axis->state).at("shape") : *axis));
  }
  return shape;
}

// A _StridedShard cuts after those later cuts of its dimension that make `earlier` pieces.
bool insert_cut(std::vector<Cut>& cuts, const Cut& cut, std::uint64_t earlier) {
  auto place = cuts.begin();
  sdk::Checked pieces = 1;
  for (; place != cuts.end() && pieces != earlier; ++place) {
    pieces = sdk::checked_mul(pieces, place->dimension == cut.dimension ? place->count : 1);
  }
  cuts.insert(place, cut);
  return pieces == earlier;
}

// Each entry is (dimension, the mesh's axes in the order that they cut it).
void follow_shard_order(Interpreter& interpreter, const Node& entries, std::vector<Cut>& cuts) {
  interpreter.job().check_limit(ZT_LIMIT_RANK, entries.items.size(), "a DTensor's rank");
  Extents order;
  for (const Node* entry : entries.items) {
    const Extents axes =
        interpreter.extents_of(*Call(interpreter, *entry).at_least(2)[1], "an order");
    order.insert(order.end(), axes.begin(), axes.end());
  }
  std::ranges::stable_sort(cuts, {},
                           [&](const Cut& cut) { return std::ranges::find(order, cut.mesh_axis); });
}

// As torch.chunk cuts: the last pieces may be short or empty.
Placement place(const Extents& whole, const std::vector<Cut>& cuts) {
  Placement placement{whole, Extents(whole.size()), whole};
  for (const Cut& cut : cuts) {
    if (cut.dimension >= whole.size() || cut.index >= cut.count) {
      fail_pickle("a DTensor's placement does not fit its shape or its mesh");
    }
    std::uint64_t& length = placement.shape[cut.dimension];
    const std::uint64_t piece = sdk::ceil_div(length, cut.count);
    const std::uint64_t before =
        std::min(sdk::checked_mul(piece, cut.index).value_or(length), length);
    placement.start[cut.dimension] += before;
    length = std::min(piece, length - before);
  }
  return placement;
}

// Only then does a _StridedShard give each rank one block.
bool divides_evenly(Extents shape, const std::vector<Cut>& cuts) {
  return std::ranges::all_of(cuts, [&](const Cut& cut) {
    std::uint64_t& length = shape[cut.dimension];
    return std::exchange(length, length / cut.count) % cut.count == 0;
  });
}

// Nothing unless the rank holds one block of the tensor's values.
std::optional<Placement> placement_of(Interpreter& interpreter, const Extents& whole,
                                      const Fields& spec) {
  const Fields mesh(interpreter, spec.at("mesh").state);
  const Node* coordinates = mesh.find("_coordinate_on_dim");
  if (coordinates == nullptr) {
    return std::nullopt;
  }
  const Extents counts = mesh_shape(interpreter, mesh);
  const Extents indices = interpreter.extents_of(*coordinates, "a rank's place");
  const Nodes placements = spec.at("placements").as_sequence(0, "a DTensor's placements");
  if (indices.size() != counts.size() || placements.size() != counts.size()) {
    fail_pickle("a DTensor lacks a placement for each axis of its mesh");
  }
  std::vector<Cut> cuts;
  bool strided = false;
  for (std::size_t axis = counts.size(); axis-- > 0;) {
    const std::string name = Call(interpreter, *placements[axis]).name;
    if (name.ends_with(".Replicate")) {
      continue;
    }
    const Fields shard(interpreter, placements[axis]->state);
    const Node* factor = shard.find("split_factor");
    strided = strided || factor != nullptr;
    if ((!name.ends_with(".Shard") && factor == nullptr) ||
        !insert_cut(cuts, {axis, shard.at("dim").as_count("its axis"), counts[axis], indices[axis]},
                    factor != nullptr ? factor->as_count("a split factor") : 1)) {
      return std::nullopt;
    }
  }
  if (const Node* order = spec.find("shard_order"); order != nullptr && !strided) {
    follow_shard_order(interpreter, *order, cuts);
  }
  Placement placement = place(whole, cuts);
  placement.ranks = sdk::element_count(counts).value_or(UINT64_MAX);
  return !strided || divides_evenly(whole, cuts) ? std::optional(std::move(placement))
                                                 : std::nullopt;
}

}  // namespace

// The arguments are (class, dtype, shape, ...).
Object distributed_tensor(Interpreter& interpreter, Nodes arguments, const Node* state) {
  const Fields fields(interpreter, state);
  Object local = interpreter.interpret(fields.at("_local_tensor"));
  if (local.sort != Object::Sort::Tensor || local.placement) {
    return lost_tensor("a DTensor of " + local.class_name);
  }
  std::optional<Placement> placement =
      placement_of(interpreter, interpreter.extents_of(*arguments[2], "its shape"),
                   Fields(interpreter, fields.at("_spec").state));
  if (!placement) {
    return lost_tensor("a DTensor of which the rank holds no one block, as under Partial");
  }
  local.children.clear();
  local.placement = std::make_shared<const Placement>(*std::move(placement));
  return local;
}

}  // namespace zt::pickle
