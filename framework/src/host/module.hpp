// One plugin: a library, a descriptor in a text file, or a function of the program.
#pragma once

#include <atomic>
#include <mutex>

#include "zt/abi/plugin.h"
#include "zt/store.hpp"

namespace zt::host {

inline constexpr std::string_view library_extension = ".so";
inline constexpr std::string_view text_extension = ".textproto";
inline constexpr std::string_view architecture_extension = ".architecture";
// A library's summary file is named LIBRARY.json, and holds {for: STAMP, plugin: SUMMARY}.
inline constexpr std::string_view summary_extension = ".json";

inline constexpr const char* entry_name = "zt_plugin_entry";

// What can be learned of a shared library without running it.

// The linker's build id, or empty if there is none. Stripping, a new run path, copying and
// packaging all keep it, and any change to the code changes it.
//
// Fails unless the file is a whole shared library: the system's loader crashes on a truncated one.
std::string build_id(const Store& library);

// The functions and objects that the library defines for others.
std::vector<std::string> exported_symbols(const Store& library);
// True also if it has lost its table of sections, so that only loading it can tell.
bool may_export(const Store& library, std::string_view symbol);
std::vector<std::string> needed_libraries(const Store& library);

// Loads the library at an absolute path, for good, and gives its entry function.
zt_plugin_entry_function load_entry(const std::string& path);

// Errors say what is wrong with the plugin, and leave naming it to the caller.
class Module {
 public:
  // `path` is absolute. A library is loaded now only if its summary file is missing or stale.
  explicit Module(std::string path);
  explicit Module(zt_plugin_entry_function entry);

  const std::string& path() const { return path_; }
  // See host/registry.hpp.
  const Value& summary() const { return summary_; }
  // Loads the code on the first call, from any thread. Its lists match the summary's.
  zt_plugin load() const;

 private:
  std::string path_;
  Value summary_;
  mutable std::mutex mutex_;
  mutable std::atomic<bool> loaded_ = false;
  mutable std::optional<zt_plugin> plugin_;
};

// What ties a summary file to one build of a library, and to hosts that would say the same of it.
Value summary_stamp(std::string_view build);

// The absolute path of ztconvert/plugins, beside the file that holds this code.
std::string install_folder();

}  // namespace zt::host
