#include "host/loader.hpp"

#include <dlfcn.h>

#define BOOST_DLL_USE_STD_FS
#include <boost/dll/shared_library.hpp>

#include "base/fail.hpp"

namespace zt::host {

zt_plugin_entry_function load_entry(const std::string& path) {
  namespace mode = boost::dll::load_mode;
  // Readers, errors and thread-local destructors may outlive any handle, so it is never unloaded.
  const auto keep = static_cast<mode::type>(RTLD_NODELETE);
  boost::dll::shared_library library;
  try {
    // Only the overload that throws carries the loader's own text.
    library.load(std::filesystem::path(path), mode::rtld_now | mode::rtld_local | keep);
  } catch (const std::system_error& error) {
    constexpr std::string_view lead = "(dlerror: ";
    std::string_view text = error.what();
    if (const std::size_t start = text.find(lead); start != std::string_view::npos) {
      text = text.substr(0, text.rfind("): ")).substr(start + lead.size());
    }
    fail(ErrorKind::Plugin, "it cannot be loaded: {}", text);
  }
  if (!library.has(entry_name)) {
    fail(ErrorKind::Plugin, "it is not a plugin: it does not export {}", entry_name);
  }
  return &library.get<std::remove_pointer_t<zt_plugin_entry_function>>(entry_name);
}

}  // namespace zt::host
