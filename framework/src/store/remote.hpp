// URLs, through the store plugins.
#pragma once

#include "bridge/services.hpp"

namespace zt {

// For work on `path` that the host cannot do ahead of its threads. If that is a URL they mostly
// wait, so there are more of them, unless the user chose a number.
Context with_threads_for(std::string_view path, Context context);

// What comes before the last segment of a URL.
class RemoteFolder final : public Folder, public std::enable_shared_from_this<RemoteFolder> {
 public:
  // `url` has the scheme of the store.
  RemoteFolder(const Context& context, const zt_store& slots, Value options, std::string_view url);
  // The one that opened `file`, or null.
  static std::shared_ptr<const Folder> of(const Store& file);

  const zt_store& slots() const { return slots_; }
  const zt_job& job() const { return job_; }
  // The last segment, decoded.
  const std::string& named() const { return named_; }
  // For the store, with the user and the query.
  std::string url_of(std::string_view name) const;

  std::string path_of(std::string_view name) const override;
  std::shared_ptr<const Store> open(std::string_view name) const override;
  std::optional<std::string> pin(std::string_view name) const override;
  std::vector<std::string> list(std::string_view name) const override;
  Value list_details(std::string_view name) const override;
  bool is_folder(std::string_view name) const override;
  zt_put_result put(std::string_view name, ByteSpan bytes, zt_put_condition condition,
                    std::string_view version) const override;
  void remove(std::string_view name) const override;
  std::unique_ptr<Staging> stage(const StagingOptions& options) const override;

 private:
  // Null if the store lacks the slot.
  Value ask(decltype(zt_store::list) slot, std::string_view name) const;
  void require(bool has_slot, std::string_view refusal = "is for reading only") const;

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

}  // namespace zt
