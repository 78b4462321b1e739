#include "s3/credential_process.hpp"

#include <fcntl.h>
#include <poll.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstring>
#include <system_error>

#include "common/web/fork.hpp"
#include "s3/profile.hpp"

namespace zt::s3 {
namespace {

constexpr std::size_t longest_output = 1U << 20;
constexpr int poll_milliseconds = 20;
// Keys are renewed at most this many seconds before they expire.
constexpr std::time_t longest_margin = 300;
constexpr std::time_t never = std::numeric_limits<std::time_t>::max();

// Neither the command's arguments nor its output are shown, since they may hold secrets.
template <class... Pieces>
[[noreturn]] void fail(const Pieces&... pieces) {
  sdk::fail(ZT_ERROR_IO, "the AWS profile's credential_process ", pieces...);
}

// It shares the terminal, for its prompts and complaints. If it is abandoned, it is killed.
class Child {
 public:
  explicit Child(std::vector<std::string> words) {
    std::vector<char*> arguments(words.size() + 1);
    std::ranges::transform(words, arguments.begin(), [](std::string& word) { return word.data(); });
    std::array<int, 2> ends{};
    if (pipe2(ends.data(), O_CLOEXEC) != 0) {
      fail("cannot be started: ", std::generic_category().message(errno));
    }
    posix_spawn_file_actions_t actions{};
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, ends[1], STDOUT_FILENO);
    const int code = posix_spawnp(&id_, arguments[0], &actions, nullptr, arguments.data(), environ);
    posix_spawn_file_actions_destroy(&actions);
    close(ends[1]);
    output_ = ends[0];
    if (code != 0) {
      close(output_);
      fail("cannot start '", words[0], "': ", std::generic_category().message(code));
    }
  }
  Child(const Child&) = delete;
  Child& operator=(const Child&) = delete;
  ~Child() {
    close(output_);
    if (id_ != 0) {
      kill(id_, SIGKILL);
      waitpid(id_, nullptr, 0);
    }
  }

  // All that it printed, once it has succeeded. Something that it started may keep the pipe open.
  std::string finish(const std::function<void()>& check_cancelled) {
    std::string text;
    int status = 0;
    while (waitpid(id_, &status, WNOHANG) == 0) {
      check_cancelled();
      if (!read_more(text, poll_milliseconds)) {
        std::this_thread::sleep_for(std::chrono::milliseconds(1));
      }
    }
    id_ = 0;
    while (read_more(text, 0)) {
    }
    if (status != 0) {
      fail("failed with ", WIFEXITED(status) ? "exit status " : "signal ",
           WIFEXITED(status) ? WEXITSTATUS(status) : WTERMSIG(status));
    }
    return text;
  }

 private:
  bool read_more(std::string& text, int milliseconds) const {
    std::array<char, 4096> piece{};
    pollfd wanted{output_, POLLIN, 0};
    const ssize_t count =
        poll(&wanted, 1, milliseconds) > 0 ? read(output_, piece.data(), piece.size()) : 0;
    text.append(piece.data(), std::max<ssize_t>(count, 0));
    if (text.size() > longest_output) {
      fail("prints far more than keys");
    }
    return count > 0;
  }

  pid_t id_ = 0;
  int output_ = -1;
};

// RFC 3339, such as 2025-01-31T12:00:00.5+01:00. Without a zone it is UTC.
std::time_t parse_time(const std::string& text) {
  std::tm fields{};
  const char* rest = strptime(text.c_str(), "%Y-%m-%d", &fields);
  rest = rest != nullptr && *rest != 0 ? strptime(rest + 1, "%H:%M:%S", &fields) : nullptr;
  if (rest != nullptr) {
    rest += std::strspn(rest, ".0123456789z");
    rest = *rest != 0 ? strptime(rest, "%z", &fields) : rest;
  }
  if (rest == nullptr || *rest != 0) {
    fail("gives an Expiration that is no RFC 3339 time");
  }
  const long offset = fields.tm_gmtoff;
  return timegm(&fields) - offset;
}

struct Lease {
  Credentials keys;
  std::time_t renew_at = 0;
};

// Keys that have expired by our clock are used until a server agrees.
std::time_t time_to_renew(std::time_t expiry) {
  const std::time_t left = expiry - std::time(nullptr);
  return left <= 0 ? never : expiry - std::min(left / 4, longest_margin);
}

Lease parse_output(const sdk::Job& job, const std::string& output) {
  sdk::Value json;
  try {
    json = job.parse_json(output);
  } catch (const sdk::Error&) {
    fail("does not print JSON");
  }
  const auto text = [&](std::string_view key) {
    return json[key].is_text() ? std::string(json[key].as_text()) : "";
  };
  const Credentials keys{text("AccessKeyId"), text("SecretAccessKey"), text("SessionToken")};
  if (json["Version"] != sdk::Value::integer(1) || keys.key_id.empty() || keys.secret.empty()) {
    fail(R"(must print {"Version": 1, "AccessKeyId": ..., "SecretAccessKey": ...})");
  }
  const std::string expiry = text("Expiration");
  return {keys, expiry.empty() ? never : time_to_renew(parse_time(expiry))};
}

// Only under web::state_mutex().
Lease& lease_for(const std::string& command) {
  static std::map<std::string, Lease> by_command;
  return by_command[command];
}

}  // namespace

Credentials keys_from_process(const sdk::Job& job, const std::string& command, bool cancellable) {
  static web::RequestMutex running;
  const std::scoped_lock one_at_a_time(running);
  std::unique_lock lock(web::state_mutex());
  Lease& lease = lease_for(command);
  if (std::time(nullptr) >= lease.renew_at) {
    lock.unlock();
    const std::vector<std::string> words = split_words(command);
    if (words.empty()) {
      fail("has a quote that is not closed");
    }
    // Cleaning up after a cancellation needs keys too.
    const auto patience = common::after(common::Seconds(cancellable ? 0 : 10));
    const auto check_cancelled = [&] {
      if (common::Clock::now() >= patience) {
        job.check_cancelled();
      }
    };
    check_cancelled();
    Lease fresh = parse_output(job, Child(words).finish(check_cancelled));
    lock.lock();
    lease = std::move(fresh);
  }
  return lease.keys;
}

void discard_process_keys(const std::string& command, const Credentials& expired) {
  const std::scoped_lock lock(web::state_mutex());
  if (Lease& lease = lease_for(command); lease.keys == expired) {
    lease.renew_at = 0;
  }
}

}  // namespace zt::s3
