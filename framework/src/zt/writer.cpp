#include "zt/writer.hpp"

#include <bit>
#include <map>
#include <set>

#include "base/part.hpp"
#include "profiles/rules.hpp"
#include "store/folder.hpp"
#include "zt/blob_file.hpp"
#include "zt/codec.hpp"

namespace zt {
namespace {

// `what` is a noun phrase.
void forbid_if_canonical(WriterForm form, std::string_view what) {
  if (form == WriterForm::Canonical) {
    throw Error(ErrorKind::InvalidInput,
                fmt::format("canonical form does not allow {}; choose WriterForm::Free", what),
                "CanonicalForm");
  }
}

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
  Hasher hasher(DigestAlgorithm::Xxh3);
  entry.offset = file.begin_blob();
  const auto left = [&] { return part.length - (file.end() - entry.offset); };
  produce(part, [&](ByteSpan bytes) {
    if (bytes.size() > left()) {
      fail(ErrorKind::InvalidInput, "part '{}' was given more than its {} bytes", part.name,
           part.length);
    }
    file.append(bytes);
    hasher.update(bytes);
  });
  if (left() > 0) {
    fail(ErrorKind::InvalidInput, "part '{}' was given {} of its {} bytes", part.name,
         part.length - left(), part.length);
  }
  entry.digest = hasher.finish();
}

}  // namespace

// It takes only what its form allows.
class Writer::Impl {
 public:
  const Vocabulary& vocabulary() const { return vocabulary_of(context); }

  void require_manifest(std::string_view what) const {
    if (form == WriterForm::DataShard) {
      fail(ErrorKind::InvalidInput, "a data shard has no manifest to hold {}; give it to the root",
           what);
    }
  }

  void require_nfc(std::span<const std::string> others) const {
    if (!others.empty()) {
      forbid_if_canonical(form, fmt::format("the name '{}', which is not in NFC", others.front()));
    }
  }

  // Throws unless add() may follow. It does not look at blobs or layouts.
  void admit(const ManifestObject& object) const {
    check_storable(object);
    if (names.contains(object.name)) {
      throw Error(ErrorKind::InvalidInput, "the file has a tensor of that name already",
                  "NameCollision");
    }
    require_nfc(names_not_nfc({}, {&object, 1}));
    if (!names.empty() && object.name < *names.rbegin()) {
      forbid_if_canonical(form,
                          fmt::format("it after '{}', out of bytewise order", *names.rbegin()));
    }
  }

  void add(ManifestObject object) {
    names.insert(object.name);
    manifest.objects.push_back(std::move(object));
  }

  // Adds the tensor once `body` has written its blobs, and takes them back if it throws.
  ManifestObject write(const TensorInfo& tensor, const std::function<void(ManifestObject&)>& body) {
    ManifestObject object = object_of(tensor);
    const auto run = [&](const auto& step) {
      in_file(path, [&] { in_tensor(tensor.name, step); });
    };
    run([&] { admit(object); });
    const std::uint64_t end = file.end();
    busy = true;
    try {
      run([&] { body(object); });
    } catch (...) {
      cut_at(end);
      index_blobs();
      busy = false;
      throw;
    }
    busy = false;
    add(object);
    return object;
  }

  void write_parts(const TensorInfo& tensor, ManifestObject& object,
                   const std::function<void(const StreamItem&, ManifestPart&)>& write_part) {
    const std::vector<StreamItem> items = items_by_name(tensor);
    for (std::size_t index = 0; index < items.size(); ++index) {
      const std::uint64_t end = file.end();
      write_part(items[index], object.parts[index]);
      share_or_keep(object.parts[index], end);
    }
  }

  // Duplicates are not known in advance, so a blob is written and then taken back if the file has
  // those bytes already. Before it, the file had `end` bytes.
  void share_or_keep(ManifestPart& part, std::uint64_t end) {
    const auto [first, last] = blobs.equal_range({part.digest, part.length});
    const auto duplicate = std::find_if(first, last, [&](const auto& known) {
      return same_content({borrow(file.output()), known.second, part.length},
                          {borrow(file.output()), part.offset, part.length});
    });
    if (duplicate != last) {
      part.offset = duplicate->second;
      cut_at(end);
      return;
    }
    blobs.emplace(std::pair(part.digest, part.length), part.offset);
    if (part.length == 0) {
      cut_at(part.offset);  // nothing was written, and yet its offset must lie within the file
    }
  }

  void cut_at(std::uint64_t end) {
    file.output().truncate(end);
    file.move_to(end);
  }

  void index_blobs() {
    blobs.clear();
    for (const ManifestObject& object : manifest.objects) {
      for (const ManifestPart& part : object.parts) {
        if (part.shard.empty()) {
          blobs.emplace(std::pair(part.digest, part.length), part.offset);
        }
      }
    }
  }

