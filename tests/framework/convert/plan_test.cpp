// A conversion in its three steps: plan, write and publish.
#include <algorithm>
#include <atomic>

#include "base/value.hpp"
#include "bridge/registry.hpp"
#include "framework/convert/models.hpp"

namespace zt::testing {
namespace {

struct Output {
  std::string name;
  ConvertOptions options;
  std::size_t files;
  std::size_t separable;
};

struct CountingReader final : Reader {
  void read(std::uint64_t offset, MutableByteSpan out) const override {
    std::ranges::copy(std::as_bytes(std::span(bytes)).subspan(offset, out.size()), out.begin());
    total += out.size();
  }

  std::string bytes = noise(3U << 20);
  mutable std::atomic<std::uint64_t> total = 0;
};

// A plan as another process would make it: from the input's path alone.
Plan plan_of(const Workbench& bench, const std::string& name, ConvertOptions options = {}) {
  options.sync = false;
  return {bench.open("in.zt"), bench.path(name), options};
}

Value parse_name(std::string_view format, std::string_view name) {
  const auto sink = require_entry(Plugins(), PluginKind::Sink, format).load<zt_sink>();
  zt_value* parsed = nullptr;
  bridge::check(sink.parse_name(sink.self, {name.data(), name.size()}, &parsed));
  return bridge::take(parsed);
}

TEST_CASE("files that separate plans write are the very bytes of a plain conversion") {
  for (const Output& output : {
           Output{"m.zt", {}, 1, 1},
           Output{"m.zt", {.max_shard_size = 500}, 4, 3},
           Output{"m.zt", {.max_shard_size = 500, .encode = {"zstd"}}, 4, 3},
           Output{"m.gguf", {.max_shard_size = 500}, 3, 3},
           Output{"", {.format = "safetensors", .max_shard_size = 500}, 4, 4},
       }) {
    INFO(output.name, " in ", output.files, " files, encoded as '", output.options.encode.name,
         "'");
    const Workbench bench;
    bench.save(small_model(bench), "in.zt");
    if (!output.name.empty()) {
      bench.write("plain/notes", "");
      bench.write("apart/notes", "");
    }
    bench.save(bench.open("in.zt"), "plain/" + output.name, output.options);

    const Names before = bench.entries();
    Plan plan = plan_of(bench, "apart/" + output.name, output.options);
    CHECK(bench.entries() == before);
    REQUIRE(plan.report().files.size() == output.files);

    std::vector<Value> receipts;
    for (std::size_t file = output.files; file-- > 0;) {
      Plan worker = plan_of(bench, "apart/" + output.name, output.options);
      CHECK(worker.fingerprint() == plan.fingerprint());
      receipts.push_back(parse_json(to_json(worker.write(file)), {}));
    }
    CHECK(output.files - std::ranges::count_if(receipts, &Value::is_null) == output.separable);
    for (const WrittenFile& file : plan.report().files) {
      CHECK(refusal([&] { Store::open(file.path); }).kind() == ErrorKind::NotFound);
    }

    plan.publish(receipts);
    CHECK((bench.files_in("apart/") == bench.files_in("plain/")));
    CHECK(std::ranges::none_of(bench.entries(),
                               [](const std::string& entry) { return entry.starts_with('.'); }));
  }
}

TEST_CASE("a file may be written twice, and publishing writes those that have no receipt") {
  const Workbench bench;
  const ConvertOptions split{.max_shard_size = 500};
  bench.save(small_model(bench), "in.zt");
  bench.write("plain/notes", "");
  bench.write("apart/notes", "");
  bench.save(bench.open("in.zt"), "plain/m.gguf", split);

  plan_of(bench, "apart/m.gguf", split).write(1);
  const std::vector receipts = {plan_of(bench, "apart/m.gguf", split).write(1)};
  plan_of(bench, "apart/m.gguf", split).publish(receipts);
  CHECK((bench.files_in("apart/") == bench.files_in("plain/")));
}

TEST_CASE("a receipt of another plan, or from before the input changed, is refused") {
  const Workbench bench;
  bench.save(small_model(bench), "in.zt");
  const std::vector receipts = {plan_of(bench, "m.gguf").write(0)};
  const auto refused = [&](const std::string& name, const ConvertOptions& options = {}) {
    CHECK(refusal([&] { plan_of(bench, name, options).publish(receipts); }).kind() ==
          ErrorKind::Conflict);
    CHECK(bench.refusal_of(name).kind() == ErrorKind::NotFound);
  };
  refused("m.safetensors");
  refused("m.gguf", {.alignment = 4096});
  bench.save(small_model(bench, 3, 7), "in.zt");
  refused("m.gguf");
}

TEST_CASE("a dry run, and a file that the plan lacks, cannot be written") {
  const Workbench bench;
  bench.save(small_model(bench), "in.zt");
  CHECK(refusal([&] { plan_of(bench, "m.zt").write(1); }).rule() == "Usage");
  CHECK(refusal([&] { plan_of(bench, "m.zt", {.dry_run = true}).write(0); }).rule() == "Usage");
  CHECK(refusal([&] { plan_of(bench, "m.zt", {.dry_run = true}).publish(); }).rule() == "Usage");
  CHECK(bench.entries() == Names{"in.zt"});
}

TEST_CASE("plans that are published together read their source once") {
  const Workbench bench;
  const auto reader = std::make_shared<CountingReader>();
  const std::uint64_t length = reader->bytes.size();
  const TensorInfo tensor{.name = "t",
                          .shape = {length},
                          .parts = {{.dtype = DType::I8, .length = length, .reader = reader}}};
  const Source source({.tensors = {tensor}}, bench.context);
  const Names names = {"m.zt", "m.gguf", "m.safetensors"};
  std::vector<Plan> plans;
  plans.reserve(names.size());
  for (const std::string& name : names) {
    plans.emplace_back(source, bench.path(name), ConvertOptions{.sync = false});
  }
  CHECK(Plan::publish_all(plans).size() == names.size());
  CHECK(reader->total.load() == length);
  for (const std::string& name : names) {
    CHECK((bytes_of(bench.open(name), "t") == reader->bytes));
  }
}

TEST_CASE("a folder gets the format that the model began in, unless its name has an extension") {
  for (const std::string format : {"gguf", "safetensors", "zt"}) {
    Workbench bench;
    bench.save(small_model(bench), "m." + format, {.origin = false});
    const Source source = bench.open("m." + format);
    CHECK(bench.save(source, "direct/").format == format);
    CHECK(bench.save(bench.through_zt(source), "back/").format == format);
    CHECK(bench.save(source, "named.zt/").format == "zt");
    CHECK(refusal([&] { bench.save(source, "file"); }).option() == "to");
  }
}

TEST_CASE("a sink tells which output a shard or an index belongs to") {
  for (const std::string format : {"gguf", "safetensors"}) {
    const Value shard = parse_name(format, "m-7b-00002-of-00003." + format);
    CHECK(shard["output"] == Value("m-7b." + format));
    CHECK(shard["set"] == parse_name(format, "m-7b-00001-of-00003." + format)["set"]);
    CHECK(shard["set"] != parse_name(format, "m-7b-00002-of-00004." + format)["set"]);
    CHECK(parse_name(format, "best-of-3." + format).is_null());
  }
  CHECK(to_json(parse_name("safetensors", "m.safetensors.index.json")) ==
        R"({"output":"m.safetensors"})");
  CHECK(parse_name("safetensors", "m.safetensors.index.fp16.json")["output"] ==
        Value("m.fp16.safetensors"));
}

}  // namespace
}  // namespace zt::testing
