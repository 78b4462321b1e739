// A program written against the C++ API and SDK of version 1. It runs in a copy of files/.
#include <algorithm>
#include <iostream>
#include <stdexcept>
#include <zt/analysis.hpp>
#include <zt/convert.hpp>
#include <zt/sdk/plugin.hpp>
#include <zt/stream.hpp>
#include <zt/verify.hpp>
#include <zt/writer.hpp>

#define EXPECT(condition) expect(condition, #condition)

namespace {

void expect(bool holds, const char* condition) {
  if (!holds) {
    throw std::logic_error(condition);
  }
}

void read_a_model() {
  const zt::Source source = zt::Source::open("stored/gguf.zt", {.format = "zt", .map = true});
  EXPECT(source.provenance() == zt::Provenance::Root && source.manifest() != nullptr);
  EXPECT(source.catalog().kind == zt::SourceKind::File && source.tensors().size() == 2);
  EXPECT(source.attribute("llama.block_count").kind() == zt::Value::Kind::U32);
  EXPECT(zt::hyperparameters(source)["architecture"].as_text() == "llama");
  EXPECT(zt::expert_layers(source).empty() && !source.find("absent"));

  const zt::Tensor tensor = source.tensor("output_norm.weight");
  std::vector<float> row(tensor.shape().back());
  tensor.read_rows(0, row);
  EXPECT(tensor.layout() == "dense" && row[3] == 3);

  const zt::Part part = tensor.part("data");
  EXPECT(part.info().dtype == zt::DType::F32 && part.caps().map && part.map().borrowed);
  EXPECT(std::ranges::equal(part.bytes().span, std::as_bytes(std::span(row))));
  EXPECT(part.locate().offset % 65536 == 0 && part.verify() == zt::Verified::Digest);
  std::size_t streamed = 0;
  zt::stream_bytes(source, tensor.name(), "data", [&](zt::ByteSpan s) { streamed += s.size(); });
  EXPECT(streamed == part.info().length);

  const zt::Source original = zt::Source::open("original/model.gguf");
  EXPECT(zt::verify(source, {.deep = true, .canonical = true}).checked == 2);
  EXPECT(zt::diff(source, original).empty());
  EXPECT(zt::content_digest(source) == zt::content_digest(original));
  EXPECT(zt::history("stored/repo")["tags"].find("gguf") != nullptr);
}

void edit_and_convert() {
  const zt::Transforms edits{.include = {"token_embd.*"},
                             .rename = {{.pattern = "token_(.*)", .replacement = "$1"}},
                             .dequantize = "bf16",
                             .set = {{.key = "step", .text = "7", .type = "u32"}}};
  zt::validate(edits);
  const zt::Source edited = zt::transform(zt::Source::open("original/model.gguf"), edits);
  const zt::ConvertReport report = zt::convert(edited, "edited.safetensors", {.sync = false});
  EXPECT(report.format == "safetensors" && report.tensors == 1 && report.losses.empty());

  const zt::Source back = zt::Source::open(zt::Store::open(report.files[0].path));
  EXPECT(back.tensor("embd.weight").part().info().dtype == zt::DType::BF16);
  EXPECT(zt::to_json(back.attribute("step")) == "7");
}

void write_an_overlay() {
  const std::vector<float> values = {1, 2};
  zt::Writer base = zt::Writer::create("base.zt", {.sync = false});
  const zt::ManifestObject object =
      base.add("w", {2}, zt::DType::F32, std::as_bytes(std::span(values)));
  base.finish();
  EXPECT(zt::canonical_violations(*zt::Store::open("base.zt")).empty());

  zt::Writer overlay = zt::Writer::create("top.zt", {.form = zt::WriterForm::Free, .sync = false});
  overlay.set_attributes(zt::Value::map({{"step", zt::Value::integer(2)}}));
  overlay.add_shard(zt::identify_shard("base", *zt::Store::open("base.zt")));
  overlay.link(object, "base");
  overlay.finish();
  EXPECT(zt::read_manifest(*zt::Store::open("top.zt"))->find_shard("base") != nullptr);
  const zt::Source top = zt::Source::open("top.zt", {.resolver = zt::identity_resolver(".")});
  EXPECT(std::ranges::equal(top.tensor("w").part().bytes().span, std::as_bytes(std::span(values))));
}

// A format in which the whole file is one tensor.
void open_raw(const zt::sdk::Job& job, const zt::sdk::Input& input, const zt::sdk::Catalog& out) {
  job.check_limit(ZT_LIMIT_TENSORS, 1, "the file");
  const std::uint64_t length = input.file.length();
  out.add({.name = "raw", .shape = {length}, .parts = {{.length = length, .file = input.file}}});
}

void describe(zt::sdk::Plugin& plugin) {
  plugin.add(zt::sdk::Provider{.name = "raw", .extensions = {".raw"}, .open = open_raw});
}

void link_a_plugin() {
  const auto entry = [](const zt_host* host) { return zt::sdk::enter<describe>(host, "raw", "1"); };
  zt::Context context{.plugins = zt::Plugins({.linked = {entry}}), .threads = 1};
  const auto file = zt::Store::from_memory(std::as_bytes(std::span("abc")));
  EXPECT(zt::Source::open(file, {.format = "raw"}, context).tensor("raw").shape()[0] == 4);
  EXPECT(context.plugins.vocabulary().describe("gguf.q8_0/1")["block_elements"].bits() == 32);

  context.limits.set("tensors", zt::parse_size("1"));
  try {
    zt::Source::open("original/model.gguf", {}, context);
    expect(false, "the limit holds");
  } catch (const zt::Error& error) {
    EXPECT(error.kind() == zt::ErrorKind::LimitExceeded && error.path() == "original/model.gguf");
  }
}

}  // namespace

int main() {
  try {
    read_a_model();
    edit_and_convert();
    write_an_overlay();
    link_a_plugin();
    return 0;
  } catch (const std::exception& error) {
    std::cerr << zt::printable(error.what()) << '\n';
    return 1;
  }
}
