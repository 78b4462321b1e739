#include "zt/verify.hpp"

#include "base/part.hpp"
#include "base/text.hpp"
#include "origin/record.hpp"
#include "profiles/rules.hpp"
#include "store/read_ahead.hpp"
#include "zt/blob_file.hpp"
#include "zt/format.hpp"

namespace zt {
namespace {

// Sorts the parts into those that can be checked and those that cannot.
class CheckList {
 public:
  explicit CheckList(const Vocabulary& vocabulary) : vocabulary_(vocabulary) {}

  void add(const TensorInfo& tensor) {
    if (!tensor.unreadable.empty()) {
      note(tensor.unreadable, tensor);
      report_.unchecked += std::max<std::size_t>(tensor.parts.size(), 1);
      return;
    }
    bool known = knows(PluginKind::Layout, tensor.layout, tensor);
    for (const PartInfo& part : tensor.parts) {
      known &= part.type.empty() || knows(PluginKind::Type, part.type, tensor);
    }
    const Profile* layout = find_profile(vocabulary_, PluginKind::Layout, tensor.layout);
    bool has_rules = known && layout->has("data_rules");
    for (const PartInfo& part : tensor.parts) {
      if (!decodes(tensor, part)) {
        note(fmt::format("no plugin decodes '{}'", part.encoding), tensor);
        ++report_.unchecked;
        has_rules = false;
        continue;
      }
      if (!repeats_a_check(tensor, part)) {
        items_.push_back({&tensor, &part});
      }
      count(tensor, part, known);
    }
    if (has_rules) {
      with_rules_.push_back(&tensor);
    }
  }

  VerifyReport run(const Context& context) const {
    stream(context, items_, {.task = "verifying"});
    parallel_for(context, with_rules_.size(), [&](std::size_t index) {
      const TensorInfo& tensor = *with_rules_[index];
      in_tensor(tensor.name, [&] { check_layout_data(vocabulary_, tensor); });
    });
    VerifyReport result = report_;
    for (const auto& [cause, names] : causes_) {
      result.notes.push_back(
          fmt::format("could not check {}: {}", join(names, most_names_shown), cause));
    }
    return result;
  }

 private:
  void note(const std::string& cause, const TensorInfo& tensor) {
    std::vector<std::string>& names = causes_[cause];
    std::string name = "'" + tensor.name + "'";
    if (names.empty() || names.back() != name) {
      names.push_back(std::move(name));
    }
  }

  bool knows(PluginKind kind, const std::string& id, const TensorInfo& tensor) {
    const bool known = find_profile(vocabulary_, kind, id) != nullptr;
    if (!known) {
      note(fmt::format("no plugin knows the {} '{}', so only digests were compared",
                       kind == PluginKind::Type ? "logical type" : "layout", id),
           tensor);
    }
    return known;
  }

  void count(const TensorInfo& tensor, const PartInfo& part, bool known) {
    if (!part.digest.empty() && !digest_algorithm(part.digest)) {
      note(fmt::format("the digest algorithm '{}' is unknown",
                       part.digest.substr(0, part.digest.find(':'))),
           tensor);
      known = false;
    }
    ++(!known ? report_.unchecked : part.digest.empty() ? report_.without_digest : report_.checked);
  }

  // Any number of parts may share a blob, and reading it for each would have no bound. The rules of
  // a logical type may depend on the tensor.
  bool repeats_a_check(const TensorInfo& tensor, const PartInfo& part) {
    const auto& [store, offset, length] = part.location;
    if (!store || !tensor.inputs.empty() || value_rule(vocabulary_, tensor, part).check) {
      return false;
    }
    return !checks_.emplace(store.get(), offset, length, part.length, part.encoding, part.digest)
                .second;
  }

  // An encoding may be described and still have no code, so each is tried once.
  bool decodes(const TensorInfo& tensor, const PartInfo& part) {
    if (part.encoding.empty()) {
      return true;
    }
    if (part.length == 0) {
      return !vocabulary_.describe(part.encoding).is_null();
    }
    const auto [known, is_new] = encodings_.try_emplace(part.encoding, true);
    if (is_new) {
      std::byte first{};
      known->second =
          !catch_error(ErrorKind::Unsupported, [&] { read_part(tensor, part, 0, {&first, 1}); });
    }
    return known->second;
  }

