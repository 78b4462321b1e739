// A few bytes of pickle can share their way to an object of any size, so the graph is first
// measured, with each node visited once, and only then unfolded.
#include "pytorch/flatten.hpp"

#include "pytorch/object.hpp"
#include "zt/sdk/checked.hpp"
#include "zt/sdk/host.hpp"

namespace zt::pytorch {
namespace {

using Sort = Object::Sort;

// Roughly what one value costs in a catalog.
constexpr std::uint64_t bytes_per_value = 32;

std::uint64_t saturated_sum(std::uint64_t a, std::uint64_t b) {
  return sdk::checked_add(a, b).value_or(UINT64_MAX);
}

// Of a node with all below it, once unfolded.
struct SubtreeSize {
  Object object;
  bool done = false;
  std::optional<sdk::Value> plain{};  // unless it holds a tensor or an unknown object
  std::uint64_t height = 0;
  std::uint64_t entries = 0;  // tensors, attributes and unknown objects
  std::uint64_t bytes = 0;
};

class Flattener {
 public:
  Flattener(const sdk::Job& job, const SavedFile& saved, const sdk::Catalog& catalog)
      : job_(job), saved_(saved), catalog_(catalog) {}

  Contents run(std::string_view lone_name) && {
    const SubtreeSize& root = measure(*saved_.pickle->root, 0);
    if (root.object.sort == Sort::List || root.object.sort == Sort::Dict) {
      unfold_children(root, "");
    } else {
      unfold(root, std::string(lone_name));
    }
    return std::move(contents_);
  }

 private:
  const SubtreeSize& measure(const Node& node, std::uint64_t depth) {
    const auto [place, is_new] = measures_.try_emplace(&node);
    SubtreeSize& own = place->second;
    if (!is_new && !own.done) {
      sdk::fail(ZT_ERROR_UNSUPPORTED, "a list or dict in it contains itself, so it has no end");
    }
    job_.check_limit(ZT_LIMIT_DEPTH, depth + own.height, "the nesting of the saved object");
    if (is_new) {
      own.object = interpret(node);
      add_up(own, depth);
      own.done = true;
    }
    return own;
  }

  void add_up(SubtreeSize& own, std::uint64_t depth) {
    Object& object = own.object;
    const bool has_text = object.scalar.is_text() || object.scalar.kind() == ZT_KIND_BYTES;
    own.bytes = bytes_per_value + object.class_name.size() +
                (has_text ? object.scalar.as_text().size() : 0);
    for (const auto& child : object.children) {
      own.bytes += bytes_per_value + child.first.size();
    }
    charge(sizeof(SubtreeSize) + own.bytes);
    if (object.sort == Sort::Unknown) {
      object.children.clear();
    }
    bool plain = object.sort != Sort::Tensor && object.sort != Sort::Unknown;
    own.entries = plain ? 0 : 1;
    for (const auto& child : object.children) {
      const SubtreeSize& below = measure(*child.second, depth + 1);
      plain = plain && below.plain;
      own.height = std::max(own.height, below.height + 1);
      own.entries = saturated_sum(own.entries, below.entries);
      own.bytes = saturated_sum(own.bytes, below.bytes);
    }
    job_.check_limit(ZT_LIMIT_TENSORS, own.entries, "the count of tensors and other objects");
    job_.check_limit(ZT_LIMIT_METADATA_BYTES, own.bytes, "the saved object, once unfolded");
    if (plain) {
      own.plain = value_of(object);
    }
  }

  sdk::Value value_of(const Object& object) const {
    if (object.sort == Sort::Scalar) {
      return object.scalar;
    }
    if (object.sort == Sort::List) {
      job_.check_limit(ZT_LIMIT_ARRAY_ITEMS, object.children.size(), "a list");
      std::vector<sdk::Value> items;
      items.reserve(object.children.size());
      for (const auto& child : object.children) {
        items.push_back(*measures_.at(child.second).plain);
      }
      return sdk::Value::array(items);
    }
    job_.check_limit(ZT_LIMIT_KEYS, object.children.size(), "a dict");
    sdk::Value::Entries entries;
    for (const auto& [key, child] : object.children) {
      entries.emplace_back(key, *measures_.at(child).plain);
    }
    return sdk::Value::map(entries);
  }

  void unfold(const SubtreeSize& own, const std::string& name) {
    charge(name.size());
    const Object& object = own.object;
    if (own.plain) {
      contents_.attributes.emplace_back(name, *own.plain);
      return;
    }
    if (object.sort == Sort::Unknown) {
      contents_.unknown.push_back(sdk::concat("'", name, "' (", object.class_name, ")"));
    } else if (object.sort == Sort::Tensor) {
      contents_.tensor_names.push_back(name);
      catalog_.add(
          sdk::in_tensor(name, [&] { return make_tensor(job_, saved_, name, object.tensor); }));
    }
    unfold_children(own, name + ".");
  }

  void unfold_children(const SubtreeSize& own, const std::string& prefix) {
    for (const auto& [key, child] : own.object.children) {
      unfold(measures_.at(child), prefix + key);
    }
  }

  // For what is held here: the objects and the names.
  void charge(std::uint64_t bytes) {
    job_.check_limit(ZT_LIMIT_METADATA_BYTES, held_ += bytes, "the saved object, once unfolded");
  }

  sdk::Job job_;
  const SavedFile& saved_;
  sdk::Catalog catalog_;
  std::unordered_map<const Node*, SubtreeSize> measures_;
  std::uint64_t held_ = 0;
  Contents contents_;
};

}  // namespace

Contents flatten(const sdk::Job& job, const SavedFile& saved, std::string_view lone_name,
                 const sdk::Catalog& catalog) {
  return Flattener(job, saved, catalog).run(lone_name);
}

}  // namespace zt::pytorch
