// URLs, through the store plugins.
#pragma once

#include "bridge/services.hpp"

namespace zt {

// `url` has the scheme of `store`.
ResolvedPath open_remote(const Context& context, const zt_store& store, Value options,
                         std::string_view url);

// For work on `path` that the host cannot do ahead of its threads. If that is a URL they mostly
// wait, so there are more of them, unless the user chose a number.
Context with_threads_for(std::string_view path, Context context);

inline constexpr std::string_view read_only = "is for reading only";

class RemoteRoot {
 public:
  RemoteRoot(const Context& context, const zt_store& slots, Value options, std::string_view url);

  const zt_store& slots() const { return slots_; }
  const zt_job& job() const { return job_; }
  // The last segment of the URL, decoded. The folder is what comes before it.
  const std::string& named() const { return named_; }

  // For the store, with the user and the query.
  std::string url_of(std::string_view name) const;
  // The same without them, and so fit to be recorded.
  std::string public_url_of(std::string_view name) const;
  std::string path_of(std::string_view name) const;

  // Unsupported unless the store has the slot.
  void require(bool has_slot, std::string_view refusal) const;
  void remove(std::string_view name) const;

 private:
  zt_store slots_;
  zt_job job_;
  std::string folder_;  // encoded, with its user
  std::string shown_;
  std::string named_;
  std::string named_segment_;  // as the user spelled it, since a signature may cover that
  std::string query_;
};

// A job whose calls the host can cancel too, when their results are no longer wanted.
struct InterruptibleJob : zt_job {
  explicit InterruptibleJob(const zt_job& model);

  std::atomic<bool> interrupted = false;
};

std::unique_ptr<Staging> stage_uploads(std::shared_ptr<const RemoteRoot> root,
                                       const StagingOptions& options);

}  // namespace zt
