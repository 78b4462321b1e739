// The host's table of services, and what stands behind the handles that it takes.
#pragma once

#include "bridge/marshal.hpp"
#include "store/folder.hpp"

struct zt_job {
  zt::Context context;
  zt_value options;
  bool on_models = false;  // it is a zt::ModelJob
};

struct zt_folder {
  std::shared_ptr<const zt::Folder> folder;
  const zt_job* job = nullptr;
  bool writable = false;
  // Opens a URL that the user allowed; empty where a checkpoint can name none.
  std::function<std::shared_ptr<const zt::Store>(std::string_view)> open_url{};
  zt::InputFiles* inputs = nullptr;       // gets each file that is opened
  std::function<void()> before_commit{};  // may refuse a put on the condition of a version
};

// The calls of zt_catalog_api.
struct zt_catalog {
  virtual ~zt_catalog() = default;
  virtual void describe(const zt_checkpoint& checkpoint) = 0;
  virtual void add_tensor(const zt_tensor* tensor) = 0;
  virtual void add_loss(zt::Loss loss) = 0;
};

// The calls of zt_output_api.
struct zt_output {
  using TakePiece = std::function<void(std::size_t item, std::uint64_t offset, zt::ByteSpan)>;

  virtual ~zt_output() = default;
  virtual std::size_t add_file(std::string_view name, std::uint64_t length) = 0;
  virtual void place_bytes(std::size_t file, std::uint64_t offset, std::string_view bytes) = 0;
  virtual void place_part(std::size_t file, std::uint64_t offset, std::size_t tensor,
                          std::size_t part) = 0;
  virtual void lose(zt::Loss loss) = 0;
  virtual void stream(std::span<const zt_stream_item> items, bool in_order,
                      const TakePiece& take) = 0;
  virtual void append(std::size_t file, zt::ByteSpan bytes) = 0;
};

namespace zt::bridge {

const zt_host* host_services();

// Its larger parts, each defined in the file of its name.
extern const zt_error_api error_api;
extern const zt_value_api value_api;
extern const zt_job_api job_api;
extern const zt_file_api file_api;
// These two are in transform/.
extern const zt_source_api source_api;
extern const zt_edit_api edit_api;

}  // namespace zt::bridge
