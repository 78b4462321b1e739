// What a command needs of its front end: a terminal, or the Python package.
#pragma once

#include "zt/context.hpp"

namespace zt::cli {

// Safe from many threads.
class Console {
 public:
  virtual ~Console() = default;

  // Results, as they are: the caller has made names printable. Io if they cannot be written.
  virtual void print(std::string_view text) = 0;
  // Exactly, unless it goes to a terminal, where each line is made printable.
  virtual void print_text(std::string_view text) = 0;
  virtual void print_json(const Value& value) = 0;
  // A result that --quiet leaves out.
  virtual void summarize(std::string_view text) = 0;

  virtual void warn(std::string_view message) = 0;
  // All so far, also those that --quiet kept from the terminal.
  virtual std::vector<std::string> warnings() = 0;
  virtual void show(const Progress& progress) = 0;
  // Whether the user has asked to stop.
  virtual bool cancelled() = 0;
  // Searched before the usual ones.
  virtual std::vector<std::string> plugin_folders() { return {}; }
};

}  // namespace zt::cli
