// Filling a plan's files, all of them or one, and making its output appear.

#include "base/value.hpp"
#include "compute/computation.hpp"
#include "convert/plan.hpp"
#include "origin/record.hpp"
#include "profiles/rules.hpp"
#include "store/url.hpp"
#include "store/workspace.hpp"

namespace zt {
namespace {

// Some of a plan's files, on their way into a staging.
class StagedOutput {
 public:
  StagedOutput(Plan::Impl& plan, std::unique_ptr<Staging> staging)
      : plan_(plan), staging_(std::move(staging)), pending_(plan.files.size()) {}

  // Call this or adopt() for each file that it is to have, in the plan's order.
  void create(std::size_t file) {
    const auto& [name, size] = plan_.files[file];
    // With an encoding, the planned size is only a bound.
    pending_[file] =
        staged_.emplace_back(&staging_->create(name, plan_.options.encode.name.empty() ? size : 0));
    // A sink that streams its one file has planned only the start.
    pending_[file]->set_upper_bound(
        std::max(size, plan_.files.size() == 1 ? plan_.report.tensor_bytes : 0));
  }

  void adopt(std::size_t file, const Value& receipt) {
    plan_.sink->accept(file, receipt["sink"]);
    staged_.push_back(&staging_->adopt(plan_.files[file].path, text_of(receipt["path"])));
    for (const std::string& what : texts_of(receipt["range"])) {
      plan_.report.losses.push_back({"range", what});
    }
  }

