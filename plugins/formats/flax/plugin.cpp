// Flax's MessagePack checkpoints: one file, or shards with an index. Keys are joined with '/'.
#include "zt/sdk/plugin.hpp"

#include <unordered_map>

#include "common/single_file.hpp"
#include "common/weight_index.hpp"
#include "flax/arrays.hpp"

namespace zt::flax {
namespace {

using sdk::Value;

common::WeightNaming naming() { return {{".msgpack"}, {"flax_model", "diffusion_flax_model"}}; }

Value plain_value(const Node& node) {
  Value::Entries entries;
  std::vector<Value> items;
  for (const Node& child : node.children) {
    items.push_back(plain_value(child));
    entries.emplace_back(child.key, items.back());
  }
  return node.kind == Node::Kind::Map    ? Value::map(entries)
         : node.kind == Node::Kind::List ? Value::array(items)
                                         : node.value;
}

// Orbax and T5X keep large arrays in Zarr folders beside the file, and only say so here.
bool is_placeholder(const Node& node) {
  return (node.value.is_text() && node.value.as_text().starts_with("PLACEHOLDER://")) ||
         (node.find("driver") != nullptr && node.find("kvstore") != nullptr);
}

bool has_placeholder(const Node& node) {
  return is_placeholder(node) || std::ranges::any_of(node.children, has_placeholder);
}

class Flattener {
 public:
  explicit Flattener(const sdk::Catalog& catalog) : catalog_(catalog) {}

  // Gives the names of the tensors. `stem` names a root that is no map.
  std::vector<std::string> add_root(const Node& root, const std::string& stem) {
    if (root.kind == Node::Kind::Map || root.kind == Node::Kind::List) {
      add_children(root, "");
    } else {
      add(root, stem);
    }
    return std::exchange(names_, {});
  }

  // Gives the attributes.
  Value finish() const {
    if (!unknown_.empty()) {
      catalog_.add_loss("objects", "the values of extension types that are not Flax's: " +
                                       sdk::quoted_list(unknown_, 20));
    }
    if (!elsewhere_.empty()) {
      catalog_.add_loss("tensors", sdk::concat("the arrays that lie in folders beside the file, ",
                                               sdk::quoted_list(elsewhere_, 20),
                                               "; the folder that holds them can be read as Zarr"));
    }
    return Value::map(attributes_);
  }

 private:
  void add_children(const Node& node, const std::string& prefix) {
    for (const Node& child : node.children) {
      add(child, prefix + child.key);
    }
  }

  void add(const Node& node, const std::string& name) {
    if (node.tensor) {
      node.tensor->name = names_.emplace_back(name);
      catalog_.add(*node.tensor);
    } else if (node.kind == Node::Kind::Unknown) {
      unknown_.push_back(name);
    } else if (is_placeholder(node)) {
      elsewhere_.push_back(name);
    } else if (!node.is_plain || has_placeholder(node)) {
      add_children(node, name + "/");
    } else {
      add_attribute(name, plain_value(node));
    }
  }

  void add_attribute(const std::string& name, const Value& value) {
    if (const auto [first, is_new] = values_.try_emplace(name, value); is_new) {
      attributes_.emplace_back(name, value);
    } else if (first->second != value) {
      sdk::fail(ZT_ERROR_MALFORMED, "two different values are named '", name, "'");
    }
  }

  sdk::Catalog catalog_;
  std::vector<std::string> names_;
  Value::Entries attributes_;
  std::unordered_map<std::string, Value> values_;
  std::vector<std::string> unknown_;
  std::vector<std::string> elsewhere_;
};

void open(const sdk::Job& job, const sdk::Input& input, const sdk::Catalog& catalog) {
  const common::WeightFiles weights = common::open_weight_files(job, input, naming());
  Flattener flattener(catalog);
  std::vector<std::vector<std::string>> held;
  for (const sdk::File& file : weights.files) {
    sdk::in_file(file, [&] {
      const std::string stem = common::stem_of(weights.names[held.size()]);
      held.push_back(flattener.add_root(read_tree(job, file), stem));
    });
  }
  common::check_weight_map(job, weights, held);
  sdk::Checkpoint checkpoint = weights.checkpoint();
  checkpoint.attributes = flattener.finish();
  catalog.describe(checkpoint);
}

// There is no magic, but a map with text keys soon has an array in it.
bool starts_as_checkpoint(const sdk::File& file) {
  constexpr int most_tokens = 10'000;
  Tokens tokens(file);
  if (tokens.next().kind != Token::Kind::Map || tokens.next().kind != Token::Kind::Text) {
    return false;
  }
  for (int count = 0; count < most_tokens; ++count) {
    if (const Token token = tokens.next();
        token.kind == Token::Kind::Extension && token.extension == array_extension) {
      return true;
    }
  }
  return false;
}

bool probe(const sdk::Job& job, const sdk::Input& input) {
  if (input.file) {
    return common::is_weight_index(input.file, naming()) || starts_as_checkpoint(input.file);
  }
  return !common::current_weight_sets(job, input.folder, "", naming()).empty();
}

void describe(sdk::Plugin& plugin) {
  plugin.add(sdk::Provider{.name = "flax",
                           .extensions = {".msgpack", ".msgpack.index.json"},
                           .options = common::weight_options(),
                           .probe = probe,
                           .open = open});
}

}  // namespace
}  // namespace zt::flax

ZT_PLUGIN("flax", ZT_VERSION, zt::flax::describe)
