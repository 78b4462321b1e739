// What an output may replace.
#pragma once

#include "convert/input.hpp"
#include "zt/convert.hpp"

namespace zt {

// Refuses files, named relative to `place.folder`, that are the source's own, or that exist
// without `force`; so too a folder output that is not empty.
void check_outputs(const Catalog& source, const Place& place, std::span<const WrittenFile> files,
                   bool force);

// Refuses a repository that is the source.
void check_repository(const Catalog& source, const Place& place);

// The files that the old output's root names and the new output does not: what --force removes
// once the new one is in place. None if the old root cannot be read.
std::vector<std::string> superseded_files(const Source& source, const Place& place,
                                          std::span<const WrittenFile> files,
                                          const OpenOptions& options);

}  // namespace zt
