// Runtimes: see zt/abi/runtime.h, which explains every field.
#pragma once

#include "zt/sdk/transform.hpp"

namespace zt::sdk {

struct Change {
  bool merges = false;
  bool retypes = false;
  std::string_view float_type{};
  std::string_view recipe{};
};

struct Runtime {
  using Query = Value (*)(const Job&, const Source&);

  const char* name = nullptr;
  std::vector<Option> options{};
  const char* format = nullptr;
  zt_outputs outputs = ZT_OUTPUTS_NONE;
  bool (*claims)(const Job&, const Source&) = nullptr;
  Step prepare = nullptr;
  Step finish = nullptr;
  void (*check_edit)(const Job&, const Source& before, const Source& after) = nullptr;
  void (*check_change)(const Job&, const Source&, const Change&) = nullptr;
  Query keep_wide = nullptr;
  void (*update_types)(const Job&, const Source& before, const Source& after, const Change&,
                       const Edit&) = nullptr;
  void (*update_keys)(const Job&, const Source& before, const Source& after, const Edit&) = nullptr;
  void (*classify_files)(const Folder&, std::string_view root, std::span<const std::string> names,
                         std::span<zt_file_role> roles) = nullptr;
  Query hyperparameters = nullptr;
  Query experts = nullptr;
  Value (*architectures)(const Job&) = nullptr;
  void (*read_importance)(const Job&, const Source&, const Source& matrix, const Edit&) = nullptr;
};

namespace detail {

// The slots of zt_runtime, with a Runtime as `self`.
struct RuntimeSlots {
  static const Runtime& of(void* self) { return *static_cast<const Runtime*>(self); }
  static Change import_change(const zt_change& change) {
    return {change.merges, change.retypes, view(change.float_type), view(change.recipe)};
  }

  static zt_error* claims(void* self, const zt_job* job, const zt_source* source, bool* out) {
    return guard([&] { *out = of(self).claims(Job(job), Source(source)); });
  }
  static zt_error* check_change(void* self, const zt_job* job, const zt_source* source,
                                const zt_change* change) {
    return guard([&] { of(self).check_change(Job(job), Source(source), import_change(*change)); });
  }
  static zt_error* update_types(void* self, const zt_job* job, const zt_source* before,
                                const zt_source* after, const zt_change* change, zt_edit* edit) {
    return guard([&] {
      of(self).update_types(Job(job), Source(before), Source(after), import_change(*change),
                            Edit(edit));
    });
  }
  static zt_error* update_keys(void* self, const zt_job* job, const zt_source* before,
                               const zt_source* after, zt_edit* edit) {
    return guard(
        [&] { of(self).update_keys(Job(job), Source(before), Source(after), Edit(edit)); });
  }
  static zt_error* read_importance(void* self, const zt_job* job, const zt_source* source,
                                   const zt_source* matrix, zt_edit* edit) {
    return guard(
        [&] { of(self).read_importance(Job(job), Source(source), Source(matrix), Edit(edit)); });
  }
  static zt_error* check_edit(void* self, const zt_job* job, const zt_source* before,
                              const zt_source* after) {
    return guard([&] { of(self).check_edit(Job(job), Source(before), Source(after)); });
  }
  static zt_error* architectures(void* self, const zt_job* job, zt_value** out) {
    return guard([&] { *out = of(self).architectures(Job(job)).give(); });
  }
  static zt_error* classify_files(void* self, const zt_job* /*job*/, const zt_folder* folder,
                                  zt_str root, const zt_value* names, zt_file_role* roles) {
    return guard([&] {
      const std::vector<std::string> all = names_in(Value::copy_of(names));
      of(self).classify_files(Folder(folder), view(root), all, {roles, all.size()});
    });
  }
  template <Runtime::Query Runtime::* Member>
  static zt_error* query(void* self, const zt_job* job, const zt_source* source, zt_value** out) {
    return guard([&] { *out = (of(self).*Member)(Job(job), Source(source)).give(); });
  }
};

inline const zt_runtime* lower(Arena& arena, const Runtime& runtime) {
  const auto slot_for = [](auto callback, auto slot) {
    return callback != nullptr ? slot : nullptr;
  };
  auto* raw = arena.keep(sized<zt_runtime>());
  raw->self = arena.keep(runtime);
  raw->name = runtime.name;
  raw->options = arena.options(runtime.options);
  raw->format = runtime.format;
  raw->claims = slot_for(runtime.claims, RuntimeSlots::claims);
  raw->prepare = slot_for(runtime.prepare, call_step<Runtime, &Runtime::prepare>);
  raw->finish = slot_for(runtime.finish, call_step<Runtime, &Runtime::finish>);
  raw->check_change = slot_for(runtime.check_change, RuntimeSlots::check_change);
  raw->keep_wide = slot_for(runtime.keep_wide, RuntimeSlots::query<&Runtime::keep_wide>);
  raw->update_types = slot_for(runtime.update_types, RuntimeSlots::update_types);
  raw->classify_files = slot_for(runtime.classify_files, RuntimeSlots::classify_files);
  raw->hyperparameters =
      slot_for(runtime.hyperparameters, RuntimeSlots::query<&Runtime::hyperparameters>);
  raw->experts = slot_for(runtime.experts, RuntimeSlots::query<&Runtime::experts>);
  raw->update_keys = slot_for(runtime.update_keys, RuntimeSlots::update_keys);
  raw->architectures = slot_for(runtime.architectures, RuntimeSlots::architectures);
  raw->check_edit = slot_for(runtime.check_edit, RuntimeSlots::check_edit);
  raw->read_importance = slot_for(runtime.read_importance, RuntimeSlots::read_importance);
  raw->outputs = runtime.outputs;
  return raw;
}

}  // namespace detail
}  // namespace zt::sdk
