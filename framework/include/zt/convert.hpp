// Writing a checkpoint in any format.
#pragma once

#include "zt/transform.hpp"

namespace zt {

struct ConvertOptions {
  std::string format{};  // empty: the extension's, the runtime's, or for a folder the model's own
  Options options{};     // for the sink, or SCHEME.NAME for the store
  bool force = false;    // replace an existing output
  bool dry_run = false;  // write nothing, and list losses instead of refusing them
  bool origin = true;    // write the origin record where it is needed
  bool sync = true;      // make the output durable before it is published
  std::uint64_t alignment = 0;       // 0: the format's own
  std::uint64_t max_shard_size = 0;  // 0: one file, or a folder's own cuts
  ProfileChoice encode{};
  std::vector<std::string> other_inputs{};  // local files that the caller read for this conversion
  // The output replaces the source's own files, and no others. The target is its root, or that
  // file's folder to keep the cuts of a set. Side files that are unchanged are not written again.
  bool in_place = false;
};

struct WrittenFile {
  std::string path{};
  std::uint64_t size = 0;  // in a dry run with an encoding, the size without it
};

struct ConvertReport {
  std::string format{};
  std::vector<WrittenFile> files{};  // the root first; a repository's folder alone
  std::vector<Loss> losses{};
  std::uint64_t tensors = 0;
  std::uint64_t tensor_bytes = 0;
  std::vector<WrittenFile> attachments{};  // by their names in the model
  std::vector<std::string> removed{};      // the old output's files that the new one lacks
};

// A conversion of which nothing is written yet, with every output file known. It runs under the
// source's context, for one thread at a time.
class ZT_API Plan {
 public:
  // `target` is a file, a folder if it ends in '/', or a URL. It refuses now all that it can, and
  // may read the source to do so.
  Plan(const Source& source, std::string_view target, const ConvertOptions& options = {});

  const ConvertReport& report() const;
  // The same for plans of one request in several processes, unless the inputs have changed.
  std::string fingerprint() const;

  // Writes one of the report's files out of sight, on a disk or in a store, and gives a receipt
  // that survives JSON. Null for a file that only publish() can write. Another plan of the same
  // request may write the file again, and only the last receipt then counts.
  Value write(std::size_t file);
  // Writes the files that have no receipt. The output then appears whole or not at all, and no file
  // of the source is ever replaced. Call it once.
  ConvertReport publish(std::span<const Value> receipts = {});
  // In place of publish(): removes the files that those receipts stand for.
  void discard(std::span<const Value> receipts);
  // Publishes several, one after another, from one pass over what their sources share.
  static std::vector<ConvertReport> publish_all(std::span<Plan> plans);

  struct Impl;

 private:
  std::shared_ptr<Impl> impl_;
};

// transform(), for the runtime that this output is for, unless `transforms` names one. A model that
// no runtime claims is for none. A lone weight file gets the files beside it that a runtime needs.
ZT_API Source transform_for(const Source& source, Transforms transforms, std::string_view target,
                            const ConvertOptions& options = {});

// transform_for() with each of `recipes` in turn as the last rule of `transforms.quantize`. The
// results share the tensors on which they agree, so Plan::publish_all computes those once. `target`
// is any one of the outputs.
ZT_API std::vector<Source> transform_each(const Source& source, Transforms transforms,
                                          std::span<const ProfileChoice> recipes,
                                          std::string_view target,
                                          const ConvertOptions& options = {});

// Puts back the old files of a set that a killed process was replacing, in the folder `path` or
// beside that file. Call it before opening a source that is to be edited in place.
ZT_API void recover(std::string_view path);

// Plans, and publishes unless it is a dry run.
ZT_API ConvertReport convert(const Source& source, std::string_view target,
                             const ConvertOptions& options = {});

}  // namespace zt
