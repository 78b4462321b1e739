#include "common/tar.hpp"

#include <archive.h>
#include <archive_entry.h>

#include <unordered_map>

#include "zt/sdk/checked.hpp"

namespace zt::common {
namespace {

// Goes from header to header, and reads no member's bytes.
class HeaderReader {
 public:
  explicit HeaderReader(sdk::File file) : file_(std::move(file)) {
    if (!archive_) {
      throw std::bad_alloc();
    }
    archive_read_support_format_tar(archive_.get());
    check(archive_read_open2(archive_.get(), this, nullptr, read, skip, nullptr));
  }

  // Null at the end.
  archive_entry* next() {
    archive_entry* entry = nullptr;
    return check(archive_read_next_header(archive_.get(), &entry)) == ARCHIVE_EOF ? nullptr : entry;
  }
  // Of the last header's data, or past the zeros that end the archive.
  std::uint64_t position() const { return archive_filter_bytes(archive_.get(), 0); }

 private:
  // A warning is about a name's character set, and its bytes are then kept as they are.
  int check(int status) const {
    if (failure_) {
      std::rethrow_exception(failure_);
    }
    if (status != ARCHIVE_OK && status != ARCHIVE_EOF && status != ARCHIVE_WARN) {
      const char* cause = archive_error_string(archive_.get());
      sdk::fail(ZT_ERROR_MALFORMED, "the tar archive is damaged or cut short: ",
                cause != nullptr ? cause : "no cause is known");
    }
    return status;
  }

  std::uint64_t advance(std::uint64_t wanted) {
    const std::uint64_t count = std::min(wanted, file_.length() - offset_);
    offset_ += count;
    return count;
  }

  static la_ssize_t read(archive* /*archive*/, void* owner, const void** out) noexcept {
    auto& self = *static_cast<HeaderReader*>(owner);
    try {
      const std::uint64_t offset = self.offset_;
      const std::uint64_t count = self.advance(self.buffer_.size());
      self.file_.read(offset, {self.buffer_.data(), count});
      *out = self.buffer_.data();
      return static_cast<la_ssize_t>(count);
    } catch (...) {
      self.failure_ = std::current_exception();
      return ARCHIVE_FATAL;
    }
  }
  static la_int64_t skip(archive* /*archive*/, void* owner, la_int64_t wanted) noexcept {
    return static_cast<la_int64_t>(static_cast<HeaderReader*>(owner)->advance(wanted));
  }

  sdk::File file_;
  std::uint64_t offset_ = 0;
  std::array<std::byte, 4096> buffer_{};
  std::exception_ptr failure_;
  std::unique_ptr<archive, int (*)(archive*)> archive_{archive_read_new(), archive_read_free};
};

std::string plain_name(const char* path) {
  std::string_view name = path != nullptr ? path : "";
  while (name.starts_with("./")) {
    name.remove_prefix(2);
  }
  return std::string(name);
}

StoredBytes locate(const sdk::File& file, archive_entry* entry, std::uint64_t offset,
                   std::string_view name) {
  if (archive_entry_filetype(entry) != AE_IFREG || archive_entry_sparse_count(entry) != 0) {
    sdk::fail(ZT_ERROR_UNSUPPORTED, "the tar member '", name,
              "' is a link, a device or a sparse file; unpack the archive first");
  }
  const auto length = static_cast<std::uint64_t>(archive_entry_size(entry));
  if (!sdk::within(offset, length, file.length())) {
    sdk::fail(ZT_ERROR_MALFORMED, "the file has ", file.length(), " bytes, but its member '", name,
              "' needs ", length, " from offset ", offset,
              "; it is cut short, as by an interrupted download, or damaged");
  }
  return {file, offset, length};
}

}  // namespace

std::vector<TarMember> tar_members(const sdk::Job& job, const sdk::File& file) {
  constexpr std::uint64_t block = 512;
  HeaderReader reader(file);
  std::vector<TarMember> members;
  std::unordered_map<std::string, std::size_t> by_name;
  std::uint64_t name_bytes = 0;
  std::uint64_t end = 0;
  while (archive_entry* entry = reader.next()) {
    end = reader.position();
    if (archive_entry_filetype(entry) == AE_IFDIR) {
      continue;
    }
    std::string name = plain_name(archive_entry_pathname(entry));
    job.check_limit(ZT_LIMIT_KEYS, members.size() + 1, "the count of the archive's members");
    job.check_limit(ZT_LIMIT_METADATA_BYTES, name_bytes += name.size(), "the members' names");
    const char* link = archive_entry_hardlink(entry);
    const auto target = link != nullptr ? by_name.find(plain_name(link)) : by_name.end();
    const bool linked = target != by_name.end();
    StoredBytes bytes = linked ? members[target->second].bytes : locate(file, entry, end, name);
    end += linked ? 0 : sdk::ceil_div(bytes.length, block) * block;
    if (!by_name.emplace(name, members.size()).second) {
      sdk::fail(ZT_ERROR_MALFORMED, "the tar archive has two members named '", name, "'");
    }
    members.push_back({std::move(name), std::move(bytes)});
  }
  if (reader.position() <= end) {
    sdk::fail(ZT_ERROR_MALFORMED,
              "the tar archive lacks its end; it is cut short, as by an interrupted download");
  }
  return members;
}

}  // namespace zt::common
