// Running one check on each model, where a refusal is no failure.
#pragma once

#include "kit/tool/models.hpp"
#include "kit/tool/subject.hpp"
#include "transform/model_job.hpp"
#include "zt/error.hpp"

namespace zt::kit {

class ModelRuns {
 public:
  // For the subject's transform, recipe or runtime of this name. The models are the built-in ones
  // and the samples; a sample that cannot be opened is reported as a failure.
  ModelRuns(const Subject& subject, PluginKind kind, const std::string& name);

  const Context& context() const { return context_; }
  const Entry& entry() const { return *entry_; }
  // The same context, with one thread.
  Context one_thread() const;
  // For calling the entry's slots without the library in between.
  std::shared_ptr<const ModelJob> job(const Source& source, const Options& options = {}) const {
    return std::make_shared<ModelJob>(source, *entry_, options);
  }
  Source open(const Model& model) const { return Source(model.catalog, context_); }
  void add(Model model) { models_.push_back(std::move(model)); }

  // Calls `body` for each model. It throws Skip or a refusal if it has tested nothing. Each fault
  // is reported once; without one the check passes, or is skipped if nothing was tested.
  void check(std::string_view what, const std::function<void(const Model&)>& body) const;
  // The same without options, and then with each checkpoint that those of the type ZT_OPTION_INPUT
  // can be given: the samples, the model itself and a built-in adapter.
  void check_with_inputs(std::string_view what,
                         const std::function<void(const Model&, const Options&)>& body) const;

 private:
  std::vector<Options> option_sets(const Model& model) const;

  const Subject& subject_;
  Context context_;
  const Entry* entry_;
  std::vector<Model> models_;
};

// Whether an error about a valid model blames the plugin; else it is a refusal.
bool is_fault(const Error& error);

}  // namespace zt::kit
