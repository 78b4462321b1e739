#include "icechunk/mapping/references.hpp"

#include <chrono>
#include <thread>

#include "icechunk/mapping/attachments.hpp"
#include "icechunk/mapping/names.hpp"
#include "zt/sdk/host.hpp"

namespace zt::icechunk {
namespace {

// Attachments are copied, so that they outlive the files.
bool is_referred_to(const sdk::Tensor& tensor, const sdk::Part& part) {
  return part.length != 0 && !is_attachment(tensor.name);
}

}  // namespace

void expect_referable(const sdk::Model& model) {
  for (const sdk::Tensor& tensor : model.tensors) {
    for (const sdk::Part& part : tensor.parts) {
      if (is_referred_to(tensor, part) &&
          (!part.file || !part.encoding.empty() || part.file.url().empty())) {
        sdk::fail_tensor(
            tensor.name, ZT_ERROR_INVALID_INPUT,
            "the output option virtual=true needs bytes that lie in a file as they are, "
            "and these are computed, compressed or scattered; write without it");
      }
    }
  }
}

VirtualChunk refer_to(const sdk::Part& part, ByteRange range) {
  VirtualChunk chunk{std::string(part.file.url()), {part.offset + range.offset, range.length}};
  // The library fails every etag of a local file, and compares the time with one that has a
  // fraction of a second. It sends an etag as If-Match, where a weak one never matches.
  if (!is_local(chunk.url) && !part.file.etag().empty() && !part.file.etag().starts_with("W/")) {
    chunk.etag = part.file.etag();
  } else if (const std::int64_t modified = part.file.info().modified; modified > 0) {
    chunk.modified = static_cast<std::uint32_t>(modified + 1);
  }
  return chunk;
}

std::string container_url(const sdk::File& file) {
  std::string url = unescape(file.url());
  return is_utf8(url) ? url : std::string(file.url());
}

void wait_until_mtime_is_stable(const sdk::Model& model) {
  using namespace std::chrono_literals;
  constexpr auto file_clock_lag = 20ms;
  const auto latest = std::chrono::system_clock::now() + 2s;
  for (const sdk::Tensor& tensor : model.tensors) {
    for (const sdk::Part& part : tensor.parts) {
      const std::chrono::seconds recorded(is_referred_to(tensor, part) ? refer_to(part, {}).modified
                                                                       : 0);
      if (const std::chrono::sys_seconds later(recorded + 1s); later <= latest) {
        std::this_thread::sleep_until(later + file_clock_lag);
      }
    }
  }
}

}  // namespace zt::icechunk
