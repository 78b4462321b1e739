// The plugin that is being checked.
#pragma once

#include "host/module.hpp"
#include "zt/context.hpp"

namespace zt::kit {

// The tables of services that the plugin is given.
enum class HostSize : std::uint8_t {
  Smallest,  // those of release 1.0, which calls no transform, recipe or runtime
  Current,
  Larger,  // as from a later version: longer, with slots that the plugin cannot know
};

struct Subject {
  std::string file{};
  std::string scratch{};  // an empty folder
  std::vector<std::string> samples{};
  std::vector<std::string> plugins{};
  std::vector<std::string> urls{};  // for its stores
  Options options{};                // SCHEME.NAME
  bool keeps = false;  // `scratch` outlives a finding, so inputs are worth writing there
  // Each table ends just before a page that cannot be read. A process may use only one size.
  HostSize host_size = HostSize::Current;

  bool is_library() const;
  host::Module module() const;
  // A context with this plugin and those that are installed.
  Context open() const;
};

// Runs `body`, and says whether the plugin or the host was refused memory meanwhile.
bool fails_to_allocate(const std::function<void()>& body);

// While it lives, a zt_output_api.stream that may come in any order starts with its last item.
class ReversedStreams {
 public:
  ReversedStreams();
  ~ReversedStreams();
  ReversedStreams(const ReversedStreams&) = delete;
  ReversedStreams& operator=(const ReversedStreams&) = delete;
};

// While it lives, zt_job_api.check_limit counts its calls, and refuses the one of that number
// and any that repeats it.
class RefusedLimit {
 public:
  explicit RefusedLimit(unsigned number);
  ~RefusedLimit();
  RefusedLimit(const RefusedLimit&) = delete;
  RefusedLimit& operator=(const RefusedLimit&) = delete;

  // What that call was about; nothing if it was not made.
  std::optional<std::string> refused() const;
  // The result of one call.
  zt_error* answer(std::string_view what, std::uint64_t amount);

 private:
  mutable std::mutex mutex_;
  unsigned left_;
  std::optional<std::string> refused_;
  std::uint64_t amount_ = 0;
};

}  // namespace zt::kit
