#include "base/context.hpp"
#include "base/fail.hpp"
#include "base/value.hpp"
#include "zt/blob_file.hpp"
#include "zt/format.hpp"
#include "zt/layout.hpp"

namespace zt {
namespace {

DigestAlgorithm shard_digest_option(const Options& given) {
  const OptionInfo option{
      .name = "shard_digest", .default_value = "xxh3", .choices = {"xxh3", "sha256"}};
  const Value options = resolve_options({&option, 1}, given, "the zt writer");
  return *digest_algorithm(*options[option.name].as_text());
}

// Whether a duplicate must be read although its blob is written from another part.
bool has_checks_of_its_own(const BlobLayout::Slot& slot) {
  const PartInfo& part = *slot.item.part;
  return !slot.item.tensor->inputs.empty() || !part.type.empty() ||
         (!part.digest.empty() && part.digest != slot.original->item.part->digest);
}

class ZtSink final : public Sink {
 public:
  ZtSink(Context context, const Options& options)
      : context_(std::move(context)), shard_digest_(shard_digest_option(options)) {
    traits = {.format = "zt",
              .holds = ZT_HOLDS_ATTRIBUTES | ZT_HOLDS_NUMBERS | ZT_HOLDS_ANY_VALUE |
                       ZT_HOLDS_TENSOR_ATTRIBUTES | ZT_HOLDS_PARTS | ZT_HOLDS_FILES,
              .shards = true,
              .aligns = true,
              .encodes = true};
  }

  std::vector<WrittenFile> plan(const Model& model, const SinkTarget& target) override {
    const ConvertOptions& options = target.options;
    alignment_ = choose_alignment(options.alignment);
    if (!options.encode.name.empty()) {
      encoding_ = choose_encoding(context_, options.encode);
      // Encoded parts are never mapped, so the canonical padding would only undo their gain.
      alignment_ = options.alignment != 0 ? alignment_ : alignment_floor;
    }
    BlobLayout& layout = layout_.emplace(context_, model, alignment_);
    warn_of_names(layout.manifest());

    files_ = {{target.name.empty() ? "model.zt" : target.name, layout.root_size()}};
    if (options.max_shard_size != 0 && files_[0].size > options.max_shard_size) {
      layout.cut_into_shards(options.max_shard_size, shard_digest_);
      files_[0].size = layout.root_size();
      shards_ = layout.manifest().shards;
      for (const Shard& shard : shards_) {
        files_.push_back({positional_name(files_[0].path, shard.name), shard.size});
      }
    }
    return files_;
  }

  OutputName parse_name(std::string_view name) const override { return parse_numbered_name(name); }

  // Every offset is known unless the parts are appended, so all threads write at once.
  std::vector<Placement> place(OutputFiles files) override {
    blob_files_.clear();
    for (OutputFile* file : files) {
      const auto digest = blob_files_.empty() ? std::nullopt : std::optional(shard_digest_);
      blob_files_.push_back(
          file != nullptr ? std::make_unique<BlobFile>(*file, alignment_, 0, digest) : nullptr);
    }
    std::vector<Placement> placements;
    if (!appends() && files[0] != nullptr) {
      for (const BlobLayout::Slot& slot : layout_->slots()) {
        if (slot.original == nullptr || has_checks_of_its_own(slot)) {
          placements.push_back({slot.item, slot.original == nullptr ? files[0] : nullptr,
                                slot.entry->offset, &slot.entry->digest});
        }
      }
      blob_files_[0]->move_to(layout_->root_data_end());
    }
    return placements;
  }

  void finish(OutputFiles /*files*/) override {
    if (appends()) {
      append_blobs();
    }
    if (blob_files_[0]) {
      layout_->share_blobs();
      blob_files_[0]->finish(encode_manifest(layout_->manifest()));
    }
  }

  bool is_separable(std::size_t file) const override { return file != 0 || files_.size() == 1; }

