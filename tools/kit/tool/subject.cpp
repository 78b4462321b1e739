#include "kit/tool/subject.hpp"

#include <filesystem>

#include "bridge/services.hpp"
#include "host/module.hpp"
#include "kit/tool/fenced.hpp"
#include "kit/tool/report.hpp"
#include "zt/sdk/checked.hpp"

namespace zt::kit {
namespace {

constexpr std::size_t later_slots = 8 * sizeof(void*);
constexpr std::byte garbage{0xa5};

// `first_size` is that of release 1.0, for a table that has grown since.
template <class Table>
const Table* resized(Table table, HostSize size, std::size_t first_size = sizeof(Table)) {
  table.size = size == HostSize::Smallest ? first_size : sizeof table;
  table.size += size == HostSize::Larger ? later_slots : 0;
  void* bytes = fenced(table.size, garbage).data();
  return static_cast<const Table*>(std::memcpy(bytes, &table, std::min(table.size, sizeof table)));
}

const zt_host* resized_services(HostSize size) {
  zt_host host = *bridge::host_services();
  host.error = resized(*host.error, size);
  host.value = resized(*host.value, size);
  host.job = resized(*host.job, size);
  host.file = resized(*host.file, size);
  host.catalog = resized(*host.catalog, size);
  host.output = resized(*host.output, size);
  host.source = resized(*host.source, size);
  host.edit = resized(*host.edit, size);
  return resized(host, size, offsetof(zt_host, source));
}

// An entry function takes no state, so the first call's is kept.
zt_plugin_entry_function entry_of(const Subject& subject) {
  static const auto theirs = host::load_entry(host::absolute_path(subject.file));
  static const HostSize size = subject.host_size;
  static const zt_host* const services = resized_services(size);
  return [](const zt_host*) {
    const zt_plugin* plugin = theirs(services);
    return plugin != nullptr && size == HostSize::Smallest
               ? resized(bridge::read_struct(plugin), size, offsetof(zt_plugin, transforms))
               : plugin;
  };
}

// This program lies in the library's folder, beside plugins/.
std::string installed_plugins() {
  return std::filesystem::path(host::real_path("/proc/self/exe")).parent_path() / "plugins";
}

}  // namespace

bool Subject::is_library() const { return !file.ends_with(host::text_extension); }

host::Module Subject::module() const {
  return is_library() ? host::Module(entry_of(*this)) : host::Module(host::absolute_path(file));
}

Context Subject::open() const {
  PluginOptions options{.files = plugins, .folders = {installed_plugins()}, .search = false};
  std::erase_if(options.files, [&](const std::string& other) {
    return host::real_path(other) == host::real_path(file);
  });
  if (is_library()) {
    options.linked.push_back(entry_of(*this));
  } else {
    options.files.push_back(file);
  }
  // Several threads even on one core. What a format cannot hold is no fault of its plugin.
  return {.plugins = Plugins(options), .threads = 4, .allowed_losses = {"attributes"}};
}

}  // namespace zt::kit
