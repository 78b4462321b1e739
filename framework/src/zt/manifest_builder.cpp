#include "zt/manifest_builder.hpp"

#include <algorithm>

#include "base/fail.hpp"
#include "zt/manifest_codec.hpp"
#include "zt/storable.hpp"

namespace zt {

ManifestBuilder::ManifestBuilder(WriterForm form, Manifest start)
    : form_(form), manifest_(std::move(start)) {
  for (const ManifestObject& object : manifest_.objects) {
    names_.insert(object.name);
  }
}

void ManifestBuilder::forbid_if_canonical(std::string_view what) const {
  if (form_ == WriterForm::Canonical) {
    throw Error(ErrorKind::InvalidInput,
                fmt::format("canonical form does not allow {}; choose WriterForm::Free", what),
                "CanonicalForm");
  }
}

void ManifestBuilder::require_manifest(std::string_view what) const {
  if (form_ == WriterForm::DataShard) {
    fail(ErrorKind::InvalidInput, "a data shard has no manifest to hold {}; give it to the root",
         what);
  }
}

void ManifestBuilder::require_nfc(std::span<const std::string> names) const {
  if (!names.empty()) {
    forbid_if_canonical(fmt::format("the name '{}', which is not in NFC", names.front()));
  }
}

void ManifestBuilder::set_attributes(const Value& attributes) {
  require_manifest("attributes");
  check_storable_attributes(attributes);
  require_nfc(keys_not_nfc(attributes));
  manifest_.attributes = attributes.size() > 0 ? attributes : Value();
}

void ManifestBuilder::add_shard(const Shard& shard) {
  forbid_if_canonical("shards");
  require_manifest("a shard table");
  check_shard_name(shard.name);
  check_digest_syntax(shard.digest);
  validate_shard(shard);
  std::vector<Shard>& table = manifest_.shards;
  const auto place = std::ranges::lower_bound(table, shard.name, {}, &Shard::name);
  if (place == table.end() || place->name != shard.name) {
    table.insert(place, shard);
  } else if (*place != shard) {
    fail(ErrorKind::InvalidInput, "the name '{}' belongs to another shard already", shard.name);
  }
}

void ManifestBuilder::admit(const ManifestObject& object) const {
  check_storable(object);
  if (names_.contains(object.name)) {
    throw Error(ErrorKind::InvalidInput, "the file has a tensor of that name already",
                "NameCollision");
  }
  require_nfc(names_not_nfc(object));
  if (!names_.empty() && object.name < *names_.rbegin()) {
    forbid_if_canonical(fmt::format("it after '{}', out of bytewise order", *names_.rbegin()));
  }
}

void ManifestBuilder::add(ManifestObject object) {
  names_.insert(object.name);
  manifest_.objects.push_back(std::move(object));
}

void ManifestBuilder::link(ManifestObject object, std::string_view shard,
                           const Vocabulary& vocabulary) {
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
  admit(object);
  validate_object(object, manifest_, 0, vocabulary);
  add(std::move(object));
}

std::string ManifestBuilder::finish() && {
  if (form_ == WriterForm::DataShard) {
    return {};
  }
  check_blob_overlap(manifest_, {});
  return encode_manifest(manifest_);
}

}  // namespace zt
