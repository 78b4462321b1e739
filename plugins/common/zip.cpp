// The directory is read here because Debian's libraries cannot do the job: libzip 1.7 does not tell
// where a member starts, and minizip 1.1 ignores zip64 sizes and offsets on 64-bit systems.
#include "common/zip.hpp"

#include <unordered_set>

#include "common/read_ahead.hpp"
#include "common/zip_checksum.hpp"
#include "common/zip_format.hpp"
#include "common/zip_inflate.hpp"
#include "zt/sdk/checked.hpp"

namespace zt::common {
namespace {

using namespace zip;

constexpr std::uint64_t usual_comment = 2048;
constexpr std::uint64_t longest_comment = 0xffff;
constexpr std::size_t prefetch_batch = 128;
// PyTorch adds a few members that are no tensors.
constexpr std::uint64_t spare_members = 16;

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
  std::uint64_t next_offset = 0;  // of the header that the directory lists next, or its own
};

class Archive {
 public:
  Archive(const sdk::Job& job, const StoredBytes& all)
      : all_(all),
        blocks_(all.file),
        checks_crcs_(job.option("crc") != sdk::Value::text("ignore")) {}

  Entry first_entry() {
    const std::string fixed = record(local_header, 0);
    return {.name = text(fixed.size(), field(fixed, 26, 2), local_header.what),
            .flags = field(fixed, 6, 2),
            .method = field(fixed, 8, 2),
            .crc = field(fixed, 14, 4),
            .stored_length = field(fixed, 18, 4),
            .length = field(fixed, 22, 4),
            .header_offset = 0};
  }

  std::vector<Entry> directory(const sdk::Job& job) {
    const std::uint64_t end_at = find_end();
    const std::string end = record(directory_end, end_at);
    std::uint64_t count = field(end, 10, 2);
    std::uint64_t length = field(end, 12, 4);
    std::uint64_t at = field(end, 16, 4);
    if (const std::uint64_t locator_at = end_at - zip64_locator.length;
        peek(locator_at, 4) == zip64_locator.signature) {
      const std::uint64_t wide_at = field(record(zip64_locator, locator_at), 8, 8);
      refuse_joined(zip64_end, wide_at, locator_at - zip64_end.length);
      const std::string wide = record(zip64_end, wide_at);
      count = field(wide, 32, 8);
      length = field(wide, 40, 8);
      at = field(wide, 48, 8);
    } else if (count != 0) {
      refuse_joined(directory_entry, at, end_at - length);
    }
    if (count - std::min(count, spare_members) > job.limit(ZT_LIMIT_TENSORS)) {
      job.check_limit(ZT_LIMIT_TENSORS, count, "the count of zip members");
    }
    job.check_limit(ZT_LIMIT_METADATA_BYTES, length, directory_entry.what);
    expect(sdk::within(at, length, end_at), directory_entry.what);
    std::vector<Entry> entries;
    const std::uint64_t start = at;
    while (at < start + length && entries.size() <= count) {
      entries.push_back(entry(at));
    }
    expect(entries.size() == count, directory_entry.what);
    for (std::size_t i = 0; i < count; ++i) {
      entries[i].next_offset = i + 1 < count ? entries[i + 1].header_offset : start;
    }
    return entries;
  }

  StoredBytes locate(const Entry& entry) {
    const bool deflated = entry.method == method_deflated;
    if ((entry.flags & flag_encrypted) != 0 || (!deflated && entry.method != method_stored)) {
      sdk::fail(ZT_ERROR_UNSUPPORTED, "the zip member '", entry.name,
                "' is encrypted, or compressed other than by deflate; unzip the archive and zip "
                "it again");
    }
    // torch.save can be told to compute no CRCs, and then writes zeros.
    const auto crc = checks_crcs_ && entry.crc != 0
                         ? std::optional(static_cast<std::uint32_t>(entry.crc))
                         : std::nullopt;
    const sdk::Checked foreseen = is_padded_ ? padded_offset(entry) : std::nullopt;
    const sdk::Checked offset = foreseen ? foreseen : stated_offset(entry);
    expect(offset && sdk::within(*offset, entry.stored_length, all_.length) &&
               (deflated ? entry.length / best_deflate_ratio <= entry.stored_length
                         : entry.length == entry.stored_length),
           sdk::concat("the zip member '", entry.name, "'"));
    StoredBytes stored{all_.file, all_.offset + *offset, entry.stored_length};
    if (deflated) {
      return inflater_.open(entry.name, stored, entry.length, crc);
    }
    stored.checksum = crc ? zip_checksum(entry.name, stored, *crc) : nullptr;
    return stored;
  }

  // So that a remote file's headers travel side by side. Those that lie close are asked for as one.
  void prefetch_headers(std::span<const Entry> entries) const {
    for (auto entry = entries.begin(); entry != entries.end() && !is_padded_;) {
      const std::uint64_t begin = std::min(entry->header_offset, all_.length);
      std::uint64_t last = begin;
      for (++entry;
           entry != entries.end() && entry->header_offset - last <= ReadAhead::block_length;
           ++entry) {
        last = entry->header_offset;
      }
      all_.file.prefetch(all_.offset + begin,
                         std::min(last + ReadAhead::block_length, all_.length) - begin);
    }
  }

