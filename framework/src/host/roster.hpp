// The plugins that were accepted, with what each has claimed, and those that were not.
#pragma once

#include "host/offers.hpp"

namespace zt::host {

struct Member {
  std::shared_ptr<const Module> module{};
  bool chosen = false;                  // the user named it, so it may override
  std::vector<std::string> profiles{};  // their ids, in the order of profiles_of()
};

struct Rejection {
  std::string path{};
  std::string reason{};
};

struct Roster {
  // Takes all that a plugin offers, or fails and takes nothing.
  void admit(const std::shared_ptr<const Module>& module, bool chosen);

  std::vector<Member> members{};
  std::vector<Rejection> rejected{};
  std::vector<std::string> searched{};
  Offers offers{};
  Vocabulary vocabulary{};
  std::string note{};  // as search_note() gives
};

// Seeks and admits plugins, as Plugins documents.
Roster discover(const PluginOptions& options);

// As Plugins::describe.
Value describe(const Roster& roster);

const Roster& roster_of(const Plugins& plugins);

}  // namespace zt::host
