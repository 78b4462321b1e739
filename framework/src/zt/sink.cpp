#include "zt/sink.hpp"

#include "base/context.hpp"
#include "base/fail.hpp"
#include "base/options.hpp"
#include "base/text.hpp"
#include "zt/append.hpp"
#include "zt/layout.hpp"
#include "zt/shard_files.hpp"
#include "zt/manifest_codec.hpp"
#include "zt/storable.hpp"

namespace zt {
namespace {

constexpr std::string_view name_in_a_folder = "model.zt";
constexpr std::size_t most_names_shown = 5;

DigestAlgorithm shard_digest_option(const Options& given) {
  const OptionInfo option{.name = "shard_digest",
                          .default_value = "xxh3",
                          .help = "the digest of each whole shard; sha256 is for signing",
                          .choices = {"xxh3", "sha256"}};
  const Value options = resolve_options({&option, 1}, given, "the zt writer");
  return *digest_algorithm(*options[option.name].as_text());
}

std::uint64_t alignment_option(const ConvertOptions& options) {
  try {
    return choose_alignment(options.alignment);
  } catch (const Error& error) {
    misuse("--align: {}", error.cause());
  }
}

// Whether a twin must be read although its blob is written from another part.
bool has_checks_of_its_own(const BlobLayout::Slot& slot) {
  const PartInfo& part = *slot.item.part;
  return !slot.item.tensor->inputs.empty() || !part.type.empty() ||
         (!part.digest.empty() && part.digest != slot.twin->item.part->digest);
}

class ZtSink final : public Sink {
 public:
  ZtSink(Context context, const Options& options)
      : context_(std::move(context)), shard_digest_(shard_digest_option(options)) {}

  const SinkTraits& traits() const override { return traits_; }

  std::vector<WrittenFile> plan(const Model& model, const SinkTarget& target) override {
    const ConvertOptions& options = target.options;
    alignment_ = alignment_option(options);
    if (!options.encode.name.empty()) {
      encoding_ = choose_encoding(context_, options.encode);
      // Encoded parts are never mapped, so the canonical padding would only undo their gain.
      alignment_ = options.alignment != 0 ? alignment_ : alignment_floor;
    }
    BlobLayout& layout = layout_.emplace(context_, model, alignment_);
    warn_of_names(layout.manifest());

    files_ = {
        {target.name.empty() ? std::string(name_in_a_folder) : target.name, layout.root_size()}};
    if (options.max_shard_size != 0 && files_[0].size > options.max_shard_size) {
      layout.cut_into_shards(options.max_shard_size, shard_digest_);
      files_[0].size = layout.root_size();
      for (const Shard& shard : layout.manifest().shards) {
        files_.push_back({positional_name(files_[0].path, shard.name), shard.size});
      }
    }
    return files_;
  }

  void write(Staging* staging) override {
    OutputFile& output = create(*staging, files_[0]);
    BlobFile root = BlobFile::begin(output, alignment_);
    if (encoding_ || files_.size() > 1) {
      append_blobs(*staging, root);
    } else {
      place_blobs(output);
      root.move_to(layout_->root_data_end());
    }
    layout_->share_blobs();
    root.finish(encode_manifest(layout_->manifest()));
  }

 private:
  void warn_of_names(const Manifest& manifest) const {
    if (const auto names = names_not_nfc(manifest); !names.empty()) {
      warn(context_, fmt::format("the .zt file will be valid but not canonical, since names are "
                                 "kept that are not in Unicode NFC: {}",
                                 join(names, most_names_shown)));
    }
  }

  OutputFile& create(Staging& staging, const WrittenFile& file) const {
    return staging.create(file.path, encoding_ ? 0 : file.size);
  }

  // Every offset is known, so all threads write at once.
  void place_blobs(OutputFile& output) {
    std::vector<Placement> placements;
    std::vector<ManifestPart*> entries;
    for (const BlobLayout::Slot& slot : layout_->slots()) {
      if (slot.twin == nullptr || has_checks_of_its_own(slot)) {
        placements.push_back(
            {slot.item, slot.twin == nullptr ? &output : nullptr, slot.entry->offset});
        entries.push_back(slot.entry);
      }
    }
    std::vector<std::string> digests = copy_parts(context_, placements, true);
    for (std::size_t index = 0; index < entries.size(); ++index) {
      entries[index]->digest = std::move(digests[index]);
    }
  }

  void append_blobs(Staging& staging, BlobFile& root) {
    std::vector<BlobFile> shards;
    for (const WrittenFile& file : std::span(files_).subspan(1)) {
      shards.push_back(BlobFile::begin(create(staging, file), alignment_, shard_digest_));
    }
    std::vector<Appended> parts;
    for (const BlobLayout::Slot& slot : layout_->slots()) {
      if (slot.twin == nullptr) {
        parts.push_back(
            {slot.item, slot.file == 0 ? &root : &shards[slot.file - 1], slot.entry, !encoding_});
      } else if (has_checks_of_its_own(slot)) {
        parts.push_back({slot.item, nullptr, slot.entry});
      }
    }
    append_parts(context_, parts, encoding_);
    for (std::size_t index = 0; index < shards.size(); ++index) {
      shards[index].finish({});
      Shard& entry = layout_->manifest().shards[index];
      entry.size = shards[index].end();
      entry.digest = shards[index].digest();
    }
  }

  SinkTraits traits_{.format = "zt",
                     .holds = ZT_HOLDS_ATTRIBUTES | ZT_HOLDS_NUMBERS | ZT_HOLDS_ANY_VALUE |
                              ZT_HOLDS_TENSOR_ATTRIBUTES | ZT_HOLDS_PARTS,
                     .shards = true,
                     .aligns = true,
                     .encodes = true};
  Context context_;
  DigestAlgorithm shard_digest_;
  std::uint64_t alignment_ = canonical_alignment;
  std::optional<ChosenEncoding> encoding_;
  std::optional<BlobLayout> layout_;
  std::vector<WrittenFile> files_;
};

}  // namespace

std::unique_ptr<Sink> make_zt_sink(const Context& context, const Options& options) {
  return std::make_unique<ZtSink>(context, options);
}

}  // namespace zt
