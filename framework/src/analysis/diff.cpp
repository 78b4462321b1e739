#include <fmt/format.h>

#include <map>

#include "analysis/compare.hpp"
#include "base/text.hpp"
#include "store/folder.hpp"

namespace zt {
namespace {

using Subject = Difference::Subject;

// Each name that either side has, in order, with its item on each side or null.
template <class Item>
using Matched = std::map<std::string_view, std::pair<const Item*, const Item*>>;

template <class Item>
Matched<Item> match_names(const std::vector<Item>& a, const std::vector<Item>& b) {
  Matched<Item> matched;
  for (const Item& item : a) {
    matched[item.name].first = &item;
  }
  for (const Item& item : b) {
    matched[item.name].second = &item;
  }
  return matched;
}

void note(Difference& difference, std::string_view aspect, std::string_view words) {
  if (difference.aspect.empty()) {
    difference.aspect = aspect;
  }
  difference.detail.append(difference.detail.empty() ? "" : "; ").append(words);
}

void contrast(Difference& difference, std::string_view aspect, std::string_view a,
              std::string_view b) {
  if (a != b) {
    note(difference, aspect, fmt::format("{} {} against {}", aspect, a, b));
  }
}

std::string contrast_values(const Value& a, const Value& b) {
  if (a.is_array() && b.is_array()) {
    if (a.size() != b.size()) {
      return fmt::format("{} items against {}", a.size(), b.size());
    }
    for (std::size_t i = 0; i < a.size(); ++i) {
      if (!a.item(i).equivalent(b.item(i))) {
        return fmt::format("at item {}, {}", i, contrast_values(a.item(i), b.item(i)));
      }
    }
  }
  // Long texts are shown from shortly before they differ.
  const std::string first = to_json(a, {.ascii = true});
  const std::string second = to_json(b, {.ascii = true});
  const std::size_t same = std::ranges::mismatch(first, second).in1 - first.begin();
  const std::size_t start = same < 40 ? 0 : same - 20;
  const auto excerpt = [&](const std::string& text) {
    return (start != 0 ? "..." : "") + text.substr(start, 60) +
           (text.size() > start + 60 ? "..." : "");
  };
  return first != second ? excerpt(first) + " against " + excerpt(second)
                         : excerpt(first) + " in both, but as another kind of value";
}

std::string part_names(const TensorInfo& tensor) {
  std::vector<std::string> names = map_to_vector(tensor.parts, &PartInfo::name);
  std::ranges::sort(names);
  return '(' + join(names) + ')';
}

std::string type_of(const PartInfo& part) {
  const std::string dtype(to_string(part.dtype));
  return part.type.empty() ? dtype : fmt::format("{} ({})", part.type, dtype);
}

// All but the bytes. Another layout has other parts and attributes, so those go unsaid.
void contrast_tensors(Difference& difference, const TensorInfo& a, const TensorInfo& b) {
  const auto shape_of = [](auto& tensor) {
    return fmt::format("[{}]", fmt::join(tensor.shape, ", "));
  };
  contrast(difference, "shape", shape_of(a), shape_of(b));
  contrast(difference, "layout", a.layout, b.layout);
  if (a.layout != b.layout) {
    return;
  }
  contrast(difference, "parts", part_names(a), part_names(b));
  for (const auto& [name, parts] : match_names(a.parts, b.parts)) {
    if (parts.first && parts.second) {
      contrast(difference, "dtype", type_of(*parts.first), type_of(*parts.second));
    }
  }
  if (a.attributes.size() + b.attributes.size() > 0 && !a.attributes.equivalent(b.attributes)) {
    note(difference, "attributes", "attributes " + contrast_values(a.attributes, b.attributes));
  }
}

// What would stay behind counts too. A subfolder that does is compared by its name alone.
std::vector<Attachment> files_of(const Catalog& catalog) {
  auto files = map_to_vector(catalog.other_files, [](const OtherFile& other) {
    return Attachment{other.name, other.location};
  });
  files.insert(files.end(), catalog.attachments.begin(), catalog.attachments.end());
  return files;
}

class Differ {
 public:
  Differ(const Source& a, const Source& b) : a_(a), b_(b) {}

