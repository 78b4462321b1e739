#include "common/pickle/flatten.hpp"

namespace zt::pickle {
namespace {

std::string listed(const std::vector<std::string>& items) {
  constexpr std::size_t most_shown = 20;
  std::string list;
  for (std::size_t i = 0; i < std::min(items.size(), most_shown); ++i) {
    list += sdk::concat(i == 0 ? "" : ", ", items[i]);
  }
  return items.size() > most_shown ? sdk::concat(list, " and ", items.size() - most_shown, " more")
                                   : list;
}

}  // namespace

void Contents::append(const sdk::Job& job, const Contents& other) {
  job.check_limit(ZT_LIMIT_METADATA_BYTES, unfolded_bytes += other.unfolded_bytes,
                  "the saved objects, once unfolded");
  const auto extend = [&](auto Contents::* list) {
    (this->*list).insert((this->*list).end(), (other.*list).begin(), (other.*list).end());
  };
  for (const auto list : {&Contents::tensor_names, &Contents::lost_names, &Contents::modules,
                          &Contents::unknown, &Contents::lost_tensors}) {
    extend(list);
  }
  extend(&Contents::attributes);
  extend(&Contents::structure);
}

sdk::Value Contents::attribute_map() const {
  sdk::Value::Entries entries;
  std::unordered_map<std::string_view, sdk::Value> values;
  for (const auto& [name, value] : attributes) {
    const auto [known, is_new] = values.try_emplace(name, value);
    if (is_new) {
      entries.emplace_back(name, value);
    } else if (known->second != value) {
      sdk::fail(ZT_ERROR_MALFORMED, "two different values are named '", name, "'");
    }
  }
  return sdk::Value::map(entries);
}

void Contents::declare_losses(const sdk::Catalog& catalog) const {
  std::string objects = modules.empty() ? "" : "all but the state dict of " + listed(modules);
  if (!unknown.empty()) {
    objects += sdk::concat(
        objects.empty() ? "" : ", and ",
        "what only running Python code could rebuild, with any tensors in it: ", listed(unknown));
  }
  const std::string tensors =
      lost_tensors.empty()
          ? ""
          : "the tensors that only their library can rebuild: " + listed(lost_tensors);
  if (tensor_names.empty() && !(objects + tensors).empty()) {
    std::vector<std::string> all = lost_tensors;
    all.insert(all.end(), modules.begin(), modules.end());
    all.insert(all.end(), unknown.begin(), unknown.end());
    sdk::fail(ZT_ERROR_UNSUPPORTED,
              "no tensor can be had from it without running its code: it holds ", listed(all),
              "; if you trust it, load it in Python and save plain tensors");
  }
  if (!tensors.empty()) {
    catalog.add_loss("tensors", tensors);
  }
  if (!objects.empty()) {
    catalog.add_loss("objects", objects);
  }
}

}  // namespace zt::pickle
