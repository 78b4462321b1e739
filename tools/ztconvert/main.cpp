// The ztconvert command: parse, call the library, print.
#include <malloc.h>

#include <fcntl.h>
#include <unistd.h>
#include <algorithm>
#include <new>

#include "commands/commands.hpp"
#include "help.hpp"
#include "signals.hpp"
#include "terminal.hpp"

namespace zt::cli {
namespace {

constexpr std::pair<std::string_view, Status (*)(const Request&)> handlers[] = {
    {"convert", run_convert}, {"ls", run_ls},           {"info", run_info},   {"cat", run_cat},
    {"verify", run_verify},   {"id", run_id},           {"diff", run_diff},   {"log", run_log},
    {"experts", run_experts}, {"plugins", run_plugins}, {"stats", run_stats}, {"tag", run_tag},
    {"prune", run_prune},
};

void answer(const Arguments& arguments, Console& console, const char* field,
            const std::string& json_text, const std::string& text) {
  if (arguments.has("--json")) {
    console.print_json(Value::map({{field, json_text}}));
  } else {
    console.print(text);
  }
}

Status run(const Arguments& arguments, Terminal& console) {
  if (arguments.has("--help")) {
    const std::string help =
        arguments.command_named ? command_help(*arguments.command) : general_help();
    answer(arguments, console, "help", help, help);
    return Status::Success;
  }
  if (arguments.has("--version")) {
    answer(arguments, console, "version", ZT_VERSION, "ztconvert " ZT_VERSION "\n");
    return Status::Success;
  }
  console.set_quiet(arguments.has("--quiet"));
  const auto* handler = std::ranges::find_if(
      handlers, [&](const auto& entry) { return entry.first == arguments.command->name; });
  return handler->second(Request(arguments, console));
}

// A call that cannot be parsed still gets its error as JSON.
bool asks_for_json(const std::vector<std::string>& words) {
  const auto end = std::ranges::find(words, "--");
  return std::find(words.begin(), end, "--json") != end;
}

bool names_only_our_plugins(const Arguments& arguments) {
  return std::ranges::all_of(arguments.flags, [](const Flag& flag) {
    const FlagSyntax& syntax = *flag.syntax;
    const std::string word = fmt::format(" {} ", flag.value.substr(0, flag.value.find(',')));
    const bool names_one =
        syntax.value == "FORMAT" || syntax.name == "--apply" || syntax.name == "--for";
    return !names_one || fmt::format(" {} ", syntax.words).find(word) != std::string::npos;
  });
}

// If one of our own plugins is missing, the fault is the installation's.
Status status_of(const Error& error, const Arguments& arguments) {
  const bool missing = error.kind() == ErrorKind::Unsupported && names_only_our_plugins(arguments);
  return error.rule() == usage_rule && !missing ? Status::Usage : Status::Failure;
}

// glibc hands buffers of a few hundred KiB back to the kernel, and each new one faults in afresh.
void reuse_freed_memory() {
#ifdef M_MMAP_THRESHOLD
  mallopt(M_MMAP_THRESHOLD, 4 << 20);
  mallopt(M_TRIM_THRESHOLD, 8 << 20);
  // Its lists of small free blocks scatter a large catalog, and are slow to merge.
  mallopt(M_MXFAST, 0);
#endif
}

// Else a file would get a closed stream's number, and what is printed. They stay unusable.
void occupy_closed_streams() {
  for (const int stream : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
    if (fcntl(stream, F_GETFD) < 0) {
      open("/dev/null", stream == STDIN_FILENO ? O_WRONLY : O_RDONLY);
    }
  }
}

Status run_and_report(const std::vector<std::string>& words) {
  Terminal console;
  Arguments arguments;
  const auto report = [&](const Error& error) {
    console.report(error, asks_for_json(words));
    return status_of(error, arguments);
  };
  try {
    arguments = parse_arguments(words);
    return run(arguments, console);
  } catch (const Error& error) {
    return report(error);
  } catch (const std::bad_alloc&) {
    return report({ErrorKind::LimitExceeded, "out of memory; fewer --threads need less"});
  } catch (const std::exception& error) {
    return report({ErrorKind::Io, error.what()});
  }
}

}  // namespace
}  // namespace zt::cli

int main(int argc, char** argv) {
  zt::cli::occupy_closed_streams();
  zt::cli::reuse_freed_memory();
  zt::cli::handle_signals();
  return static_cast<int>(zt::cli::run_and_report({argv + std::min(argc, 1), argv + argc}));
}
