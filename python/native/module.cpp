// ztconvert._native. It runs the command's own code, so keywords and flags cannot drift apart.
#include <algorithm>

#include "commands/commands.hpp"
#include "reading.hpp"
#include "values.hpp"
#include "writing.hpp"

namespace zt::python {
namespace {

constexpr std::pair<std::string_view, cli::Status (*)(const cli::Request&)> commands[] = {
    {"convert", cli::run_convert},
    {"verify", cli::run_verify},
    {"diff", cli::run_diff},
    {"id", cli::run_id}};

nb::object run(const nb::list& words, const nb::list& plugin_folders, nb::object progress) {
  Call call(words, plugin_folders, std::move(progress));
  const cli::Request& request = call.request();
  const auto* command = std::ranges::find_if(
      commands, [&](const auto& entry) { return entry.first == request.arguments.command->name; });
  call.run([&] { command->second(request); });
  return to_python(call.result());
}

// {flag: (what its value is called, whether it repeats)}
nb::dict flags_of(const nb::str& command) {
  const nb::dict flags;
  for (const cli::FlagSyntax& flag : cli::all_flags()) {
    if (cli::find_command(command.c_str())->takes(flag)) {
      flags[to_str(flag.name)] = nb::make_tuple(to_str(flag.value), flag.repeats);
    }
  }
  return flags;
}

// Reads the folder of the installed plugins, which the library does once for the process, and loads
// that of the usual format by opening a checkpoint without tensors.
void preload(const nb::str& install_folder) {
  constexpr std::string_view empty("\2\0\0\0\0\0\0\0{}", 10);
  const Context context{.plugins =
                            Plugins({.folders = {to_text(install_folder)}, .search = false})};
  Source::open(Store::from_memory(std::as_bytes(std::span(empty))), {.format = "safetensors"},
               context);
}

void raise_error(const std::exception_ptr& thrown, void* /*payload*/) {
  try {
    std::rethrow_exception(thrown);
  } catch (const Error& error) {
    nb::list remedies;
    for (const Remedy& remedy : error.remedies()) {
      remedies.append(nb::make_tuple(to_str(remedy.option), to_str(remedy.value)));
    }
    const nb::object raised =
        nb::module_::import_("ztconvert._errors")
            .attr("make_error")(to_str(to_string(error.kind())),
                                to_str(printable(error.description())), to_str(error.rule()),
                                to_str(error.path()), to_str(error.tensor()), remedies);
    PyErr_SetObject(raised.type().ptr(), raised.ptr());
  }
}

}  // namespace
}  // namespace zt::python

NB_MODULE(_native, module) {
  using namespace zt::python;
  nb::register_exception_translator(raise_error);
  // Sources that are still open when Python ends are no leak.
  nb::set_leak_warnings(false);
  module.attr("version") = ZT_VERSION;
  module.def("flags_of", flags_of);
  module.def("preload", preload);
  module.def("run", run, nb::arg(), nb::arg(), nb::arg().none());
  bind_reading(module);
  bind_writing(module);
}