 private:
  // Where the member's own header says that its bytes start. Nothing if that is another's header.
  sdk::Checked stated_offset(const Entry& entry) {
    const std::string header = record(local_header, entry.header_offset);
    const std::uint64_t name_at = entry.header_offset + local_header.length;
    const std::uint64_t extras_at = name_at + field(header, 26, 2);
    if (peek(name_at, extras_at - name_at) != entry.name) {
      return std::nullopt;
    }
    const std::uint64_t offset = extras_at + field(header, 28, 2);
    is_padded_ = is_padded_ || (padded_offset(entry) == offset && peek(extras_at, 2) == padding_id);
    return offset;
  }

  // PyTorch's members lie end to end, so the directory alone tells where their bytes start. That
  // saves a request for each tensor of a remote file.
  static sdk::Checked padded_offset(const Entry& entry) {
    const bool wide = std::max(entry.length, entry.header_offset) >= see_zip64;
    const std::uint64_t descriptor = wide ? 24 : 16;
    const std::uint64_t offset = entry.next_offset - descriptor - entry.stored_length;
    const std::uint64_t extras =
        offset - (entry.header_offset + local_header.length + entry.name.size());
    const bool fits = (entry.flags & flag_descriptor) != 0 && offset % padding_unit == 0 &&
                      extras < 2 * padding_unit;
    return fits ? sdk::Checked(offset) : std::nullopt;
  }

  // The last of several archives counts its offsets from its own start. Where they are of one
  // size, those would lead to the first one's members.
  void refuse_joined(const Layout& layout, std::uint64_t stated, std::uint64_t found) {
    if (stated < found && peek(found, 4) == layout.signature &&
        peek(found - stated, 4) == local_header.signature) {
      sdk::fail(ZT_ERROR_MALFORMED, "another zip archive starts at byte ", found - stated,
                ": several files were joined, as with cat, and the originals are needed");
    }
  }

  // Few archives have a comment after it, so a short look comes first.
  std::uint64_t find_end() {
    for (const std::uint64_t comment : {usual_comment, longest_comment}) {
      const std::uint64_t tail = std::min(all_.length, directory_end.length + comment);
      const std::uint64_t start = all_.length - tail;
      const std::size_t found =
          peek(start, tail).rfind(directory_end.signature, tail - directory_end.length);
      if (found != std::string_view::npos) {
        return start + found;
      }
    }
    fail(directory_end.what);
  }

  std::string_view peek(std::uint64_t at, std::uint64_t count) {
    const StoredBytes wanted = all_.after(at).first(count);
    return wanted.length == 0 ? "" : sdk::as_text(blocks_.peek(wanted.offset, wanted.length));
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
    const std::string_view found = peek(at, count);
    expect(found.size() == count, what);
    return std::string(found);
  }

  void expect(bool holds, std::string_view what) const {
    if (!holds) {
      fail(what);
    }
  }
  [[noreturn]] void fail(std::string_view what) const {
    sdk::fail(ZT_ERROR_MALFORMED, what, " cannot be read: the file, of ", all_.file.length(),
              " bytes, is cut short or damaged, so download it again");
  }

  StoredBytes all_;
  ReadAhead blocks_;
  bool checks_crcs_;
  bool is_padded_ = false;
  Inflater inflater_;
};

}  // namespace

sdk::Option zip_option() {
  return {.name = "crc",
          .default_value = "check",
          .help = "check the CRCs of the zip members, or take the members as they are",
          .choices = {"check", "ignore"}};
}

std::vector<ZipMember> zip_members(const sdk::Job& job, const sdk::File& file) {
  return zip_members(job, {file, 0, file.length()});
}

std::vector<ZipMember> zip_members(const sdk::Job& job, const StoredBytes& all) {
  Archive archive(job, all);
  const std::vector<Entry> entries = archive.directory(job);
  std::vector<ZipMember> members;
  std::unordered_set<std::string_view> names;
  for (std::size_t i = 0; i < entries.size(); ++i) {
    // The first member tells whether the others' headers are needed.
    if (i % prefetch_batch == 1) {
      archive.prefetch_headers(
          std::span(entries).subspan(i, std::min(prefetch_batch, entries.size() - i)));
    }
    const Entry& entry = entries[i];
    if (!names.insert(entry.name).second) {
      sdk::fail(ZT_ERROR_MALFORMED, "two zip members are named '", entry.name, "'");
    }
    if (!entry.name.ends_with('/')) {
      members.push_back({entry.name, archive.locate(entry)});
    }
  }
  return members;
}

ZipMember first_zip_member(const sdk::Job& job, const sdk::File& file) {
  Archive archive(job, {file, 0, file.length()});
  const Entry entry = archive.first_entry();
  return {entry.name, archive.locate(entry)};
}

std::string first_zip_name(const sdk::File& file) {
  const StoredBytes all{file, 0, file.length()};
  const std::string header = all.text(0, local_header.length);
  return header.size() == local_header.length && header.starts_with(zip_magic)
             ? all.text(header.size(), field(header, 26, 2))
             : "";
}

}  // namespace zt::common
