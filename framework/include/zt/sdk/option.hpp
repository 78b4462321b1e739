// Declaring options: see zt_option in zt/abi/base.h.
#pragma once

#include <vector>

#include "zt/sdk/host.hpp"

namespace zt::sdk {

// Every `const char*` in a description must live for ever, as a literal does.
using Names = std::vector<const char*>;

struct Option {
  const char* name = nullptr;
  zt_option_type type = ZT_OPTION_TEXT;
  const char* default_value = nullptr;
  const char* help = nullptr;
  Names choices{};
  bool repeats = false;
  const char* minimum = nullptr;
  const char* maximum = nullptr;
};

namespace detail {

// Keeps descriptors at fixed addresses.
class Arena {
 public:
  template <class Item>
  Item* keep(Item item) {
    auto kept = std::make_shared<Item>(std::move(item));
    items_.push_back(kept);
    return kept.get();
  }

  // The interface's form of a list, which ends with null.
  template <class Item>
  const Item* const* list(std::vector<const Item*> items) {
    items.push_back(nullptr);
    return keep(std::move(items))->data();
  }

  const zt_option* const* options(const std::vector<Option>& options) {
    std::vector<const zt_option*> items;
    for (const Option& option : options) {
      auto* item = keep(sized<zt_option>());
      item->name = option.name;
      item->type = option.type;
      item->default_value = option.default_value;
      item->help = option.help;
      item->choices = option.choices.empty() ? nullptr : list(option.choices);
      item->repeats = option.repeats;
      item->minimum = option.minimum;
      item->maximum = option.maximum;
      items.push_back(item);
    }
    return list(std::move(items));
  }

 private:
  std::vector<std::shared_ptr<void>> items_;
};

}  // namespace detail
}  // namespace zt::sdk
