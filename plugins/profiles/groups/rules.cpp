// The rules of zt.mx/1 and zt.quant_group/1 that their descriptors cannot state.
#include "groups/layouts.hpp"
#include "zt/sdk/checked.hpp"

namespace zt::groups {
namespace {

using sdk::Part;
using sdk::Tensor;
using sdk::Value;

template <class... Pieces>
void require(bool holds, const Pieces&... pieces) {
  if (!holds) {
    sdk::fail(ZT_ERROR_MALFORMED, pieces...);
  }
}

const sdk::DTypeInfo& dtype_of(const Part& part) { return sdk::dtypes.at(part.dtype); }
bool is_float(const Part& part) { return part.type.empty() && part.dtype >= ZT_DTYPE_F16; }

bool is_integer(const Part& part) { return part.type.empty() && !is_float(part); }

void check_packing(const Part& data, const Value& attributes) {
  const Value word = attributes["packing"]["word"];
  const std::uint64_t width = dtype_of(data).width;
  require(is_integer(data) && word.as_text() == sdk::concat("u", 8 * width),
          "the part 'data' must have plain integers as wide as 'packing.word', ", word.as_text());
  const std::uint64_t bits = attributes["bits"].as_unsigned();
  require(8 * width % bits == 0, "the attribute 'bits' is ", bits, ", but must divide the word's ",
          8 * width);
  const std::uint64_t per_word = attributes["packing"]["per_word"].as_unsigned();
  require(per_word == 8 * width / bits, "the attribute 'packing.per_word' is ", per_word,
          ", but must be ", 8 * width / bits);
}

void check_scales(const Part& scales, const Value& form) {
  const bool exponents = form.as_text() == "e8m0_exponent";
  require(exponents ? scales.type == "f8_e8m0" : is_float(scales), "the scale_form ",
          form.as_text(), " needs scales of ", exponents ? "the type f8_e8m0" : "a float dtype");
}

void require_length(const Part& part, std::uint64_t count, std::uint64_t each) {
  const sdk::Checked length = sdk::checked_mul(count, each);
  require(length == part.length, "the part '", part.name, "' has ", part.length,
          " bytes, but must have ", length ? std::to_string(*length) : "over 2^64");
}

// The words are those of `data`: the profile gives packed zero points a size, but no dtype.
void check_packed(const Tensor& tensor, const Part& part, std::uint64_t codes) {
  require(is_integer(part), "the part '", part.name, "' must have plain integers");
  const std::uint64_t per_word = tensor.attributes["packing"]["per_word"].as_unsigned();
  require(codes % per_word == 0, "the ", codes, " codes of the part '", part.name,
          "' must fill whole words of ", per_word);
  require_length(part, codes / per_word, dtype_of(*tensor.find("data")).width);
}

void check_zeros(const Tensor& tensor, std::uint64_t groups) {
  const Value point = tensor.attributes["zero_point"];
  const Value form = point["form"];
  const auto require_only_for = [&](std::string_view needy, bool present, std::string_view what) {
    const bool needed = form.as_text() == needy;
    require(present == needed, "the zero_point.form ", form.as_text(),
            needed ? " needs " : " must not have ", what);
  };
  const Part* zeros = tensor.find("zeros");
  require_only_for("implied", point.contains("value"), "the attribute 'zero_point.value'");
  require_only_for("tensor", point.contains("packing"), "the attribute 'zero_point.packing'");
  require_only_for("tensor", zeros != nullptr, "the part 'zeros'");
  if (zeros != nullptr && point["packing"].as_text() == "plain") {
    require_length(*zeros, groups, dtype_of(*zeros).width);
  } else if (zeros != nullptr) {
    check_packed(tensor, *zeros, groups);
  }
}

}  // namespace

// A type from outside the core may be an MX type that came later, so it is listed but not decoded.
void check_mx(const Tensor& tensor) {
  constexpr std::array<std::string_view, 6> other_core_types = {
      "bool", "f8_e4m3fnuz", "f8_e5m2fnuz", "f8_e8m0", "complex64", "complex128"};
  const Part& data = *tensor.find("data");
  require(data.type.empty() ? data.dtype == ZT_DTYPE_I8
                            : std::ranges::count(other_core_types, data.type) == 0,
          "the part 'data' is ", data.type.empty() ? dtype_of(data).name : data.type,
          ", but must be one of f4_e2m1, f8_e4m3fn, f8_e5m2, i8");
}

void check_quant_group(const Tensor& tensor) {
  const Part& scales = *tensor.find("scales");
  check_packing(*tensor.find("data"), tensor.attributes);
  check_scales(scales, tensor.attributes["scale_form"]);
  check_zeros(tensor, scales.length / dtype_of(scales).width);
}

}  // namespace zt::groups
