#include <algorithm>
#include <map>

#include "pipeline/sink.hpp"

namespace zt {

void copy_parts(const Context& context, std::span<const Placement> placements, bool shared) {
  const bool in_order = std::ranges::any_of(
      placements, [](const Placement& p) { return p.file != nullptr && p.file->in_order(); });
  std::vector<StreamItem> items;
  std::vector<std::vector<const Placement*>> targets;  // of each item
  std::map<std::tuple<const void*, const void*, std::uint64_t, std::uint64_t, std::string_view>,
           std::size_t>
      known;
  for (const Placement& placement : placements) {
    const PartInfo& part = *placement.item.part;
    const std::tuple key(part.reader.get(), part.location.store.get(), part.location.offset,
                         part.length, std::string_view(part.digest));
    const std::size_t item =
        shared && !in_order ? known.try_emplace(key, items.size()).first->second : items.size();
    if (item == items.size()) {
      items.emplace_back(placement.item).position = placement.offset;
      targets.emplace_back();
    }
    targets[item].push_back(&placement);
  }
  StreamPlan plan{.task = "writing",
                  .digests = std::ranges::any_of(placements, &Placement::digest)};
  (in_order ? plan.deliver : plan.work) = [&](const Piece& piece) {
    for (const Placement* placement : targets[piece.item]) {
      if (placement->file != nullptr && !piece.bytes.empty()) {
        placement->file->write(placement->offset + piece.offset, piece.bytes);
      }
    }
  };
  const std::vector<std::string> digests = stream(context, items, plan);
  for (std::size_t item = 0; item < digests.size(); ++item) {
    for (const Placement* placement : targets[item]) {
      if (placement->digest != nullptr) {
        *placement->digest = digests[item];
      }
    }
  }
}

}  // namespace zt
