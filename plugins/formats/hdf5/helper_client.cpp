#include "hdf5/helper_client.hpp"

#include <dlfcn.h>
#include <sys/wait.h>

#include <csignal>
#include <filesystem>

namespace zt::hdf5 {
namespace {

constexpr std::string_view helper_name = "hdf5-helper";
constexpr std::uint64_t longest_failure = 4096;
constexpr int exit_of_dynamic_loader = 127;

template <class Plain>
sdk::MutableBytes bytes_of(Plain& value) {
  return std::as_writable_bytes(std::span(&value, 1));
}

// It is beside this plugin.
std::string helper_path() {
  Dl_info plugin{};
  ::dladdr(helper_name.data(), &plugin);
  return std::filesystem::weakly_canonical(plugin.dli_fname).replace_filename(helper_name);
}

[[noreturn]] void fail_ended(const ChildEnded& ended) {
  if (!ended.status) {
    sdk::fail(ZT_ERROR_MALFORMED, "libhdf5 crashed or hung on it: the file is damaged");
  }
  const int status = *ended.status;
  if (WIFEXITED(status) && WEXITSTATUS(status) == exit_of_dynamic_loader) {
    sdk::fail(ZT_ERROR_PLUGIN, helper_path(), " cannot load its libraries; install libhdf5");
  }
  const int signal = WIFSIGNALED(status) ? WTERMSIG(status) : 0;
  if (signal == SIGKILL || signal == SIGTERM) {
    sdk::fail(ZT_ERROR_IO, helper_name, " was killed while it read the file");
  }
  sdk::fail(ZT_ERROR_MALFORMED, "libhdf5 ", signal == SIGXCPU ? "hung" : "crashed",
            " on it: the file is damaged");
}

}  // namespace

HelperClient::HelperClient(const sdk::Job& job, sdk::File file)
    : job_(job), file_(std::move(file)) {
  try {
    root_ = start();
  } catch (const ChildEnded& ended) {
    fail_ended(ended);
  }
}

void HelperClient::exchange(MessageKind kind, Address object, std::string_view body,
                            const ReplyBuffer& buffer) {
  const std::scoped_lock lock(mutex_);
  job_.check_cancelled();
  if (const auto known = fatal_objects_.find(object); known != fatal_objects_.end()) {
    fail_ended(known->second);
  }
  try {
    if (!helper_ || !helper_->running()) {
      start();
    }
    send_and_receive(kind, body, buffer);
  } catch (const ChildEnded& ended) {
    fatal_objects_.emplace(object, ended);
    fail_ended(ended);
  } catch (...) {
    helper_.reset();
    throw;
  }
}

Address HelperClient::start() {
  helper_.emplace(job_, helper_path());
  Address root = 0;
  send_and_receive(OpenFile::kind,
                   encode(OpenFile{file_.length(), job_.limit(ZT_LIMIT_METADATA_BYTES)}),
                   [&](std::uint64_t) { return bytes_of(root); });
  return root;
}

void HelperClient::send_and_receive(MessageKind kind, std::string_view body,
                                    const ReplyBuffer& buffer) {
  MessageHeader header{kind, body.size()};
  helper_->send(sdk::as_bytes(sdk::concat(sdk::as_text(bytes_of(header)), body)));
  helper_->receive(bytes_of(header));
  while (header.kind == MessageKind::ReadFile && header.length == sizeof(ReadFile)) {
    serve_read();
    helper_->receive(bytes_of(header));
  }
  if (header.kind == MessageKind::Failure) {
    std::string cause(std::min(header.length, longest_failure), '\0');
    helper_->receive(std::as_writable_bytes(std::span(cause)));
    sdk::fail(ZT_ERROR_MALFORMED, cause);
  }
  if (header.kind == MessageKind::OutOfMemory) {
    sdk::fail(sdk::Remedy{"limit", "metadata_bytes=N"}, ZT_ERROR_MALFORMED,
              "libhdf5 ran out of memory on it: the file is damaged, or needs a higher limit");
  }
  if (header.kind != MessageKind::Reply) {
    fail_invalid_reply();
  }
  const sdk::MutableBytes reply = buffer(header.length);
  if (reply.size() != header.length) {
    fail_invalid_reply();
  }
  helper_->receive(reply);
}

void HelperClient::serve_read() {
  ReadFile range;
  helper_->receive(bytes_of(range));
  if (range.length > ReadFile::longest) {
    fail_invalid_reply();
  }
  file_bytes_.resize(std::max(file_bytes_.size(), range.length));
  const sdk::MutableBytes bytes = std::span(file_bytes_).first(range.length);
  file_.read(range.offset, bytes);
  helper_->send(bytes);
}

}  // namespace zt::hdf5
