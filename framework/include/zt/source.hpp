// Reading checkpoints of any format. All of it is safe from many threads, and every handle keeps
// what it refers to alive.
#pragma once

#include "zt/context.hpp"
#include "zt/error.hpp"
#include "zt/shards.hpp"

namespace zt {

struct Manifest;
struct SourceState;

// A part's decoded bytes, which live as long as this object or a copy of it.
struct Bytes {
  ByteSpan span{};
  bool borrowed = false;  // they lie in a mapping of the file; else they are a copy
  std::shared_ptr<const void> owner{};
};

// Which of a part's operations will work.
struct Caps {
  bool map = false;
  bool locate = false;
  bool evict = false;           // no other part shares a page with it
  bool verify = false;          // it has a digest
  std::uint64_t alignment = 0;  // the largest power of two that divides its offset, if located
};

enum class Verified : std::uint8_t { Digest, NoDigest };

class ZT_API Part {
 public:
  const PartInfo& info() const { return *part_; }
  Caps caps() const;

  // Borrowed where the file can be mapped, and read otherwise.
  Bytes bytes() const;
  // Borrowed, or Unsupported.
  Bytes map() const;
  // Where the decoded bytes lie, for a caller who does the I/O; or Unsupported.
  Location locate() const;
  void read(std::uint64_t offset, MutableByteSpan out) const;
  // Checks the digest, if there is one, and the value rules of the logical type.
  Verified verify() const;
  void prefetch() const;
  // Drops the part's pages from memory; or Unsupported.
  void evict() const;

 private:
  friend class Tensor;
  Part(std::shared_ptr<const SourceState> source, const TensorInfo& tensor, const PartInfo& part)
      : source_(std::move(source)), tensor_(&tensor), part_(&part) {}

  std::shared_ptr<const SourceState> source_;
  const TensorInfo* tensor_;
  const PartInfo* part_;
};

class ZT_API Tensor {
 public:
  const TensorInfo& info() const { return *tensor_; }
  const std::string& name() const { return tensor_->name; }
  const std::vector<std::uint64_t>& shape() const { return tensor_->shape; }
  const std::string& layout() const { return tensor_->layout; }

  std::vector<Part> parts() const;
  Part part(std::string_view name = "data") const;

  // The values of any layout and type that has them, from row `first` until `out` is full. A row
  // is a run along the last dimension, and `out` holds a whole number of them.
  void read_rows(std::uint64_t first, std::span<float> out) const;

 private:
  friend class Source;
  Tensor(std::shared_ptr<const SourceState> source, const TensorInfo& tensor)
      : source_(std::move(source)), tensor_(&tensor) {}

  std::shared_ptr<const SourceState> source_;
  const TensorInfo* tensor_;
};

struct OpenOptions {
  std::string format{};  // empty: go by the content
  Options options{};     // for the provider, or SCHEME.NAME for the store
  bool map = true;       // false: no part is ever mapped
  // For a .zt root. Without a resolver, shards are sought beside it, by name and then by identity.
  ShardResolver resolver{};
  bool open_shards = true;  // false: tensors in other files are listed as unreadable
};

// Who claims that the tensors are where the catalog says.
enum class Provenance : std::uint8_t {
  Root,        // a .zt manifest, whose hash was checked
  DataShard,   // nobody: a .zt file without a manifest
  Projection,  // whoever built the catalog: another format's provider, a merge or a transform
};

class ZT_API Source {
 public:
  // A file, a folder or a URL; or REPOSITORY@REF, unless a path has that very name.
  static Source open(std::string_view path, const OpenOptions& options = {},
                     const Context& context = {});
  // One file of any format, such as Store::from_memory gives.
  static Source open(std::shared_ptr<const Store> store, const OpenOptions& options = {},
                     const Context& context = {});
  // A repeated tensor, or an attribute or attachment that differs, is an error.
  static Source merge(std::span<const Source> sources);
  // Validates a catalog of your own, as every provider's is.
  explicit Source(Catalog catalog, const Context& context = {});

  const Catalog& catalog() const;
  const Context& context() const;
  Provenance provenance() const;
  // Of a .zt root; else null.
  const Manifest* manifest() const;

  // Sorted by name. The catalog has the file's own order.
  std::vector<Tensor> tensors() const;
  std::optional<Tensor> find(std::string_view name) const;
  Tensor tensor(std::string_view name) const;
  // A file attribute; null if there is none.
  const Value& attribute(std::string_view key) const { return catalog().attributes[key]; }

 private:
  friend struct SourceState;
  explicit Source(std::shared_ptr<const SourceState> state) : state_(std::move(state)) {}

  std::shared_ptr<const SourceState> state_;
};

// The snapshots, branches and tags of a repository, as zt_history.log documents them.
ZT_API Value history(std::string_view path, const OpenOptions& options = {},
                     const Context& context = {});
// Names the snapshot that Source::open would read. Gives what zt_history.tag documents.
ZT_API Value create_tag(std::string_view path, std::string_view name,
                        const OpenOptions& options = {}, const Context& context = {});

struct PruneOptions {
  std::uint64_t keep = 0;  // snapshots of each branch; it must be at least 1
  bool dry_run = false;
};

// Removes a repository's older snapshots that have no tag. Gives what zt_history.prune documents.
ZT_API Value prune(std::string_view path, const PruneOptions& pruning,
                   const OpenOptions& options = {}, const Context& context = {});

}  // namespace zt
