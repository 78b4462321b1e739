#include "zt/frame.hpp"

#include <cstring>

#include "base/fail.hpp"
#include "base/text.hpp"
#include "store/folder.hpp"

namespace zt {
namespace {

static_assert(sizeof(Footer) + zt_magic.size() == footer_length);

void check_header(const Store& file) {
  if (file.size() < least_file_size) {
    reject("FileTooSmall", "it has {} bytes, and a .zt file has at least {}; get it again",
           file.size(), least_file_size);
  }
  if (!starts_like_zt(file)) {
    reject("HeaderMagic",
           "it does not start with the magic of zTensor 2: it is damaged, or of another format");
  }
}

void check_manifest_place(const Footer& footer, std::uint64_t file_size) {
  if (footer.manifest_length == 0) {
    if (footer.manifest_offset != 0 || footer.manifest_hash != 0) {
      reject("ManifestBounds", "the footer gives an offset or a hash, but no manifest");
    }
    return;
  }
  if (footer.manifest_length > max_manifest_length) {
    reject("ManifestTooLarge", "the footer gives a manifest of {} bytes, and the most is 1 GiB",
           footer.manifest_length);
  }
  if (!is_blob_offset(footer.manifest_offset)) {
    reject("BlobAlignment", "the manifest's offset, {}, is not a positive multiple of {}",
           footer.manifest_offset, alignment_floor);
  }
  if (!within(footer.manifest_offset, footer.manifest_length, file_size - footer_length)) {
    reject("ManifestBounds", "the manifest ({} bytes at {}) runs past the footer at {}",
           footer.manifest_length, footer.manifest_offset, file_size - footer_length);
  }
}

}  // namespace

bool starts_like_zt(const Store& file) {
  return file.size() >= zt_magic.size() && read_range(file, 0, zt_magic.size()) == zt_magic;
}

Footer read_footer(const Store& file) {
  check_header(file);
  const std::string bytes = read_range(file, file.size() - footer_length, footer_length);
  if (!bytes.ends_with(zt_magic)) {
    reject("FooterMagic",
           "its {} bytes do not end with a .zt footer: it was cut short, or has bytes appended; "
           "get it again",
           file.size());
  }
  Footer footer;
  std::memcpy(static_cast<void*>(&footer), bytes.data(), sizeof footer);
  if (footer.version != Footer().version) {
    throw Error(ErrorKind::Unsupported,
                fmt::format("it is of .zt version {}, and only version {} can be read",
                            footer.version, Footer().version),
                "Version");
  }
  check_manifest_place(footer, file.size());
  return footer;
}

std::string encode_footer(const Footer& footer) {
  return std::string(as_text(std::as_bytes(std::span(&footer, 1)))).append(zt_magic);
}

std::uint64_t next_blob_offset(std::uint64_t end, std::uint64_t alignment) {
  const Checked offset = round_up(end, alignment);
  if (!offset) {
    fail(ErrorKind::Unsupported, "the file would be longer than 64 bits can count");
  }
  return *offset;
}

}  // namespace zt
