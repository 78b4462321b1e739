// The local file that a Writer works on.
#pragma once

#include "store/staging.hpp"
#include "zt/store.hpp"

namespace zt {

// Destroying it before commit() leaves the path as it was.
class Draft {
 public:
  // A new file, which commit() publishes.
  static std::unique_ptr<Draft> create(std::string_view path, const StagingOptions& options);
  // An existing file, locked against other drafts, that may only grow.
  static std::unique_ptr<Draft> extend(std::string_view path, bool sync);

  virtual ~Draft() = default;
  virtual OutputFile& file() = 0;
  virtual void commit() = 0;

  // What has been written, at any time. It must not outlive the draft.
  std::shared_ptr<const Store> contents();
};

}  // namespace zt
