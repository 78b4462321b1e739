// Writes protocol 2, with only the opcodes and functions that torch.load takes under weights_only.
#include <algorithm>
#include <bit>
#include <charconv>
#include <deque>
#include <map>
#include <set>

#include "common/pickle/dtypes.hpp"
#include "common/refusals.hpp"
#include "pytorch/pytorch.hpp"

namespace zt::pytorch {
namespace {

using common::to_little_endian;
using sdk::Value;
namespace nesting = pickle::nesting;

std::string text(std::string_view utf8) {
  return sdk::concat("X", to_little_endian(utf8.size(), 4), utf8);  // BINUNICODE
}

std::string integer(std::uint64_t bits, bool negative = false) {
  if (!negative && bits <= UINT16_MAX) {
    return "M" + to_little_endian(bits, 2);  // BININT2
  }
  return "\x8a\x09" + to_little_endian(bits, 8) + (negative ? '\xff' : '\0');  // LONG1
}

std::string tuple_of(const common::Extents& numbers) {
  std::string tuple = "(";
  for (const std::uint64_t number : numbers) {
    tuple += integer(number);
  }
  return tuple + "t";
}

std::string bytes(std::string_view content) {
  std::string utf8;
  for (const char c : content) {
    const auto byte = static_cast<std::uint8_t>(c);
    if (byte >= 0x80) {
      utf8 += static_cast<char>(0xc0 | (byte >> 6));
    }
    utf8 += static_cast<char>(byte >= 0x80 ? byte & 0xbf : byte);
  }
  return "c_codecs\nencode\n(" + text(utf8) + text("latin1") + "tR";
}

// Nothing unless the text is just how Python prints an integer.
std::optional<std::string> integer_key(std::string_view key) {
  std::int64_t number = 0;
  std::from_chars(key.data(), key.data() + key.size(), number);
  return std::to_string(number) == key
             ? std::optional(integer(static_cast<std::uint64_t>(number), number < 0))
             : std::nullopt;
}

std::string enclose(char initial, const std::string& items) {
  return initial == nesting::tuple[0]  ? "(" + items + "t"
         : initial == nesting::list[0] ? "](" + items + "e"
                                       : "}(" + items + "u";
}

// Each container takes one of `initials`, which are as in pickle::Contents::structure.
std::string pickled(const Value& value, std::string_view& initials) {
  const zt_value_view view = value.view();
  if (value.is_integer()) {
    return integer(view.bits, view.negative);
  }
  if (value.is_float()) {
    return "G" +
           to_little_endian(__builtin_bswap64(std::bit_cast<std::uint64_t>(value.as_double())), 8);
  }
  if (value.is_array() || value.is_map()) {
    const char was = initials.empty() ? '\0' : initials.front();
    initials.remove_prefix(initials.empty() ? 0 : 1);
    std::string items;
    for (std::size_t i = 0; i < view.count; ++i) {
      if (value.is_map()) {
        const std::string key(value.key(i).as_text());
        items += was == nesting::numbered[0] ? integer_key(key).value_or(text(key)) : text(key);
      }
      items += pickled(value.item(i), initials);
    }
    const char sequence = was == nesting::tuple[0] ? was : nesting::list[0];
    return enclose(value.is_map() ? nesting::dict[0] : sequence, items);
  }
  if (value.is_text() || view.kind == ZT_KIND_BYTES) {
    return value.is_text() ? text(value.as_text()) : bytes(value.as_text());
  }
  return value.is_null() ? "N" : value.as_bool() ? "\x88" : "\x89";
}

// Python refuses text that is not UTF-8, and our reader a key that is no name.
bool can_be_pickled(const Value& value) {
  const std::string json = value.to_json(ZT_JSON_TAGGED);
  return json.find(R"({"$text":)") == std::string::npos &&
         json.find(R"({"$map":)") == std::string::npos;
}

bool is_index(std::string_view key) { return !key.starts_with('-') && integer_key(key); }

// A container, a value or a tensor.
struct Entry {
  std::string key{};
  std::string kind{};  // one of `nesting`, or empty for a tensor
  std::vector<const Entry*> children{};
  std::string pickled_value{};
  std::size_t tensor = 0;
  std::size_t storage = 0;
  std::size_t depth = 0;
};

class Tree {
 public:
  const Entry& root() const { return entries_.front(); }

  void add_container(const sdk::Job& job, const std::string& name, const std::string& kind) {
    if (name.empty()) {
      entries_.front().kind = kind;
    } else if (!containers_.contains(name) && name.size() <= pickle::longest_name &&
               parent_of(name).first->depth <
                   std::min<std::uint64_t>(job.limit(ZT_LIMIT_DEPTH), 512)) {
      containers_.emplace(name, &add(name, {.kind = kind}));
    }
  }

  Entry& add(std::string_view name, Entry entry) {
    const auto [parent, key] = parent_of(name);
    entry.key = key;
    entry.depth = parent->depth + 1;
    parent->children.push_back(&entries_.emplace_back(std::move(entry)));
    return entries_.back();
  }

  bool is_container(std::string_view name) const { return containers_.contains(name); }

 private:
  // The container with the longest name that this one starts with, and the rest of it.
  std::pair<Entry*, std::string_view> parent_of(std::string_view name) {
    for (std::size_t dot = name.rfind('.', pickle::longest_name); dot + 1 > 1;
         dot = name.rfind('.', dot - 1)) {
      if (const auto found = containers_.find(name.substr(0, dot)); found != containers_.end()) {
        return {found->second, name.substr(dot + 1)};
      }
    }
    return {&entries_.front(), name};
  }

