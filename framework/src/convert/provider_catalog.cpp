#include "convert/input.hpp"

#include "base/containers.hpp"
#include "base/context.hpp"
#include "base/value.hpp"
#include "store/folder.hpp"
#include "store/url.hpp"

namespace zt {
namespace {

// A member of an archive.
class ServedStore final : public Store {
 public:
  ServedStore(std::string path, std::uint64_t size, std::shared_ptr<const Reader> reader)
      : path_(std::move(path)), size_(size), reader_(std::move(reader)) {}

  const std::string& path() const override { return path_; }
  std::uint64_t size() const override { return size_; }

 private:
  void read_range(std::uint64_t at, MutableByteSpan out) const override { reader_->read(at, out); }

  std::string path_;
  std::uint64_t size_;
  std::shared_ptr<const Reader> reader_;
};

void describe_checkpoint(zt_catalog* builder, const zt_checkpoint* theirs) {
  const zt_checkpoint checkpoint = bridge::read_struct(theirs);
  const auto& call = builder->call;
  Catalog& catalog = builder->catalog;
  catalog.kind = checkpoint.kind == ZT_SOURCE_REPOSITORY ? SourceKind::Repository
                 : checkpoint.kind == ZT_SOURCE_SHARDED  ? SourceKind::Sharded
                                                         : SourceKind::File;
  catalog.attributes = bridge::value_of(checkpoint.attributes);
  catalog.views |= checkpoint.views;
  catalog.format = bridge::view(checkpoint.origin_format);
  builder->subfolders = texts_of(bridge::value_of(checkpoint.subfolders));
  builder->redirect = bridge::view(checkpoint.redirect);
  catalog.origin = bridge::value_of(checkpoint.origin);
  if (checkpoint.kind == ZT_SOURCE_REPOSITORY) {
    const std::string folder = call->source.folder->path_of("");
    call->inputs->set_repository(scheme_of(folder) ? folder : absolute_path(folder));
  } else if (checkpoint.file_count != 0) {
    call->inputs->clear();  // it has looked at others, only to choose these
  }
  const auto files =
      map_to_vector(std::span(checkpoint.files, checkpoint.file_count), [](auto* file) {
        require_of_plugin(file != nullptr, "the plugin listed a file that is null");
        return file->store;
      });
  catalog.files.insert(catalog.files.begin(), files.begin(), files.end());
  catalog.index = checkpoint.indexed && !catalog.files.empty() ? catalog.files[0]->path() : "";
}

void add_tensor(zt_catalog* builder, const zt_tensor* tensor) {
  const auto& call = builder->call;
  std::vector<TensorInfo>& tensors = builder->catalog.tensors;
  tensors.push_back(bridge::import_tensor(tensor, call, call->source.path));
  check_limit(call->job.context.limits, &Limits::tensors, tensors.size(), "the count of tensors");
}

void add_loss(zt_catalog* builder, zt_str kind, zt_str what) {
  builder->catalog.losses.push_back(
      {std::string(bridge::view(kind)), std::string(bridge::view(what))});
}

Input import_member(const zt_catalog& builder, const zt_member& member) {
  const Input& outer = builder.call->source;
  const std::string_view name = bridge::view(member.name);
  if (member.reader == nullptr) {
    return member_input(builder.call->job.context, outer, name);
  }
  auto reader = bridge::import_reader(member.reader, builder.call, outer.path);
  check_name(name);
  return lone_input(std::make_shared<ServedStore>(fmt::format("{}/{}", outer.path, name),
                                                  member.length, std::move(reader)));
}

void add_checkpoint(zt_catalog* builder, const zt_member* member, zt_str prefix,
                    const zt_value* given, zt_value** out) {
  const Context& context = builder->call->job.context;
  Input input = import_member(*builder, bridge::read_struct(member));
  input.nested = true;
  OpenOptions options{.options = builder->passed_on};
  for (const Value map = bridge::value_of(given); const auto& [name, text] : map.entries()) {
    options.options.emplace_back(text_of(name), text_of(text));
  }
  with_input(context, input, [&] {
    const Entry& provider = choose_provider(context, input, "");
    Catalog inner = read_catalog(context, provider, input, options).catalog;
    Catalog& catalog = builder->catalog;
    for (TensorInfo& tensor : inner.tensors) {
      catalog.tensors.emplace_back(std::move(tensor)).name.insert(0, bridge::view(prefix));
    }
    check_limit(context.limits, &Limits::tensors, catalog.tensors.size(), "the count of tensors");
    std::ranges::copy_if(inner.files, std::back_inserter(catalog.files),
                         [&](const auto&) { return member->reader == nullptr; });
    std::ranges::move(inner.losses, std::back_inserter(catalog.losses));
    std::ranges::move(inner.input_files, std::back_inserter(catalog.input_files));
    catalog.views |= inner.views;
    *out = bridge::give(Value::map(
        {{"format", provider.name}, {"attributes", inner.attributes}, {"origin", inner.origin}}));
  });
}

void add_attachment(zt_catalog* builder, const zt_member* member) {
  const auto file = import_member(*builder, bridge::read_struct(member)).file;
  require_of_plugin(file != nullptr, "the plugin gave a folder as an attachment");
  builder->catalog.attachments.push_back(
      {std::string(bridge::view(member->name)), {file, 0, file->size()}});
}

// Another format's option is no wrong call, unless the call named the format: the file decides.
void refuse_options_of_others(const Context& context, const Entry& chosen,
                              const OpenOptions& options) {
  for (const auto& option : options.options) {
    const auto declares = [&](const Entry& provider) {
      return find_named(provider.options, option.first) != nullptr;
    };
    const auto all = entries(context.plugins, PluginKind::Provider);
    if (const auto other = std::ranges::find_if(all, declares);
        options.format.empty() && !declares(chosen) && other != all.end()) {
      fail(ErrorKind::InvalidInput, "its format, {}, has no option '{}'; that is one of {}",
           chosen.name, option.first, other->name);
    }
  }
}

}  // namespace

const zt_catalog_api bridge::catalog_api = {sizeof(zt_catalog_api),  guarded<describe_checkpoint>,
                                            guarded<add_tensor>,     guarded<add_loss>,
                                            guarded<add_checkpoint>, guarded<add_attachment>};

zt_catalog read_catalog(const Context& context, const Entry& provider, const Input& named,
                        OpenOptions options) {
  const Input input = with_root(context, provider, named);
  const Options passed_on = take_if(options.options, [&](const auto& option) {
    return provider.has("container") && find_named(provider.options, option.first) == nullptr;
  });
  refuse_options_of_others(context, provider, options);
  if (!provider.slots) {
    resolve_options({}, options.options, "the zt reader");
    return {open_zt(context, input.file, *input.folder, input.name, options)};
  }
  const auto call = std::make_shared<ProviderCall>(context, provider, input, options.options);
  zt_catalog builder{{{.input_files = {call->inputs}}, Provenance::Projection}, call, passed_on};
  bridge::check(call->slots.open(call->slots.self, &call->job, &call->input, &builder));
  if (builder.catalog.files.empty() && input.file) {
    builder.catalog.files = {input.file};
  }
  return builder;
}

}  // namespace zt
