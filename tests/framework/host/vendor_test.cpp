// A vendor's profiles and formats are treated as ours are.
#include <array>
#include <cstring>

#include "base/digest.hpp"
#include "base/text.hpp"
#include "plugins/built.hpp"
#include "zt/convert.hpp"
#include "zt/sdk/plugin.hpp"
#include "zt/writer.hpp"

namespace zt::testing {
namespace {

Context with(const std::string& plugin) {
  return {.plugins = Plugins({.files = {test_plugin(plugin)}})};
}

Source matrix(const Context& context, std::uint64_t rows, const std::vector<float>& values) {
  return Source(
      {.tensors = {dense("w", {rows, values.size() / rows}, DType::F32, bytes_of(values))}},
      context);
}

Source saved(const Source& source, const std::string& path) {
  convert(source, path, {.sync = false});
  return Source::open(path, {}, source.context());
}

Source quantized(const Source& source, ProfileChoice profile) {
  return transform(source, {.quantize = {{"w", std::move(profile)}}});
}

std::vector<float> values_of(const Source& source) {
  const Tensor tensor = source.tensor("w");
  std::vector<float> values(tensor.shape().at(0) * tensor.shape().at(1));
  tensor.read_rows(0, values);
  return values;
}

TEST_CASE("a tiled layout with one scale for the tensor is written and read") {
  std::vector<float> values(64 * 96);
  values[0] = 0.5F;
  values[33] = 1;                // the second tile's second code
  values[96] = 1.5F;             // the first tile's second row
  values[(63 * 96) + 95] = -50;  // the largest comes last
  const Scratch scratch;
  const Source model = matrix(with("acme.so"), 64, values);
  const Source tiled = saved(quantized(model, {"tiled", {{"peak", "100"}}}), scratch.path("m.zt"));

  std::string codes(values.size(), '\0');
  codes[0] = 1;
  codes[(32 * 32) + 1] = 2;
  codes[32] = 3;
  codes.back() = -100;
  CHECK(bytes_of(tiled.tensor("w").part("tiles")) == codes);
  CHECK(bytes_of(tiled.tensor("w").part("scale")) == bytes_of(std::vector{0.5F}));
  CHECK(values_of(tiled) == values);
}

TEST_CASE("NF4's two parts go to a format with one part a tensor, and come back") {
  std::vector<float> values(128);
  values[0] = -4;
  values[1] = 4;
  values[127] = 0.25F;
  const Scratch scratch;
  const Context context{.plugins =
                            Plugins({.files = {test_plugin("nf4.so"), test_plugin("tray.so")}})};
  const Source back = saved(quantized(matrix(context, 2, values), {"nf4"}), scratch.path("m.tray"));
  CHECK(scratch.read("m.tray").find("w.scales") != std::string::npos);
  CHECK(back.tensor("w").layout() == "example.nf4/1");
  CHECK(bytes_of(back.tensor("w").part("codes")) == "\x0f" + std::string(62, '\x77') + "\x7f");
  CHECK(values_of(back) == values);
}

TEST_CASE("a vendor's logical type has values and rules") {
  const Context context = with("acme.so");
  const auto model = [&](const std::string& bytes) {
    return Source({.tensors = {dense("w", {1, 2}, DType::I8, bytes, "acme.sixteenths/1")}},
                  context);
  };
  CHECK(values_of(model("\x08\xe0")) == std::vector{0.5F, -2.0F});
  const Scratch scratch;
  const Error error = refusal([&] { saved(model("\x08\x80"), scratch.path("m.zt")); });
  CHECK(error.what() == mentions("-128 is reserved"));
  CHECK(error.tensor() == "w");
  CHECK(scratch.entries().empty());
}

#ifdef ZT_TEST_WITH_GGUF
TEST_CASE("the GGUF plugin writes and reads a vendor's ggml type") {
  const Scratch scratch;
  const Source model =
      matrix(with("acme.so"), 2, {3, -1, -1, -1, -1, -1, -1, 2, 1, 1, 1, 1, -5, -5, -5, -5});
  const Source back = saved(quantized(model, {"acme.signs/1"}), scratch.path("m.gguf"));
  const std::string info = bytes_of(std::vector<std::uint32_t>{2, 8, 0, 2, 0, 4242});
  CHECK_MESSAGE(scratch.read("m.gguf").find("w" + info) != std::string::npos,
                "its name, rank, dimensions and type id");
  CHECK(back.tensor("w").layout() == "acme.signs/1");
  CHECK(bytes_of(back.tensor("w").part()) == "\x81\x0f");
  CHECK(values_of(back).at(7) == 1);
}
#endif

// Each breaks a metadata rule: one of ours, one in a vendor's descriptor, one in a vendor's code.
std::vector<TensorInfo> rule_breakers() {
  const auto zeros = [](const char* name, DType dtype, std::size_t count, const char* type = "") {
    return make_part(name, dtype, std::string(count, '\0'), type);
  };
  return {{.name = "culprit",
           .shape = {2, 64},
           .layout = "zt.mx/1",
           .attributes =
               Value::map({{"block_size", Value::integer(32)}, {"scale_form", "e8m0_exponent"}}),
           .parts = {zeros("data", DType::U8, 64, "f4_e2m1"),
                     zeros("scales", DType::U8, 3, "f8_e8m0")}},
          {.name = "culprit",
           .shape = {2, 64},
           .layout = "acme.signs/1",
           .parts = {zeros("data", DType::U8, 15)}},
          {.name = "culprit",
           .shape = {2, 64},
           .layout = "acme.tiled/1",
           .parts = {zeros("scale", DType::F32, 4), zeros("tiles", DType::I8, 128)}}};
}

// A .zt file that no writer of ours would make: it is written under an unknown version of the
// layout, which is then changed in the manifest.
std::string unchecked_file(TensorInfo tensor) {
  const Scratch scratch;
  tensor.layout.back() = '9';
  saved(Source({.tensors = {tensor}}), scratch.path("m.zt"));
  std::string file = scratch.read("m.zt");
  file.at(file.find(tensor.layout) + tensor.layout.size() - 1) = '1';

  // The footer starts with the manifest's offset, length and hash.
  std::array<std::uint64_t, 3> fields{};
  char* footer = &file[file.size() - 40];
  std::memcpy(fields.data(), footer, sizeof fields);
  fields[2] = xxh3(as_bytes(std::string_view(file).substr(fields[0], fields[1])));
  std::memcpy(footer, fields.data(), sizeof fields);
  return file;
}

TEST_CASE("breaking a vendor's rule is refused as breaking zt.mx/1 is") {
  const Context context = with("acme.so");
  for (const TensorInfo& tensor : rule_breakers()) {
    INFO(tensor.layout);
    const Scratch scratch;
    const std::string path = scratch.path("m.zt");
    Writer writer = Writer::create(path, {.sync = false}, context);
    const Error on_write = refusal([&] { writer.add(tensor); });

    scratch.write("m.zt", unchecked_file(tensor));
    const Error on_open = refusal([&] { Source::open(path, {}, context); });

    for (const Error& error : {on_write, on_open}) {
      CHECK(error.kind() == ErrorKind::Malformed);
      CHECK(error.rule() == "LayoutRule");
      CHECK(error.what() == mentions(path + ": tensor 'culprit': "));
      CHECK(error.what() == mentions(tensor.layout));
    }
  }
}

TEST_CASE("without its plugin, a vendor's file is listed, copied and verified, but not decoded") {
  const Scratch scratch;
  saved(quantized(matrix(with("nf4.so"), 2, std::vector<float>(128, 1)), {"nf4"}),
        scratch.path("m.zt"));
  const Source bare = Source::open(scratch.path("m.zt"));
  CHECK(bare.tensor("w").layout() == "example.nf4/1");
  CHECK(bare.tensor("w").part("codes").verify() == Verified::Digest);
  saved(bare, scratch.path("copy.zt"));
  CHECK(scratch.read("copy.zt") == scratch.read("m.zt"));
  const Error error = refusal([&] { values_of(bare); });
  CHECK(error.what() == mentions("example.nf4/1"));
  CHECK(error.what() == mentions("sought in"));
  CHECK(error.tensor() == "w");
}

void plan_file(const sdk::Job& /*job*/, const sdk::Model& /*model*/, const sdk::Output& output) {
  output.add_file(output.name(), 4);
  output.place_part(0, 0, 0);
}

// Streams the second tensor and appends its digest, then reads some bytes of the third.
void write_file(const sdk::Job& job, const sdk::Model& model, const sdk::Output& output) {
  const auto append = [&](std::size_t /*item*/, std::uint64_t /*offset*/, sdk::Bytes bytes) {
    output.append(0, bytes);
  };
  const std::array<sdk::StreamItem, 1> items = {{{.tensor = 1}}};
  output.append(0, sdk::as_bytes(output.stream_with_digests(items, true, append).at(0)));
  std::vector<std::byte> bytes(job.option("read").as_unsigned());
  model.tensors.at(2).parts[0].reader->read(0, bytes);
  output.append(0, bytes);
}

void plan_nothing(const sdk::Job& /*job*/, const sdk::Model& /*model*/,
                  const sdk::Output& /*output*/) {}

void commit_nothing(const sdk::Job& /*job*/, const sdk::Model& /*model*/,
                    const sdk::Output& output) {
  const sdk::Folder folder = output.folder();
  folder.put("root", sdk::as_bytes("new"), ZT_PUT_IF_VERSION,
             folder.get("root").value_or(sdk::Folder::Content()).version);
}

void describe_streaming_sinks(sdk::Plugin& plugin) {
  plugin.add(sdk::Sink{.name = "file",
                       .options = {{"read", ZT_OPTION_SIZE, "4", "bytes of the third tensor"}},
                       .plan = plan_file,
                       .write = write_file});
  plugin.add(sdk::Sink{
      .name = "repository", .repository = true, .plan = plan_nothing, .write = commit_nothing});
}

Source model_for_streaming_sinks() {
  const auto entry = [](const zt_host* host) {
    return sdk::enter<describe_streaming_sinks>(host, "streaming", "1");
  };
  return Source(
      {.tensors = {dense("placed", {4}, DType::U8, "plac"),
                   dense("streamed", {3}, DType::U8, "abc"), dense("read", {4}, DType::U8, "read"),
                   dense("empty", {0}, DType::U8, "")}},
      {.plugins = Plugins({.linked = {entry}, .search = false})});
}

TEST_CASE("a sink may place, stream or read a part, and gets the digest of one that it streams") {
  const Scratch scratch;
  convert(model_for_streaming_sinks(), scratch.path("m"), {.format = "file", .sync = false});
  CHECK(scratch.read("m") == "placabcxxh3:78af5f94892f3950read");
}

TEST_CASE("a sink that streams and leaves out some of a part publishes nothing") {
  const Scratch scratch;
  const Error error = refusal([&] {
    convert(model_for_streaming_sinks(), scratch.path("m"),
            {.format = "file", .options = {{"read", "3"}}, .sync = false});
  });
  CHECK(error.kind() == ErrorKind::Plugin);
  CHECK(error.tensor() == "read");
  CHECK(scratch.entries().empty());
}

TEST_CASE("a repository sink that leaves out a part commits nothing") {
  const Scratch scratch;
  scratch.write("repo/root", "old");
  const Error error = refusal([&] {
    convert(model_for_streaming_sinks(), scratch.path("repo"),
            {.format = "repository", .sync = false});
  });
  CHECK(error.kind() == ErrorKind::Plugin);
  CHECK(error.tensor() == "placed");
  CHECK(scratch.read("repo/root") == "old");
}

}  // namespace
}  // namespace zt::testing
