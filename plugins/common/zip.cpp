// The directory is read here because Debian's libraries cannot do the job: libzip 1.7 does not tell
// where a member starts, and minizip 1.1 ignores zip64 sizes and offsets on 64-bit systems.
#include "common/zip.hpp"

#include <unordered_set>

#include "common/read_ahead.hpp"
#include "common/zip_inflate.hpp"
#include "zt/sdk/checked.hpp"

namespace zt::common {
namespace {

struct Layout {
  std::string_view signature;
  std::size_t length;  // of the fixed fields
  std::string_view what;
};

constexpr Layout local_header{zip_magic, 30, "a zip member's header"};
constexpr Layout directory_entry{"PK\x01\x02", 46, "the zip directory"};
constexpr Layout directory_end{empty_zip_magic, 22, "the end of the zip directory"};
constexpr Layout zip64_locator{"PK\x06\x07", 20, "the zip64 locator"};
constexpr Layout zip64_end{"PK\x06\x06", 56, "the end of the zip64 directory"};

constexpr std::uint64_t longest_comment = 0xffff;
constexpr std::uint64_t see_zip64 = 0xffffffff;
constexpr std::uint64_t zip64_extra_id = 1;
constexpr std::uint64_t method_stored = 0;
constexpr std::uint64_t method_deflated = 8;
constexpr std::uint64_t flag_encrypted = 1;

std::uint64_t field(std::string_view record, std::size_t at, std::size_t width) {
  return little_endian(record.substr(at, width));
}

struct Entry {
  std::string name;
  std::uint64_t flags;
  std::uint64_t method;
  std::uint64_t crc;
  std::uint64_t stored_length;
  std::uint64_t length;
  std::uint64_t header_offset;
};

class Archive {
 public:
  explicit Archive(const sdk::File& file) : blocks_(file) {}

  std::vector<Entry> directory(const sdk::Job& job) {
    const std::uint64_t end_at = find_end();
    const std::string end = record(directory_end, end_at);
    std::uint64_t count = field(end, 10, 2);
    std::uint64_t length = field(end, 12, 4);
    std::uint64_t at = field(end, 16, 4);
    if (const std::uint64_t locator_at = end_at - zip64_locator.length;
        sdk::as_text(blocks_.peek(locator_at, 4)) == zip64_locator.signature) {
      const std::string wide = record(zip64_end, field(record(zip64_locator, locator_at), 8, 8));
      count = field(wide, 32, 8);
      length = field(wide, 40, 8);
      at = field(wide, 48, 8);
    }
    job.check_limit(ZT_LIMIT_TENSORS, count, "the count of zip members");
    job.check_limit(ZT_LIMIT_METADATA_BYTES, length, directory_entry.what);
    expect(sdk::within(at, length, end_at), directory_entry.what);
    std::vector<Entry> entries;
    for (const std::uint64_t stop = at + length; at < stop;) {
      entries.push_back(entry(at));
    }
    expect(entries.size() == count, directory_entry.what);
    return entries;
  }

  StoredBytes locate(const Entry& entry) {
    const bool deflated = entry.method == method_deflated;
    if ((entry.flags & flag_encrypted) != 0 || (!deflated && entry.method != method_stored)) {
      sdk::fail(ZT_ERROR_UNSUPPORTED, "the zip member '", entry.name,
                "' is encrypted, or compressed other than by deflate; unzip the archive and zip "
                "it again");
    }
    const std::string header = record(local_header, entry.header_offset);
    const std::uint64_t name_at = entry.header_offset + local_header.length;
    const StoredBytes stored{blocks_.file(), name_at + field(header, 26, 2) + field(header, 28, 2),
                             entry.stored_length};
    expect(sdk::as_text(blocks_.peek(name_at, field(header, 26, 2))) == entry.name &&
               sdk::within(stored.offset, stored.length, blocks_.length()) &&
               (deflated ? entry.length / best_deflate_ratio <= stored.length
                         : entry.length == stored.length),
           sdk::concat("the zip member '", entry.name, "'"));
    const auto crc = static_cast<std::uint32_t>(entry.crc);
    return deflated ? inflater_.open(entry.name, stored, entry.length, crc) : stored;
  }

