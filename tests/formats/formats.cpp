#include "formats.hpp"

#include <limits>
#include <set>

#include "sample_makers.hpp"

namespace zt::testing {
namespace {

using Kind = Value::Kind;

// The name of each sink, and its first extension.
std::map<std::string, std::string> find_sinks() {
  std::map<std::string, std::string> found = {{"zt", ".zt"}};
  const Value plugins = Plugins().describe()["plugins"];
  for (std::size_t i = 0; i < plugins.size(); ++i) {
    const Value sinks = plugins.item(i)["sinks"];
    for (std::size_t k = 0; k < sinks.size(); ++k) {
      const Value sink = sinks.item(k);
      const Value extension = sink["extensions"].size() != 0 ? sink["extensions"].item(0) : "";
      found.emplace(*sink["name"].as_text(), *extension.as_text());
    }
  }
  return found;
}

const std::map<std::string, std::string>& sinks() {
  static const auto found = find_sinks();
  return found;
}

std::set<std::string> find_providers() {
  std::set<std::string> found = {"zt"};
  const Value plugins = Plugins().describe()["plugins"];
  for (std::size_t i = 0; i < plugins.size(); ++i) {
    const Value providers = plugins.item(i)["providers"];
    for (std::size_t k = 0; k < providers.size(); ++k) {
      const Value name = providers.item(k)["name"];
      found.emplace(*name.as_text());
    }
  }
  found.erase("imatrix");  // which holds no tensors of one's choice
  return found;
}

// Only what every provider can read: no attributes, and types that NumPy has.
Catalog portable_catalog() {
  return {.tensors = {dense("z.weight", {3, 5}, DType::I16, noise(30, 1)),
                      dense("large", {700, 1001}, DType::F32, noise(2'802'800, 2)),
                      dense("scalar", {}, DType::F64, noise(8, 3)),
                      dense("empty", {2, 0}, DType::F32, ""),
                      dense("same.b", {7}, DType::I8, noise(7, 4)),
                      dense("same.a", {7}, DType::I8, noise(7, 4))}};
}

Value sample_attributes() {
  return Value::map({
      {"text", "naïve 日本語\n"},
      {"number as text", "7"},
      {"not utf-8", "\xff\xfe"},
      {"u8", Value::integer(7, Kind::U8)},
      {"i16", Value::integer(-300, Kind::I16)},
      {"u64", Value::integer(UINT64_MAX, Kind::U64)},
      {"f32", Value::real(0.1, Kind::F32)},
      {"f64", Value::real(0.5, Kind::F64)},
      {"infinity", Value::real(std::numeric_limits<double>::infinity(), Kind::F32)},
      {"nan", Value::from_bits(Kind::F32, 0x7fc00123)},
      {"bool", Value::boolean(true)},
      {"null", Value()},
      {"bytes", Value::bytes(std::as_bytes(std::span("\0\1", 2)))},
      {"words", Value::array({"", "a", "\x80"})},
      {"none", Value::array({}, Kind::U16)},
      {"mixed", Value::array({"a", Value::boolean(false)})},
      {"map", Value::map({{"z", "1"}, {"a", Value::boolean(true)}})},
  });
}

}  // namespace

void for_each_format(const std::function<void(Format&)>& test) {
  for (const auto& [name, extension] : sinks()) {
    Format format(name, extension);
    CAPTURE(format.name);
    test(format);
  }
}

Sample::Sample(std::string format_name)
    : format(std::move(format_name)), expected(portable_catalog()) {
  context.allowed_losses = {"graph"};  // every ONNX model has one
  if (const auto sink = sinks().find(format); sink != sinks().end()) {
    root = save(expected, "m" + sink->second, {.format = format}).files.at(0).path;
    return;
  }
  const SampleMaker make = find_sample_maker(format);
  REQUIRE_MESSAGE((make != nullptr), "a provider without a sink needs a row in sample_makers.cpp");
  root = make(*this, expected);
}

void for_each_provider(const std::function<void(Sample&)>& test) {
  static const auto providers = find_providers();
  for (const std::string& provider : providers) {
    CAPTURE(provider);
    Sample sample(provider);
    test(sample);
  }
}

Catalog sample_catalog() {
  return {.tensors = {dense("z.weight", {3, 5}, DType::F16, noise(30, 1)),
                      dense("large", {700, 1001}, DType::F32, noise(2'802'800, 2)),
                      dense("scalar", {}, DType::F64, noise(8, 3)),
                      dense("empty", {2, 0}, DType::F32, ""),
                      dense("same.b", {7}, DType::I8, noise(7, 4)),
                      dense("same.a", {7}, DType::I8, noise(7, 4)),
                      dense("a.naïve", {2, 1, 3}, DType::BF16, noise(12, 5))},
          .attributes = sample_attributes()};
}

void check_same_tensors(const Source& found, const Source& expected) {
  REQUIRE(found.tensors().size() == expected.tensors().size());
  for (const Tensor& tensor : expected.tensors()) {
    CAPTURE(tensor.name());
    const Tensor other = found.tensor(tensor.name());
    CHECK(other.shape() == tensor.shape());
    CHECK(other.layout() == tensor.layout());
    REQUIRE(other.parts().size() == tensor.parts().size());
    for (const Part& part : tensor.parts()) {
      const Part copy = other.part(part.info().name);
      CHECK(copy.info().dtype == part.info().dtype);
      CHECK(copy.info().type == part.info().type);
      CHECK((bytes_of(copy) == bytes_of(part)));
    }
  }
}

}  // namespace zt::testing