  std::deque<Entry> entries_{{.kind = std::string(nesting::dict)}};
  std::map<std::string, Entry*, std::less<>> containers_;
};

class TreeWriter {
 public:
  explicit TreeWriter(const sdk::Model& model) : model_(model) {}

  std::string container(const Entry& entry) {
    std::vector<const Entry*> children = entry.children;
    std::erase_if(children, [](const Entry* child) { return is_hollow(*child); });
    const bool numbered =
        entry.kind != nesting::dict && std::ranges::all_of(children, is_index, &Entry::key);
    const bool was_sequence = numbered && entry.kind != nesting::numbered;
    if (was_sequence) {
      std::ranges::stable_sort(children, {},
                               [](const Entry* child) { return std::stoull(child->key); });
    }
    // A list that has lost an item keeps its positions, as a dict.
    const bool is_sequence = was_sequence && !children.empty() &&
                             children.back()->key == std::to_string(children.size() - 1);
    std::string items;
    for (const Entry* child : children) {
      items += is_sequence ? "" : numbered ? integer(std::stoull(child->key)) : text(child->key);
      items += child->kind.empty()             ? tensor(*child)
               : child->kind == nesting::value ? child->pickled_value
                                               : container(*child);
    }
    return enclose(is_sequence ? entry.kind[0] : nesting::dict[0], items);
  }

 private:
  static bool is_hollow(const Entry& entry) {
    return !entry.kind.empty() && entry.kind != nesting::value &&
           std::ranges::all_of(entry.children,
                               [](const Entry* child) { return is_hollow(*child); });
  }

  // From the second time on, it is taken from the memo.
  std::string once(const std::string& opcodes) {
    const auto [known, is_new] = memo_.try_emplace(opcodes, static_cast<char>(memo_.size()));
    return (is_new ? opcodes + "q" : "h") + known->second;
  }

  std::string tensor(const Entry& entry) {
    const sdk::Tensor& tensor = model_.tensors[entry.tensor];
    const pickle::TorchType* row = pickle::torch_type_of(tensor.parts.at(0));
    if (tensor.layout != "dense" || row == nullptr) {
      common::refuse_type(tensor, "PyTorch");
    }
    common::Extents shape = tensor.shape;
    if (row->type.logical == pickle::pair_type) {
      if (shape.empty() || shape.back() % 2 != 0) {
        common::refuse_type(tensor, "Unless its rows are of even length, PyTorch");
      }
      shape.back() /= 2;
    }
    const bool typed = !row->storage_class.empty();
    // The memo is filled in the order of these statements.
    std::string call =
        once(sdk::concat("ctorch._utils\n_rebuild_tensor_v", typed ? 2 : 3, "\n")) + "((";
    call += once(text("storage"));
    call += once(typed ? sdk::concat("ctorch\n", row->storage_class, "\n")
                       : "ctorch.storage\nUntypedStorage\n");
    call += text(std::to_string(entry.storage));
    call += once(text("cpu"));
    call += integer(tensor.parts[0].length / (typed ? row->type.width() : 1)) + "tQ" + integer(0);
    call += tuple_of(shape) + tuple_of(common::row_major_strides(shape, 1)) + "\x89";
    call += once("ccollections\nOrderedDict\n") + ")R";
    return call + (typed ? "" : once(sdk::concat("ctorch\n", row->type.name, "\n"))) + "tR";
  }

  const sdk::Model& model_;
  std::map<std::string, char> memo_;
};

}  // namespace

std::string pickle_state(const sdk::Job& job, const sdk::Model& model,
                         std::span<const std::size_t> tensors, const Value& structure,
                         Value::Entries& attributes) {
  Tree tree;
  std::map<std::string, Value, std::less<>> unplaced(attributes.begin(), attributes.end());
  std::set<std::string> taken;
  for (std::size_t i = 0; structure.size() != 0 && i < tensors.size(); ++i) {
    taken.insert(model.tensors[tensors[i]].name);
  }
  for (std::size_t i = 0; i < structure.size(); ++i) {
    const std::string name = sdk::text_or(structure.item(i).item(0), "");
    const std::string kind = sdk::text_or(structure.item(i).item(1), "");
    if (taken.contains(name)) {
      continue;
    }
    if (kind == nesting::dict || kind == nesting::numbered || kind == nesting::list ||
        kind == nesting::tuple) {
      tree.add_container(job, name, kind);
    } else if (const auto found = unplaced.find(name); found != unplaced.end() &&
                                                       !tree.is_container(name) &&
                                                       can_be_pickled(found->second)) {
      const std::string initials = sdk::text_or(structure.item(i).item(2), "");
      std::string_view unused = initials;
      tree.add(name, {.kind = std::string(nesting::value),
                      .pickled_value = pickled(found->second, unused)});
      unplaced.erase(found);
      taken.insert(name);
    }
  }
  std::erase_if(attributes, [&](const auto& entry) { return !unplaced.contains(entry.first); });
  for (std::size_t i = 0; i < tensors.size(); ++i) {
    const sdk::Tensor& tensor = model.tensors[tensors[i]];
    if (tree.add(tensor.name, {.tensor = tensors[i], .storage = i}).key.size() >
        pickle::longest_name) {
      common::refuse_tensor(tensor, {"rename", "PATTERN=NAME"}, "its name is too long for a key");
    }
  }
  return "\x80\x02" + TreeWriter(model).container(tree.root()) + ".";
}

}  // namespace zt::pytorch
