// Writing a checkpoint in any format.
#pragma once

#include "zt/transform.hpp"

namespace zt {

struct ConvertOptions {
  std::string format{};              // empty: go by the extension
  Options options{};                 // for the sink, or SCHEME.NAME for the store
  bool force = false;                // replace an existing output
  bool dry_run = false;              // write nothing, and list losses instead of refusing them
  bool origin = true;                // write the origin record where it is needed
  bool sync = true;                  // make the output durable before it is published
  std::uint64_t alignment = 0;       // 0: the format's own
  std::uint64_t max_shard_size = 0;  // 0: one file, or a folder's own cuts
  ProfileChoice encode{};
  std::vector<std::string> other_inputs{};  // local files that the caller read for this conversion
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

// `target` is a file, a folder if it ends in '/', or a URL. The output appears whole or not at
// all, and no file of the source is ever replaced. It runs under the source's context.
ZT_API ConvertReport convert(const Source& source, std::string_view target,
                             const ConvertOptions& options = {});

}  // namespace zt