 private:
  std::uint64_t find_end() {
    const std::uint64_t tail = std::min(blocks_.length(), directory_end.length + longest_comment);
    const std::uint64_t start = blocks_.length() - tail;
    const std::size_t found = sdk::as_text(blocks_.peek(start, tail))
                                  .rfind(directory_end.signature, tail - directory_end.length);
    expect(found != std::string_view::npos, directory_end.what);
    return start + found;
  }

  // Moves `at` past the entry.
  Entry entry(std::uint64_t& at) {
    const std::string fixed = record(directory_entry, at);
    at += fixed.size();
    Entry entry{.name = text(at, field(fixed, 28, 2), directory_entry.what),
                .flags = field(fixed, 8, 2),
                .method = field(fixed, 10, 2),
                .crc = field(fixed, 16, 4),
                .stored_length = field(fixed, 20, 4),
                .length = field(fixed, 24, 4),
                .header_offset = field(fixed, 42, 4)};
    at += entry.name.size();
    const std::string extras = text(at, field(fixed, 30, 2), directory_entry.what);
    at += extras.size() + field(fixed, 32, 2);
    for (std::size_t i = 0; i + 4 <= extras.size(); i += 4 + field(extras, i + 2, 2)) {
      if (field(extras, i, 2) == zip64_extra_id) {
        widen(entry, std::string_view(extras).substr(i + 4, field(extras, i + 2, 2)));
      }
    }
    return entry;
  }

  // The extra field has only the numbers that did not fit, in this order.
  void widen(Entry& entry, std::string_view extra) const {
    for (std::uint64_t* number : {&entry.length, &entry.stored_length, &entry.header_offset}) {
      if (*number == see_zip64) {
        expect(extra.size() >= 8, directory_entry.what);
        *number = field(extra, 0, 8);
        extra.remove_prefix(8);
      }
    }
  }

  std::string record(const Layout& layout, std::uint64_t at) {
    std::string fixed = text(at, layout.length, layout.what);
    expect(fixed.starts_with(layout.signature), layout.what);
    return fixed;
  }

  std::string text(std::uint64_t at, std::uint64_t count, std::string_view what) {
    const std::string_view found = sdk::as_text(blocks_.peek(at, count));
    expect(found.size() == count, what);
    return std::string(found);
  }

  void expect(bool holds, std::string_view what) const {
    if (!holds) {
      sdk::fail(ZT_ERROR_MALFORMED, what, " cannot be read: the file, of ", blocks_.length(),
                " bytes, is cut short or damaged, so download it again");
    }
  }

  ReadAhead blocks_;
  Inflater inflater_;
};

}  // namespace

std::vector<ZipMember> zip_members(const sdk::Job& job, const sdk::File& file) {
  Archive archive(file);
  const std::vector<Entry> entries = archive.directory(job);
  std::vector<ZipMember> members;
  std::unordered_set<std::string_view> names;
  for (const Entry& entry : entries) {
    if (!names.insert(entry.name).second) {
      sdk::fail(ZT_ERROR_MALFORMED, "two zip members are named '", entry.name, "'");
    }
    if (!entry.name.ends_with('/')) {
      members.push_back({entry.name, archive.locate(entry)});
    }
  }
  return members;
}

std::string first_zip_name(const sdk::File& file) {
  const StoredBytes all{file, 0, file.length()};
  const std::string header = all.text(0, local_header.length);
  return header.size() == local_header.length && header.starts_with(zip_magic)
             ? all.text(header.size(), field(header, 26, 2))
             : "";
}

}  // namespace zt::common
