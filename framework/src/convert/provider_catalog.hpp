// Calls a provider, and takes the catalog that it gives.
#pragma once

#include "convert/input.hpp"
#include "zt/format.hpp"

struct zt_catalog : zt::OpenedCatalog {
  std::shared_ptr<const zt::ProviderCall> call{};
  zt::Options passed_on{};  // those that a container does not declare
  std::vector<std::string> subfolders{};
  std::string redirect{};
};

namespace zt {

// The format is empty unless the provider names one.
zt_catalog read_catalog(const Context& context, const Entry& provider, const Input& input,
                        OpenOptions options);

}  // namespace zt
