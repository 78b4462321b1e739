// Filling a plan's files, all of them or one.
#include <algorithm>

#include "base/containers.hpp"
#include "base/fail.hpp"
#include "base/value_storage.hpp"
#include "compute/computation.hpp"
#include "convert/plan.hpp"
#include "store/local.hpp"
#include "store/url.hpp"

namespace zt {

// With an encoding, the planned size is only a bound.
void StagedOutput::create(std::size_t file) {
  const auto& [name, size] = plan_.files[file];
  pending_[file] =
      staged_.emplace_back(&staging_->create(name, plan_.options.encode.name.empty() ? size : 0));
}

void StagedOutput::adopt(std::size_t file, const Value& receipt) {
  plan_.sink->accept(file, receipt["sink"]);
  staged_.push_back(&staging_->adopt(plan_.files[file].path, text_of(receipt["path"])));
  for (const std::string& what : texts_of(receipt["range"])) {
    plan_.report.losses.push_back({"range", what});
  }
}

void StagedOutput::write(std::span<StagedOutput> outputs) {
  std::vector<Placement> placements;
  for (StagedOutput& output : outputs) {
    std::ranges::move(output.plan_.sink->place(output.pending_), std::back_inserter(placements));
  }
  if (!placements.empty()) {
    copy_parts(outputs[0].plan_.context, placements, outputs.size() > 1);
  }
  for (StagedOutput& output : outputs) {
    output.plan_.sink->finish(output.pending_);
  }
}

void StagedOutput::write_attachments() {
  std::vector<TensorInfo> holders(plan_.attachments.size());
  std::vector<Placement> placements;
  for (const auto& [name, location] : plan_.attachments) {
    TensorInfo& holder = holders[placements.size()];
    holder.parts = {{.length = location.length, .location = location}};
    placements.push_back({{&holder, holder.parts.data()},
                          staged_.emplace_back(&staging_->create(name, location.length))});
  }
  if (!placements.empty()) {
    copy_parts(plan_.context, placements, false);
  }
}

std::vector<WrittenFile> StagedOutput::written() const {
  return map_to_vector(
      staged_, [](const OutputFile* file) { return WrittenFile{file->path(), file->length()}; });
}

Value Plan::write(std::size_t file) {
  Impl& plan = *impl_;
  if (plan.options.dry_run || file >= plan.report.files.size()) {
    misuse("the plan is a dry run, or has no file {}", file);
  }
  if (file >= plan.files.size() || !plan.sink->is_separable(file)) {
    return {};
  }
  return in_file(without_secrets(plan.path), [&] {
    // A folder that is still to be made must appear whole, so its files wait beside it.
    const std::string output = plan.place.folder->path_of("");
    const PathParts beside = split_path(output.substr(0, output.size() - 1));
    const bool exists = plan.place.folder->is_folder("") || !plan.place.name.empty();
    const auto folder = exists ? plan.place.folder : local_folder(beside.folder, plan.context);
    const std::string key = fmt::format("{}.{}.{}", file, exists ? "" : beside.name, plan.name);
    StagedOutput staged(plan, folder->stage({.sync = plan.options.sync, .name = key}));
    staged.create(file);
    StagedOutput::write({&staged, 1});
    plan.check_overwrite();
    const std::vector<Loss> losses = range_losses(plan.context, plan.catalog, false);
    return Value::map({{"plan", plan.fingerprint()},
                       {"file", Value::integer(file)},
                       {"path", staged.staging().set_aside()},
                       {"sink", plan.sink->receipt(file)},
                       {"range", map_to_array(losses, &Loss::what)}});
  });
}

}  // namespace zt
