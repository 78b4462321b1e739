#include "common/zip_writer.hpp"

#include <isa-l/crc.h>

#include "common/zip_format.hpp"
#include "zt/sdk/checked.hpp"

namespace zt::common {
namespace {

using namespace zip;

constexpr std::uint64_t usual_version = 20;
constexpr std::uint64_t zip64_version = 45;
constexpr std::uint64_t first_of_january_1980 = 0x21;
constexpr std::uint64_t most_entries = 0xffff;
// Fewer bytes wait, to be written with the next.
constexpr std::size_t shortest_write = 64U << 10;

// Each is a number and its width in bytes.
std::string pack(std::initializer_list<std::pair<std::uint64_t, std::size_t>> fields) {
  std::string bytes;
  for (const auto& [number, width] : fields) {
    bytes += to_little_endian(number, width);
  }
  return bytes;
}

std::uint32_t crc_of(std::uint32_t before, sdk::Bytes bytes) {
  return crc32_gzip_refl(before, reinterpret_cast<const std::uint8_t*>(bytes.data()), bytes.size());
}

std::uint64_t part_length(const sdk::Model& model, const NewZipMember& member) {
  return member.tensor ? model.tensors[*member.tensor].parts.at(0).length : 0;
}

// Without an output, it only counts.
class ZipWriter {
 public:
  ZipWriter(const sdk::Model& model, const NewZip& archive, const sdk::Output* output,
            std::size_t file)
      : model_(model), archive_(archive), output_(output), file_(file) {}

  // Writes all that comes before the next tensor's bytes, or else all the rest. False at the end.
  bool advance() {
    if (next_ > 0) {
      end_member(archive_[next_ - 1]);
    }
    while (next_ < archive_.size()) {
      const NewZipMember& member = archive_[next_++];
      begin_member(member);
      if (member.tensor) {
        return true;
      }
      end_member(member);
    }
    end_directory();
    return false;
  }

  void add(sdk::Bytes bytes) {
    crc_ = crc_of(crc_, bytes);
    put(sdk::as_text(bytes));
  }
  // In place of `add`, when counting.
  void skip_tensor() {
    const sdk::Checked end = sdk::checked_add(position_, part_length(model_, archive_[next_ - 1]));
    if (!end || *end > INT64_MAX) {
      sdk::fail(ZT_ERROR_UNSUPPORTED, "the size of the output overflows 63 bits");
    }
    position_ = *end;
  }
  std::uint64_t position() const { return position_; }

 private:
  bool is_wide() const { return std::max(length_, header_offset_) >= see_zip64; }

  // What a member's header and its entry in the directory have in common.
  std::string shared_fields(const NewZipMember& member, std::uint32_t crc, std::uint64_t length,
                            std::size_t extras) const {
    const std::uint64_t stated = is_wide() ? see_zip64 : length;
    return pack({{is_wide() ? zip64_version : usual_version, 2},
                 {flag_utf8 | (member.listed ? flag_descriptor : 0), 2},
                 {method_stored, 2},
                 {0, 2},
                 {first_of_january_1980, 2},
                 {crc, 4},
                 {stated, 4},
                 {stated, 4},
                 {member.name.size(), 2},
                 {extras, 2}});
  }

  void begin_member(const NewZipMember& member) {
    header_offset_ = position_;
    length_ = member.head.size() + part_length(model_, member);
    crc_ = crc_of(0, sdk::as_bytes(member.head));
    std::string extras = is_wide() ? pack({{zip64_extra_id, 2}, {16, 2}, {0, 8}, {0, 8}}) : "";
    const std::uint64_t unpadded =
        position_ + local_header.length + member.name.size() + extras.size() + 4;
    const std::uint64_t padding = (0 - unpadded) % padding_unit;
    extras += sdk::concat(padding_id, pack({{padding, 2}}), std::string(padding, 'Z'));
    put(sdk::concat(
        local_header.signature,
        shared_fields(member, member.listed ? 0 : crc_, member.listed ? 0 : length_, extras.size()),
        member.name, extras));
    put(member.head);
  }

