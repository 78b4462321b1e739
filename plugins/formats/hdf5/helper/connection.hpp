// The socket to the plugin, which is standard input. The process exits once that is closed.
#pragma once

#include "hdf5/protocol.hpp"
#include "zt/sdk/host.hpp"

namespace zt::hdf5::helper {

struct Message {
  MessageKind kind;
  std::string body;
};

Message receive_message();
void send_message(MessageKind kind, std::string_view body);

// Has the plugin read from the input. If that fails, the plugin ends this process.
void read_from_host(std::uint64_t offset, sdk::MutableBytes out);

}  // namespace zt::hdf5::helper
