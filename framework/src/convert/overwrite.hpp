// What an output may replace.
#pragma once

#include "convert/input.hpp"
#include "zt/convert.hpp"

namespace zt {

// An output of files, named relative to `place.folder`.
struct PlannedOutput {
  const Catalog& source;
  const Place& place;
  const ConvertOptions& options;
  Options store_options{};
  std::string format{};
  std::string name{};                     // as one file, however it is cut
  std::vector<WrittenFile> files{};       // the root first, and the attachments last
  std::vector<Attachment> attachments{};  // that become files
};

// Refuses an output that would replace an input, a file that is not the old output's, or anything
// without `force`. Gives the old output's files that the new one lacks, its root first.
std::vector<std::string> check_overwrite(const Context& context, const PlannedOutput& output);

// Refuses a repository that is the source.
void check_repository(const Catalog& source, const Place& place);

}  // namespace zt
