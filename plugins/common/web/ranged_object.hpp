// Reads one version of a file through range requests.
#pragma once

#include "common/web/exchange.hpp"
#include "zt/sdk/store.hpp"

namespace zt::web {

// How requests reach one file.
class Route {
 public:
  virtual ~Route() = default;
  // Addresses the request and sends it, again after a passing fault. From any thread.
  virtual Response send(const Request& request) const = 0;
  // Throws the error for an answer that is no success.
  [[noreturn]] virtual void fail(const Response& response) const = 0;
  // As zt_file_info.access, once the file has been reached.
  virtual std::string access() const { return {}; }
};

// As zt_store.open.
std::unique_ptr<sdk::Object> open_ranged(std::unique_ptr<const Route> route,
                                         sdk::MutableBytes head);
// For a file that cannot change, and whose length is known. It takes no request.
std::unique_ptr<sdk::Object> open_immutable(std::unique_ptr<const Route> route,
                                            sdk::Object::Info info);

}  // namespace zt::web
