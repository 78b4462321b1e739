// A limit draws the same line in every format.
#include "base/value.hpp"
#include "formats.hpp"

namespace zt::testing {
namespace {

Catalog with_attribute(const Value& value) {
  return {.tensors = {dense("t", {1}, DType::F32, "four")},
          .attributes = Value::map({{"a", value}})};
}

Catalog with_tensors(std::size_t count) {
  Catalog catalog;
  for (std::size_t i = 0; i < count; ++i) {
    catalog.tensors.push_back(dense("t" + std::to_string(i), {1}, DType::F32, noise(4, i)));
  }
  return catalog;
}

Value map_of(std::size_t keys) {
  std::vector<Value::Entry> entries;
  entries.reserve(keys);
  for (std::size_t i = 0; i < keys; ++i) {
    entries.emplace_back("k" + std::to_string(i), "v");
  }
  return Value::map(entries);
}

Value nested(std::size_t depth, bool maps) {
  Value value = "v";
  for (std::size_t i = 0; i < depth; ++i) {
    value = maps ? Value::map({{"k", value}}) : Value::array({value});
  }
  return value;
}

void check_refused(Format& format, const std::string& path, const std::string& limit) {
  const Error error = refusal([&] { Source::open(path, {}, format.context); });
  CHECK(error.kind() == ErrorKind::LimitExceeded);
  CHECK(error.what() == mentions("option limit to " + limit + "="));
  CHECK(error.what() == mentions(format.path("m")));
}

// The model opens under a limit of `amount`, and not under one less.
void check_line(const std::string& limit, std::uint64_t amount, const Catalog& model,
                bool origin = true) {
  CAPTURE(limit);
  CAPTURE(amount);
  for_each_format([&](Format& format) {
    // ggml loads no array of arrays.
    const Options options = format.name == "gguf" ? Options{{"strict", "false"}} : Options();
    const std::string path =
        format.store(Source(model), "m", {.options = options, .origin = origin});
    format.context.limits.set(limit, amount);
    CHECK_NOTHROW(Source::open(path, {}, format.context));
    format.context.limits.set(limit, amount - 1);
    check_refused(format, path, limit);
  });
}

TEST_CASE("tensors and their rank are counted alike") {
  check_line("tensors", 50, with_tensors(50));
  check_line("rank", 4, {.tensors = {dense("t", {2, 2, 2, 2}, DType::F32, noise(64))}});
  check_line("rank", 2, {.tensors = {dense("t", {2, 2}, DType::F32, noise(16))}});
}

TEST_CASE("keys are counted alike, in a map at any depth") {
  check_line("keys", 50, with_attribute(map_of(50)));
  Catalog model = with_tensors(1);
  model.attributes = with_entry(map_of(49), "format", "pt");
  check_line("keys", 50, model, false);  // the origin record would be one more
}

TEST_CASE("strings and arrays are measured alike") {
  check_line("string_bytes", 5000, with_attribute(std::string(5000, '\n')));
  check_line("array_items", 50, with_attribute(Value::array(std::vector<Value>(50, "v"))));
  check_line("array_items", 50, with_attribute(Value::array(std::vector(50, Value::integer(7)))));
}

TEST_CASE("depth is measured alike") {
  check_line("depth", 12, with_attribute(nested(12, false)));
  check_line("depth", 12, with_attribute(nested(12, true)));
}

TEST_CASE("metadata is measured once it is decompressed") {
  for_each_format([](Format& format) {
    const std::string path = format.store(Source(with_attribute(std::string(50'000, 'x'))));
    format.context.limits.metadata_bytes = 55'000;
    CHECK_NOTHROW(Source::open(path, {}, format.context));
    format.context.limits.metadata_bytes = 50'000;
    check_refused(format, path, "metadata_bytes");
  });
}

TEST_CASE("no limit lifts a format's own cap") {
  Workbench bench;
  bench.context.limits = Limits::trusted();
  const Catalog too_many_dimensions = {
      .tensors = {dense("t", std::vector<std::uint64_t>(65, 1), DType::F32, "four")}};
  const Catalog too_long_a_name = {
      .tensors = {dense(std::string(1025, 'n'), {1}, DType::F32, "four")}};
  for (const Catalog& model :
       {too_many_dimensions, too_long_a_name, with_attribute(nested(33, false))}) {
    const Source source(model, bench.context);
    const Error error = refusal([&] { bench.save(source, "m.zt"); });
    CHECK(error.kind() == ErrorKind::Unsupported);
    CHECK_FALSE(error.what() == mentions("option limit"));
  }
}

}  // namespace
}  // namespace zt::testing
