// Puts questions about one file to libhdf5, which runs in the program hdf5-helper.
#pragma once

#include <functional>
#include <map>
#include <mutex>

#include "hdf5/child_process.hpp"
#include "hdf5/serialization.hpp"
#include "zt/sdk/file.hpp"

namespace zt::hdf5 {

// Any thread may call, and requests take turns. Any failure ends the helper, whose memory may be
// corrupt by then, and the next request starts another.
class HelperClient {
 public:
  HelperClient(const sdk::Job& job, sdk::File file);

  const sdk::File& file() const { return file_; }
  Address root() const { return root_; }

  // For metadata. The reply has the right form, and its values are still to be checked.
  template <class Request>
  typename Request::Reply call(const Request& request) {
    std::string reply;
    exchange(Request::kind, request.object, encode(request), [&](std::uint64_t length) {
      job_.check_limit(ZT_LIMIT_METADATA_BYTES, length, "the size of an object's metadata");
      reply.resize(length);
      return std::as_writable_bytes(std::span(reply));
    });
    return decode<typename Request::Reply>(reply);
  }

  // For a reply that must fill `out` exactly.
  template <class Request>
  void call(const Request& request, sdk::MutableBytes out) {
    exchange(Request::kind, request.object, encode(request), [&](std::uint64_t) { return out; });
  }

 private:
  // Gives the memory for a reply of that length.
  using ReplyBuffer = std::function<sdk::MutableBytes(std::uint64_t)>;

  void exchange(MessageKind kind, Address object, std::string_view body, const ReplyBuffer& buffer);
  Address start();
  void send_and_receive(MessageKind kind, std::string_view body, const ReplyBuffer& buffer);
  void serve_read();

  sdk::Job job_;
  sdk::File file_;
  Address root_ = 0;

  std::mutex mutex_;  // guards what follows
  std::optional<ChildProcess> helper_;
  // The objects that ended a helper, so that each waiting thread does not sit out the same hang.
  std::map<Address, ChildEnded> fatal_objects_;
  std::vector<std::byte> file_bytes_;
};

}  // namespace zt::hdf5
