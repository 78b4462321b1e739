#include "hdf5/helper/group.hpp"

#include <map>

#include "hdf5/helper/input_file.hpp"

namespace zt::hdf5::helper {
namespace {

herr_t refuse_external_link(const char*, const char*, const char*, const char*, unsigned*, hid_t,
                            void*) {
  return -1;
}

std::optional<Address> resolve_soft_link(hid_t group, const std::string& name) {
  const Id access(H5Pcreate(H5P_LINK_ACCESS));
  check(H5Pset_elink_cb(access, refuse_external_link, nullptr));
  const hid_t target = H5Oopen(group, name.c_str(), access);
  return target < 0 ? std::nullopt : std::optional(address_of(Id(target)));
}

}  // namespace

std::vector<LinkInfo> list_group(hid_t group, ResourceLimits& limits) {
  struct Listing {
    ResourceLimits& limits;
    std::map<std::string, H5L_info_t> links{};
  } listing{limits};
  // A repeated name is a failure, so that an index with a cycle cannot earn time for ever.
  const auto add = [](hid_t, const char* name, const H5L_info_t* link, void* state) noexcept {
    Listing& self = *static_cast<Listing*>(state);
    self.limits.start_step();
    return self.links.emplace(name, *link).second ? 0 : -1;
  };
  // In any other order, the library gathers all links before it gives the first.
  check(H5Literate(group, H5_INDEX_NAME, H5_ITER_NATIVE, nullptr, add, &listing));
  std::vector<LinkInfo> links;
  for (const auto& [name, link] : listing.links) {
    std::optional<Address> target;
    if (link.type == H5L_TYPE_HARD) {
      target = link.u.address;
    } else if (link.type == H5L_TYPE_SOFT) {
      limits.start_step();
      target = resolve_soft_link(group, name);
    }
    links.push_back({name, link.type == H5L_TYPE_HARD, target});
  }
  return links;
}

}  // namespace zt::hdf5::helper
