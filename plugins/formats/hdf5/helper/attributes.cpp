#include "hdf5/helper/attributes.hpp"

#include <set>

#include "hdf5/helper/types.hpp"
#include "zt/sdk/checked.hpp"
#include "zt/sdk/tensor.hpp"

namespace zt::hdf5::helper {
namespace {

std::string read_items(hid_t attribute, hid_t type, std::uint64_t count) {
  std::string items(sdk::checked_mul(count, H5Tget_size(type)).value_or(UINT64_MAX), '\0');
  if (count != 0) {
    check(H5Aread(attribute, type, items.data()));
  }
  return items;
}

void add_string(std::string_view text, AttributeInfo& info) {
  info.content += text;
  info.string_ends.push_back(info.content.size());
}

void read_variable_strings(hid_t attribute, hid_t type, std::uint64_t count, AttributeInfo& info) {
  std::vector<char*> pointers(count);
  if (count != 0) {
    check(H5Aread(attribute, type, static_cast<void*>(pointers.data())));
  }
  for (char* pointer : pointers) {
    add_string(pointer == nullptr ? "" : pointer, info);
    H5free_memory(pointer);
  }
}

void read_fixed_strings(hid_t attribute, hid_t type, std::uint64_t count, AttributeInfo& info) {
  const std::size_t width = H5Tget_size(type);
  const H5T_str_t padding = H5Tget_strpad(type);
  const std::string all = read_items(attribute, type, count);
  for (std::uint64_t i = 0; i < count; ++i) {
    const std::string_view text = std::string_view(all).substr(i * width, width);
    const std::size_t length =
        padding == H5T_STR_NULLTERM
            ? text.find('\0')
            : text.find_last_not_of(padding == H5T_STR_SPACEPAD ? ' ' : '\0') + 1;
    add_string(text.substr(0, length), info);
  }
}

AttributeInfo read_attribute(hid_t object, const std::string& name) {
  const Id attribute(H5Aopen(object, name.c_str(), H5P_DEFAULT));
  const Id type(H5Aget_type(attribute));
  AttributeInfo info{name, describe_type(type), shape_of(Id(H5Aget_space(attribute)))};
  const std::uint64_t count = info.shape ? sdk::element_count(*info.shape).value_or(UINT64_MAX) : 0;
  if (info.type.name == "f16" || info.type.name == "bf16") {
    info.type = describe_type(H5T_IEEE_F32LE);
    info.content = read_items(attribute, H5T_IEEE_F32LE, count);
  } else if (info.type.name == "bool" || sdk::parse_dtype(info.type.name)) {
    info.content = read_items(attribute, type, count);
  } else if (info.type.name == "string" && check(H5Tis_variable_str(type)) > 0) {
    read_variable_strings(attribute, type, count, info);
  } else if (info.type.name == "string") {
    read_fixed_strings(attribute, type, count, info);
  }
  return info;
}

}  // namespace

std::vector<AttributeInfo> read_attributes(hid_t object, ResourceLimits& limits) {
  struct Listing {
    ResourceLimits& limits;
    std::set<std::string> names{};
  } listing{limits};
  // A repeated name is a failure, so that an index with a cycle cannot earn time for ever.
  const auto add = [](hid_t, const char* name, const H5A_info_t*, void* state) noexcept {
    Listing& self = *static_cast<Listing*>(state);
    self.limits.start_step();
    return self.names.emplace(name).second ? 0 : -1;
  };
  check(H5Aiterate2(object, H5_INDEX_NAME, H5_ITER_NATIVE, nullptr, add, &listing));
  std::vector<AttributeInfo> attributes;
  for (const std::string& name : listing.names) {
    limits.start_step();
    attributes.push_back(read_attribute(object, name));
  }
  return attributes;
}

}  // namespace zt::hdf5::helper
