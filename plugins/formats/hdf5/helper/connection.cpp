#include "hdf5/helper/connection.hpp"

#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdlib>

namespace zt::hdf5::helper {
namespace {

std::size_t transferred(ssize_t result) {
  if (result == 0 || (result < 0 && errno != EINTR)) {
    std::_Exit(EXIT_FAILURE);
  }
  return static_cast<std::size_t>(std::max<ssize_t>(result, 0));
}

void receive(sdk::MutableBytes out) {
  while (!out.empty()) {
    out = out.subspan(transferred(::recv(STDIN_FILENO, out.data(), out.size(), 0)));
  }
}

void send(std::string_view bytes) {
  while (!bytes.empty()) {
    bytes.remove_prefix(transferred(::send(STDIN_FILENO, bytes.data(), bytes.size(), 0)));
  }
}

template <class Plain>
std::string_view text_of(const Plain& value) {
  return sdk::as_text(std::as_bytes(std::span(&value, 1)));
}

}  // namespace

Message receive_message() {
  MessageHeader header{};
  receive(std::as_writable_bytes(std::span(&header, 1)));
  Message message{header.kind, std::string(header.length, '\0')};
  receive(std::as_writable_bytes(std::span(message.body)));
  return message;
}

void send_message(MessageKind kind, std::string_view body) {
  // A short message goes in one piece, which wakes the plugin once.
  const std::string_view start = body.substr(0, 32U << 10);
  send(sdk::concat(text_of(MessageHeader{kind, body.size()}), start));
  send(body.substr(start.size()));
}

void read_from_host(std::uint64_t offset, sdk::MutableBytes out) {
  while (!out.empty()) {
    const ReadFile range{offset, std::min<std::uint64_t>(out.size(), ReadFile::longest)};
    send_message(MessageKind::ReadFile, text_of(range));
    receive(out.first(range.length));
    offset += range.length;
    out = out.subspan(range.length);
  }
}

}  // namespace zt::hdf5::helper
