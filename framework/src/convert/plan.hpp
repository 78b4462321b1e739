// What a Plan holds. plan.cpp makes it, and write.cpp fills and publishes its files.
#pragma once

#include "convert/input.hpp"
#include "pipeline/sink.hpp"

namespace zt {

struct Plan::Impl {
  Impl(Source from, std::string_view to, ConvertOptions how);
  Impl(const Impl&) = delete;
  Impl& operator=(const Impl&) = delete;

  // A sink that has not planned yet.
  std::unique_ptr<Sink> new_sink(const Context& user) const;
  std::string fingerprint() const;
  // Refuses an output that would replace an input, a file that is not the old output's, or anything
  // without `force`. Gives the old output's files that the new one lacks, its root first, and puts
  // them in the report.
  std::vector<std::string> check_overwrite();

  Source source;
  const Catalog& catalog = source.catalog();
  const Context& context = source.context();
  std::string path;
  ConvertOptions options;  // without the stores'
  Options store_options;
  const Entry& format;
  ResolvedPath place;
  Model model;
  SinkTarget target;
  std::unique_ptr<Sink> sink;

  std::string name;                // of the output as one file, however it is cut
  std::vector<WrittenFile> files;  // the sink's, by their names in place.folder; the root first
  std::vector<Attachment> attachments;  // that become files
  ConvertReport report;
};

using FileSet = std::vector<std::string>;

// Nothing if it cannot be opened. The name is empty for the folder itself.
std::optional<Source> open_old(const Plan::Impl& plan, const std::string& name);

// The old outputs of that name among the folder's `entries`, whole or not: one file, and each way
// in which it was cut. Those with a root of their own come first.
std::vector<FileSet> old_sets(const Plan::Impl& plan, std::span<const std::string> entries);

// Whether its attachments are files beside its weights.
inline bool has_side_files(const Catalog& catalog) {
  return catalog.kind == SourceKind::Folder || catalog.path == catalog.index;
}

// The names of an output's files may come from the input. Each must be a file of its own, in the
// output's folder or a plain folder under it.
void check_output_names(const Folder& output, std::span<const std::string> files);

}  // namespace zt
