// The provider and the sink of .zt, and finding its shards (specification, section 7, appendix B).
#pragma once

#include "base/text.hpp"
#include "pipeline/sink.hpp"
#include "zt/codec.hpp"

namespace zt {

struct OpenedCatalog {
  Catalog catalog{};  // with its kind, files, tensors and attributes
  Provenance provenance = Provenance::Root;
  std::shared_ptr<const Manifest> manifest{};
};

// `folder` holds the file under `name`.
OpenedCatalog open_zt(const Context& context, const std::shared_ptr<const Store>& file,
                      const Folder& folder, std::string_view name, const OpenOptions& options);

std::unique_ptr<Sink> make_zt_sink(const Context& context, const Options& options);

// For names such as ours: "m-00002-of-00003.EXT" is a shard of "m.EXT".
OutputName parse_numbered_name(std::string_view name);

// "model.zt" and "00001" give "model-00001.zt".
std::string positional_name(std::string_view root, std::string_view shard);

// Seeks a shard of `table` by name beside the root, and then by identity. It borrows its arguments.
ShardResolver neighbour_resolver(const Context& context, const Folder& folder,
                                 std::string_view root, std::span<const Shard> table);

// Resolves each shard, and checks its frame and its size. NotFound names all that are missing.
std::vector<std::shared_ptr<const Store>> open_shards(std::span<const Shard> shards,
                                                      const ShardResolver& resolver);

struct ShardFile {
  // A handle to the file that carries the entry through any transform or merge, as its deleter.
  std::shared_ptr<const Store> handle() const { return {file.get(), *this}; }
  void operator()(const Store* /*handle*/) const {}

  Shard shard{};
  std::shared_ptr<const Store> file{};
};

// ShardIdentity unless each file has its shard's digest. An unknown algorithm passes.
void check_shard_digests(const Context& context, std::span<const ShardFile> shards);

// For a conversion: checks the shard of each part that it would read, if that has no digest but a
// ShardFile's handle. It warns of digests that cannot be checked at all.
void check_parts_without_digests(const Context& context, const Catalog& catalog);

}  // namespace zt