  std::vector<Difference> run() && {
    const Catalog& a = a_.catalog();
    const Catalog& b = b_.catalog();
    compare_tensors(match_names(a.tensors, b.tensors));
    std::set<std::string_view> keys;
    for (const Value* map : {&a.attributes, &b.attributes}) {
      for (const auto& [key, value] : map->entries()) {
        keys.insert(*key.as_text());
      }
    }
    for (const std::string_view key : keys) {
      const Value* ours = a.attributes.find(key);
      const Value* theirs = b.attributes.find(key);
      if (add(Subject::Attribute, key, ours, theirs) && !ours->equivalent(*theirs)) {
        note(found_.back(), "value", contrast_values(*ours, *theirs));
      }
    }
    const std::vector<Attachment> our_files = files_of(a);
    const std::vector<Attachment> their_files = files_of(b);
    for (const auto& [name, files] : match_names(our_files, their_files)) {
      const auto [ours, theirs] = files;
      if (add(Subject::Attachment, name, ours, theirs) &&
          !same_content(ours->location, theirs->location)) {
        note(found_.back(), "bytes", "the bytes differ");
      }
    }
    std::erase_if(found_, [](const Difference& entry) { return entry.aspect.empty(); });
    return std::move(found_);
  }

 private:
  // Starts an entry. Gives whether both sides have the item.
  bool add(Subject subject, std::string_view name, const void* ours, const void* theirs) {
    found_.push_back({.subject = subject, .name = std::string(name)});
    if (ours != nullptr && theirs != nullptr) {
      return true;
    }
    const std::string& path = (ours != nullptr ? a_ : b_).catalog().path;
    const std::string_view side = ours != nullptr ? "the first" : "the second";
    note(found_.back(), "presence", fmt::format("only in {}", path.empty() ? side : path));
    return false;
  }

  void compare_tensors(const Matched<TensorInfo>& tensors) {
    for (const auto& [name, pair] : tensors) {
      const auto [ours, theirs] = pair;
      if (!add(Subject::Tensor, name, ours, theirs)) {
        continue;
      }
      contrast_tensors(found_.back(), *ours, *theirs);
      if (ours->shape != theirs->shape) {
        continue;
      }
      in_file(a_.catalog().path, [&] { require_readable(*pair.first); });
      in_file(b_.catalog().path, [&] { require_readable(*pair.second); });
      if (ours->layout == theirs->layout) {
        pair_parts(*ours, *theirs);
      }
    }
    compare_parts();
    auto entry = found_.begin();
    for (const auto& [name, pair] : tensors) {
      const auto [ours, theirs] = pair;
      if (!entry->aspect.empty() && ours && theirs && ours->shape == theirs->shape) {
        entry->error = value_error(a_.context(), *ours, b_.context(), *theirs);
      }
      ++entry;
    }
  }

  void pair_parts(const TensorInfo& ours, const TensorInfo& theirs) {
    for (const PartInfo& part : ours.parts) {
      const PartInfo* other = find_part(theirs, part.name);
      if (other == nullptr || type_of(part) != type_of(*other)) {
        continue;
      }
      if (part.length == other->length) {
        pairs_.push_back({{&ours, &part}, {&theirs, other}});
        owners_.push_back(found_.size() - 1);
      } else {
        note(found_.back(), "size",
             fmt::format("part '{}' has {} bytes against {}", part.name, part.length,
                         other->length));
      }
    }
  }

  void compare_parts() {
    const auto offsets = first_differences(a_.context(), pairs_);
    for (std::size_t i = 0; i < offsets.size(); ++i) {
      if (offsets[i]) {
        note(found_[owners_[i]], "bytes",
             fmt::format("part '{}' differs from byte {}", pairs_[i].a.part->name, *offsets[i]));
      }
    }
  }

  const Source& a_;
  const Source& b_;
  std::vector<Difference> found_;  // an entry for every item, with no aspect while it is equal
  std::vector<PartPair> pairs_;
  std::vector<std::size_t> owners_;  // each pair's entry
};

}  // namespace

std::string_view to_string(Difference::Subject subject) {
  constexpr std::string_view names[] = {"tensor", "attribute", "attachment"};
  return names[static_cast<std::size_t>(subject)];
}

std::vector<Difference> diff(const Source& a, const Source& b) { return Differ(a, b).run(); }

}  // namespace zt