  void end_member(const NewZipMember& member) {
    if (!member.listed) {
      return;
    }
    const std::size_t width = is_wide() ? 8 : 4;
    put(sdk::concat(descriptor_signature, pack({{crc_, 4}, {length_, width}, {length_, width}})));
    const std::string extras =
        is_wide()
            ? pack({{zip64_extra_id, 2}, {24, 2}, {length_, 8}, {length_, 8}, {header_offset_, 8}})
            : "";
    // No comment, the first disk, and no attributes of a file.
    directory_ += sdk::concat(directory_entry.signature, pack({{zip64_version, 2}}),
                              shared_fields(member, crc_, length_, extras.size()),
                              pack({{0, 6}, {0, 4}, {is_wide() ? see_zip64 : header_offset_, 4}}),
                              member.name, extras);
    ++entries_;
  }

  void end_directory() {
    const std::uint64_t start = position_;
    put(directory_);
    if (entries_ >= most_entries || position_ >= see_zip64) {
      put(sdk::concat(zip64_end.signature,
                      pack({{zip64_end.length - 12, 8},
                            {zip64_version, 2},
                            {zip64_version, 2},
                            {0, 8},
                            {entries_, 8},
                            {entries_, 8},
                            {directory_.size(), 8},
                            {start, 8}}),
                      zip64_locator.signature, pack({{0, 4}, {position_, 8}, {1, 4}})));
    }
    const std::uint64_t count = std::min(entries_, most_entries);
    put(sdk::concat(directory_end.signature,
                    pack({{0, 4},
                          {count, 2},
                          {count, 2},
                          {std::min<std::uint64_t>(directory_.size(), see_zip64), 4},
                          {std::min(start, see_zip64), 4},
                          {0, 2}})));
    flush();
  }

  void put(std::string_view bytes) {
    if (output_ != nullptr && bytes.size() >= shortest_write) {
      flush();
      output_->write_bytes(file_, position_, sdk::as_bytes(bytes));
    } else if (output_ != nullptr) {
      waiting_ += bytes;
    }
    position_ += bytes.size();
    if (waiting_.size() >= shortest_write) {
      flush();
    }
  }
  void flush() {
    if (!waiting_.empty()) {
      output_->write_bytes(file_, position_ - waiting_.size(), sdk::as_bytes(waiting_));
      waiting_.clear();
    }
  }

  const sdk::Model& model_;
  const NewZip& archive_;
  const sdk::Output* output_;
  std::size_t file_;
  std::size_t next_ = 0;  // of the members
  std::uint64_t position_ = 0;
  std::string waiting_;
  std::string directory_;
  std::uint64_t entries_ = 0;
  // Of the member that is being written.
  std::uint64_t header_offset_ = 0;
  std::uint64_t length_ = 0;
  std::uint32_t crc_ = 0;
};

}  // namespace

std::uint64_t zip_length(const sdk::Model& model, const NewZip& archive) {
  ZipWriter counter(model, archive, nullptr, 0);
  while (counter.advance()) {
    counter.skip_tensor();
  }
  return counter.position();
}

void write_zips(const sdk::Model& model, const sdk::Output& output,
                std::span<const NewZip> archives, std::size_t first_file) {
  std::vector<sdk::StreamItem> items;
  for (const NewZip& archive : archives) {
    for (const NewZipMember& member : archive) {
      if (member.tensor) {
        items.push_back({*member.tensor});
      }
    }
  }
  std::optional<ZipWriter> writer;
  std::size_t begun = 0;
  const auto advance = [&] {
    while (!(writer && writer->advance()) && begun < archives.size()) {
      writer.emplace(model, archives[begun], &output, first_file + begun);
      ++begun;
    }
  };
  output.stream(items, true, [&](std::size_t /*item*/, std::uint64_t offset, sdk::Bytes bytes) {
    if (offset == 0) {
      advance();
    }
    writer->add(bytes);
  });
  advance();
}

}  // namespace zt::common
