#include "zt/writer.hpp"

#include <algorithm>
#include <bit>

#include "base/context.hpp"
#include "base/fail.hpp"
#include "base/part.hpp"
#include "profiles/rules.hpp"
#include "zt/blob_file.hpp"
#include "zt/draft.hpp"
#include "zt/manifest_builder.hpp"
#include "zt/manifest_codec.hpp"
#include "zt/storable.hpp"

namespace zt {
namespace {

// The coarsest power of two, up to the canonical one, on which all of a file's blobs start.
std::uint64_t alignment_in_use(const Manifest& manifest, const Footer& footer) {
  std::uint64_t offsets = canonical_alignment | footer.manifest_offset;
  for (const ManifestObject& object : manifest.objects) {
    for (const ManifestPart& part : object.parts) {
      offsets |= part.shard.empty() ? part.offset : 0;
    }
  }
  return std::uint64_t{1} << std::countr_zero(offsets);
}

void emit_part(BlobFile& file, const PartInfo& part, const Writer::Producer& produce,
               ManifestPart& entry) {
  const std::unique_ptr<Hasher> hasher = Hasher::make(DigestAlgorithm::Xxh3);
  entry.offset = file.begin_blob();
  const auto left = [&] { return part.length - (file.end() - entry.offset); };
  produce(part, [&](ByteSpan bytes) {
    if (bytes.size() > left()) {
      fail(ErrorKind::InvalidInput, "part '{}' was given more than its {} bytes", part.name,
           part.length);
    }
    file.append(bytes);
    hasher->update(bytes);
  });
  if (left() > 0) {
    fail(ErrorKind::InvalidInput, "part '{}' was given {} of its {} bytes", part.name,
         part.length - left(), part.length);
  }
  entry.digest = hasher->finish();
}

}  // namespace

class Writer::Impl {
 public:
  Impl(std::string_view path, Context context, ManifestBuilder manifest, DraftBlobs blobs)
      : path_(path),
        context_(std::move(context)),
        manifest_(std::move(manifest)),
        blobs_(std::move(blobs)) {}

  ManifestBuilder& manifest() { return manifest_; }
  const Vocabulary& vocabulary() const { return vocabulary_of(context_); }
  bool busy() const { return busy_; }

  ManifestObject add(const TensorInfo& given, const ProfileChoice& choice) {
    std::optional<ChosenEncoding> encoding;
    if (!choice.name.empty()) {
      manifest_.forbid_if_canonical("an encoding");
      encoding = choose_encoding(context_, choice);
    }
    require_readable(given);
    return write(given, [&](ManifestObject& object) {
      const Source validated(Catalog{.tensors = {given}}, context_);
      const TensorInfo& tensor = validated.catalog().tensors.front();
      check_layout_data(vocabulary(), tensor);
      write_parts(tensor, object, [&](const StreamItem& item, ManifestPart& entry) {
        append_parts(context_, {{{item, &blobs_.file(), &entry}}}, encoding);
      });
    });
  }

  ManifestObject add_streamed(const TensorInfo& tensor, const Producer& produce) {
    return write(tensor, [&](ManifestObject& object) {
      vocabulary().check(tensor);
      write_parts(tensor, object, [&](const StreamItem& item, ManifestPart& entry) {
        emit_part(blobs_.file(), *item.part, produce, entry);
      });
      check_written(object);
    });
  }

  std::uint64_t finish() { return blobs_.commit(std::move(manifest_).finish()); }

 private:
  void with_error_context(const TensorInfo& tensor, const std::function<void()>& body) const {
    in_file(path_, [&] { in_tensor(tensor.name, body); });
  }

  // Adds the tensor once `body` has written its blobs, and takes them back if it throws.
  ManifestObject write(const TensorInfo& tensor, const std::function<void(ManifestObject&)>& body) {
    ManifestObject object = object_of(tensor);
    with_error_context(tensor, [&] { manifest_.admit(object); });
    const DraftBlobs::Mark mark = blobs_.mark();
    busy_ = true;
    try {
      with_error_context(tensor, [&] { body(object); });
    } catch (...) {
      blobs_.rewind(mark);
      busy_ = false;
      throw;
    }
    busy_ = false;
    manifest_.add(object);
    return object;
  }

