#include <unordered_map>
#include <unordered_set>

#include "base/fail.hpp"
#include "base/value.hpp"
#include "origin/record.hpp"
#include "profiles/rules.hpp"
#include "source/state.hpp"

namespace zt {
namespace {

// A logical type stays only if the format has a name for it.
TensorInfo part_as_tensor(const Vocabulary& vocabulary, std::string_view format,
                          const TensorInfo& tensor, PartInfo part) {
  const Value type = part.type.empty() ? Value() : vocabulary.describe(part.type);
  std::uint64_t bits = type["bits"].as_unsigned().value_or(0);
  if (type["aliases"][format].is_null() || bits == 0 || part.length * 8 % bits != 0) {
    part.type.clear();
    bits = 8 * width(part.dtype);
  }
  const std::string name = tensor.name + "." + std::exchange(part.name, "data");
  if (part.length * 8 % bits != 0) {
    fail(ErrorKind::Unsupported, "'{}' is no whole number of {} elements", name,
         to_string(part.dtype));
  }
  return {.name = name,
          .shape = {part.length * 8 / bits},
          .parts = {std::move(part)},
          .inputs = tensor.inputs};
}

Value describe_split(const TensorInfo& tensor) {
  const auto dimension = [](std::uint64_t extent) { return Value::integer(extent); };
  const auto describe = [](const PartInfo& part) {
    return Value::map({{"name", part.name}, {"type", part.type}});
  };
  return Value::map({{"name", tensor.name},
                     {"shape", map_to_array(tensor.shape, dimension)},
                     {"layout", tensor.layout},
                     {"parts", map_to_array(tensor.parts, describe)}});
}

template <class Content>
Content required(const std::optional<Content>& content) {
  if (!content) {
    fail(ErrorKind::Malformed, "the origin record's description of it is damaged");
  }
  return *content;
}

std::string required_text(const Value& value) { return std::string(required(value.as_text())); }

using Positions = std::unordered_map<std::string, std::size_t>;

// Also gives the positions of its pieces.
TensorInfo assemble(const Value& split, const Positions& positions,
                    const std::vector<TensorInfo>& tensors, std::vector<std::size_t>& pieces) {
  TensorInfo joined{.name = required_text(split["name"]), .layout = required_text(split["layout"])};
  if (positions.contains(joined.name)) {
    fail(ErrorKind::Malformed, "another tensor has its name");
  }
  for (std::size_t i = 0; i < split["shape"].size(); ++i) {
    joined.shape.push_back(required(split["shape"].item(i).as_unsigned()));
  }
  for (const Value& described : items_of(split["parts"])) {
    const std::string name = required_text(described["name"]);
    const auto found = positions.find(joined.name + "." + name);
    const TensorInfo* piece = found != positions.end() ? &tensors[found->second] : nullptr;
    if (piece == nullptr || piece->layout != "dense" || piece->parts.size() != 1 ||
        !piece->unreadable.empty()) {
      fail(ErrorKind::Malformed, "its part '{}' is missing or was changed", name);
    }
    PartInfo& part = joined.parts.emplace_back(piece->parts[0]);
    part.name = name;
    part.type = required_text(described["type"]);
    pieces.push_back(found->second);
  }
  return joined;
}

}  // namespace

bool is_split(const Context& context, const SinkTraits& sink, const TensorInfo& tensor) {
  if (tensor.parts.size() == 1 || (sink.holds & ZT_HOLDS_PARTS) != 0) {
    return false;
  }
  const Vocabulary& vocabulary = vocabulary_of(context);
  if ((sink.holds & ZT_HOLDS_ALIASED_PARTS) == 0 ||
      vocabulary.describe(tensor.layout)["aliases"][sink.format].is_null()) {
    return true;
  }
  const auto implied =
      or_nothing([&] { return describe_parts(vocabulary, {"", tensor.shape, tensor.layout}); });
  return implied.size() != tensor.parts.size() ||
         std::ranges::any_of(implied, [&](const PartInfo& part) {
           const PartInfo& given = *find_named(tensor.parts, part.name);
           return given.dtype != part.dtype || given.type != part.type ||
                  given.length != part.length;
         });
}

Value split_parts(const Context& context, const SinkTraits& sink,
                  std::vector<TensorInfo>& tensors) {
  if (std::ranges::none_of(tensors, [](const TensorInfo& t) { return t.parts.size() > 1; })) {
    return {};
  }
  const std::string& format = sink.format;
  std::unordered_set<std::string> warned;
  ArrayBuilder splits;
  std::vector<TensorInfo> result;
  for (TensorInfo& tensor : tensors) {
    if (!is_split(context, sink, tensor)) {
      result.push_back(std::move(tensor));
      continue;
    }
    if (vocabulary_of(context).describe(tensor.layout)["aliases"][format].is_text() &&
        warned.insert(tensor.layout).second) {
      warn(context,
           fmt::format("{} is stored as a tensor for each part, not by its {} alias: that needs a "
                       "sink that takes parts, and parts that follow from the shape alone",
                       tensor.layout, format));
    }
    splits.add(describe_split(tensor));
    for (const PartInfo& part : tensor.parts) {
      result.push_back(part_as_tensor(vocabulary_of(context), format, tensor, part));
    }
  }
  std::unordered_set<std::string_view> names;
  for (const TensorInfo& tensor : result) {
    if (!names.insert(tensor.name).second) {
      fail({"rename", "REGEX=TEXT"}, ErrorKind::Unsupported,
           "{} keeps a part as the tensor '{}', but that name is taken", format, tensor.name);
    }
  }
  tensors = std::move(result);
  return std::move(splits).finish();
}

void join_parts(const Context& context, const Value& splits,
                const std::function<Value(const TensorInfo&)>& attributes_of,
                std::vector<TensorInfo>& tensors) {
  if (splits.size() == 0) {
    return;
  }
  Positions positions;
  for (std::size_t i = 0; i < tensors.size(); ++i) {
    positions.emplace(tensors[i].name, i);
  }
  std::vector<bool> absorbed(tensors.size());
  for (const Value& split : items_of(splits)) {
    try {
      std::vector<std::size_t> pieces;
      TensorInfo joined = assemble(split, positions, tensors, pieces);
      joined.attributes = attributes_of(joined);
      validate_tensor(context, joined);
      for (const std::size_t piece : pieces) {
        positions.erase(tensors[piece].name);
        absorbed[piece] = piece != pieces[0];
      }
      tensors[pieces[0]] = std::move(joined);
    } catch (const Error& error) {
      warn(context,
           fmt::format("the tensor {} stays in pieces: {}", to_json(split["name"]), error.cause()));
    }
  }
  std::erase_if(tensors,
                [&](const TensorInfo& tensor) { return absorbed[&tensor - tensors.data()]; });
}

}  // namespace zt
