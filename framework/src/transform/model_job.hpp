// The host's side of zt/abi/source.h: transforms, recipes and runtimes at work on a model.
#pragma once

#include <deque>
#include <map>

#include "base/context.hpp"
#include "base/value.hpp"
#include "bridge/registry.hpp"
#include "compute/values.hpp"
#include "zt/source.hpp"

struct zt_source {
  zt::Source source;
  zt_value attributes{source.catalog().attributes};
  zt_value attachments{zt::map_to_array(source.catalog().attachments, &zt::Attachment::name)};
};

struct zt_tensor_handle {
  zt_tensor_handle(const zt::Context& user, std::shared_ptr<const zt::TensorInfo> info)
      : context(user), tensor(std::move(info)), exported(*tensor) {}

  const zt::Context& context;  // the job's, or that of one of its sources
  std::shared_ptr<const zt::TensorInfo> tensor;
  zt::bridge::ExportedTensor exported;
  std::shared_future<std::unique_ptr<zt::ValueReader>> values =
      zt::lazily([this] { return zt::open_values(context, *tensor); });
};

namespace zt {

// One use of such a plugin. The tensors that it computes keep it alive.
class ModelJob : public zt_job, public std::enable_shared_from_this<ModelJob> {
 public:
  ModelJob(const Source& model, const Entry& plugin, const Options& given);

  const zt_source* input() const { return &sources_.front(); }
  const zt_source* lend(const Source& source);
  // As zt_source_api.open.
  const zt_source* open(std::string_view path);

  // The answer of a slot that gives a value; null if there is no such slot.
  Value query(zt_error* (*slot)(void*, const zt_job*, const zt_source*, zt_value**),
              void* self) const;

  // The input, as `call` edits it.
  Source edit(const std::function<zt_error*(zt_edit*)>& call) const;

 private:
  std::deque<zt_source> sources_;
  std::map<std::string, const zt_source*, std::less<>> inputs_;  // that the options name
};

// Calls ask(slots, job) for each runtime that has the slot, with a job on `source` as it is then.
template <class Slot, class Ask>
void ask_runtimes(const Source& source, Slot zt_runtime::* slot, const Ask& ask) {
  const Plugins plugins = source.context().plugins;
  for (const Entry& runtime : entries(plugins, PluginKind::Runtime)) {
    if (const auto slots = runtime.load<zt_runtime>(); slots.*slot != nullptr) {
      ask(slots, *std::make_shared<ModelJob>(source, runtime, Options()));
    }
  }
}

// Lets each edit the model in turn. call(slots, job, edit) calls the slot.
template <class Slot, class Call>
Source edit_by_runtimes(Source source, Slot zt_runtime::* slot, const Call& call) {
  ask_runtimes(source, slot, [&](const zt_runtime& runtime, ModelJob& job) {
    source = job.edit([&](zt_edit* edit) { return call(runtime, job, edit); });
  });
  return source;
}

// The items of the arrays that they give.
std::vector<Value> query_runtimes(const Source& source,
                                  decltype(zt_runtime::experts) zt_runtime::* slot);
// Whether the model is that runtime's own; without a name, any runtime's.
bool is_claimed(const Source& source, std::string_view runtime = {});
// As zt_runtime.check_change, for a merge or else a change of type. Gives the source.
Source check_change(bool merges, const Source& source);

}  // namespace zt
