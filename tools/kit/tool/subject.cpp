#include "kit/tool/subject.hpp"

#include <filesystem>

#include <deque>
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

  // A plugin may use it until the process ends.
  static auto* const tables = std::make_unique<std::deque<Fenced>>().release();
  void* bytes = tables->emplace_back(table.size, garbage).bytes().data();
  return static_cast<const Table*>(std::memcpy(bytes, &table, std::min(table.size, sizeof table)));
}

// A slot takes no state.
std::atomic<RefusedLimit*> refusing = nullptr;

zt_error* check_limit(const zt_job* job, zt_limit limit, std::uint64_t amount, zt_str what) {
  RefusedLimit* const trial = refusing;
  return trial != nullptr ? trial->answer(bridge::view(what), amount)
                          : bridge::job_api.check_limit(job, limit, amount, what);
}

std::atomic<bool> lacked_memory = false;

// The host goes on to other system calls after a plugin's error, so `errno` is seen here.
zt_error* make_error(const zt_error_info* info) {
  if (errno == ENOMEM) {
    lacked_memory = true;
  }
  return bridge::error_api.make(info);
}

std::atomic<bool> reversing = false;

zt_error* stream(zt_output* output, const zt_stream_item* const* items, std::size_t count,
                 bool in_order, zt_piece_callback take, void* self) {
  if (in_order || !reversing) {
    return bridge::output_api.stream(output, items, count, in_order, take, self);
  }
  std::vector reversed(items, items + count);
  std::ranges::reverse(reversed);
  auto renumber = [&](std::size_t item, std::uint64_t offset, zt_str bytes) {
    return take(self, count - 1 - item, offset, bytes);
  };
  const auto call = [](void* function, std::size_t item, std::uint64_t offset, zt_str bytes) {
    return (*static_cast<decltype(renumber)*>(function))(item, offset, bytes);
  };
  return bridge::output_api.stream(output, reversed.data(), count, false, call, &renumber);
}

// A sink of the plugin, which gets a model without the fields that release 1.0 lacks.
template <auto Step>
zt_error* with_first_model(void* self, const zt_job* job, const zt_model* model,
                           const zt_target* target) {
  const zt_sink sink = bridge::read_struct(static_cast<const zt_sink*>(self));
  return (sink.*Step)(
      sink.self, job, resized(*model, HostSize::Smallest, offsetof(zt_model, source)),
      resized(*target, HostSize::Smallest, offsetof(zt_target, folder) + sizeof(void*)));
}

const zt_plugin* as_first_release(zt_plugin plugin) {
  static const std::vector<const zt_sink*> sinks = [&] {
    std::vector<const zt_sink*> wrapped;
    for (const zt_sink* theirs : bridge::list_of(plugin.sinks)) {
      zt_sink sink = bridge::read_struct(theirs);
      sink.self = const_cast<zt_sink*>(theirs);
      sink.plan = with_first_model<&zt_sink::plan>;
      sink.write = sink.write != nullptr ? with_first_model<&zt_sink::write> : nullptr;
      wrapped.push_back(resized(sink, HostSize::Smallest, offsetof(zt_sink, parse_name)));
    }
    wrapped.push_back(nullptr);
    return wrapped;
  }();
  plugin.sinks = sinks.data();
  return resized(plugin, HostSize::Smallest, offsetof(zt_plugin, transforms));
}

const zt_host* resized_services(HostSize size) {
  zt_host host = *bridge::host_services();
  zt_error_api error = *host.error;
  error.make = make_error;
  host.error = resized(error, size);
  host.value = resized(*host.value, size);
  zt_job_api job = *host.job;
  job.check_limit = check_limit;
  host.job = resized(job, size, offsetof(zt_job_api, find_profile) + sizeof(void*));
  host.file = resized(*host.file, size, offsetof(zt_file_api, remove) + sizeof(void*));
  host.catalog = resized(*host.catalog, size, offsetof(zt_catalog_api, add_loss) + sizeof(void*));
  zt_output_api output = *host.output;
  output.stream = stream;
  host.output = resized(output, size, offsetof(zt_output_api, append) + sizeof(void*));
  host.source = resized(*host.source, size);
  host.edit = resized(*host.edit, size);
  return resized(host, size, offsetof(zt_host, source));
}

// An entry function takes no state, so the first call's is kept.
zt_plugin_entry_function entry_of(const Subject& subject) {
  static const auto theirs = host::load_entry(absolute_path(subject.file));
  static const HostSize size = subject.host_size;
  static const zt_host* const services = resized_services(size);
  return [](const zt_host*) {
    const zt_plugin* plugin = theirs(services);
    return plugin != nullptr && size == HostSize::Smallest
               ? as_first_release(bridge::read_struct(plugin))
               : plugin;
  };
}

// This program lies in the library's folder, beside plugins/.
std::string installed_plugins() {
  return std::filesystem::read_symlink("/proc/self/exe").parent_path() / "plugins";
}

}  // namespace

bool Subject::is_library() const { return !file.ends_with(host::text_extension); }

host::Module Subject::module() const {
  return is_library() ? host::Module(entry_of(*this)) : host::Module(absolute_path(file));
}

Context Subject::open() const {
  PluginOptions chosen{.files = plugins, .folders = {installed_plugins()}, .search = false};
  std::erase_if(chosen.files, [&](const std::string& other) {
    return local_file_id(other) == local_file_id(file);
  });
  if (is_library()) {
    chosen.linked.push_back(entry_of(*this));
  } else {
    chosen.files.push_back(file);
  }
  try {
    // Several threads even on one core. What a format cannot hold is no fault of its plugin.
    return {.plugins = Plugins(chosen), .threads = 4, .allowed_losses = {"attributes"}};
  } catch (const Error& error) {
    // To the host the plugin is a function of this program, which has no file.
    throw error.path().starts_with('(') ? Error(error.kind(), error.cause()).in_file(file) : error;
  }
}

bool fails_to_allocate(const std::function<void()>& body) {
  errno = 0;
  lacked_memory = false;
  body();
  return lacked_memory || errno == ENOMEM;
}

ReversedStreams::ReversedStreams() { reversing = true; }
ReversedStreams::~ReversedStreams() { reversing = false; }

RefusedLimit::RefusedLimit(unsigned number) : left_(number) { refusing = this; }
RefusedLimit::~RefusedLimit() { refusing = nullptr; }

std::optional<std::string> RefusedLimit::refused() const {
  const std::scoped_lock lock(mutex_);
  return refused_;
}

zt_error* RefusedLimit::answer(std::string_view what, std::uint64_t amount) {
  const std::scoped_lock lock(mutex_);
  return bridge::guard([&] {
    if (left_-- == 0 || (refused_ == what && amount_ == amount)) {
      refused_ = what;
      amount_ = amount;
      fail(ErrorKind::LimitExceeded, "{} is past a limit", what);
    }
  });
}

}  // namespace zt::kit
