// Writing what is left of a plan, and making its output appear.
#include <algorithm>
#include <map>
#include <set>

#include "base/containers.hpp"
#include "base/context.hpp"
#include "base/fail.hpp"
#include "base/value_storage.hpp"
#include "compute/computation.hpp"
#include "convert/plan.hpp"
#include "profiles/rules.hpp"
#include "store/url.hpp"
#include "zt/shard_files.hpp"

namespace zt {
namespace {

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

void commit(Plan::Impl& plan, NewFolder* fresh) {
  if (fresh != nullptr) {
    plan.target.repository = fresh->folder();
    plan.sink->finish({});
    if (fresh->publish()) {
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

StagedOutput stage(Plan::Impl& plan, const NewFolder* fresh, std::span<const Value> receipts) {
  const std::string fingerprint = receipts.empty() ? "" : plan.fingerprint();
  std::map<std::uint64_t, Value> by_file;
  for (const Value& receipt : receipts) {
    if (!receipt.is_null() && text_of(receipt["plan"]) != fingerprint) {
      fail(ErrorKind::Conflict,
           "a file was written for another plan, or the input has changed since");
    }
    by_file[receipt["file"].as_unsigned().value_or(UINT64_MAX)] = receipt;
  }
  const auto folder = fresh != nullptr ? fresh->folder() : plan.place.folder;
  StagedOutput output(plan, folder->stage({plan.options.force, plan.options.sync, plan.name}));
  for (std::size_t file = 0; file < plan.files.size(); ++file) {
    by_file.contains(file) ? output.adopt(file, by_file[file]) : output.create(file);
  }
  return output;
}

// The check runs again before the output appears: a rival may have come first, and by now every
// file that the source reads is known.
void publish_files(Plan::Impl& plan, NewFolder* fresh, StagedOutput& output) {
  output.write_attachments();
  check_cancelled(plan.context);
  plan.report.files = output.written();
  output.staging().publish(fresh != nullptr ? Staging::Check()
                                            : [&] { return plan.check_overwrite(); });
  if (fresh != nullptr && !fresh->publish()) {
    fail(ErrorKind::Conflict, "another process made this folder meanwhile");
  }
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
  std::vector<std::unique_ptr<NewFolder>> fresh;
  std::vector<StagedOutput> outputs;
  std::set<std::string> paths;
  for (Plan::Impl* plan : plans) {
    in_file(without_secrets(plan->path), [&] {
      if (plan->options.dry_run || !paths.insert(plan->path).second) {
        misuse("the plan is a dry run, or another has the same output");
      }
      fresh.push_back(plan->place.name.empty() ? plan->place.folder->begin_new() : nullptr);
      check_source(*plan);
      if (!plan->target.repository) {
        outputs.push_back(stage(*plan, fresh.back().get(), receipts));
      }
    });
  }
  in_file(plans.size() == 1 ? without_secrets(plans[0]->path) : "",
          [&] { StagedOutput::write(outputs); });
  std::vector<ConvertReport> reports;
  auto output = outputs.begin();
  for (Plan::Impl* plan : plans) {
    in_file(without_secrets(plan->path), [&] {
      NewFolder* folder = fresh[reports.size()].get();
      plan->target.repository ? commit(*plan, folder) : publish_files(*plan, folder, *output++);
    });
    reports.push_back(final_report(*plan));
  }
  return reports;
}

}  // namespace

ConvertReport Plan::publish(std::span<const Value> receipts) {
  return publish_plans(std::array{impl_.get()}, receipts).front();
}

std::vector<ConvertReport> Plan::publish_all(std::span<Plan> plans) {
  return publish_plans(map_to_vector(plans, [](const Plan& plan) { return plan.impl_.get(); }), {});
}

}  // namespace zt
