// A .zt file's frame, and writing blobs into it.
#include "zt/blob_file.hpp"

#include <array>
#include <cstring>

#include "base/containers.hpp"
#include "base/fail.hpp"
#include "base/text.hpp"
#include "store/folder.hpp"
#include "zt/codec.hpp"

namespace zt {
namespace {

static_assert(sizeof(Footer) + file_magic.size() == footer_length);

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

// What an encoder without frames is fed at a time.
constexpr std::uint64_t stream_piece = 1U << 20;

class Appender {
 public:
  Appender(const Context& context, std::span<const Appended> parts,
           const std::optional<ChosenEncoding>& encoding)
      : context_(context),
        parts_(parts),
        encoding_(encoding),
        encoders_(parts.size()),
        frames_(thread_count(context)) {}

  void run() {
    std::vector<StreamItem> items = map_to_vector(parts_, &Appended::item);
    for (std::size_t index = 0; index < parts_.size(); ++index) {
      in_item(index, [&] { items[index].piece = piece_length(index); });
      items[index].position = parts_[index].placed ? parts_[index].entry->offset : 0;
    }
    const std::vector<std::string> digests = stream(
        context_, items,
        {.task = "writing",
         .digests = true,
         .work = [&](const Piece& piece) { in_item(piece.item, [&] { work(piece); }); },
         .deliver = [&](const Piece& piece) { in_item(piece.item, [&] { deliver(piece); }); }});
    for (std::size_t index = 0; index < parts_.size(); ++index) {
      parts_[index].entry->digest = digests[index];
    }
  }

 private:
  // A worker's encoded piece, between work() and deliver().
  struct Frame {
    std::vector<std::byte> buffer;
    std::size_t length = 0;
  };

  template <class Body>
  void in_item(std::size_t index, const Body& body) const {
    in_tensor(parts_[index].item.tensor->name, body);
  }

  bool is_encoded(std::size_t index) const {
    return encoding_ && parts_[index].file != nullptr && parts_[index].item.part->length > 0;
  }

  // The encoder is not kept: only those of the parts in flight are alive at once.
  std::uint64_t piece_length(std::size_t index) const {
    if (!is_encoded(index)) {
      return 0;
    }
    const std::uint64_t frame = Encoder(*encoding_, *parts_[index].item.part).frame_length();
    return frame != 0 ? frame : stream_piece;
  }

  const Encoder& encoder(std::size_t index) {
    const std::scoped_lock lock(mutex_);
    if (!encoders_[index]) {
      encoders_[index] = std::make_unique<Encoder>(*encoding_, *parts_[index].item.part);
    }
    return *encoders_[index];
  }

  void encode(const Encoder& coder, const Piece& piece, std::uint64_t number) {
    Frame& frame = frames_[piece.worker];
    if (frame.buffer.size() < coder.max_encoded_length()) {
      frame.buffer.resize(coder.max_encoded_length());
    }
    frame.length = coder.encode(number, piece.bytes, frame.buffer);
  }

  bool is_written_early(const Piece& piece) const {
    const Appended& part = parts_[piece.item];
    return part.placed && !part.file->output().in_order() && !piece.bytes.empty();
  }

  void work(const Piece& piece) {
    if (is_written_early(piece)) {
      const Appended& part = parts_[piece.item];
      part.file->output().write(part.entry->offset + piece.offset, piece.bytes);
    } else if (is_encoded(piece.item)) {
      if (const Encoder& coder = encoder(piece.item); coder.frame_length() != 0) {
        encode(coder, piece, piece.offset / coder.frame_length());
      }
    }
  }

  void deliver(const Piece& piece) {
    const auto& [item, file, entry, placed] = parts_[piece.item];
    if (file == nullptr) {
      return;
    }
    if (piece.offset == 0) {
      // Other threads may be reading a placed part's offset.
      if (const std::uint64_t offset = file->begin_blob(); !placed) {
        entry->offset = offset;
      }
    }
    if (is_written_early(piece)) {
      file->step_over(piece.bytes);
    } else if (is_encoded(piece.item)) {
      deliver_encoded(piece, *file, *entry);
    } else {
      file->append(piece.bytes);
    }
    entry->length = file->end() - entry->offset;
  }