  const Vocabulary& vocabulary_;
  VerifyReport report_;
  std::vector<StreamItem> items_;
  std::vector<const TensorInfo*> with_rules_;
  std::set<std::tuple<const Store*, std::uint64_t, std::uint64_t, std::uint64_t, std::string_view,
                      std::string_view>>
      checks_;
  std::map<std::string, bool> encodings_;
  std::map<std::string, std::vector<std::string>> causes_;  // with the tensors of each
};

// A root's catalog lists its shards after it, in the order of the table, if they were opened.
void check_whole_shards(const Source& source, VerifyReport& report) {
  const std::vector<Shard>& shards = source.manifest()->shards;
  const auto files = std::span(source.catalog().files).subspan(1);
  std::vector<ShardFile> known;
  for (std::size_t index = 0; index < shards.size(); ++index) {
    if (index >= files.size() || !digest_algorithm(shards[index].digest)) {
      report.notes.push_back(fmt::format(
          "could not check shard '{}' whole: {}", shards[index].name,
          index >= files.size() ? "it was not opened" : "its digest algorithm is unknown"));
    } else {
      known.push_back({shards[index], files[index]});
    }
  }
  check_shard_digests(source.context(), known);
}

void check_stated_digest(const Store& file) {
  if (const auto* remote = dynamic_cast<const CachedStore*>(&file)) {
    remote->verify();
  }
}

void require_digests(const TensorInfo& tensor) {
  require_readable(tensor);
  for (const PartInfo& part : tensor.parts) {
    if (!digest_algorithm(part.digest)) {
      fail_in_tensor(tensor.name, ErrorKind::InvalidInput,
                     "part '{}' has no digest that can be checked", part.name);
    }
  }
}

void require_canonical(const Source& source) {
  if (source.provenance() == Provenance::Projection) {
    fail(ErrorKind::InvalidInput, "only a .zt file can be in canonical form; convert it to one");
  }
  const std::vector<std::string> violations =
      canonical_violations(*source.catalog().files.front(), source.context());
  if (!violations.empty()) {
    reject("CanonicalForm", "it is not in canonical form: {}; convert it to .zt to make it so",
           join(violations, most_names_shown));
  }
}

// A root's own entry keeps what a catalog does not, such as an empty map of attributes.
ManifestObject entry_for(const Source& source, const TensorInfo& tensor) {
  const Manifest* own = source.manifest();
  const ManifestObject* entry = own != nullptr ? own->find_object(tensor.name) : nullptr;
  if (tensor.parts.empty()) {
    require_readable(tensor);
  }
  ManifestObject object = object_of(tensor);
  if (entry != nullptr && object.attributes.is_null() && entry->attributes.size() == 0) {
    object.attributes = entry->attributes;
  }
  return object;
}

std::string digest_of_source(const Source& source) {
  if (source.provenance() == Provenance::DataShard) {
    fail(ErrorKind::InvalidInput, "it is a data shard, which describes no model; name its root");
  }
  Manifest manifest;
  manifest.objects.reserve(source.catalog().tensors.size());
  std::vector<StreamItem> unhashed;
  std::vector<ManifestPart*> entries;
  for (const TensorInfo& tensor : source.catalog().tensors) {
    ManifestObject& object = manifest.objects.emplace_back(entry_for(source, tensor));
    const std::vector<StreamItem> items = items_by_name(tensor);
    for (std::size_t index = 0; index < items.size(); ++index) {
      if (digest_algorithm(object.parts[index].digest) != DigestAlgorithm::Xxh3) {
        require_readable(tensor);
        unhashed.push_back(items[index]);
        entries.push_back(&object.parts[index]);
      }
    }
  }
  std::vector<std::string> digests =
      stream(source.context(), unhashed, {.task = "hashing", .digests = true});
  for (std::size_t index = 0; index < entries.size(); ++index) {
    entries[index]->digest = std::move(digests[index]);
  }
  return content_digest(manifest, DigestAlgorithm::Sha256);
}

}  // namespace

VerifyReport verify(const Source& source, const VerifyOptions& options) {
  return in_file(source.catalog().path, [&] {
    CheckList checks(vocabulary_of(source.context()));
    for (const TensorInfo& tensor : source.catalog().tensors) {
      checks.add(tensor);
    }
    // The other attachments were checked with the metadata, or are files of their own.
    const auto attachments =
        filtered(map_to_vector(source.catalog().attachments, as_tensor),
                 [](const TensorInfo& tensor) { return !tensor.parts[0].digest.empty(); });
    std::ranges::for_each(attachments, std::bind_front(&CheckList::add, &checks));
    if (options.require_digests) {
      std::ranges::for_each(source.catalog().tensors, require_digests);
    }
    VerifyReport report = checks.run(source.context());
    if (options.require_digests && report.unchecked != 0) {
      fail(ErrorKind::Unsupported, "{}", join(report.notes));
    }
    if (options.deep && source.manifest() != nullptr) {
      check_whole_shards(source, report);
    }
    if (options.deep) {
      for_each_store(source.catalog(), check_stated_digest);
    }
    if (options.canonical) {
      require_canonical(source);
    }
    return report;
  });
}

std::string content_digest(const Source& source) {
  return in_file(source.catalog().path, [&] { return digest_of_source(source); });
}

}  // namespace zt
