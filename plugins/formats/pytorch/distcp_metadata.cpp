#include "pytorch/distcp_metadata.hpp"

namespace zt::pytorch {
namespace {

using common::Extents;
using pickle::Fields;
using pickle::Node;

class MetadataReader {
 public:
  MetadataReader(const sdk::Job& job, const pickle::SavedFile& saved) : interpreter_(job, saved) {}

  std::vector<Item> run() && {
    const Fields metadata = fields_of(*interpreter_.saved().pickle->root);
    read_locations(metadata.at("storage_data"));
    const pickle::Object names = interpreter_.interpret(metadata.at("state_dict_metadata"));
    if (names.sort != pickle::Object::Sort::Dict) {
      pickle::fail_pickle("its state_dict_metadata is no dict of names");
    }
    std::vector<Item> items;
    std::uint64_t tensors = 0;
    for (const auto& entry : names.children) {
      items.push_back(
          sdk::in_tensor(entry.first, [&] { return item_of(entry.first, *entry.second); }));
      interpreter_.job().check_limit(ZT_LIMIT_TENSORS, tensors += items.back().shape ? 1 : 0,
                                     "the checkpoint");
    }
    return items;
  }

 private:
  Fields fields_of(const Node& object) { return {interpreter_, object.state}; }

  // A dict from each chunk's name and offset to where it is stored.
  void read_locations(const Node& dict) {
    for (std::size_t i = 0; dict.kind == pickle::Kind::Dict && i + 1 < dict.items.size(); i += 2) {
      const Fields key = fields_of(*dict.items[i]);
      const Fields place = fields_of(*dict.items[i + 1]);
      if (const Node* transforms = place.find("transform_descriptors");
          transforms != nullptr && !transforms->items.empty()) {
        sdk::fail(ZT_ERROR_UNSUPPORTED, "its chunks went through the extension '",
                  transforms->items[0]->text, "'; load it with PyTorch and save it without");
      }
      const Node* offset = key.find("offset");
      const Extents start =
          offset != nullptr ? interpreter_.extents_of(*offset, "an offset") : Extents();
      const std::string_view name = key.at("fqn").text;
      const std::string_view file = place.at("relative_path").text;
      interpreter_.spend(sizeof(Chunk) + name.size() + file.size());
      locations_[{std::string(name), start}] = {
          .start = start,
          .file = std::string(file),
          .offset = place.at("offset").as_count("a chunk's place in its file"),
          .length = place.at("length").as_count("a chunk's length")};
    }
  }

  Chunk locate(const std::string& name, const Extents& start) {
    const auto found = locations_.find({name, start});
    if (found == locations_.end()) {
      pickle::fail_pickle("it does not say which file has one of its chunks");
    }
    interpreter_.spend(sizeof(Chunk) + name.size() + found->second.file.size());
    return found->second;
  }

  Item item_of(const std::string& name, const Node& description) {
    const Fields fields = fields_of(description);
    if (fields.find("size") == nullptr) {
      return {.name = name, .chunks = {locate(name, {})}};
    }
    Item item{name, interpreter_.extents_of(fields.at("size"), "its shape")};
    std::optional<Chunk> empty;
    for (const Node* node : fields.at("chunks").as_sequence(1, "its chunks")) {
      const Fields box = fields_of(*node);
      Chunk chunk = locate(name, interpreter_.extents_of(box.at("offsets"), "a chunk's offset"));
      chunk.shape = interpreter_.extents_of(box.at("sizes"), "a chunk's shape");
      if (sdk::element_count(chunk.shape) == 0) {
        empty = std::move(chunk);
      } else {
        item.chunks.push_back(std::move(chunk));
      }
    }
    // An empty chunk may share its offset with another, and is needed only to tell the type.
    if (item.chunks.empty() && empty) {
      item.chunks.push_back(*std::move(empty));
    }
    return item;
  }

  pickle::Interpreter interpreter_;
  std::map<std::pair<std::string, Extents>, Chunk> locations_;
};

}  // namespace

std::vector<Item> read_distcp_metadata(const sdk::Job& job, const sdk::File& file) {
  return sdk::in_file(file, [&] {
    const pickle::SavedFile saved{
        std::make_unique<pickle::Pickle>(job, common::StoredBytes{file, 0, file.length()})};
    return MetadataReader(job, saved).run();
  });
}

}  // namespace zt::pytorch
