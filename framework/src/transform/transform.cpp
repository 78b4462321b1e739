#include "zt/transform.hpp"

#include <set>
#include "base/fail.hpp"
#include "source/state.hpp"
#include "transform/names.hpp"
#include "transform/numeric.hpp"
#include "transform/settings.hpp"

namespace zt {
namespace {

Source edit_names(const Source& source, const Transforms& transforms) {
  if (transforms.include.empty() && transforms.exclude.empty() && transforms.rename.empty()) {
    return source;
  }
  Catalog catalog = source.catalog();
  select_tensors(catalog.tensors, transforms.include, transforms.exclude);
  rename_tensors(catalog.tensors, transforms.rename);
  return SourceState::derive(source, std::move(catalog));
}

Source edit_attributes(const Source& source, const Transforms& transforms) {
  if (transforms.set.empty() && transforms.unset.empty()) {
    return source;
  }
  Catalog catalog = source.catalog();
  for (const Setting& setting : transforms.set) {
    check_spelling(unset_attributes(source.catalog().attributes, transforms.unset), setting);
    catalog.attributes = set_attribute(catalog.attributes, setting, source.context().limits);
  }
  catalog.attributes = unset_attributes(catalog.attributes, transforms.unset);
  return SourceState::derive(source, std::move(catalog));
}

}  // namespace

Source transform(const Source& source, const Transforms& transforms) {
  validate(transforms, source.context());
  return in_file(source.catalog().path, [&] {
    check_types_can_change(source, transforms);
    return edit_attributes(change_types(edit_names(source, transforms), transforms), transforms);
  });
}

void validate(const Transforms& transforms, const Context& context) {
  for (const RenameRule& rule : transforms.rename) {
    check_rename_rule(rule);
  }
  std::set<std::string_view> keys(transforms.unset.begin(), transforms.unset.end());
  for (const Setting& setting : transforms.set) {
    check_setting(setting, context.limits);
    if (!keys.insert(setting.key).second) {
      misuse("the key '{}' is set twice, or both set and unset", setting.key);
    }
  }
  check_type_names(context, transforms);
}

}  // namespace zt
