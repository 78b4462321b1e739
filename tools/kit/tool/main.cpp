// plugin-tool summarize LIBRARY    writes LIBRARY.json, so that hosts load the plugin on demand
// plugin-tool check ...            see kit/protocol.hpp
#include <sys/prctl.h>
#include <sys/resource.h>

#include <csignal>
#include <cstdio>
#include <fstream>

#include <algorithm>
#include <array>
#include "base/value.hpp"
#include "host/module.hpp"
#include "host/registry.hpp"
#include "kit/tool/report.hpp"
#include "kit/tool/steps.hpp"

namespace zt::kit {
namespace {

std::string make_summary_file(const std::string& path) {
  const std::string build = host::build_id(*Store::open(path));
  require_of_plugin(!build.empty(), "it has no build id; have the linker add one");
  const Value file = Value::map({{"for", host::summary_stamp(build)},
                                 {"plugin", host::summarize(host::enter(host::load_entry(path)))}});
  return write_json(file, {}, JsonTags::Exact) + "\n";
}

void summarize(const std::string& library) {
  const std::string text =
      in_file(library, [&] { return make_summary_file(absolute_path(library)); });
  // A host that sees the file half written ignores it.
  const std::string path = library + std::string(host::summary_extension);
  if (!(std::ofstream(path) << text << std::flush)) {
    fail_system(errno, "write", path);
  }
}

Subject parse_subject(std::span<const std::string> words) {
  Subject subject{.file = words[0], .scratch = words[1]};
  for (std::size_t i = 2; i + 1 < words.size(); i += 2) {
    const std::string& value = words[i + 1];
    if (words[i] == "--option") {
      subject.options.emplace_back(value.substr(0, value.find('=')),
                                   value.substr(value.find('=') + 1));
    } else if (words[i] == "--keep") {
      subject.keeps = true;
    } else if (words[i] == "--url") {
      subject.urls.push_back(value);
    } else {
      (words[i] == "--sample" ? subject.samples : subject.plugins).push_back(value);
    }
  }
  return subject;
}

struct NamedStep {
  std::string_view prefix;
  void (*run)(const Subject&, const std::string& name);
};

constexpr std::array<NamedStep, 6> named_steps = {{
    {format_step, check_format},
    {profile_step, check_profile},
    {store_step, check_store},
    {transform_step, check_transform},
    {recipe_step, check_recipe},
    {runtime_step, check_runtime},
}};

void run_step(const std::string& step, Subject subject) {
  // A plugin that hangs must not outlive the command, and one that crashes leaves no core file.
  ::prctl(PR_SET_PDEATHSIG, SIGKILL);
  const rlimit none{};
  ::setrlimit(RLIMIT_CORE, &none);

  const auto* named = std::ranges::find_if(
      named_steps, [&](const NamedStep& candidate) { return step.starts_with(candidate.prefix); });
  if (step == first_step) {
    check_loading(subject);
  } else if (step == smaller_host_step || step == larger_host_step) {
    subject.host_size = step == larger_host_step ? HostSize::Larger : HostSize::Smallest;
    check_other_host(subject, step);
  } else if (named != named_steps.end()) {
    named->run(subject, step.substr(named->prefix.size()));
  } else {
    fail(ErrorKind::InvalidInput, "there is no step '{}'", step);
  }
  report(Tag::Done);
}

int run(std::span<const std::string> words) {
  if (words.size() == 2 && words[0] == "summarize") {
    summarize(words[1]);
  } else if (words.size() >= 4 && words[0] == "check") {
    run_step(words[1], parse_subject(words.subspan(2)));
  } else {
    std::fputs("usage: plugin-tool summarize LIBRARY\n", stderr);
    return 2;
  }
  return 0;
}

}  // namespace
}  // namespace zt::kit

int main(int count, char** arguments) {
  try {
    return zt::kit::run(std::vector<std::string>(arguments + 1, arguments + count));
  } catch (const std::exception& error) {
    std::fprintf(stderr, "%s\n", zt::printable(error.what()).c_str());
    return 1;
  }
}
