// What files and folders share, local or remote.
#include "store/folder.hpp"

#include <sys/stat.h>

#include <cstring>
#include <filesystem>

#include "base/fail.hpp"
#include "base/text.hpp"
#include "store/url.hpp"

namespace zt {
namespace {

class MemoryStore final : public Store {
 public:
  MemoryStore(ByteSpan bytes, std::string name, std::shared_ptr<const void> owner)
      : bytes_(bytes), name_(std::move(name)), owner_(std::move(owner)) {}

  const std::string& path() const override { return name_; }
  std::uint64_t size() const override { return bytes_.size(); }
  std::shared_ptr<const std::byte> map() const override { return {owner_, bytes_.data()}; }

 private:
  void read_range(std::uint64_t offset, MutableByteSpan out) const override {
    std::memcpy(out.data(), bytes_.data() + offset, out.size());
  }

  ByteSpan bytes_;
  std::string name_;
  std::shared_ptr<const void> owner_;
};

}  // namespace

std::shared_ptr<const Store> Store::from_memory(ByteSpan bytes, std::string name,
                                                std::shared_ptr<const void> owner) {
  return std::make_shared<MemoryStore>(bytes, std::move(name), std::move(owner));
}

void Store::read(std::uint64_t offset, MutableByteSpan out) const {
  if (!within(offset, out.size(), size())) {
    fail_in_file(path(), ErrorKind::Malformed, "{}",
                 describe_shortfall(size(), offset, out.size()));
  }
  if (!out.empty()) {
    read_range(offset, out);
  }
}

std::string describe_shortfall(std::uint64_t size, std::uint64_t offset, std::uint64_t length) {
  const Checked end = checked_add(offset, length);
  return fmt::format(
      "the file has {} bytes but needs {}; it is cut short, as by an interrupted download, or "
      "damaged",
      size, end ? fmt::format("at least {}", *end) : "more than 2^64");
}

std::string read_range(const Store& file, std::uint64_t offset, std::uint64_t length) {
  std::string bytes(length, '\0');
  file.read(offset, std::as_writable_bytes(std::span(bytes)));
  return bytes;
}

std::string read_all(const Location& location) {
  return read_range(*location.store, location.offset, location.length);
}

Location locate_in_memory(std::string bytes, std::string name) {
  const auto owner = std::make_shared<const std::string>(std::move(bytes));
  return {Store::from_memory(as_bytes(*owner), std::move(name), owner), 0, owner->size()};
}

std::shared_ptr<const Store> Folder::find(std::string_view name) const {
  std::shared_ptr<const Store> file;
  catch_error(ErrorKind::NotFound, [&] { file = open(name); });
  return file;
}

FileStatus Folder::status(std::string_view name) const {
  const auto file = name.empty() ? nullptr : find(name);
  return file ? FileStatus{FileStatus::Kind::File, false, file_id(*file)} : FileStatus();
}

void check_name(std::string_view name) {
  const bool climbs = fmt::format("/{}/", name).find("/../") != std::string::npos;
  if (climbs || name.starts_with('/') || name.find('\0') != std::string_view::npos) {
    fail(ErrorKind::Malformed, "the file name '{}' leads outside the checkpoint's folder", name);
  }
}

void OutputFile::read_range(std::uint64_t /*offset*/, MutableByteSpan /*out*/) const {
  fail_in_file(path(), ErrorKind::Unsupported, "it cannot be read while it is written");
}

void OutputFile::truncate(std::uint64_t /*length*/) {
  fail_in_file(path(), ErrorKind::Unsupported, "what was written to it cannot be taken back");
}

std::string Staging::set_aside() {
  throw Error(ErrorKind::Unsupported, "its store takes no files from several processes");
}

OutputFile& Staging::adopt(std::string_view /*name*/, const std::string& path) {
  throw Error(ErrorKind::InvalidInput, "it was not written for this output").in_file(path);
}

bool same_content(const Location& a, const Location& b) {
  constexpr std::uint64_t piece = 256U << 10;
  bool same = a.length == b.length;
  for (std::uint64_t done = 0; same && done < a.length; done += piece) {
    const std::uint64_t count = std::min(piece, a.length - done);
    same = read_range(*a.store, a.offset + done, count) ==
           read_range(*b.store, b.offset + done, count);
  }
  return same;
}

FileId file_id(const Store& file) {
  Store::Identity identity = file.identity();
  return {identity.device, identity.inode, identity.inode != 0 ? "" : std::move(identity.url)};
}

std::optional<FileId> local_file_id(const std::string& path) {
  struct stat status{};
  if (stat(path.c_str(), &status) != 0) {
    return std::nullopt;
  }
  return FileId(status.st_dev, status.st_ino, "");
}

void InputFiles::add(const Store& file) {
  FileId id = file_id(file);
  const std::scoped_lock lock(mutex_);
  files_.insert(std::move(id));
}

void InputFiles::clear() {
  const std::scoped_lock lock(mutex_);
  files_.clear();
}

bool InputFiles::contains(const FileId& id, const std::string& path) const {
  const std::scoped_lock lock(mutex_);
  return files_.contains(id) || (is_repository() && is_inside(path, repository_));
}

bool is_inside(const std::string& path, const std::string& folder) {
  if (scheme_of(path) || scheme_of(folder)) {
    return is_under(path, folder);
  }
  std::error_code error;
  const std::string root = std::filesystem::canonical(folder, error) / "";
  return !error && (std::filesystem::canonical(path, error) / "").string().starts_with(root);
}

}  // namespace zt
