#include "host/loader.hpp"

#include <dlfcn.h>

#define BOOST_DLL_USE_STD_FS
#include <boost/dll/shared_library.hpp>

#include "base/fail.hpp"
#include "host/elf.hpp"

namespace zt::host {
namespace {

// Boost's message is "… (dlerror system message: [PATH: ]TEXT): …", of which only TEXT helps.
std::string_view loader_text(std::string_view text, const std::string& path) {
  constexpr std::string_view lead = "(dlerror system message: ";
  if (const std::size_t start = text.find(lead); start != std::string_view::npos) {
    text.remove_prefix(start + lead.size());
    text = text.substr(0, text.rfind("): "));
  }
  return text.starts_with(path + ": ") ? text.substr(path.size() + 2) : text;
}

[[noreturn]] void refuse_foreign() {
  fail(ErrorKind::Plugin, "it is not a plugin: it does not export {}", entry_name);
}

}  // namespace

zt_plugin_entry_function load_entry(const std::string& path) {
  // Loading runs a library's initializers, which one that is no plugin must not get to do.
  if (!may_export(*Store::open(path), entry_name)) {
    refuse_foreign();
  }
  namespace mode = boost::dll::load_mode;
  // Readers, errors and thread-local destructors may outlive any handle, so it is never unloaded.
  const auto keep = static_cast<mode::type>(RTLD_NODELETE);
  boost::dll::shared_library library;
  try {
    // Only the overload that throws carries the loader's own text.
    library.load(std::filesystem::path(path), mode::rtld_now | mode::rtld_local | keep);
  } catch (const std::system_error& error) {
    fail(ErrorKind::Plugin, "it cannot be loaded: {}", loader_text(error.what(), path));
  }
  if (!library.has(entry_name)) {
    refuse_foreign();
  }
  return &library.get<std::remove_pointer_t<zt_plugin_entry_function>>(entry_name);
}

}  // namespace zt::host
