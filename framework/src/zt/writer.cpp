#include "zt/writer.hpp"

#include <bit>
#include <set>

#include "base/part.hpp"
#include "profiles/rules.hpp"
#include "zt/draft.hpp"
#include "zt/manifest_codec.hpp"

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

// `what` is a noun phrase.
void forbid_if_canonical(WriterForm form, std::string_view what) {
  if (form == WriterForm::Canonical) {
    throw Error(ErrorKind::InvalidInput,
                fmt::format("canonical form does not allow {}; choose WriterForm::Free", what),
                "CanonicalForm");
  }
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

// It takes only what its form allows.
class Writer::Impl {
 public:
  Impl(std::string_view path, Context context, WriterForm form, Manifest start, DraftBlobs blobs)
      : path_(path),
        context_(std::move(context)),
        form_(form),
        manifest_(std::move(start)),
        blobs_(std::move(blobs)) {
    for (const ManifestObject& object : manifest_.objects) {
      names_.insert(object.name);
    }
  }

 private:
  friend class Writer;

  const Vocabulary& vocabulary() const { return vocabulary_of(context_); }

  void require_manifest(std::string_view what) const {
    if (form_ == WriterForm::DataShard) {
      fail(ErrorKind::InvalidInput, "a data shard has no manifest to hold {}; give it to the root",
           what);
    }
  }

  void require_nfc(std::span<const std::string> names) const {
    if (!names.empty()) {
      forbid_if_canonical(form_, fmt::format("the name '{}', which is not in NFC", names.front()));
    }
  }

  // Throws unless add() may follow. It does not look at blobs or layouts.
  void admit(const ManifestObject& object) const {
    check_storable(object);
    if (names_.contains(object.name)) {
      throw Error(ErrorKind::InvalidInput, "the file has a tensor of that name already",
                  "NameCollision");
    }
    require_nfc(names_not_nfc(object));
    if (!names_.empty() && object.name < *names_.rbegin()) {
      forbid_if_canonical(form_,
                          fmt::format("it after '{}', out of bytewise order", *names_.rbegin()));
    }
  }

  void add(ManifestObject object) {
    names_.insert(object.name);
    manifest_.objects.push_back(std::move(object));
  }

  void with_error_context(const TensorInfo& tensor, const std::function<void()>& body) const {
    in_file(path_, [&] { in_tensor(tensor.name, body); });
  }

  // Adds the tensor once `body` has written its blobs, and takes them back if it throws.
  ManifestObject write(const TensorInfo& tensor, const std::function<void(ManifestObject&)>& body) {
    ManifestObject object = object_of(tensor);
    with_error_context(tensor, [&] { admit(object); });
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
    add(object);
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
  WriterForm form_;
  Manifest manifest_;
  std::set<std::string> names_;
  DraftBlobs blobs_;
  bool busy_ = false;  // stays set if blobs could not be taken back
};

Writer Writer::create(std::string_view path, const WriterOptions& options, const Context& context) {
  const std::uint64_t alignment = choose_alignment(options.alignment);
  if (alignment != canonical_alignment) {
    forbid_if_canonical(options.form, "another alignment");
  }
  DraftBlobs blobs(Draft::create(path, {.replace = options.force, .sync = options.sync}),
                   alignment);
  return Writer(std::make_unique<Impl>(path, context, options.form, Manifest(), std::move(blobs)));
}

Writer Writer::append(std::string_view path, const WriterOptions& options, const Context& context) {
  Draft draft = Draft::extend(path, options.sync);
  const std::shared_ptr<const Store> file = draft.contents();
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
  return Writer(std::make_unique<Impl>(path, context, WriterForm::Free, std::move(*manifest),
                                       std::move(blobs)));
}

Writer::Writer(std::unique_ptr<Impl> impl) : impl_(std::move(impl)) {}
Writer::Writer(Writer&& other) noexcept = default;
Writer& Writer::operator=(Writer&& other) noexcept = default;
Writer::~Writer() = default;

Writer::Impl& Writer::impl() const {
  if (!impl_ || impl_->busy_) {
    fail(ErrorKind::InvalidInput, "the writer {}",
         impl_ ? "is in the middle of a tensor" : "has finished");
  }
  return *impl_;
}

void Writer::set_attributes(const Value& attributes) {
  Impl& self = impl();
  self.require_manifest("attributes");
  check_storable_attributes(attributes);
  self.require_nfc(keys_not_nfc(attributes));
  self.manifest_.attributes = attributes.size() > 0 ? attributes : Value();
}

ManifestObject Writer::add(std::string name, std::vector<std::uint64_t> shape, DType dtype,
                           ByteSpan bytes) {
  return add_streamed({.name = std::move(name),
                       .shape = std::move(shape),
                       .parts = {{.dtype = dtype, .length = bytes.size()}}},
                      [&](const PartInfo&, const Emit& emit) { emit(bytes); });
}

ManifestObject Writer::add(const TensorInfo& tensor, const ProfileChoice& encoding) {
  Impl& self = impl();
  std::optional<ChosenEncoding> chosen;
  if (!encoding.name.empty()) {
    forbid_if_canonical(self.form_, "an encoding");
    chosen = choose_encoding(self.context_, encoding);
  }
  require_readable(tensor);
  return self.write(tensor, [&](ManifestObject& object) {
    const Source source(Catalog{.tensors = {tensor}}, self.context_);
    const TensorInfo& validated = source.catalog().tensors.front();
    check_layout_data(self.vocabulary(), validated);
    self.write_parts(validated, object, [&](const StreamItem& item, ManifestPart& entry) {
      append_parts(self.context_, {{{item, &self.blobs_.file(), &entry}}}, chosen);
    });
  });
}

ManifestObject Writer::add_streamed(const TensorInfo& tensor, const Producer& produce) {
  Impl& self = impl();
  return self.write(tensor, [&](ManifestObject& object) {
    self.vocabulary().check(tensor);
    self.write_parts(tensor, object, [&](const StreamItem& item, ManifestPart& entry) {
      emit_part(self.blobs_.file(), *item.part, produce, entry);
    });
    self.check_written(object);
  });
}

void Writer::add_shard(const Shard& shard) {
  forbid_if_canonical(impl().form_, "shards");
  impl().require_manifest("a shard table");
  check_shard_name(shard.name);
  check_digest_syntax(shard.digest);
  validate_shard(shard);
  std::vector<Shard>& table = impl().manifest_.shards;
  const auto place = std::ranges::lower_bound(table, shard.name, {}, &Shard::name);
  if (place == table.end() || place->name != shard.name) {
    table.insert(place, shard);
  } else if (*place != shard) {
    fail(ErrorKind::InvalidInput, "the name '{}' belongs to another shard already", shard.name);
  }
}

void Writer::link(ManifestObject object, std::string_view shard) {
  in_tensor(object.name, [&] {
    Impl& self = impl();
    check_shard_name(shard);
    std::ranges::sort(object.parts, {}, &ManifestPart::name);
    for (ManifestPart& part : object.parts) {
      if (!part.shard.empty()) {
        fail(ErrorKind::InvalidInput,
             "part '{}' is itself a link to '{}'; clear its shard and link to that file", part.name,
             part.shard);
      }
      if (!part.digest.empty()) {
        check_digest_syntax(part.digest);
      }
      part.shard = shard;
    }
    self.admit(object);
    validate_object(object, self.manifest_, 0, self.vocabulary());
  });
  impl().add(std::move(object));
}

std::uint64_t Writer::finish() {
  impl();
  const std::unique_ptr<Impl> self = std::move(impl_);
  if (self->form_ == WriterForm::DataShard) {
    return self->blobs_.commit({});
  }
  check_blob_overlap(self->manifest_, {});
  return self->blobs_.commit(encode_manifest(self->manifest_));
}

}  // namespace zt
