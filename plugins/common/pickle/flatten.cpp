// A few bytes of pickle can share their way to an object of any size, so the graph is first
// measured, with each node visited once, and only then unfolded.
#include "common/pickle/flatten.hpp"

#include "zt/sdk/checked.hpp"
#include "zt/sdk/host.hpp"

namespace zt::pickle {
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

// What holds a node.
enum class Holder : std::uint8_t { Container, Module, Tensor };

class Flattener {
 public:
  Flattener(const sdk::Job& job, const SavedFile& saved, const FlattenOptions& options)
      : job_(job), interpreter_(job, saved), options_(options) {}

  Contents run() && {
    const SavedFile& saved = interpreter_.saved();
    const SubtreeSize& root = measure(*saved.pickle->root, 0);
    contents_.unfolded_bytes = root.bytes;
    const Sort sort = root.object.sort;
    if (options_.is_prefix || (sort != Sort::List && sort != Sort::Dict && sort != Sort::Module)) {
      unfold(root, options_.name, Holder::Container);
    } else if (sort == Sort::Module) {
      note(contents_.modules, options_.name, root.object.class_name);
      unfold_children(root, "", Holder::Module);
    } else {
      if (nesting_of(root.object) != nesting::dict && !root.object.children.empty()) {
        note_structure("", nesting_of(root.object));
      }
      unfold_children(root, "", Holder::Container);
    }
    if (saved.spare_bytes != 0) {
      contents_.unknown.push_back(
          sdk::concat("the ", saved.spare_bytes, " bytes after the pickle"));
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
      own.object = interpreter_.interpret(node);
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
    bool plain =
        object.sort == Sort::Scalar || object.sort == Sort::List || object.sort == Sort::Dict;
    own.entries = plain || object.sort == Sort::Module ? 0 : 1;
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

  static std::string_view nesting_of(const Object& object) {
    return object.is_tuple             ? nesting::tuple
           : object.sort == Sort::List ? nesting::list
           : object.integer_keys       ? nesting::numbered
                                       : nesting::dict;
  }
  void note_structure(std::string_view name, std::string_view kind) {
    contents_.structure.push_back(
        sdk::Value::array({sdk::Value::text(name), sdk::Value::text(kind)}));
  }
  void add_initials(const Object& object, std::string& initials) const {
    if (object.sort != Sort::Scalar) {
      const bool is_empty_dict = object.sort == Sort::Dict && object.children.empty();
      initials += (is_empty_dict ? nesting::dict : nesting_of(object)).front();
    }
    for (const auto& child : object.children) {
      add_initials(measures_.at(child.second).object, initials);
    }
  }
  void note_value(std::string_view name, const Object& object) {
    std::string initials;
    add_initials(object, initials);
    note_structure(name, nesting::value);
    if (initials.find_first_not_of({nesting::dict[0], nesting::list[0]}) != std::string::npos) {
      sdk::Value& entry = contents_.structure.back();
      entry = sdk::Value::array({entry.item(0), entry.item(1), sdk::Value::text(initials)});
    }
  }
  void note(std::vector<std::string>& list, std::string_view name, std::string_view class_name) {
    charge(list.emplace_back(sdk::concat("'", name, "' (", class_name, ")")).size());
  }

  void lose_tensor(const std::string& name, std::string_view class_name) {
    contents_.lost_names.push_back(name);
    note(contents_.lost_tensors, name, class_name);
  }

  void add_tensor(const Object& object, const std::string& name) {
    const Placement* placement = object.placement.get();
    if (placement != nullptr && placement->shape != placement->whole && !options_.add_slice) {
      lose_tensor(name, "one rank's slice of a DTensor");
      return;
    }
    contents_.tensor_names.push_back(name);
    sdk::in_tensor(name, [&] {
      sdk::Tensor tensor = object.make_tensor();
      tensor.name = name;
      if (placement != nullptr && options_.add_slice) {
        options_.add_slice(std::move(tensor), *placement);
      } else {
        options_.add_tensor(std::move(tensor));
      }
    });
  }

  void unfold(const SubtreeSize& own, const std::string& name, Holder holder) {
    charge(name.size());
    contents_.unfolded_bytes += name.size();
    const Object& object = own.object;
    if (object.sort == Sort::Tensor) {
      add_tensor(object, name);
      if (holder != Holder::Module) {
        unfold_children(own, name + ".", Holder::Tensor);
      }
    } else if (object.sort == Sort::LostTensor ||
               (holder == Holder::Module && object.sort != Sort::Module)) {
      lose_tensor(name, object.class_name.empty() ? "no tensor" : object.class_name);
    } else if (object.sort == Sort::Unknown) {
      note(contents_.unknown, name, object.class_name);
    } else {
      unfold_container_or_value(own, name, holder);
    }
  }

  void unfold_container_or_value(const SubtreeSize& own, const std::string& name, Holder holder) {
    const bool is_module = own.object.sort == Sort::Module;
    if (holder == Holder::Container && own.plain) {
      note_value(name, own.object);
    } else if (holder == Holder::Container) {
      note_structure(name, nesting_of(own.object));
    }
    if (is_module && holder != Holder::Module) {
      note(contents_.modules, name, own.object.class_name);
    }
    if (own.plain) {
      contents_.attributes.emplace_back(name, *own.plain);
    } else {
      unfold_children(own, name + ".", is_module ? Holder::Module : holder);
    }
  }

  void unfold_children(const SubtreeSize& own, const std::string& prefix, Holder holder) {
    for (const auto& [key, child] : own.object.children) {
      unfold(measures_.at(child), prefix + key, holder);
    }
  }

  // For what is held here: the objects and the names.
  void charge(std::uint64_t bytes) {
    job_.check_limit(ZT_LIMIT_METADATA_BYTES, held_ += bytes, "the saved object, once unfolded");
  }

  sdk::Job job_;
  Interpreter interpreter_;
  const FlattenOptions& options_;
  std::unordered_map<const Node*, SubtreeSize> measures_;
  std::uint64_t held_ = 0;
  Contents contents_;
};

}  // namespace

Contents flatten(const sdk::Job& job, const SavedFile& saved, const FlattenOptions& options) {
  return Flattener(job, saved, options).run();
}

}  // namespace zt::pickle
