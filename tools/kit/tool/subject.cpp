#include "kit/tool/subject.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include <filesystem>

#include "base/fail.hpp"
#include "bridge/services.hpp"
#include "host/loader.hpp"
#include "host/module.hpp"
#include "host/search.hpp"

namespace zt::kit {
namespace {

constexpr std::size_t later_slots = 8 * sizeof(void*);
constexpr int garbage = 0xa5;

// A copy that lives as long as the process, and ends where readable memory does. While no table has
// grown, ours are those of version 1.
template <class Table>
const Table* resized(Table table, HostSize size) {
  const auto page = static_cast<std::size_t>(::sysconf(_SC_PAGESIZE));
  void* pages = ::mmap(nullptr, 2 * page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (pages == MAP_FAILED || ::mprotect(pages, page, PROT_READ | PROT_WRITE) != 0) {
    fail_system(errno, "map memory", "");
  }
  std::memset(pages, garbage, page);
  table.size = sizeof table + (size == HostSize::Larger ? later_slots : 0);
  return new (static_cast<std::byte*>(pages) + page - table.size) Table(table);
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
  if (is_library()) {
    options.linked.push_back(with_services(host::load_entry(host::absolute_path(file)), size));
  } else {
    options.files.push_back(file);
  }
  // Several threads even on one core. What a format cannot hold is no fault of its plugin.
  return {.plugins = Plugins(options), .threads = 4, .allowed_losses = {"attributes"}};
}

}  // namespace zt::kit