  void write_parts(const TensorInfo& tensor, ManifestObject& object,
                   const std::function<void(const StreamItem&, ManifestPart&)>& write_part) {
    const std::vector<StreamItem> items = items_by_name(tensor);
    for (std::size_t index = 0; index < items.size(); ++index) {
      const DraftBlobs::Mark mark = blobs_.mark();
      write_part(items[index], object.parts[index]);
      blobs_.share_or_keep(object.parts[index], mark);
    }
  }

  // Streamed bytes come once and in pieces of any size, so data rules read them back.
  void check_written(const ManifestObject& object) {
    TensorInfo tensor = tensor_of(object);
    std::vector<StreamItem> ruled;
    for (PartInfo& part : tensor.parts) {
      part.location.store = blobs_.contents();
      if (value_rule(vocabulary(), tensor, part).check) {
        ruled.push_back({&tensor, &part});
      }
    }
    stream(context_, ruled, {.task = "verifying"});
    check_layout_data(vocabulary(), tensor);
  }

  std::string path_;
  Context context_;
  ManifestBuilder manifest_;
  DraftBlobs blobs_;
  bool busy_ = false;  // stays set if blobs could not be taken back
};

Writer Writer::create(std::string_view path, const WriterOptions& options, const Context& context) {
  ManifestBuilder manifest(options.form, {});
  const std::uint64_t alignment = choose_alignment(options.alignment);
  if (alignment != canonical_alignment) {
    manifest.forbid_if_canonical("another alignment");
  }
  DraftBlobs blobs(Draft::create(path, {.replace = options.force, .sync = options.sync}),
                   alignment);
  return Writer(std::make_unique<Impl>(path, context, std::move(manifest), std::move(blobs)));
}

Writer Writer::append(std::string_view path, const WriterOptions& options, const Context& context) {
  std::unique_ptr<Draft> draft = Draft::extend(path, options.sync);
  const std::shared_ptr<const Store> file = draft->contents();
  std::optional<Manifest> manifest = read_manifest(*file, context);
  if (!manifest) {
    throw Error(ErrorKind::InvalidInput, "it is a data shard, which has no manifest to add to")
        .in_file(path);
  }
  DraftBlobs blobs(std::move(draft), options.alignment != 0
                                         ? choose_alignment(options.alignment)
                                         : alignment_in_use(*manifest, read_footer(*file)));
  for (const ManifestObject& object : manifest->objects) {
    for (const ManifestPart& part : object.parts) {
      if (part.shard.empty()) {
        blobs.remember(part);
      }
    }
  }
  return Writer(std::make_unique<Impl>(
      path, context, ManifestBuilder(WriterForm::Free, std::move(*manifest)), std::move(blobs)));
}

Writer::Writer(std::unique_ptr<Impl> impl) : impl_(std::move(impl)) {}
Writer::Writer(Writer&& other) noexcept = default;
Writer& Writer::operator=(Writer&& other) noexcept = default;
Writer::~Writer() = default;

Writer::Impl& Writer::impl() const {
  if (!impl_ || impl_->busy()) {
    fail(ErrorKind::InvalidInput, "the writer {}",
         impl_ ? "is in the middle of a tensor" : "has finished");
  }
  return *impl_;
}

void Writer::set_attributes(const Value& attributes) {
  impl().manifest().set_attributes(attributes);
}

ManifestObject Writer::add(std::string name, std::vector<std::uint64_t> shape, DType dtype,
                           ByteSpan bytes) {
  return add_streamed({.name = std::move(name),
                       .shape = std::move(shape),
                       .parts = {{.dtype = dtype, .length = bytes.size()}}},
                      [&](const PartInfo&, const Emit& emit) { emit(bytes); });
}

ManifestObject Writer::add(const TensorInfo& tensor, const ProfileChoice& encoding) {
  return impl().add(tensor, encoding);
}

ManifestObject Writer::add_streamed(const TensorInfo& tensor, const Producer& produce) {
  return impl().add_streamed(tensor, produce);
}

void Writer::add_shard(const Shard& shard) { impl().manifest().add_shard(shard); }

void Writer::link(ManifestObject object, std::string_view shard) {
  const std::string name = object.name;
  in_tensor(name, [&] { impl().manifest().link(std::move(object), shard, impl().vocabulary()); });
}

std::uint64_t Writer::finish() {
  impl();
  return std::exchange(impl_, nullptr)->finish();
}

}  // namespace zt