  // What the root says of a shard: its entry, and then each of its blobs.
  Value receipt(std::size_t file) const override {
    if (file == 0) {
      return {};
    }
    const Shard& shard = shards_[file - 1];
    std::vector<Value> rows = {Value::array({Value::integer(shard.size), shard.digest})};
    for (const ManifestPart* blob : blobs_of(file)) {
      rows.push_back(
          Value::array({Value::integer(blob->offset), Value::integer(blob->length),
                        Value::integer(blob->decoded_length), blob->encoding, blob->digest}));
    }
    return Value::array(std::move(rows));
  }

  void accept(std::size_t file, const Value& receipt) override {
    if (file == 0) {
      return;
    }
    std::size_t row = 0;
    const auto number = [&](std::size_t column) {
      return receipt.item(row).item(column).as_unsigned().value_or(0);
    };
    shards_[file - 1].size = number(0);
    shards_[file - 1].digest = text_of(receipt.item(row).item(1));
    for (ManifestPart* blob : blobs_of(file)) {
      ++row;
      std::tie(blob->offset, blob->length, blob->decoded_length) =
          std::tuple(number(0), number(1), number(2));
      blob->encoding = text_of(receipt.item(row).item(3));
      blob->digest = text_of(receipt.item(row).item(4));
    }
  }

 private:
  void warn_of_names(const Manifest& manifest) const {
    if (const auto names = names_not_nfc(manifest.attributes, manifest.objects); !names.empty()) {
      warn(context_, fmt::format("the .zt file will be valid but not canonical, since names are "
                                 "kept that are not in Unicode NFC: {}",
                                 join(names, most_names_shown)));
    }
  }

  bool appends() const { return encoding_ || files_.size() > 1; }

  std::vector<ManifestPart*> blobs_of(std::size_t file) const {
    std::vector<ManifestPart*> blobs;
    for (const BlobLayout::Slot& slot : layout_->slots()) {
      if (slot.original == nullptr && slot.file == file) {
        blobs.push_back(slot.entry);
      }
    }
    return blobs;
  }

  void append_blobs() {
    std::vector<Appended> parts;
    for (const BlobLayout::Slot& slot : layout_->slots()) {
      BlobFile* file = blob_files_[(slot.original != nullptr ? *slot.original : slot).file].get();
      if (file != nullptr && slot.original == nullptr) {
        parts.push_back({slot.item, file, slot.entry, !encoding_});
      } else if (file != nullptr && has_checks_of_its_own(slot)) {
        parts.push_back({slot.item, nullptr, slot.entry});
      }
    }
    append_parts(context_, parts, encoding_);
    for (std::size_t index = 0; index < shards_.size(); ++index) {
      if (BlobFile* file = blob_files_[index + 1].get()) {
        file->finish({});
        shards_[index].size = file->end();
        shards_[index].digest = file->digest();
      }
    }
  }

  Context context_;
  DigestAlgorithm shard_digest_;
  std::uint64_t alignment_ = canonical_alignment;
  std::optional<ChosenEncoding> encoding_;
  std::optional<BlobLayout> layout_;
  std::span<Shard> shards_;  // the manifest's
  std::vector<WrittenFile> files_;
  std::vector<std::unique_ptr<BlobFile>> blob_files_;
};

}  // namespace

OutputName parse_numbered_name(std::string_view name) {
  constexpr std::string_view digits = "0123456789";
  const std::size_t mark = name.rfind("-of-");
  const std::size_t dash =
      mark < name.size() ? name.substr(0, mark).find_last_not_of(digits) : mark;
  const std::size_t end = std::min(name.find_first_not_of(digits, mark + 4), name.size());
  if (dash >= mark || name[dash] != '-' || dash + 1 == mark || end == mark + 4) {
    return {std::string(name)};
  }
  return {fmt::format("{}{}", name.substr(0, dash), name.substr(end)),
          fmt::format("{}{}", name.substr(0, dash), name.substr(mark))};
}

std::unique_ptr<Sink> make_zt_sink(const Context& context, const Options& options) {
  return std::make_unique<ZtSink>(context, options);
}

}  // namespace zt
