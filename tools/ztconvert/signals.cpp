#include "signals.hpp"

#include <atomic>
#include <csignal>

namespace zt::cli {
namespace {

std::atomic<bool> stop_asked = false;

void ask_to_stop(int /*signal*/) { stop_asked = true; }

}  // namespace

void handle_signals() {
  // Without SA_RESTART, so that a read of --set-file from a stalled pipe returns.
  struct sigaction action{};
  action.sa_handler = ask_to_stop;
  action.sa_flags = static_cast<int>(SA_RESETHAND);
  sigaction(SIGINT, &action, nullptr);
  sigaction(SIGTERM, &action, nullptr);
  // nohup ignores SIGHUP, and that must stand.
  if (std::signal(SIGHUP, SIG_IGN) != SIG_IGN) {
    sigaction(SIGHUP, &action, nullptr);
  }
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);
}

bool interrupted() { return stop_asked; }

}  // namespace zt::cli
