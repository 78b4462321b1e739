// Candidates are narrowed by length, then by a first piece, and then compared with the first of
// their group. Those that differ from it in the same way form a new group, which goes on from
// there.
#include <numeric>

#include "base/context.hpp"
#include "base/digest.hpp"
#include "base/part.hpp"
#include "base/text.hpp"
#include "store/read_ahead.hpp"
#include "zt/layout.hpp"

namespace zt {
namespace {

constexpr std::uint64_t first_piece = 4096;
constexpr std::uint64_t least_window = 256U << 10;
constexpr std::uint64_t most_window = 4U << 20;
constexpr unsigned most_comparers = 4;  // each holds two windows
constexpr unsigned most_decoders = 2;   // and then two granules as well

using Members = std::vector<std::size_t>;  // ascending

// Parts that are known to be equal before `offset`, and are compared `window` bytes at a time.
struct Group {
  Members members;
  std::uint64_t offset = 0;
  std::uint64_t window = least_window;
};

// The first window in which a part differs from the first of its group.
struct Mismatch {
  std::uint64_t offset = 0;
  std::string digest;  // SHA-256, since crafted XXH3 collisions would keep a group from splitting

  auto operator<=>(const Mismatch&) const = default;
};

// Gives the sets of two or more members that have equal keys. `key` takes a position in `members`.
template <class Key>
std::vector<Members> split(const Members& members, const Key& key) {
  std::map<std::decay_t<decltype(key(0))>, Members> sets;
  for (std::size_t position = 0; position < members.size(); ++position) {
    sets[key(position)].push_back(members[position]);
  }
  std::erase_if(sets, [](const auto& entry) { return entry.second.size() < 2; });
  return map_to_vector(sets, [](const auto& entry) { return entry.second; });
}

class DuplicateFinder {
 public:
  DuplicateFinder(const Context& context, std::span<const StreamItem> parts)
      : context_(context), parts_(parts), first_(parts.size()), mismatches_(parts.size()) {
    std::iota(first_.begin(), first_.end(), 0);
  }

  std::vector<std::size_t> run() && {
    std::vector<Group> groups = candidates(distinct_sources());
    while (!groups.empty()) {
      compare(groups);
      groups = regroup(groups);
    }
    // A part that was matched by its source may follow one that was then matched by its bytes.
    for (std::size_t& first : first_) {
      first = first_[first];
    }
    return std::move(first_);
  }

 private:
  const PartInfo& part(std::size_t index) const { return *parts_[index].part; }

  void read(std::size_t index, std::uint64_t offset, std::uint64_t most, std::string& out) const {
    out.resize(std::min(most, part(index).length - offset));
    read_part(*parts_[index].tensor, part(index), offset, std::as_writable_bytes(std::span(out)));
  }

  // Matches empty parts, and those that come from one place, unread. Gives the rest.
  Members distinct_sources() {
    using Origin =
        std::tuple<const void*, std::uint64_t, std::uint64_t, std::uint64_t, std::string_view>;
    std::vector<std::pair<Origin, std::size_t>> origins(parts_.size());
    for (std::size_t index = 0; index < parts_.size(); ++index) {
      const PartInfo& info = part(index);
      const auto& [store, offset, length] = info.location;
      const Origin origin = store ? Origin(store.get(), info.length, offset, length, info.encoding)
                                  : Origin(info.reader.get(), info.length, 0, 0, {});
      origins[index] = {info.length > 0 ? origin : Origin(), index};
    }
    std::ranges::sort(origins);
    for (std::size_t at = 1; at < origins.size(); ++at) {
      if (origins[at].first == origins[at - 1].first) {
        first_[origins[at].second] = first_[origins[at - 1].second];
      }
    }
    Members all(parts_.size());
    std::iota(all.begin(), all.end(), 0);
    return filtered(all, [&](std::size_t index) { return first_[index] == index; });
  }

  // A wrong digest can only hide a duplicate, and it fails the conversion later.
  bool all_have_xxh3(const Members& members) const {
    return std::ranges::all_of(members, [&](std::size_t index) {
      return digest_algorithm(part(index).digest) == DigestAlgorithm::Xxh3;
    });
  }

