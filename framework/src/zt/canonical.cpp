#include <map>

#include "base/context.hpp"
#include "base/fail.hpp"
#include "store/folder.hpp"
#include "zt/codec.hpp"

namespace zt {
namespace {

// Follows the parts in canonical order, and says where the file put something else.
void check_blobs(const Store& file, const Manifest& manifest, const Context& context,
                 std::vector<std::string>& violations) {
  std::uint64_t end = file_magic.size();
  const auto check_place = [&](std::string_view label, std::uint64_t offset, std::uint64_t length) {
    const std::uint64_t expected = next_blob_offset(end, canonical_alignment);
    if (offset % canonical_alignment != 0) {
      violations.push_back(fmt::format("rule 2: {} is at {}, which is no multiple of {}", label,
                                       offset, canonical_alignment));
    } else if (offset != expected) {
      violations.push_back(fmt::format("rule {}: {} is at {}, and belongs at {}",
                                       offset > expected ? 1 : 3, label, offset, expected));
    } else if (read_range(file, end, offset - end).find_first_not_of('\0') != std::string::npos) {
      violations.push_back(fmt::format("rule 1: the padding before {} is not zero", label));
    }
    end = offset + length;
  };
  std::set<std::pair<std::uint64_t, std::uint64_t>> blobs;  // offset and length
  std::map<std::pair<std::string_view, std::uint64_t>, Location> contents;
  for (const ManifestObject& object : manifest.objects) {
    check_cancelled(context);
    for (const ManifestPart& part : object.parts) {
      const std::string label = fmt::format("part '{}' of '{}'", part.name, object.name);
      if (!part.encoding.empty()) {
        violations.push_back(fmt::format("rule 4: {} is encoded", label));
      }
      if (!part.digest.starts_with("xxh3:")) {
        violations.push_back(fmt::format("rule 4: {} has no xxh3 digest", label));
      }
      if (!part.shard.empty() || !blobs.emplace(part.offset, part.length).second) {
        continue;
      }
      const Location blob{borrow(file), part.offset, part.length};
      const auto [first, is_new] = contents.try_emplace({part.digest, part.length}, blob);
      if (!is_new && !part.digest.empty() && same_content(first->second, blob)) {
        violations.push_back(fmt::format("rule 3: {} repeats the blob at {} instead of sharing it",
                                         label, first->second.offset));
      }
      check_place(label, part.offset, part.length);
    }
  }
  const Footer footer = read_footer(file);
  check_place("the manifest", footer.manifest_offset, footer.manifest_length);
  if (footer.manifest_offset + footer.manifest_length + footer_length != file.size()) {
    violations.emplace_back("rule 3: the footer does not follow the manifest at once");
  }
  if (footer.reserved != 0) {
    violations.emplace_back("rule 1: the footer's reserved field is not zero");
  }
}

}  // namespace

std::vector<std::string> canonical_violations(const Store& file, const Context& context) {
  const std::optional<Manifest> manifest = read_manifest(file, context);
  if (!manifest) {
    return {"rule 1: it is a data shard, which has no manifest"};
  }
  std::vector<std::string> violations;
  if (!manifest->shards.empty()) {
    violations.emplace_back("rule 6: it has a shard table");
  }
  for (const std::string& name : names_not_nfc(manifest->attributes, manifest->objects)) {
    violations.push_back(fmt::format("rule 5: the name '{}' is not in NFC", name));
  }
  in_file(file.path(), [&] { check_blobs(file, *manifest, context, violations); });
  return violations;
}

}  // namespace zt
