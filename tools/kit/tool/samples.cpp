#include "kit/tool/samples.hpp"

#include <filesystem>
#include <random>

#include "base/containers.hpp"
#include "base/text.hpp"
#include "compute/quantize.hpp"
#include "kit/tool/entries.hpp"
#include "kit/tool/report.hpp"
#include "kit/tool/self_test/trial.hpp"
#include "profiles/rules.hpp"
#include "zt/convert.hpp"
#include "zt/sdk/checked.hpp"

namespace zt::kit {
namespace {

constexpr std::uint64_t longest_head = 4U << 20;

// From the richest to the plainest.
std::vector<Catalog> models() {
  const Catalog plain{.tensors = {made_up("weight", {32, 64}, DType::F32)}};
  Catalog usual = plain;
  usual.tensors.push_back(made_up("block.0.weight", {96, 160}, DType::F16));
  usual.tensors.push_back(made_up("block.0.bias", {7}, DType::F32));
  usual.attributes = Value::map({{"name", "a made-up model"}, {"author", "nobody"}});
  Catalog rich = usual;
  rich.tensors.push_back(made_up("codes", {3, 5, 7}, DType::I8));
  rich.tensors.push_back(made_up("r\u00e9sum\u00e9", {2, 3}, DType::BF16));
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

TensorInfo made_up(std::string name, std::vector<std::uint64_t> shape, DType dtype) {
  const std::uint64_t length = sdk::element_count(shape).value_or(0) * width(dtype);
  std::string bytes = noise(length, std::hash<std::string>()(name));
  return {.name = std::move(name),
          .shape = std::move(shape),
          .parts = {holding({.dtype = dtype}, std::move(bytes))}};
}

TensorInfo in_memory(TensorInfo tensor) {
  tensor.parts = map_to_vector(
      tensor.parts, [&](const PartInfo& part) { return holding(part, bytes_of(tensor, part)); });
  tensor.inputs.clear();
  return tensor;
}

std::uint64_t stored_bytes(const TensorInfo& tensor) {
  std::uint64_t bytes = 0;
  for (const PartInfo& part : tensor.parts) {
    bytes += part.length;
  }
  return bytes;
}

void expect_same_values(std::span<const float> first, std::span<const float> second) {
  const auto bits = [](float value) { return std::bit_cast<std::uint32_t>(value); };
  for (std::size_t i = 0; i < first.size(); ++i) {
    // No arithmetic gives the NaN that a buffer starts with.
    if (bits(second[i]) == UINT32_MAX && first[i] == 0) {
      finding("element {} is given no value", i);
    }
    if (bits(first[i]) != bits(second[i]) && !(std::isnan(first[i]) && std::isnan(second[i]))) {
      finding("element {} is {} in one range, and {} in another", i, first[i], second[i]);
    }
  }
}

std::vector<TensorInfo> samples_of(const Context& context, const std::string& layout,
                                   bool several) {
  const Vocabulary& vocabulary = vocabulary_of(context);
  const auto make = [&](const std::vector<std::uint64_t>& shape) -> std::optional<TensorInfo> {
    const auto source = dense_f32(shape, sample_weights(element_count(shape).value_or(0)));
    std::optional<TensorInfo> made = or_nothing([&] {
      return std::optional(in_memory(
          quantized(context, source, layout, ChosenLayout(context, {layout}).plan(*source))));
    });
    if (!made) {
      made = {"sample", shape, layout, fixed_attributes(vocabulary, layout)};
      for (const PartInfo& part : describe_parts(vocabulary, *made)) {
        made->parts.push_back(holding(part, std::string(part.length, '\0')));
      }
      apply_all_rules(vocabulary, *made);
    }
    return made;
  };
  std::vector<std::optional<TensorInfo>> tried = {or_nothing([&] {
    const std::optional<TensorInfo> tensor = sample_tensor(context, layout);
    if (tensor) {
      apply_all_rules(vocabulary, *tensor);
    }
    return tensor ? std::optional(in_memory(*tensor)) : std::nullopt;
  })};
  for (const auto& shape : std::vector<std::vector<std::uint64_t>>{{3, 256}, {5, 33}, {2, 3, 64}}) {
    if (several || !tried[0]) {
      tried.push_back(or_nothing([&] { return make(shape); }));
    }
  }
  std::vector<TensorInfo> tensors;
  for (std::optional<TensorInfo>& tensor : tried) {
    if (tensor) {
      tensors.push_back(*std::move(tensor));
    }
  }
  return tensors;
}

std::vector<std::string> values_near_default(const OptionInfo& option) {
  std::vector<std::string> values = option.choices;
  const Value usual = resolve_options({&option, 1}, {}, "")[option.name];
  const double number = (usual.is_array() ? usual.item(0) : usual).as_double().value_or(32);
  if (option.type == ZT_OPTION_BOOL) {
    values = {"true", "false"};
  } else if (option.type == ZT_OPTION_FLOAT) {
    values = {fmt::format("{}", number != 0 ? number / 2 : 0.5), fmt::format("{}", number * 2)};
  } else if (option.type == ZT_OPTION_INTEGER || option.type == ZT_OPTION_SIZE) {
    for (const double other : number > 0 ? std::array{std::ceil(number / 2), number * 2, number + 1}
                                         : std::array{4.0, 32.0, 33.0}) {
      values.push_back(fmt::format("{:.0f}", other));
    }
  }
  std::erase(values, option.default_value.value_or(""));
  return values;
}

std::vector<std::string> extreme_values(const OptionInfo& option) {
  if (option.type != ZT_OPTION_INTEGER && option.type != ZT_OPTION_SIZE &&
      option.type != ZT_OPTION_FLOAT) {
    return {};
  }
  std::vector<std::string> values = {option.minimum, option.maximum, "0", "-1"};
  std::erase(values, "");
  return values;
}

std::string spelled(const Options& options) {
  return join(map_to_vector(options,
                            [](const auto& option) { return option.first + "=" + option.second; }));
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
    if (wanted->parts().size() != tensor.parts().size()) {
      finding("the tensor '{}' came with {} parts, not {}", tensor.name(), tensor.parts().size(),
              wanted->parts().size());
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
