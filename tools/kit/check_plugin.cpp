// The parent's side of `plugins check`: it runs each step in a child, and judges how that ended.
#include <dlfcn.h>
#include <sys/wait.h>

#include <array>
#include <cstring>
#include <deque>
#include <filesystem>
#include <sstream>
#include <utility>

#include "kit/child.hpp"
#include "kit/kit.hpp"
#include "kit/protocol.hpp"
#include "zt/error.hpp"

namespace zt::kit {
namespace {

namespace fs = std::filesystem;

class Scratch {
 public:
  // In `parent`, or in the temporary folder if that is empty.
  explicit Scratch(const std::string& parent) {
    std::error_code error;
    const fs::path folder = parent.empty() ? fs::temp_directory_path(error) : fs::path(parent);
    if (!parent.empty()) {
      fs::create_directories(folder, error);
    }
    path_ = folder / "ztconvert-check-XXXXXX";
    if (error || ::mkdtemp(path_.data()) == nullptr) {
      throw Error(ErrorKind::Io, parent.empty()
                                     ? "cannot make a scratch folder; set TMPDIR to a writable one"
                                     : "cannot make a folder in it")
          .in_file(parent);
    }
  }
  ~Scratch() {
    if (std::error_code ignored; !kept_) {
      fs::remove_all(path_, ignored);
    }
  }
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;

  const std::string& path() const { return path_; }
  void keep() { kept_ = true; }

 private:
  std::string path_;
  bool kept_ = false;
};

// The tool lies beside the library's file, which one of the library's own strings leads to.
std::string tool_path() {
  Dl_info library{};
  ::dladdr(zt::to_string(ErrorKind::Plugin).data(), &library);
  std::error_code ignored;
  return fs::canonical(library.dli_fname, ignored).parent_path() / "ztconvert/plugin-tool";
}

bool is_url(const std::string& sample) { return sample.find("://") != std::string::npos; }

void require_exists(const std::string& path) {
  if (std::error_code ignored; !fs::exists(path, ignored)) {
    throw Error(ErrorKind::NotFound, "there is no such file").in_file(path);
  }
}

// Empty if the child ended as it should.
std::string mishap(const ChildResult& child, bool done, std::chrono::seconds patience) {
  std::string cause;
  if (child.hung) {
    cause = "it hung: there was no answer in " + std::to_string(patience.count()) + " s";
  } else if (WIFSIGNALED(child.status)) {
    cause = std::string("it crashed: ") + ::strsignal(WTERMSIG(child.status));
  } else if (!done || WEXITSTATUS(child.status) != 0) {
    cause = "it ended the process, with status " + std::to_string(WEXITSTATUS(child.status));
  }
  const std::string printed = child.printed.substr(0, child.printed.find_last_not_of('\n') + 1);
  return cause.empty() || printed.empty() ? cause : cause + "; it printed: " + printed;
}

class Checker {
 public:
  Checker(const std::string& file, const CheckOptions& options) : file_(file), options_(options) {}

  std::vector<CheckResult> run() && {
    bool hung = false;
    for (; !steps_.empty(); steps_.pop_front()) {
      if (hung) {
        results_.push_back({steps_.front(), Outcome::Skipped, "an earlier step hung"});
      } else {
        hung = run_step(steps_.front());
      }
      if (steps_.size() == 1 && steps_.front() == first_step && any_step_) {
        throw Error(
            ErrorKind::InvalidInput,
            "none of its formats, profiles or other offers has '" + options_.only + "' in its name",
            "Usage")
            .in_file(file_);
      }
    }
    return std::move(results_);
  }

 private:
  std::vector<std::string> command(const std::string& step, const Scratch& scratch) const {
    std::vector<std::string> words = {tool_path(), "check", step, file_, scratch.path()};
    for (const std::string& sample : options_.samples) {
      words.insert(words.end(), {is_url(sample) ? "--url" : "--sample", sample});
    }
    for (const std::string& plugin : options_.plugins) {
      words.insert(words.end(), {"--plugin", plugin});
    }
    for (const std::string& option : options_.store_options) {
      words.insert(words.end(), {"--option", option});
    }
    if (!options_.keep.empty()) {
      words.insert(words.end(), {"--keep", options_.keep});
    }
    return words;
  }

  // Says whether the step hung.
  bool run_step(const std::string& step) {
    Scratch scratch(options_.keep);
    const ChildResult child = run_child(command(step, scratch), options_.patience);
    std::string check = step;
    std::string input;
    const auto conclude = [&](Outcome outcome, std::string detail) {
      if (outcome == Outcome::Failed) {
        detail += input.empty() ? "" : " [input: " + input + "]";
      }
      if (outcome == Outcome::Failed && !options_.keep.empty()) {
        scratch.keep();
        detail += detail.find(scratch.path()) == std::string::npos
                      ? " [files: " + scratch.path() + "]"
                      : "";
      }
      input.clear();
      results_.push_back({std::exchange(check, step), outcome, std::move(detail)});
    };
    bool done = false;
    std::istringstream lines(child.report);
    for (std::string line; std::getline(lines, line) && !line.empty();) {
      std::string text = line.substr(1);
      switch (static_cast<Tag>(line.front())) {
        case Tag::Begin:
          check = std::move(text);
          break;
        case Tag::Input:
          input = std::move(text);
          break;
        case Tag::Passed:
          conclude(Outcome::Passed, std::move(text));
          break;
        case Tag::Failed:
          conclude(Outcome::Failed, std::move(text));
          break;
        case Tag::Skipped:
          conclude(Outcome::Skipped, std::move(text));
          break;
        case Tag::Step:
          any_step_ = true;
          if (text.find(options_.only) != std::string::npos) {
            steps_.push_back(std::move(text));
          }
          break;
        case Tag::Done:
          done = true;
          break;
      }
    }
    if (std::string cause = mishap(child, done, options_.patience); !cause.empty()) {
      conclude(Outcome::Failed, std::move(cause));
    }
    return child.hung;
  }

  const std::string& file_;
  const CheckOptions& options_;
  std::deque<std::string> steps_{std::string(first_step)};
  std::vector<CheckResult> results_;
  bool any_step_ = false;
};

}  // namespace

const char* to_string(Outcome outcome) {
  constexpr std::array names = {"passed", "failed", "skipped"};
  return names.at(static_cast<std::size_t>(outcome));
}

std::vector<CheckResult> check_plugin(const std::string& file, const CheckOptions& options) {
  require_exists(file);
  if (file.ends_with(".architecture")) {
    throw Error(ErrorKind::Unsupported,
                "a family is checked when it is loaded, and tested by converting a model of it")
        .in_file(file)
        .with_remedy("plugin", file);
  }
  for (const std::string& sample : options.samples) {
    if (!is_url(sample)) {
      require_exists(sample);
    }
  }
  return Checker(file, options).run();
}

}  // namespace zt::kit
