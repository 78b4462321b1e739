#include <cmath>
#include <cstring>

#include "base/digest.hpp"
#include "base/text.hpp"
#include "store/folder.hpp"
#include "support/testing.hpp"
#include "zt/analysis.hpp"

namespace zt::testing {
namespace {

TensorInfo floats(const std::vector<float>& values) {
  return dense("t", {values.size()}, DType::F32, bytes_of(values));
}

std::vector<Difference> compare(const TensorInfo& a, const TensorInfo& b, unsigned threads = 3) {
  const Context context{.threads = threads};
  return diff(Source({.tensors = {a}}, context), Source({.tensors = {b}}, context));
}

Difference only(const std::vector<Difference>& differences) {
  REQUIRE(differences.size() == 1);
  return differences.front();
}

// Refuses any read but the next.
class Tape final : public Reader {
 public:
  explicit Tape(std::string bytes) : bytes_(std::move(bytes)) {}
  void read(std::uint64_t offset, MutableByteSpan out) const override {
    if (offset != position_) {
      throw Error(ErrorKind::Io, "read out of order");
    }
    std::memcpy(out.data(), bytes_.data() + offset, out.size());
    position_ += out.size();
  }
  bool sequential() const override { return true; }

 private:
  std::string bytes_;
  mutable std::uint64_t position_ = 0;
};

TEST_CASE("each aspect of a tensor is seen") {
  const TensorInfo base = dense("t", {2, 2}, DType::U8, std::string(4, '\1'));
  const auto aspect_after = [&](void (*change)(TensorInfo&)) {
    TensorInfo other = base;
    change(other);
    return only(compare(base, other)).aspect;
  };
  CHECK(compare(base, base).empty());
  CHECK(aspect_after([](TensorInfo& t) { t.shape = {4}; }) == "shape");
  CHECK(aspect_after([](TensorInfo& t) { t.parts[0].dtype = DType::I8; }) == "dtype");
  CHECK(aspect_after([](TensorInfo& t) { t.parts[0].type = "bool"; }) == "dtype");
  CHECK(aspect_after([](TensorInfo& t) { t.layout = "acme.q/1"; }) == "layout");
  CHECK(aspect_after([](TensorInfo& t) { t.attributes = Value::map({{"k", "v"}}); }) ==
        "attributes");
}

TEST_CASE("parts are matched by name, in a layout that nobody knows") {
  const auto codes = make_part("codes", DType::U8, "abcd");
  const auto with = [](std::vector<PartInfo> parts) {
    return TensorInfo{.name = "t", .shape = {8}, .layout = "acme.q/1", .parts = std::move(parts)};
  };
  const TensorInfo base = with({codes, make_part("scales", DType::U8, "x")});
  CHECK(compare(base, with({base.parts[1], codes})).empty());
  CHECK(only(compare(base, with({codes}))).aspect == "parts");
  CHECK(only(compare(base, with({codes, make_part("scales", DType::U8, "xy")}))).aspect == "size");
  const Difference changed =
      only(compare(base, with({codes, make_part("scales", DType::U8, "y")})));
  CHECK(changed.detail == "part 'scales' differs from byte 0");
  CHECK(!changed.error);
}

TEST_CASE("equal digests do not hide the first changed byte") {
  std::string bytes = noise(3'000'000);
  TensorInfo a = dense("t", {bytes.size()}, DType::U8, bytes);
  a.parts[0].digest = digest_of(DigestAlgorithm::Xxh3, as_bytes(bytes));
  bytes[1'234'567] ^= 1;
  bytes.back() ^= 1;
  TensorInfo b = dense("t", {bytes.size()}, DType::U8, bytes);
  b.parts[0].digest = a.parts[0].digest;
  CHECK(only(compare(a, b)).detail == "part 'data' differs from byte 1234567");
  CHECK(only(compare(b, a)).detail == "part 'data' differs from byte 1234567");
}

TEST_CASE("sequential parts are read in order on both sides") {
  const std::string bytes = noise(3'000'000);
  const auto tape = [&] {
    const PartInfo part{.length = bytes.size(), .reader = std::make_shared<Tape>(bytes)};
    return TensorInfo{.name = "t", .shape = {bytes.size()}, .parts = {part}};
  };
  CHECK(compare(tape(), tape()).empty());
  CHECK(compare(dense("t", {bytes.size()}, DType::U8, bytes), tape()).empty());
}

TEST_CASE("tensors of different types get their maximum and RMS error") {
  const TensorInfo wide = dense("t", {4}, DType::F64, bytes_of(std::vector<double>{1, 5, -1, 4}));
  const ValueError error = only(compare(floats({1, 2, 3, 4}), wide)).error.value();
  CHECK(error.max == 4);
  CHECK(error.rms == 2.5);
}

TEST_CASE("the error of a type wider than f32 is not rounded away") {
  const auto error = [](float narrow, DType dtype, auto wide) {
    const TensorInfo other = dense("t", {1}, dtype, bytes_of(std::vector{wide}));
    return only(compare(floats({narrow}), other)).error.value().max;
  };
  CHECK(error(1, DType::F64, 1 + 0x1p-40) == 0x1p-40);
  CHECK(error(INFINITY, DType::F64, 1e300) == INFINITY);
  CHECK(error(0x1p24F, DType::I32, std::int32_t{(1 << 24) + 1}) == 1);
  CHECK(error(0x1p40F, DType::U64, (std::uint64_t{1} << 40) + 3) == 3);
}

TEST_CASE("a NaN or an infinity is an error only where the other side has none") {
  CHECK(only(compare(floats({NAN, INFINITY, 1}), floats({NAN, INFINITY, 2}))).error->max == 1);
  CHECK(only(compare(floats({NAN, 1}), floats({0, 1}))).error->max == INFINITY);
}

TEST_CASE("the error covers every slab") {
  std::vector<float> values(640'000);
  const TensorInfo zeros = floats(values);
  values.back() = 800;
  CHECK(only(compare(zeros, floats(values))).error->rms == 1);
}

TEST_CASE("attributes and attachments are compared whatever their order and widths") {
  const auto small = [](int number) { return Value::integer(number, Value::Kind::U8); };
  const Source a(
      {.path = "a.zt",
       .tensors = {floats({1})},
       .attributes = Value::map({{"n", small(1)}, {"ids", Value::array({small(1), small(2)})}}),
       .attachments = {{"same", locate_in_memory("x", "")}, {"f", locate_in_memory("1", "")}}});
  const Source b(
      {.path = "b.zt",
       .attributes = Value::map(
           {{"ids", Value::array({small(1), small(3)})}, {"n", Value::integer(1)}, {"new", "x"}}),
       .attachments = {{"f", locate_in_memory("2", "")}, {"same", locate_in_memory("x", "")}}});
  std::string lines;
  for (const Difference& d : diff(a, b)) {
    lines += std::string(to_string(d.subject)) + ' ' + d.name + ": " + d.detail + '\n';
  }
  CHECK(lines ==
        "tensor t: only in a.zt\nattribute ids: at item 1, 2 against 3\n"
        "attribute new: only in b.zt\nattachment f: the bytes differ\n");
}

TEST_CASE("an unreadable tensor is never called equal") {
  TensorInfo lost = floats({1});
  lost.unreadable = "its shard is missing";
  CHECK(refusal([&] { compare(floats({1}), lost); }).what() == mentions("shard is missing"));
}

}  // namespace
}  // namespace zt::testing