  void deliver_encoded(const Piece& piece, BlobFile& file, ManifestPart& entry) {
    const Encoder& coder = encoder(piece.item);
    if (coder.frame_length() == 0) {
      encode(coder, piece, frame_lengths_.size());
    }
    const Frame& frame = frames_[piece.worker];
    file.append(ByteSpan(frame.buffer).first(frame.length));
    frame_lengths_.push_back(frame.length);
    if (piece.last) {
      file.append(as_bytes(coder.finish(frame_lengths_)));
      entry.encoding = encoding_->profile.id();
      entry.decoded_length = piece.offset + piece.bytes.size();
      frame_lengths_.clear();
      encoders_[piece.item].reset();
    }
  }

  const Context& context_;
  std::span<const Appended> parts_;
  const std::optional<ChosenEncoding>& encoding_;
  std::mutex mutex_;  // for making encoders
  std::vector<std::unique_ptr<Encoder>> encoders_;
  std::vector<Frame> frames_;
  std::vector<std::uint64_t> frame_lengths_;  // of the part that is being delivered
};

}  // namespace

bool starts_like_zt(const Store& file) {
  return file.size() >= file_magic.size() && read_range(file, 0, file_magic.size()) == file_magic;
}

Footer read_footer(const Store& file) {
  if (file.size() < least_file_size) {
    reject("FileTooSmall", "it has {} bytes, and a .zt file has at least {}; get it again",
           file.size(), least_file_size);
  }
  if (!starts_like_zt(file)) {
    reject("HeaderMagic",
           "it does not start with the magic of zTensor 2: it is damaged, or of another format");
  }
  const std::string bytes = read_range(file, file.size() - footer_length, footer_length);
  if (!bytes.ends_with(file_magic)) {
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
  return std::string(as_text(std::as_bytes(std::span(&footer, 1)))).append(file_magic);
}

std::uint64_t next_blob_offset(std::uint64_t end, std::uint64_t alignment) {
  const Checked offset = round_up(end, alignment);
  if (!offset) {
    fail(ErrorKind::Unsupported, "the file would be longer than 64 bits can count");
  }
  return *offset;
}

BlobFile::BlobFile(OutputFile& file, std::uint64_t alignment, std::uint64_t end,
                   std::optional<DigestAlgorithm> algorithm)
    : file_(&file), alignment_(alignment), end_(end), hasher_(algorithm) {
  if (end == 0) {
    append(as_bytes(file_magic));
  }
}

std::uint64_t BlobFile::begin_blob() {
  static constexpr std::array<std::byte, alignment_floor> zeros{};
  const std::uint64_t offset = next_blob_offset(end_, alignment_);
  for (std::uint64_t at = end_; hasher_ && at < offset; at += zeros.size()) {
    hasher_->update(ByteSpan(zeros).first(std::min<std::uint64_t>(zeros.size(), offset - at)));
  }
  end_ = offset;
  return offset;
}

void BlobFile::append(ByteSpan bytes) {
  if (!bytes.empty()) {
    file_->write(end_, bytes);
    step_over(bytes);
  }
}

void BlobFile::step_over(ByteSpan bytes) {
  if (hasher_) {
    hasher_->update(bytes);
  }
  end_ += bytes.size();
}

void BlobFile::finish(std::string_view manifest) {
  Footer footer;
  if (!manifest.empty()) {
    footer = {begin_blob(), manifest.size(), xxh3(as_bytes(manifest))};
    append(as_bytes(manifest));
  }
  append(as_bytes(encode_footer(footer)));
}

std::vector<StreamItem> items_by_name(const TensorInfo& tensor) {
  auto items = map_to_vector(tensor.parts, [&](auto& part) { return StreamItem{&tensor, &part}; });
  std::ranges::sort(items, {},
                    [](const StreamItem& item) { return std::string_view(item.part->name); });
  return items;
}

void append_parts(const Context& context, std::span<const Appended> parts,
                  const std::optional<ChosenEncoding>& encoding) {
  Appender(context, parts, encoding).run();
}

}  // namespace zt