  // Streamed bytes come once and in pieces of any size, so data rules read them back.
  void check_written(const ManifestObject& object) {
    TensorInfo tensor = tensor_of(object);
    std::vector<StreamItem> ruled;
    for (PartInfo& part : tensor.parts) {
      part.location.store = borrow(file.output());
      if (value_rule(vocabulary(), tensor, part).check) {
        ruled.push_back({&tensor, &part});
      }
    }
    stream(context, ruled, {.task = "verifying"});
    check_layout_data(vocabulary(), tensor);
  }

  std::string path;
  Context context;
  WriterForm form;
  std::unique_ptr<Staging> staging;
  BlobFile file;
  Manifest manifest{};
  std::set<std::string> names{};
  std::multimap<std::pair<std::string, std::uint64_t>, std::uint64_t> blobs{};  // by digest, length
  bool busy = false;  // stays set if blobs could not be taken back
};

Writer Writer::create(std::string_view path, const WriterOptions& options, const Context& context) {
  const std::uint64_t alignment = choose_alignment(options.alignment);
  if (alignment != canonical_alignment) {
    forbid_if_canonical(options.form, "another alignment");
  }
  const auto [parent, name] = split_path(path);
  if (name.empty()) {
    fail_in_file(path, ErrorKind::InvalidInput, "it is a folder; name the file to write");
  }
  const auto folder = local_folder(parent);
  // Publishing would find this too, but only after all the work.
  if (!options.force && folder->status(name).kind != FileStatus::Kind::Missing) {
    throw Error(ErrorKind::Conflict, "it exists already").with_remedy("force").in_file(path);
  }
  auto staging = folder->stage({.replace = options.force, .sync = options.sync});
  OutputFile& file = staging->create(name, 0);
  return Writer(std::make_unique<Impl>(
      Impl{std::string(path), context, options.form, std::move(staging), {file, alignment, 0}}));
}

Writer Writer::append(std::string_view path, const WriterOptions& options, const Context& context) {
  auto staging = stage_append(path, options.sync);
  OutputFile& file = staging->create(path, 0);
  std::optional<Manifest> old = read_manifest(file, context);
  if (!old) {
    fail_in_file(path, ErrorKind::InvalidInput,
                 "it is a data shard, which has no manifest to add to");
  }
  const std::uint64_t alignment = options.alignment != 0
                                      ? choose_alignment(options.alignment)
                                      : alignment_in_use(*old, read_footer(file));
  Impl impl{std::string(path),
            context,
            WriterForm::Free,
            std::move(staging),
            {file, alignment, file.size()},
            *std::move(old)};
  impl.index_blobs();
  for (const ManifestObject& object : impl.manifest.objects) {
    impl.names.insert(object.name);
  }
  return Writer(std::make_unique<Impl>(std::move(impl)));
}

Writer::Writer(std::unique_ptr<Impl> impl) : impl_(std::move(impl)) {}
Writer::Writer(Writer&& other) noexcept = default;
Writer& Writer::operator=(Writer&& other) noexcept = default;
Writer::~Writer() = default;

Writer::Impl& Writer::impl() const {
  if (!impl_ || impl_->busy) {
    fail(ErrorKind::InvalidInput, "the writer {}",
         impl_ ? "is in the middle of a tensor" : "has finished");
  }
  return *impl_;
}

void Writer::set_attributes(const Value& attributes) {
  Impl& self = impl();
  self.require_manifest("attributes");
  check_storable_attributes(attributes);
  self.require_nfc(names_not_nfc(attributes, {}));
  self.manifest.attributes = attributes.size() > 0 ? attributes : Value();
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
    forbid_if_canonical(self.form, "an encoding");
    chosen = choose_encoding(self.context, encoding);
  }
  require_readable(tensor);
  return self.write(tensor, [&](ManifestObject& object) {
    const Source source(Catalog{.tensors = {tensor}}, self.context);
    const TensorInfo& validated = source.catalog().tensors.front();
    check_layout_data(self.vocabulary(), validated);
    self.write_parts(validated, object, [&](const StreamItem& item, ManifestPart& entry) {
      append_parts(self.context, {{{item, &self.file, &entry}}}, chosen);
    });
  });
}

ManifestObject Writer::add_streamed(const TensorInfo& tensor, const Producer& produce) {
  Impl& self = impl();
  return self.write(tensor, [&](ManifestObject& object) {
    self.vocabulary().check(tensor);
    self.write_parts(tensor, object, [&](const StreamItem& item, ManifestPart& entry) {
      emit_part(self.file, *item.part, produce, entry);
    });
    self.check_written(object);
  });
}

void Writer::add_shard(const Shard& shard) {
  forbid_if_canonical(impl().form, "shards");
  impl().require_manifest("a shard table");
  check_shard(shard);
  std::vector<Shard>& table = impl().manifest.shards;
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
    validate_object(object, self.manifest, 0, self.vocabulary());
  });
  impl().add(std::move(object));
}

std::uint64_t Writer::finish() {
  impl();
  const std::unique_ptr<Impl> self = std::move(impl_);
  check_blob_overlap(self->manifest, {});
  self->file.finish(self->form == WriterForm::DataShard ? "" : encode_manifest(self->manifest));
  self->staging->publish(nullptr);
  return self->file.end();
}

}  // namespace zt
