#include "command/process.hpp"

#include <fcntl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>

#include "base/value.hpp"
#include "zt/convert.hpp"

namespace zt::testing {

Value Outcome::json() const { return parse_json(out, Limits()); }

Process::Process(const Scratch& folder, Words arguments, const Launch& launch) {
  const auto capture = [this](const char* name, int instead) {
    const std::string path = captured_.write(name, "");
    return instead >= 0 ? instead : open(path.c_str(), O_WRONLY | O_CLOEXEC);
  };
  const int out = capture("out", launch.out);
  const int err = capture("err", launch.err);
  const std::string directory = folder.path();
  arguments.insert(arguments.begin(), launch.program);
  std::vector<char*> argv(arguments.size() + 1);
  for (std::size_t i = 0; i < arguments.size(); ++i) {
    argv[i] = arguments[i].data();
  }

  id_ = fork();
  if (id_ == 0) {
    const auto restrict = [](auto resource, std::uint64_t most) {
      if (const rlimit limit{most, most}; most != 0) {
        setrlimit(resource, &limit);
      }
    };
    restrict(RLIMIT_FSIZE, launch.file_size_limit);
    restrict(RLIMIT_NOFILE, launch.open_files_limit);
    dup2(out, STDOUT_FILENO);
    dup2(err, STDERR_FILENO);
    if (chdir(directory.c_str()) == 0) {
      execvp(argv[0], argv.data());
    }
    _exit(127);
  }
  close(out);
  close(err);
  REQUIRE(id_ > 0);
}

void Process::signal(int number) const { REQUIRE(kill(id_, number) == 0); }

Outcome Process::wait() const {
  int status = 0;
  REQUIRE(waitpid(id_, &status, 0) == id_);
  return {WIFEXITED(status) ? WEXITSTATUS(status) : -WTERMSIG(status), captured_.read("out"),
          captured_.read("err")};
}

Outcome succeed(const Scratch& folder, const Words& arguments) {
  Outcome outcome = run(folder, arguments);
  REQUIRE_MESSAGE(outcome.status == 0, outcome.err);
  return outcome;
}

std::string drain(int descriptor) {
  std::string text;
  char block[4096];
  for (ssize_t count = 0; (count = read(descriptor, block, sizeof block)) > 0;) {
    text.append(block, static_cast<std::size_t>(count));
  }
  close(descriptor);
  return text;
}

std::string save(const Scratch& folder, const std::string& name, const Catalog& catalog) {
  convert(Source(catalog), folder.path(name), {.sync = false});
  return name;
}

}  // namespace zt::testing
