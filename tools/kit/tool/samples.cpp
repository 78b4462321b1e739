#include "kit/tool/samples.hpp"

#include <filesystem>
#include <random>

#include "base/text.hpp"
#include "kit/tool/entries.hpp"
#include "kit/tool/report.hpp"
#include "zt/convert.hpp"
#include "zt/sdk/checked.hpp"

namespace zt::kit {
namespace {

constexpr std::uint64_t longest_head = 4U << 20;

TensorInfo dense(std::string name, std::vector<std::uint64_t> shape, DType dtype) {
  const std::uint64_t length = sdk::element_count(shape).value() * width(dtype);
  const auto bytes = std::make_shared<const std::string>(noise(length, length));
  const Location location{Store::from_memory(as_bytes(*bytes), name, bytes), 0, length};
  return {.name = std::move(name),
          .shape = std::move(shape),
          .parts = {{.dtype = dtype, .length = length, .location = location}}};
}

// From the richest to the plainest.
std::vector<Catalog> models() {
  const Catalog plain{.tensors = {dense("weight", {32, 64}, DType::F32)}};
  Catalog usual = plain;
  usual.tensors.push_back(dense("block.0.weight", {96, 160}, DType::F16));
  usual.tensors.push_back(dense("block.0.bias", {7}, DType::F32));
  usual.attributes = Value::map({{"name", "a made-up model"}, {"author", "nobody"}});
  Catalog rich = usual;
  rich.tensors.push_back(dense("codes", {3, 5, 7}, DType::I8));
  rich.tensors.push_back(dense("r\u00e9sum\u00e9", {2, 3}, DType::BF16));
  rich.attributes = Value::map({{"name", "a made-up model"},
                                {"layers", Value::integer(3, Value::Kind::U32)},
                                {"epsilon", Value::real(0.25, Value::Kind::F32)},
                                {"tokens", Value::array({"a", "", "\u00e9"})}});
  return {rich, usual, plain};
}

}  // namespace

std::string noise(std::size_t count, std::uint64_t seed) {
  std::mt19937_64 random(seed);
  std::string bytes(count, '\0');
  std::ranges::generate(bytes, [&] { return static_cast<char>(random()); });
  return bytes;
}

Written write_model(const Context& context, const std::string& format, const std::string& folder) {
  const Entry* sink = find_entry(context.plugins, PluginKind::Sink, format);
  if (sink == nullptr) {
    throw Skip{"no plugin writes this format"};
  }
  std::filesystem::create_directories(folder);
  const std::string path =
      folder + "/model" + (sink->extensions.empty() ? "" : sink->extensions[0]);
  std::string refusal;
  for (Catalog& catalog : models()) {
    const Source model(std::move(catalog), context);
    try {
      return {model, convert(model, path, {.format = format, .sync = false}).files.at(0).path};
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::Unsupported && error.kind() != ErrorKind::InvalidInput) {
        throw;
      }
      refusal = error.cause();
    }
  }
  throw Skip{"the sink takes none of the made-up models: " + refusal};
}

void require_among(const Source& got, const Source& expected) {
  for (const Tensor& tensor : got.tensors()) {
    if (!tensor.info().unreadable.empty()) {
      continue;
    }
    const std::optional<Tensor> wanted = expected.find(tensor.name());
    if (!wanted || wanted->shape() != tensor.shape() || wanted->layout() != tensor.layout()) {
      finding("the tensor '{}' came with another name, shape or layout", tensor.name());
    }
    for (const Part& part : tensor.parts()) {
      const Part other = wanted->part(part.info().name);
      if (other.info().dtype != part.info().dtype || other.info().type != part.info().type) {
        finding("the tensor '{}' came with another type", tensor.name());
      }
      if (other.info().length != part.info().length || head_of(other) != head_of(part)) {
        finding("the tensor '{}' came with other bytes", tensor.name());
      }
    }
  }
}

void require_same_tensors(const Source& got, const Source& expected) {
  require_among(got, expected);
  if (parts_of(got).size() != parts_of(expected).size()) {
    finding("{} of {} parts came back", parts_of(got).size(), parts_of(expected).size());
  }
}

std::string head_of(const Part& part) {
  std::string bytes(std::min(part.info().length, longest_head), '\0');
  part.read(0, std::as_writable_bytes(std::span(bytes)));
  return bytes;
}

void compare_ranges(const Part& part, std::string_view whole, std::uint64_t seed) {
  std::mt19937_64 random(seed);
  for (int round = 0; round < 8 && !whole.empty(); ++round) {
    const std::size_t offset = random() % whole.size();
    std::string bytes(1 + (random() % (whole.size() - offset) >> (round % 4 * 4)), '\0');
    part.read(offset, std::as_writable_bytes(std::span(bytes)));
    if (bytes != whole.substr(offset, bytes.size())) {
      finding("{} bytes from offset {} of a part differ from the same bytes of a whole read",
              bytes.size(), offset);
    }
  }
}

std::vector<Part> parts_of(const Source& source) {
  std::vector<Part> parts;
  for (const Tensor& tensor : source.tensors()) {
    if (tensor.info().unreadable.empty()) {
      std::ranges::copy(tensor.parts(), std::back_inserter(parts));
    }
  }
  return parts;
}

}  // namespace zt::kit
