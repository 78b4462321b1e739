#include "pipeline/stream.hpp"

namespace zt {

std::vector<std::string> copy_parts(const Context& context, std::span<const Placement> placements,
                                    bool digests) {
  std::vector<StreamItem> items;
  items.reserve(placements.size());
  bool in_order = false;
  for (const Placement& placement : placements) {
    items.push_back(placement.item);
    in_order = in_order || (placement.file != nullptr && placement.file->in_order());
  }
  StreamPlan plan{.task = "writing", .digests = digests};
  (in_order ? plan.deliver : plan.work) = [&](const Piece& piece) {
    const Placement& placement = placements[piece.item];
    if (placement.file != nullptr && !piece.bytes.empty()) {
      placement.file->write(placement.offset + piece.offset, piece.bytes);
    }
  };
  return stream(context, items, plan);
}

}  // namespace zt
