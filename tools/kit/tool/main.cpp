// plugin-tool summarize LIBRARY    writes LIBRARY.json, so that hosts load the plugin on demand
// plugin-tool check ...            see kit/protocol.hpp
#include <sys/prctl.h>
#include <sys/resource.h>

#include <csignal>
#include <cstdio>
#include <fstream>

#include "host/module.hpp"
#include "host/search.hpp"
#include "kit/tool/report.hpp"
#include "kit/tool/steps.hpp"

namespace zt::kit {
namespace {

void summarize(const std::string& library) {
  const std::string text =
      in_file(library, [&] { return host::make_summary_file(host::absolute_path(library)); });
  // A host that sees the file half written ignores it.
  const std::string path = library + std::string(host::summary_extension);
  if (!(std::ofstream(path) << text << std::flush)) {
    fail_system(errno, "write", path);
  }
}

Subject parse_subject(std::span<const std::string> words) {
  Subject subject{.file = words[0], .scratch = words[1]};
  for (std::size_t i = 2; i + 1 < words.size(); i += 2) {
    (words[i] == "--sample" ? subject.samples : subject.plugins).push_back(words[i + 1]);
  }
  return subject;
}

void run_step(const std::string& step, const Subject& subject) {
  // A plugin that hangs must not outlive the command, and one that crashes leaves no core file.
  ::prctl(PR_SET_PDEATHSIG, SIGKILL);
  const rlimit none{};
  ::setrlimit(RLIMIT_CORE, &none);

  if (step == first_step) {
    check_loading(subject);
  } else if (step == larger_host_step) {
    check_larger_host(subject);
  } else if (step.starts_with(format_step)) {
    check_format(subject, step.substr(format_step.size()));
  } else if (step.starts_with(profile_step)) {
    check_profile(subject, step.substr(profile_step.size()));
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
