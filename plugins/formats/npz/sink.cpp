#include <algorithm>
#include <unordered_set>

#include "common/numpy_types.hpp"
#include "common/refusals.hpp"
#include "common/zip_writer.hpp"
#include "npz/header.hpp"
#include "npz/npz.hpp"

namespace zt::npz {
namespace {

std::string descr_of(const sdk::Tensor& tensor) {
  const sdk::Part& part = tensor.parts.at(0);
  const auto* type = std::ranges::find_if(
      common::numpy_types, [&](const common::ElementType& each) { return each.describes(part); });
  const bool is_bfloat16 = common::numpy_bfloat16.describes(part);
  if (tensor.layout != "dense" || (type == common::numpy_types.end() && !is_bfloat16)) {
    common::refuse_type(tensor, "NumPy");
  }
  type = is_bfloat16 ? &common::numpy_bfloat16 : type;
  return sdk::concat(type->width() == 1 ? "|" : "<", type->name);
}

common::NewZipMember member_of(const sdk::Tensor& tensor, std::size_t position) {
  std::string name = sdk::concat(tensor.name, npy_extension);
  // Python ends a member's name at a NUL.
  if (name == attributes_member || name.size() > common::longest_zip_name ||
      name.find('\0') != std::string::npos) {
    common::refuse_tensor(tensor, {"rename", "PATTERN=NAME"}, "an .npz cannot have that name");
  }
  return {std::move(name), serialize_header(descr_of(tensor), tensor.shape), position};
}

common::NewZip archive_of(const sdk::Model& model) {
  common::NewZip archive;
  if (model.attributes.size() != 0) {
    const std::string json = model.attributes.to_json(ZT_JSON_TAGGED);
    archive.push_back({.name = std::string(attributes_member),
                       .head = serialize_header("|u1", {json.size()}) + json,
                       .listed = false});
  }
  for (std::size_t i = 0; i < model.tensors.size(); ++i) {
    archive.push_back(member_of(model.tensors[i], i));
  }
  return archive;
}

// numpy.load also takes a member's own name as a key, and prefers it.
void expect_distinct_keys(const sdk::Model& model) {
  std::unordered_set<std::string_view> names;
  for (const sdk::Tensor& tensor : model.tensors) {
    names.insert(tensor.name);
  }
  for (const sdk::Tensor& tensor : model.tensors) {
    const std::string_view name = tensor.name;
    if (name.ends_with(npy_extension) &&
        names.contains(name.substr(0, name.size() - npy_extension.size()))) {
      common::refuse_tensor(tensor, {"rename", "PATTERN=NAME"},
                            "NumPy would take it for the tensor of that name without '.npy'");
    }
  }
}

void plan(const sdk::Job& /*job*/, const sdk::Model& model, const sdk::Output& output) {
  expect_distinct_keys(model);
  output.add_file(output.name().empty() ? default_name : output.name(),
                  common::zip_length(model, archive_of(model)));
}

void write(const sdk::Job& /*job*/, const sdk::Model& model, const sdk::Output& output) {
  common::write_zips(model, output, std::array{archive_of(model)});
}

}  // namespace

sdk::Sink sink() {
  return {
      .name = "npz",
      .extensions = {".npz"},
      .holds = ZT_HOLDS_ATTRIBUTES | ZT_HOLDS_NUMBERS | ZT_HOLDS_KEY_ORDER | ZT_HOLDS_TENSOR_ORDER,
      .plan = plan,
      .write = write};
}

}  // namespace zt::npz
