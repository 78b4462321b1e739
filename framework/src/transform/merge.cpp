// Source::merge.
#include <unordered_map>

#include "base/fail.hpp"
#include "base/text.hpp"
#include "source/state.hpp"
#include "transform/model_job.hpp"

namespace zt {
namespace {

// The same for every name of one local file.
FileId file_key(const Store& file) {
  const FileId id = file_id(file);
  return id != FileId() ? id : FileId(reinterpret_cast<std::uintptr_t>(&file), 0, "");
}

// Any part of a split opens the whole set, so naming each part gives the same checkpoint again.
bool is_same_set(const Catalog& a, const Catalog& b) {
  const auto key = [](const auto& file) { return file_key(*file); };
  return a.files.size() > 1 && a.path != b.path &&
         std::ranges::equal(a.tensors, b.tensors, {}, &TensorInfo::name, &TensorInfo::name) &&
         std::ranges::equal(a.files, b.files, {}, key, key);
}

std::vector<Source> distinct_checkpoints(std::span<const Source> sources) {
  std::vector<Source> distinct;
  std::map<FileId, const Catalog*> by_root;
  for (const Source& source : sources) {
    const Catalog& catalog = source.catalog();
    if (!catalog.files.empty()) {
      const auto [first, is_new] = by_root.emplace(file_key(*catalog.files.front()), &catalog);
      if (!is_new && is_same_set(*first->second, catalog)) {
        continue;
      }
    }
    distinct.push_back(source);
  }
  return distinct;
}

// The catalogs that are added must outlive it.
class Merger {
 public:
  void add(const Catalog& catalog) {
    add_tensors(catalog);
    add_attributes(catalog);
    add_attachments(catalog);
    for (const auto& file : catalog.files) {
      if (files_.insert(file_key(*file)).second) {
        merged_.files.push_back(file);
      }
    }
    for (const Loss& loss : catalog.losses) {
      if (losses_.emplace(loss.kind, loss.what).second) {
        merged_.losses.push_back(loss);
      }
    }
    std::ranges::copy(catalog.other_files, std::back_inserter(merged_.other_files));
    std::ranges::copy(catalog.input_files, std::back_inserter(merged_.input_files));
    std::ranges::copy(catalog.input_options, std::back_inserter(merged_.input_options));
    merged_.views |= catalog.views;
    const bool first = paths_.empty();
    merged_.format = first || merged_.format == catalog.format ? catalog.format : "mixed";
    home_ = first || home_ == catalog.origin["format"] ? catalog.origin["format"] : Value();
    paths_.push_back(catalog.path);
  }

  Catalog finish() && {
    // A file that is named as an input of its own is not left behind.
    std::erase_if(merged_.other_files, [&](const OtherFile& other) {
      return other.location.store && files_.contains(file_key(*other.location.store));
    });
    merged_.kind = SourceKind::Merged;
    merged_.path = join(paths_, 3);
    merged_.attributes = Value::map(std::move(attributes_));
    // A format's own entry tells of one input's files, so only where all began still holds.
    if (!home_.is_null()) {
      merged_.origin = Value::map({{"format", home_}});
    }
    return std::move(merged_);
  }

 private:
  template <class Item>
  using FirstSeen = std::unordered_map<std::string_view, std::pair<const Item*, const Catalog*>>;

  void add_tensors(const Catalog& catalog) {
    for (const TensorInfo& tensor : catalog.tensors) {
      const auto [first, is_new] = tensors_.emplace(tensor.name, &catalog);
      if (!is_new) {
        fail_in_tensor(tensor.name, ErrorKind::InvalidInput,
                       "it is in both {} and {}, and merged inputs must not share a name",
                       first->second->path, catalog.path);
      }
      merged_.tensors.push_back(tensor);
      merged_.tensors.back().origin = {};
    }
  }

  void add_attributes(const Catalog& catalog) {
    for (const auto& [key, value] : catalog.attributes.entries()) {
      const auto [first, is_new] =
          values_.try_emplace(key.as_text().value_or(""), &value, &catalog);
      if (is_new) {
        attributes_.emplace_back(key, value);
      } else if (!first->second.first->equivalent(value)) {
        fail({"unset", std::string(first->first)}, ErrorKind::InvalidInput,
             "the attribute '{}' differs between {} and {}; first convert one of them alone, "
             "without it",
             first->first, first->second.second->path, catalog.path);
      }
    }
  }

  void add_attachments(const Catalog& catalog) {
    for (const Attachment& attachment : catalog.attachments) {
      const auto [first, is_new] =
          attachments_.try_emplace(attachment.name, &attachment.location, &catalog);
      if (is_new) {
        merged_.attachments.push_back(attachment);
      } else if (!same_content(*first->second.first, attachment.location)) {
        fail({"input_options", "attachments=GLOB"}, ErrorKind::InvalidInput,
             "the attachment '{}' differs between {} and {}; name a weight file in place of its "
             "folder, or choose",
             attachment.name, first->second.second->path, catalog.path);
      }
    }
  }

  Catalog merged_;
  Value home_;
  std::vector<std::string> paths_;
  std::vector<Value::Entry> attributes_;
  std::unordered_map<std::string_view, const Catalog*> tensors_;
  FirstSeen<Value> values_;
  FirstSeen<Location> attachments_;
  std::set<FileId> files_;
  std::set<std::pair<std::string_view, std::string_view>> losses_;
};

}  // namespace

Source Source::merge(std::span<const Source> sources) {
  if (sources.empty()) {
    misuse("merging needs at least one source");
  }
  const std::vector<Source> distinct = distinct_checkpoints(sources);
  if (distinct.size() == 1) {
    return distinct.front();
  }
  Merger merger;
  bool map = true;
  for (const Source& source : distinct) {
    merger.add(source.catalog());
    map &= SourceState::of(source).map;
  }
  const Source all = SourceState::make(std::move(merger).finish(), sources.front().context(), map);
  return in_file(all.catalog().path, [&] { return check_change(true, all); });
}

}  // namespace zt
