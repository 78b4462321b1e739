// The writing side of a format, as convert() drives it. zt/abi/sink.h explains the terms.
#pragma once

#include "pipeline/stream.hpp"
#include "store/folder.hpp"
#include "zt/abi/sink.h"
#include "zt/convert.hpp"

namespace zt {

struct SinkTraits {
  std::string format{};
  zt_holds holds = 0;
  bool shards = false;
  bool aligns = false;
  bool encodes = false;
  bool repository = false;
  Value default_attributes{};
};

// What a sink writes. It is valid and readable, and the origin record is among its attributes.
// Here TensorInfo::origin and `origin` are the sink's own hints, and nothing else.
struct Model {
  std::vector<TensorInfo> tensors{};
  Value attributes = Value::map();
  Value origin{};
  bool homecoming = false;
};

struct SinkTarget {
  std::string name{};                          // of the file; empty for a folder
  std::shared_ptr<const Folder> repository{};  // for a repository sink
  ConvertOptions options{};
  // Records a loss, or throws if it is not allowed.
  std::function<void(Loss)> lose{};
  std::string source_root{};
  bool source_unchanged = false;
};

// As zt_sink.parse_name gives it.
struct OutputName {
  std::string output{};
  std::string set{};
};

struct Placement {
  StreamItem item{};
  OutputFile* file = nullptr;  // null: the part is only checked and hashed
  std::uint64_t offset = 0;
  std::string* digest = nullptr;  // gets the part's xxh3
};

// Writes each part at its place. The placements of one file are in the order of their offsets. With
// `shared`, a part that several placements have is read once for all.
void copy_parts(const Context& context, std::span<const Placement> placements, bool shared);

// For each of a plan's files, null unless it is to be written now. None for a repository.
using OutputFiles = std::span<OutputFile* const>;

// For one conversion.
class Sink {
 public:
  virtual ~Sink() = default;
  // Refuses what the format cannot hold, and gives the files' names and sizes, the root first.
  // The arguments outlive the sink.
  virtual std::vector<WrittenFile> plan(const Model& model, const SinkTarget& target) = 0;
  // After plan(): whether the tensors will lie in the model's order.
  virtual bool keeps_order() const { return false; }
  virtual OutputName parse_name(std::string_view name) const = 0;

  // Gives the parts whose places are known, which the caller copies before it calls finish().
  virtual std::vector<Placement> place(OutputFiles files) = 0;
  virtual void finish(OutputFiles files) = 0;

  // Whether a file can be written without the others. The process that writes the rest then gets
  // its receipt.
  virtual bool is_separable(std::size_t file) const = 0;
  virtual Value receipt(std::size_t /*file*/) const { return {}; }
  virtual void accept(std::size_t /*file*/, const Value& /*receipt*/) {}

  SinkTraits traits;
};

}  // namespace zt
