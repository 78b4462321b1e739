// Builds the opcodes of a pickle, and PyTorch's files around them.
#pragma once

#include "plugins/container_craft.hpp"

namespace zt::testing::pickling {

using Numbers = std::vector<std::uint64_t>;
using Entries = std::vector<std::pair<std::string, std::string>>;

inline std::string text(const std::string& word) { return "X" + little(word.size(), 4) + word; }
inline std::string number(std::uint64_t value) { return "\x8a\x08" + little(value, 8); }
inline std::string pickle(const std::string& body) { return "\x80\x02" + body + "."; }

inline std::string tuple(const Numbers& numbers) {
  std::string items;
  for (const std::uint64_t each : numbers) {
    items += number(each);
  }
  return "(" + items + "t";
}
inline std::string dict(const Entries& entries) {
  std::string items;
  for (const auto& [key, value] : entries) {
    items += text(key) + value;
  }
  return "}(" + items + "u";
}
// A newline parts a name from its module.
inline std::string call(const std::string& function, const std::string& arguments = "") {
  return "c" + function + "\n(" + arguments + "tR";
}
inline std::string object(const std::string& class_name, const Entries& fields) {
  return "c" + class_name + "\n)\x81" + dict(fields) + "b";
}

inline Numbers strides_of(const Numbers& shape) {
  Numbers strides(shape.size(), 1);
  for (std::size_t i = shape.size(); i-- > 1;) {
    strides[i - 1] = strides[i] * shape[i];
  }
  return strides;
}
inline std::string storage(const std::string& storage_class, std::uint64_t count) {
  return "(" + text("storage") + "ctorch\n" + storage_class + "\n" + text("0") + text("cpu") +
         number(count) + "tQ";
}
// A row-major tensor of the whole of the storage "0".
inline std::string whole_tensor(const std::string& storage_class, const Numbers& shape) {
  const Numbers strides = strides_of(shape);
  return call("torch._utils\n_rebuild_tensor_v2",
              storage(storage_class, shape.empty() ? 1 : shape[0] * strides[0]) + number(0) +
                  tuple(shape) + tuple(strides) + "\x89}");
}
inline std::string zip_form(const std::string& body, const std::string& elements) {
  return zip_archive({{"m/data.pkl", pickle(body)}, {"m/data/0", elements}}, false);
}
inline std::string plain_form(const std::string& body, std::uint64_t count,
                              const std::string& elements) {
  return pickle("\x8a\x0a\x6c\xfc\x9c\x46\xf9\x20\x6a\xa8\x50\x19") + pickle(number(1001)) +
         pickle("}") + pickle(body) + pickle(text("0") + "\x85") + little(count, 8) + elements;
}

// A distributed checkpoint of one file.
class Distcp {
 public:
  struct Chunk {
    Numbers start;
    Numbers shape;
    std::string elements;
  };

  void add(const std::string& name, const std::string& storage_class, const Numbers& shape,
           const std::vector<Chunk>& chunks) {
    std::string boxes;
    for (const Chunk& chunk : chunks) {
      boxes += object("m\nChunk", {{"offsets", tuple(chunk.start)}, {"sizes", tuple(chunk.shape)}});
      store(name, tuple(chunk.start),
            zip_form(whole_tensor(storage_class, chunk.shape), chunk.elements));
    }
    items_.emplace_back(
        name, object("m\nTensor", {{"size", tuple(shape)}, {"chunks", "](" + boxes + "e"}}));
  }

  // Anything but a tensor.
  void add_object(const std::string& name, const std::string& body, const std::string& elements) {
    store(name, "N", zip_form(body, elements));
    items_.emplace_back(name, object("m\nBytes", {}));
  }

  std::string metadata() const {
    return pickle(object("m\nMetadata", {{"state_dict_metadata", dict(items_)},
                                         {"storage_data", "}(" + locations_ + "u"}}));
  }
  const std::string& data() const { return data_; }

 private:
  void store(const std::string& name, const std::string& start, const std::string& saved) {
    locations_ += object("m\nIndex", {{"fqn", text(name)}, {"offset", start}}) +
                  object("m\nInfo", {{"relative_path", text("__0_0.distcp")},
                                     {"offset", number(data_.size())},
                                     {"length", number(saved.size())}});
    data_ += saved;
  }

  Entries items_;
  std::string locations_;
  std::string data_;
};

// The members of PyTorch 0.1's tar.
class TarForm {
 public:
  void add(const std::string& name, const std::string& storage_class, const Numbers& shape,
           std::uint64_t count, const std::string& elements) {
    const std::uint64_t key = names_.size();
    names_.emplace_back(name, text(std::to_string(key)) + "Q");
    storages_ += pickle(number(key) + text("cpu") + "ctorch\n" + storage_class + "\n\x87") +
                 little(count, 8) + elements;
    tensors_ += pickle(number(key) + number(key) + "N\x87") + little(shape.size(), 8) +
                bytes_of(shape) + bytes_of(strides_of(shape)) + little(0, 8);
  }

  ZipMembers members() const {
    const std::string count = pickle(number(names_.size()));
    return {{"pickle", pickle(dict(names_))},
            {"tensors", count + tensors_},
            {"storages", count + storages_ + pickle("]")}};
  }

 private:
  Entries names_;
  std::string tensors_;
  std::string storages_;
};

}  // namespace zt::testing::pickling