  std::vector<Group> candidates(const Members& all) const {
    const auto lengths = split(all, [&](std::size_t at) { return part(all[at]).length; });
    std::vector<std::uint64_t> marks(parts_.size());
    Members unmarked;
    for (const Members& members : lengths) {
      if (all_have_xxh3(members)) {
        for (const std::size_t index : members) {
          marks[index] = xxh3(as_bytes(part(index).digest));
        }
      } else {
        unmarked.insert(unmarked.end(), members.begin(), members.end());
      }
    }
    ReadAhead ahead;
    for (const std::size_t index : unmarked) {
      ahead.add(part(index).location, part(index).encoding.empty() ? first_piece : 0);
    }
    ahead.start();
    parallel_for(context_, unmarked.size(), [&](std::size_t at) {
      std::string piece;
      read(unmarked[at], 0, first_piece, piece);
      finish_part(part(unmarked[at]));
      marks[unmarked[at]] = xxh3(as_bytes(piece));
    });

    std::vector<Group> groups;
    for (const Members& members : lengths) {
      for (Members& alike : split(members, [&](std::size_t at) { return marks[members[at]]; })) {
        const std::uint64_t window = window_for(alike);
        groups.push_back({std::move(alike), 0, window});
      }
    }
    return groups;
  }

  std::uint64_t window_for(const Members& members) const {
    std::uint64_t window = least_window;
    for (const std::size_t index : members) {
      window = std::max(window, granule_of(part(index)));
    }
    return std::min(window, most_window);
  }

  std::optional<Mismatch> find_mismatch(const Group& group, std::size_t member) const {
    std::string ours;
    std::string theirs;
    for (std::uint64_t at = group.offset; at < part(member).length; at += ours.size()) {
      check_cancelled(context_);
      read(group.members.front(), at, group.window, theirs);
      read(member, at, group.window, ours);
      if (ours != theirs) {
        // A lone member has nobody left to be grouped with.
        const bool alone = group.members.size() == 2;
        return Mismatch{at, alone ? "" : digest_of(DigestAlgorithm::Sha256, as_bytes(ours))};
      }
    }
    return std::nullopt;
  }

  // A served part is read by one thread at a time, since it may be sequential or keep one granule.
  void compare(const std::vector<Group>& groups) {
    std::vector<std::pair<const Group*, std::span<const std::size_t>>> tasks;
    for (const Group& group : groups) {
      const auto rest = std::span(group.members).subspan(1);
      const std::size_t step = part(group.members.front()).reader ? rest.size() : 1;
      for (std::size_t at = 0; at < rest.size(); at += step) {
        tasks.emplace_back(&group, rest.subspan(at, step));
      }
    }
    parallel_for(context_, tasks.size(), [&](std::size_t task) {
      const auto& [group, members] = tasks[task];
      for (const std::size_t member : members) {
        mismatches_[member] = find_mismatch(*group, member);
        finish_part(part(member));
      }
      finish_part(part(group->members.front()));
    });
  }

  std::vector<Group> regroup(const std::vector<Group>& groups) {
    std::vector<Group> next;
    for (const Group& group : groups) {
      Members others;
      for (const std::size_t member : std::span(group.members).subspan(1)) {
        if (mismatches_[member]) {
          others.push_back(member);
        } else {
          first_[member] = group.members.front();
        }
      }
      for (Members& alike :
           split(others, [&](std::size_t at) { return *mismatches_[others[at]]; })) {
        const std::uint64_t offset = mismatches_[alike.front()]->offset;
        next.push_back({std::move(alike), offset, group.window});
      }
    }
    return next;
  }

  const Context& context_;
  std::span<const StreamItem> parts_;
  std::vector<std::size_t> first_;
  std::vector<std::optional<Mismatch>> mismatches_;
};

}  // namespace

std::vector<std::size_t> find_duplicates(const Context& context,
                                         std::span<const StreamItem> parts) {
  Context few = context;
  const bool decodes = std::ranges::any_of(parts, [](auto& item) { return !!item.part->reader; });
  few.threads = std::min(thread_count(context), decodes ? most_decoders : most_comparers);
  return DuplicateFinder(few, parts).run();
}

}  // namespace zt