  // Fills those that were created, from one pass over the parts that several outputs share.
  static void write(std::span<StagedOutput> outputs) {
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

  // The check runs again before the output appears: another writer may have come first, and by now
  // every file that the source reads is known.
  void publish(const NewFolder& fresh) {
    write_attachments();
    check_cancelled(plan_.context);
    // A sink that streams has planned other sizes.
    plan_.report.files = map_to_vector(
        staged_, [](const OutputFile* file) { return WrittenFile{file->path(), file->size()}; });
    staging_->publish(fresh.folder ? Staging::Check() : [&] { return plan_.check_overwrite(); });
    if (fresh.folder && !fresh.publish()) {
      fail(ErrorKind::Conflict, "another process made this folder meanwhile");
    }
  }

  std::string set_aside() { return staging_->set_aside(); }

 private:
  void write_attachments() {
    const auto holders = map_to_vector(plan_.attachments, as_tensor);
    std::vector<Placement> placements;
    for (const auto& [name, location] : plan_.attachments) {
      const TensorInfo& holder = holders[placements.size()];
      placements.push_back({{&holder, holder.parts.data()},
                            staged_.emplace_back(&staging_->create(name, location.length))});
    }
    copy_parts(plan_.context, placements, false);
  }

  Plan::Impl& plan_;
  std::unique_ptr<Staging> staging_;
  std::vector<OutputFile*> pending_;
  std::vector<OutputFile*> staged_;
};

// What the pipeline does not check on its way.
void check_source(const Plan::Impl& plan) {
  in_file(plan.catalog.path, [&] {
    check_parts_without_digests(plan.context, plan.catalog);
    for (const TensorInfo& tensor : plan.catalog.tensors) {
      check_cancelled(plan.context);
      check_layout_data(vocabulary_of(plan.context), tensor);
    }
  });
}

void commit(Plan::Impl& plan, const NewFolder& fresh) {
  if (fresh.folder) {
    plan.target.repository = fresh.folder;
    plan.sink->finish({});
    if (fresh.publish()) {
      return;
    }
    // Another writer made the repository first.
    plan.target.repository = plan.place.folder;
    plan.sink = plan.new_sink(plan.context);
    plan.sink->plan(plan.model, plan.target);
  }
  plan.sink->finish({});
  plan.place.folder->flush();
}

StagedOutput stage(Plan::Impl& plan, const NewFolder& fresh, std::span<const Value> receipts) {
  const std::string fingerprint = receipts.empty() ? "" : plan.fingerprint();
  std::map<std::uint64_t, Value> by_file;
  for (const Value& receipt : receipts) {
    if (!receipt.is_null() && text_of(receipt["plan"]) != fingerprint) {
      fail(ErrorKind::Conflict,
           "a file was written for another plan, or the input has changed since");
    }
    by_file[receipt["file"].as_unsigned().value_or(UINT64_MAX)] = receipt;
  }
  const auto folder = fresh.folder ? fresh.folder : plan.place.folder;
  StagedOutput output(plan, folder->stage({plan.options.force || plan.options.in_place,
                                           plan.options.sync, plan.name, plan.files.size()}));
  for (std::size_t file = 0; file < plan.files.size(); ++file) {
    by_file.contains(file) ? output.adopt(file, by_file[file]) : output.create(file);
  }
  return output;
}

// For one file alone. A folder that is still to be made must appear whole, so its files wait beside
// it.
std::unique_ptr<Staging> stage_apart(const Plan::Impl& plan, std::size_t file) {
  const std::string output = plan.place.folder->path_of("");
  const PathParts beside = split_path(output.substr(0, output.size() - 1));
  const bool exists =
      scheme_of(output) || !plan.place.name.empty() || plan.place.folder->is_folder("");
  const auto folder = exists ? plan.place.folder : local_folder(beside.folder, plan.context);
  const std::string key = fmt::format("{}.{}.{}", file, exists ? "" : beside.name, plan.name);
  return folder->stage({.sync = plan.options.sync, .name = key});
}

ConvertReport final_report(const Plan::Impl& plan) {
  ConvertReport report = plan.report;
  std::ranges::move(range_losses(plan.context, plan.catalog, false),
                    std::back_inserter(report.losses));
  std::set<std::pair<std::string, std::string>> seen;
  std::erase_if(report.losses,
                [&](const Loss& loss) { return !seen.emplace(loss.kind, loss.what).second; });
  return report;
}

std::vector<ConvertReport> publish_plans(std::span<Plan::Impl* const> plans,
                                         std::span<const Value> receipts) {
  std::vector<NewFolder> fresh;
  std::vector<StagedOutput> outputs;
  std::set<std::string> paths;
  for (Plan::Impl* plan : plans) {
    in_file(without_secrets(plan->path), [&] {
      if (plan->options.dry_run || !paths.insert(plan->path).second) {
        misuse("the plan is a dry run, or another has the same output");
      }
      fresh.push_back(plan->place.name.empty() ? plan->place.folder->begin_new() : NewFolder());
      check_source(*plan);
      if (!plan->target.repository) {
        outputs.push_back(stage(*plan, fresh.back(), receipts));
      }
    });
  }
  in_file(plans.size() == 1 ? without_secrets(plans[0]->path) : "",
          [&] { StagedOutput::write(outputs); });
  std::vector<ConvertReport> reports;
  auto output = outputs.begin();
  for (Plan::Impl* plan : plans) {
    in_file(without_secrets(plan->path), [&] {
      const NewFolder& folder = fresh[reports.size()];
      plan->target.repository ? commit(*plan, folder) : (output++)->publish(folder);
    });
    reports.push_back(final_report(*plan));
  }
  return reports;
}

}  // namespace

void recover(std::string_view path) {
  const bool is_folder = local_folder("")->is_folder(path);
  Workspace::sweep(is_folder ? fmt::format("{}/", path) : split_path(path).folder, "");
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
    StagedOutput staged(plan, stage_apart(plan, file));
    staged.create(file);
    StagedOutput::write({&staged, 1});
    plan.check_overwrite();
    const std::vector<Loss> losses = range_losses(plan.context, plan.catalog, false);
    return Value::map({{"plan", plan.fingerprint()},
                       {"file", Value::integer(file)},
                       {"path", staged.set_aside()},
                       {"sink", plan.sink->receipt(file)},
                       {"range", map_to_array(losses, &Loss::what)}});
  });
}

void Plan::discard(std::span<const Value> receipts) {
  for (const Value& receipt : receipts) {
    if (const std::size_t file = receipt["file"].as_unsigned().value_or(SIZE_MAX);
        file < impl_->files.size()) {
      // It goes with the staging. A failed publish() may have removed it already.
      or_nothing([&] {
        return stage_apart(*impl_, file)
            ->adopt(impl_->files[file].path, text_of(receipt["path"]))
            .size();
      });
    }
  }
}

ConvertReport Plan::publish(std::span<const Value> receipts) {
  return publish_plans(std::array{impl_.get()}, receipts).front();
}

std::vector<ConvertReport> Plan::publish_all(std::span<Plan> plans) {
  return publish_plans(map_to_vector(plans, [](const Plan& plan) { return plan.impl_.get(); }), {});
}

}  // namespace zt
