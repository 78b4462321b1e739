#include "kit/tool/subject.hpp"

#include <filesystem>

#include "bridge/services.hpp"
#include "host/loader.hpp"
#include "host/module.hpp"
#include "host/search.hpp"
#include "kit/tool/fenced.hpp"

namespace zt::kit {
namespace {

constexpr std::size_t later_slots = 8 * sizeof(void*);
constexpr std::byte garbage{0xa5};

// While no table has grown, ours have the size of version 1.
template <class Table>
const Table* resized(Table table, HostSize size) {
  table.size = sizeof table + (size == HostSize::Larger ? later_slots : 0);
  return new (fenced(table.size, garbage).data()) Table(table);
}

const zt_host* resized_services(HostSize size) {
  zt_host host = *bridge::host_services();
  host.error = resized(*host.error, size);
  host.value = resized(*host.value, size);
  host.job = resized(*host.job, size);
  host.file = resized(*host.file, size);
  host.catalog = resized(*host.catalog, size);
  host.output = resized(*host.output, size);
  return resized(host, size);
}

// An entry function takes no state, so the first call's is kept.
zt_plugin_entry_function with_services(zt_plugin_entry_function entry, HostSize size) {
  static const zt_plugin_entry_function theirs = entry;
  static const zt_host* const services = resized_services(size);
  return [](const zt_host*) { return theirs(services); };
}

// This program lies in the library's folder, beside plugins/.
std::string installed_plugins() {
  return std::filesystem::path(host::real_path("/proc/self/exe")).parent_path() / "plugins";
}

}  // namespace

bool Subject::is_library() const { return !file.ends_with(host::text_extension); }

Context Subject::open(HostSize size) const {
  PluginOptions options{.files = plugins, .folders = {installed_plugins()}, .search = false};
  std::erase_if(options.files, [&](const std::string& other) {
    return host::real_path(other) == host::real_path(file);
  });
  if (is_library()) {
    options.linked.push_back(with_services(host::load_entry(host::absolute_path(file)), size));
  } else {
    options.files.push_back(file);
  }
  // Several threads even on one core. What a format cannot hold is no fault of its plugin.
  return {.plugins = Plugins(options), .threads = 4, .allowed_losses = {"attributes"}};
}

}  // namespace zt::kit
