// The plugins that were accepted, with what each has claimed, and those that were not.
#pragma once

#include "host/module.hpp"
#include "host/summary.hpp"

namespace zt::host {

struct PluginRegistry {
  struct Member {
    std::shared_ptr<const Module> module{};
    std::vector<std::string> profiles{};  // their ids, in the order of the kinds
  };
  struct Rejection {
    std::string path{};
    std::string reason{};
  };

  // Takes all that a plugin offers, or fails and takes nothing. One that the user chose may
  // override.
  void admit(const std::shared_ptr<const Module>& module, bool chosen);

  std::vector<Member> members;
  std::vector<Rejection> rejected;
  std::vector<std::string> searched;
  // By PluginKind, from the library's own format and scheme on.
  std::array<std::vector<Entry>, first_profile_kind> entries = {
      {{own_format()}, {own_format()}, {Entry{.name = "file"}}}};
  std::vector<Value::Entry> architectures;  // as zt_source_api.architecture_files
  Vocabulary vocabulary;
};

PluginRegistry discover(const PluginOptions& options);

}  // namespace zt::host
