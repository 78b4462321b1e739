#include "safetensors/dtypes.hpp"

#include <algorithm>

#include "common/refusals.hpp"
#include "zt/sdk/checked.hpp"
#include "zt/sdk/hints.hpp"

namespace zt::safetensors {
namespace {

// Indexed by zt_dtype.
constexpr std::array<std::string_view, sdk::dtypes.size()> plain_names = {
    "U8", "U16", "U32", "U64", "I8", "I16", "I32", "I64", "F16", "BF16", "F32", "F64"};

constexpr auto writing_order = std::to_array<std::string_view>(
    {"U64", "I64", "F64",     "C64",         "F32",         "U32",     "I32",     "BF16",
     "F16", "U16", "I16",     "F8_E5M2FNUZ", "F8_E4M3FNUZ", "F8_E8M0", "F8_E4M3", "F8_E5M2",
     "I8",  "U8",  "F6_E3M2", "F6_E2M3",     "F4",          "BOOL"});

ElementType look_up(const sdk::Job& job, std::string_view name) {
  for (zt_dtype dtype = 0; dtype < plain_names.size(); ++dtype) {
    if (plain_names[dtype] == name) {
      return {.dtype = dtype, .bits = sdk::dtypes[dtype].width * 8};
    }
  }
  const sdk::Value profile = job.find_profile("safetensors", name);
  const std::optional<zt_dtype> dtype = sdk::parse_dtype(sdk::text_or(profile["dtype"], ""));
  if (!dtype) {
    return {};
  }
  return {*dtype, std::string(profile["id"].as_text()), profile["bits"].as_unsigned()};
}

}  // namespace

const ElementType& DTypes::find(const std::string& name) {
  const auto [known, is_new] = types_.try_emplace(name);
  if (is_new) {
    known->second = look_up(job_, name);
  }
  return known->second;
}

std::string DTypes::name_of(const sdk::Tensor& tensor) {
  if (tensor.layout != "dense") {
    common::refuse_type(tensor, "Safetensors");
  }
  const sdk::Part& part = tensor.parts.at(0);
  if (part.type.empty()) {
    return std::string(plain_names.at(part.dtype));
  }
  const auto [known, is_new] = names_.try_emplace(part.type);
  if (is_new) {
    known->second = sdk::text_or(common::alias_of(job_, tensor, "safetensors"), "");
  }
  if (known->second.empty()) {
    common::refuse_type(tensor, "Safetensors");
  }
  const std::uint64_t count = sdk::element_count(tensor.shape).value_or(0);
  if (count % 8 * find(known->second).bits % 8 != 0) {
    common::refuse_tensor(tensor, {"cast", "f16"}, "its ", count, " elements of ", known->second,
                          " end inside a byte, which Safetensors does not allow");
  }
  return known->second;
}

SortKey sort_key(std::string_view dtype, std::string_view name) {
  const auto* known = std::find(writing_order.begin(), writing_order.end(), dtype);
  return {known - writing_order.begin(), dtype, name};
}

}  // namespace zt::safetensors
