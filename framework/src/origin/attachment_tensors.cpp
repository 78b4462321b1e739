// An archive's large attachments, which it stores as tensors.

#include "base/fail.hpp"
#include "base/part.hpp"
#include "origin/record.hpp"
#include "store/url.hpp"

namespace zt {
namespace {

constexpr std::string_view name_prefix = "ztconvert.attachments/";
constexpr std::string_view version_key = "ztconvert.attachment";
constexpr std::uint64_t version = 1;

// The bytes of such a tensor. It has the path of its checkpoint's root, and is no further file of
// it.
struct TensorStore final : Store {
  TensorStore(Source source, const TensorInfo& info) : owner(std::move(source)), tensor(info) {}

  const std::string& path() const override { return owner.catalog().root; }
  std::uint64_t size() const override { return tensor.parts[0].length; }
  // Only a read of all of it can check its digest.
  void read_range(std::uint64_t offset, MutableByteSpan out) const override {
    const StreamItem item{&tensor, tensor.parts.data()};
    const auto copy = [&](const Piece& p) { std::ranges::copy(p.bytes, out.data() + p.offset); };
    if (out.size() < size()) {
      read_part(tensor, *item.part, offset, out);
    } else {
      in_file(owner.catalog().path, [&] { stream(owner.context(), {&item, 1}, {.work = copy}); });
    }
  }

  Source owner;
  const TensorInfo& tensor;
};

bool is_attachment(const TensorInfo& tensor) {
  return tensor.name.starts_with(name_prefix) && !tensor.attributes[version_key].is_null();
}

}  // namespace

TensorInfo as_tensor(const Attachment& attachment) {
  const auto& [name, location] = attachment;
  const auto* stored = dynamic_cast<const TensorStore*>(location.store.get());
  return {.name = std::string(name_prefix) + percent_encode(name),
          .shape = {location.length},
          .attributes = Value::map({{version_key, Value::integer(version)}}),
          .parts = {stored != nullptr ? stored->tensor.parts[0]
                                      : PartInfo{.length = location.length, .location = location}},
          .unreadable = stored != nullptr ? stored->tensor.unreadable : ""};
}

void restore_attachment_tensors(const Context& context, Catalog& catalog) {
  if (std::ranges::none_of(catalog.tensors, is_attachment)) {
    return;
  }
  const Source owner({.path = catalog.path,
                      .root = catalog.files.empty() ? catalog.root : catalog.files[0]->path(),
                      .tensors = filtered(catalog.tensors, is_attachment),
                      .views = true},
                     context);
  std::erase_if(catalog.tensors, is_attachment);
  std::set<std::string> names;
  std::ranges::transform(catalog.attachments, std::inserter(names, names.end()), &Attachment::name);
  for (const TensorInfo& tensor : owner.catalog().tensors) {
    use_or_lose(context, catalog, "attachments", fmt::format("'{}'", tensor.name), [&] {
      check_version(tensor.attributes[version_key], version);
      const std::string name = percent_decode(tensor.name.substr(name_prefix.size()));
      check_name(name);
      if (tensor.parts.size() != 1 || tensor.layout != "dense" ||
          tensor.parts[0].dtype != DType::U8 || !names.insert(name).second) {
        require_readable(tensor);
        fail(ErrorKind::Malformed, "it is no run of bytes, or another attachment has its name");
      }
      const auto store = std::make_shared<TensorStore>(owner, tensor);
      catalog.attachments.push_back({name, {store, 0, store->size()}});
    });
  }
  std::ranges::sort(catalog.attachments, {}, &Attachment::name);
}

}  // namespace zt
