// Source::merge.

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

// One list of all the sources, with each key once. An item whose key was seen goes to
// `repeats(first, item, "PATH and PATH")`.
template <class List, class Key, class Repeats>
auto unite(std::span<const Source> sources, const List& list, const Key& key,
           const Repeats& repeats) {
  using Item = std::ranges::range_value_t<std::invoke_result_t<List, const Catalog&>>;
  std::vector<Item> all;
  std::map<std::decay_t<std::invoke_result_t<Key, const Item&>>,
           std::pair<std::size_t, const Catalog*>>
      seen;
  for (const Source& source : sources) {
    for (const Item& item : std::invoke(list, source.catalog())) {
      const auto [first, is_new] =
          seen.try_emplace(std::invoke(key, item), all.size(), &source.catalog());
      const auto& [index, owner] = first->second;
      is_new ? all.push_back(item)
             : repeats(all[index], item, owner->path + " and " + source.catalog().path);
    }
  }
  return all;
}

void refuse_tensor(const TensorInfo& first, const TensorInfo& /*second*/, std::string_view paths) {
  fail_in_tensor(first.name, ErrorKind::InvalidInput,
                 "it is in both {}, and merged inputs must not share a name", paths);
}

void compare_attributes(const Value::Entry& a, const Value::Entry& b, std::string_view paths) {
  if (!a.second.equivalent(b.second)) {
    fail({"unset", text_of(a.first)}, ErrorKind::InvalidInput,
         "the attribute '{}' differs between {}; first convert one of them alone, without it",
         text_of(a.first), paths);
  }
}

void compare_attachments(const Attachment& a, const Attachment& b, std::string_view paths) {
  if (!same_content(a.location, b.location)) {
    fail({"input_options", "attachments=GLOB"}, ErrorKind::InvalidInput,
         "the attachment '{}' differs between {}; name a weight file in place of its folder, or "
         "choose",
         a.name, paths);
  }
}

Catalog merged(std::span<const Source> sources) {
  const auto ignore = [](const auto&...) {};
  const auto key_of = [](const auto& file) { return file_key(*file); };
  Catalog all{.format = sources[0].catalog().format, .kind = SourceKind::Merged};
  all.path = join(map_to_vector(sources, [](auto& source) { return source.catalog().path; }), 3);
  all.files = unite(sources, &Catalog::files, key_of, ignore);
  all.tensors = unite(sources, &Catalog::tensors, &TensorInfo::name, refuse_tensor);
  all.attributes = Value::map(unite(
      sources, [](const Catalog& catalog) { return catalog.attributes.entries(); },
      [](const Value::Entry& entry) { return text_of(entry.first); }, compare_attributes));
  all.attachments = unite(sources, &Catalog::attachments, &Attachment::name, compare_attachments);
  all.losses = unite(
      sources, &Catalog::losses, [](const Loss& loss) { return std::pair(loss.kind, loss.what); },
      ignore);
  // A file that is named as an input of its own is not left behind.
  std::set<FileId> inputs;
  std::ranges::transform(all.files, std::inserter(inputs, inputs.end()), key_of);
  const auto is_left = [&](const OtherFile& other) {
    return !other.location.store || !inputs.contains(file_key(*other.location.store));
  };
  Value home = sources[0].catalog().origin["format"];
  for (const Source& source : sources) {
    const Catalog& catalog = source.catalog();
    std::ranges::copy_if(catalog.other_files, std::back_inserter(all.other_files), is_left);
    std::ranges::copy(catalog.input_files, std::back_inserter(all.input_files));
    std::ranges::copy(catalog.input_options, std::back_inserter(all.input_options));
    all.views |= catalog.views;
    all.format = all.format == catalog.format ? all.format : "mixed";
    home = home == catalog.origin["format"] ? home : Value();
  }
  // A format's own entry and hints tell of one input's files, so only where all began still holds.
  all.origin = home.is_null() ? Value() : Value::map({{"format", home}});
  std::ranges::for_each(all.tensors, [](TensorInfo& tensor) { tensor.origin = {}; });
  return all;
}

}  // namespace

Source Source::merge(std::span<const Source> sources) {
  if (sources.empty()) {
    misuse("merging needs at least one source");
  }
  const std::vector<Source> distinct = distinct_checkpoints(sources);
  if (distinct.size() == 1) {
    return distinct.front();
  }
  const bool map =
      std::ranges::all_of(distinct, [](auto& one) { return SourceState::of(one).map; });
  const Source all = SourceState::make(merged(distinct), sources.front().context(), map);
  return in_file(all.catalog().path, [&] { return check_change(true, all); });
}

}  // namespace zt
