// The host's table of services, and what stands behind the handles that it takes.
#pragma once

#include "bridge/marshal.hpp"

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
  std::function<std::shared_ptr<const zt::Store>(std::string_view url, std::string_view access)>
      open_url{};
  std::function<std::shared_ptr<const zt::Folder>()> parent{};  // of an input's folder
  zt::InputFiles* inputs = nullptr;                             // gets each file that is opened
  std::function<void()> before_commit{};  // may refuse a put on the condition of a version
};

namespace zt::bridge {

const zt_host* host_services();

// Its parts, each defined beside the handle that it works on.
extern const zt_error_api error_api;
extern const zt_value_api value_api;
extern const zt_job_api job_api;
extern const zt_file_api file_api;
extern const zt_catalog_api catalog_api;
extern const zt_output_api output_api;
extern const zt_source_api source_api;
extern const zt_edit_api edit_api;

}  // namespace zt::bridge
