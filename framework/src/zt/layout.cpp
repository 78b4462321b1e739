#include "zt/layout.hpp"

#include "base/fail.hpp"
#include "base/text_index.hpp"
#include "zt/blob_file.hpp"
#include "zt/codec.hpp"

namespace zt {

BlobLayout::BlobLayout(const Context& context, const Model& model, std::uint64_t alignment)
    : alignment_(alignment), root_data_end_(file_magic.size()) {
  try {
    describe(model);
  } catch (const Error& error) {
    // The edit that gets round the refusal, which a Writer's caller has no use for.
    throw !error.tensor().empty() ? error.with_remedy("exclude", "GLOB")
    : manifest_.objects.empty()   ? error.with_remedy("unset", "KEY")
                                  : error.with_remedy("rename", "REGEX=TEXT");
  }
  const auto firsts = find_duplicates(context, map_to_vector(slots_, &Slot::item));
  // Digests have one length, so any will do until the bytes are read.
  const std::string placeholder = digest_of(DigestAlgorithm::Xxh3, {});
  for (std::size_t index = 0; index < slots_.size(); ++index) {
    Slot& slot = slots_[index];
    slot.entry->digest = placeholder;
    if (firsts[index] == index) {
      place(slot, root_data_end_);
    } else {
      slot.original = &slots_[firsts[index]];
    }
  }
  share_blobs();
}

void BlobLayout::describe(const Model& model) {
  check_storable_attributes(model.attributes);
  if (model.attributes.size() > 0) {
    manifest_.attributes = model.attributes;
  }
  const std::vector<const TensorInfo*> tensors = pointers_by_name(model.tensors);
  manifest_.objects.reserve(tensors.size());
  for (const TensorInfo* tensor : tensors) {
    ManifestObject& object = manifest_.objects.emplace_back(object_of(*tensor));
    check_storable(object);
    const std::vector<StreamItem> items = items_by_name(*tensor);
    for (std::size_t index = 0; index < items.size(); ++index) {
      slots_.push_back({.item = items[index], .entry = &object.parts[index]});
    }
  }
}

void BlobLayout::place(Slot& slot, std::uint64_t& end) const {
  slot.entry->offset = next_blob_offset(end, alignment_);
  if (!within(slot.entry->offset, slot.entry->length, INT64_MAX)) {
    fail_in_tensor(slot.item.tensor->name, ErrorKind::Unsupported,
                   "it would end past the largest offset that a file can have");
  }
  end = slot.entry->offset + slot.entry->length;
}

void BlobLayout::cut_into_shards(std::uint64_t max_shard_size, DigestAlgorithm algorithm) {
  std::vector<std::uint64_t> ends;
  root_data_end_ = file_magic.size();
  for (Slot& slot : slots_) {
    if (slot.original != nullptr) {
      continue;
    }
    if (slot.entry->length == 0) {
      place(slot, root_data_end_);
      continue;
    }
    if (ends.empty() || !within(next_blob_offset(ends.back(), alignment_),
                                slot.entry->length + footer_length, max_shard_size)) {
      ends.push_back(file_magic.size());
    }
    slot.file = ends.size();
    place(slot, ends.back());
  }

  // Names of one width sort as their numbers do.
  const std::size_t width = std::max<std::size_t>(5, std::to_string(ends.size()).size());
  for (std::size_t index = 0; index < ends.size(); ++index) {
    manifest_.shards.push_back({fmt::format("{:0{}}-of-{:05}", index + 1, width, ends.size()),
                                ends[index] + footer_length, digest_of(algorithm, {})});
  }
  for (const Slot& slot : slots_) {
    if (slot.file != 0) {
      slot.entry->shard = manifest_.shards[slot.file - 1].name;
    }
  }
  share_blobs();
}

void BlobLayout::share_blobs() {
  for (const Slot& slot : slots_) {
    if (slot.original != nullptr) {
      ManifestPart shared = *slot.original->entry;
      shared.name = std::move(slot.entry->name);
      shared.dtype = slot.entry->dtype;
      shared.type = std::move(slot.entry->type);
      *slot.entry = std::move(shared);
    }
  }
}

std::uint64_t BlobLayout::root_size() const {
  return next_blob_offset(root_data_end_, alignment_) + encode_manifest(manifest_).size() +
         footer_length;
}

}  // namespace zt
