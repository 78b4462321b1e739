#include <algorithm>
#include <filesystem>

#include <cmath>
#include "compute/quantize.hpp"
#include "framework/host/plugins/built.hpp"
#include "kit/kit.hpp"
#include "zt/convert.hpp"

namespace zt::testing {
namespace {

// One line for each result with that outcome.
std::string lines(const std::vector<kit::CheckResult>& results, kit::Outcome outcome) {
  std::string text;
  for (const kit::CheckResult& result : results) {
    text += result.outcome == outcome ? result.name + " | " + result.detail + "\n" : "";
  }
  return text;
}

std::string findings(const std::string& file, const kit::CheckOptions& options = {}) {
  return lines(kit::check_plugin(file, options), kit::Outcome::Failed);
}

TEST_CASE("sound plugins pass") {
  // broken.so has no fault under that name.
  for (const char* file : {"nf4.so", "acme.so", "pairs.textproto", "broken.so"}) {
    const auto results = kit::check_plugin(test_plugin(file));
    CHECK(lines(results, kit::Outcome::Failed) == "");
    CHECK(lines(results, kit::Outcome::Skipped) == "");
    CHECK(lines(results, kit::Outcome::Passed).c_str() == mentions("/1: "));
  }
}

TEST_CASE("a format is checked on the user's samples too") {
  const Scratch scratch;
  const std::string tray = test_plugin("tray.so");
  const std::string good = scratch.path("good.tray");
  const std::string bad = scratch.write("bad.tray", "TRAY");
  convert(Source({.tensors = {dense("t", {4}, DType::U8, "abcd")}},
                 {.plugins = Plugins({.files = {tray}})}),
          good, {.sync = false});
  const auto results = kit::check_plugin(tray, {.samples = {good, bad}});
  CHECK(lines(results, kit::Outcome::Passed).c_str() == mentions("truncated input (" + good));
  CHECK(lines(results, kit::Outcome::Failed).starts_with("tray: opening " + bad));
  CHECK(std::ranges::count(results, kit::Outcome::Failed, &kit::CheckResult::outcome) == 1);
}

TEST_CASE("each fault is a finding") {
  const std::vector<std::pair<std::string, std::string>> faults = {
      {"no_size", "entry | its zt_plugin says that its size is 0"},
      {"short_provider", "entry | its zt_provider says that its size is"},
      {"newer_major", "entry | it was built for major version 2"},
      {"entry_throws", "entry | an exception escaped"},
      {"only_once", "repeated entry | it declined"},
      {"feature", "time-travel"},
      {"bad_descriptor", "bad_descriptor.so: cannot use this plugin: the descriptor"},
      {"bad_default", "descriptors | "},
      {"later_slot", "it crashed"},
      {"exact_host", "larger structs | "},
      {"fills_too_little", "the part 'data' is not filled"},
      {"fills_too_much", "ordinary values | it crashed"},
      {"wrong_answer", "broken.fractions/1: known answer"},
      {"lossy", "broken.invert/1: round trips"},
      {"bad_ranges", "broken.invert/1: "},
      {"exception", "thrown across the interface"},
      {"crash", "tray: round trip | it crashed: Segmentation fault"},
      {"exit", "tray: round trip | it ended the process, with status 0"},
      {"abort_on_bad_input", "tray: junk | it crashed: Aborted"},
      {"out_of_bounds", "tensor 'beyond'"},
      {"greedy", "tray: other formats | "},
  };
  const Scratch scratch;
  for (const auto& fault : faults) {
    INFO(fault.first);
    CHECK(findings(broken_plugin(scratch, fault.first)).c_str() == mentions(fault.second));
  }
}

struct Planted {
  std::string check;
  std::string words;
};

// Each check fails with those words.
void expect_findings(const std::vector<kit::CheckResult>& results,
                     const std::vector<Planted>& all) {
  for (const Planted& planted : all) {
    INFO(planted.check, "\n", lines(results, kit::Outcome::Failed));
    const auto found = std::ranges::find(results, planted.check, &kit::CheckResult::name);
    REQUIRE(found != results.end());
    CHECK(found->outcome == kit::Outcome::Failed);
    CHECK(found->detail.c_str() == mentions(planted.words));
  }
}

TEST_CASE("each fault of a layout is a finding that names its input") {
  const auto results = kit::check_plugin(ZT_PLANTED_PLUGIN, {.only = "planted."});
  expect_findings(
      results, {{"planted.odd_width/1: shapes", "comes back as 0;"},
                {"planted.short_group/1: shapes", "is not filled"},
                {"planted.wide_row/1: shapes", "[input: shape [2, 66560], ordinary values]"},
                {"planted.rank_3/1: shapes", "shape [2, 3, 32]"},
                {"planted.zeros/1: hard values", "nan [input: shape [2, 512], zeros]"},
                {"planted.constant/1: hard values", "one positive constant"},
                {"planted.tiny/1: hard values", "subnormal values"},
                {"planted.huge/1: hard values", "values near 1e30"},
                {"planted.outlier/1: hard values", "one positive outlier"},
                {"planted.option/1: the option group", "group=16"},
                {"planted.zero_option/1: the option group",
                 "exception [input: shape [8, 512], ordinary values, group=0]"},
                {"planted.overrun/1: shapes", "it crashed: Segmentation fault"},
                {"planted.underrun/1: ordinary values", "it crashed: Segmentation fault"},
                {"planted.first/1: ordinary values", "depends on how a range is cut"},
                {"planted.lazy_decoder/1: ordinary values", "is given no value"},
                {"planted.truncates/1: rounding", "x comes back as about 0.99"},
                {"planted.two_bits/1: rounding", "the elements 20, 84, 148"},
                {"planted.threshold/1: hard values", "values near 0.005"},
                {"planted.shared_scale/1: calls at once", "another thread quantizes"},
                {"planted.shared_decoder/1: calls at once", "another thread decodes"},
                {"planted.aligned/1: ordinary values", "it crashed"},
                {"planted.narrow_index/1: elements past 2^32", "comes back as 0"},
                {"planted.row_parity/1: ordinary values", "in a view of its rows in reverse"},
                {"planted.no_decoder/1: hard values", "a part of floats holds"},
                {"planted.weighted_tail/1: importance weights", "with importance weights"},
                {"planted.option_constant/1: the option group", "one positive constant, group=64"},
                {"planted.carry/1: ordinary values", "depends on how a range is cut"}});
  CHECK(lines(results, kit::Outcome::Failed).find("planted.sound") == std::string::npos);
  CHECK(lines(results, kit::Outcome::Passed).c_str() == mentions("planted.sound/1: hard values"));
}

TEST_CASE("the input of a finding is kept, and shows the fault again") {
  const Scratch scratch;
  const std::string found =
      findings(ZT_PLANTED_PLUGIN, {.only = "planted.zeros", .keep = scratch.path("kept")});
  const std::size_t start = found.find(scratch.path("kept"));
  REQUIRE(start != std::string::npos);
  const Context context{.plugins = Plugins({.files = {ZT_PLANTED_PLUGIN}})};
  const Source input =
      Source::open(found.substr(start, found.find(']', start) - start), {}, context);
  const Source again = transform(transform(input, {.quantize = {{"*", {"planted.zeros/1"}}}}),
                                 {.dequantize = "f32"});
  CHECK(std::isnan(
      *reinterpret_cast<const float*>(bytes_of(again.tensors().at(0).part("data")).data())));
  CHECK(refusal([] { kit::check_plugin(ZT_PLANTED_PLUGIN, {.only = "misspelt"}); }).rule() ==
        "Usage");
}

TEST_CASE("each fault of a sink or a provider is a finding") {
  std::vector<kit::CheckResult> results;
  for (const char* only : {"format acme", "allocates", "format bad_", "ignored_limit"}) {
    std::ranges::move(kit::check_plugin(ZT_PLANTED_PLUGIN, {.only = only}),
                      std::back_inserter(results));
  }
  expect_findings(results,
                  {{"bad_layout: layouts", "'gguf.q8_0"},
                   {"bad_parts: layouts", "breaks a rule"},
                   {"bad_widths: attributes: exact types", "3 (u8, "},
                   {"bad_key_order: attributes: text and the order of keys", "order of keys"},
                   {"bad_tensor_attributes: layouts", "'with attributes'"},
                   {"bad_shards: shards", "to one file"},
                   {"bad_folder: folders", "no plugin reads this folder"},
                   {"bad_scalar: shapes", "'scalar'"},
                   {"bad_alignment: alignment", "put a part at offset"},
                   {"bad_shard_size: shards", "a shard has"},
                   {"bad_attachments: attachments", "'config.json' is gone"},
                   {"bad_order: same output on one thread", "two different files"},
                   {"allocates: damaged input", "tried to allocate"},
                   {"ignored_limit: limits", "goes on although check_limit refused its length"}});
  CHECK(("\n" + lines(results, kit::Outcome::Failed)).find("\nacme: ") == std::string::npos);

  const Scratch scratch;
  expect_findings(
      kit::check_plugin(ZT_PLANTED_PLUGIN,
                        {.samples = {scratch.write("m", std::string(64, 0))}, .only = "no_limit"}),
      {{"no_limit: limits (" + scratch.path("m") + ")", "never calls check_limit"}});
}

TEST_CASE("each fault of a store is a finding") {
  const std::vector<Planted> faults = {
      {"mem://missing_is_io/: a missing file", "no such object"},
      {"mem://no_head/: round trips", "a head of 1 bytes"},
      {"mem://short_offset/: round trips", "against the whole"},
      {"mem://mixes_versions/: replacing", "replaced after"},
      {"mem://any_version/: conditional puts", "on an old version gave DONE"},
      {"mem://arrival_order/: uploads", "the content of 'parts'"},
      {"mem://deep_listing/: listing", "(a b, sub/c)"},
      {"mem://streams_start/: round trips", "a stream from 23333"},
      {"mem://etag_as_digest/: round trips", "is not sha256:HEX of its bytes"},
      {"mem://pins_again/: round trips", "`pin` changes"},
      {"mem://suspends_nothing/: resuming", "has a length of 0, not 5"},
      {"mem://details_of_folders/: listing", "`list_details` gives"}};
  kit::CheckOptions options{.samples = {"mem://sound/", "mem://sound_without_head/"},
                            .only = "store mem"};
  for (const Planted& fault : faults) {
    options.samples.push_back(fault.check.substr(0, fault.check.find(": ")));
  }
  const auto results = kit::check_plugin(ZT_PLANTED_PLUGIN, options);
  expect_findings(results, faults);
  CHECK(lines(results, kit::Outcome::Failed).find("sound") == std::string::npos);
  CHECK(lines(results, kit::Outcome::Passed).c_str() == mentions("mem://sound/: uploads"));
}

Context with_planted() { return {.plugins = Plugins({.files = {ZT_PLANTED_PLUGIN}})}; }

TEST_CASE("a short last tile is written without holding the tensor") {
  constexpr std::uint64_t rows = 2085;
  constexpr std::uint64_t columns = 64;
  std::vector<float> values(rows * columns);
  for (std::size_t i = 0; i < values.size(); ++i) {
    values[i] = static_cast<float>(i % 251);
  }
  Context context = with_planted();
  context.limits.decoded_bytes = 32 * columns * 6;
  const auto plain =
      std::make_shared<const TensorInfo>(dense("t", {rows, columns}, DType::F32, bytes_of(values)));
  const Tensor tiled =
      Source({.tensors = {quantized(context, plain, "chip.tiles/1",
                                    ChosenLayout(context, {"tiles"}).plan(*plain))}},
             with_planted())
          .tensor("t");
  CHECK(bytes_of(tiled.part("heights")) == std::string(65, 32) + '\5');
  // The last tile has five rows, so its last two bytes are a row apart.
  const std::string tiles = bytes_of(tiled.part("tiles"));
  CHECK(static_cast<std::uint8_t>(tiles.at(values.size() - 1)) == values.back());
  CHECK(static_cast<std::uint8_t>(tiles.at(values.size() - 2)) ==
        values[values.size() - 1 - columns]);
}

TEST_CASE("a layout with code for one row gets importance weights too") {
  const Context context = with_planted();
  const auto floats = [](std::vector<std::uint64_t> shape, const std::vector<float>& values) {
    return std::make_shared<const TensorInfo>(
        dense("t", std::move(shape), DType::F32, bytes_of(values)));
  };
  const auto plain = floats({3, 2}, {1, 2, 3, 4, 5, 6});
  QuantizePlan plan = ChosenLayout(context, {"chip.rows/1"}).plan(*plain);
  const auto stored = [&] {
    return bytes_of(Source({.tensors = {quantized(context, plain, "chip.rows/1", plan)}}, context)
                        .tensor("t")
                        .part());
  };
  CHECK(stored() == std::string(3, 0));
  plan.importance = floats({2}, {1, 7});
  CHECK(stored() == std::string(3, 7));
}

TEST_CASE("a sink puts a checksum into its header, and its folder is read back") {
  const Scratch scratch;
  const Source model({.tensors = {dense("t", {6}, DType::U8, "foobar")}}, with_planted());
  convert(model, scratch.path("out/"), {.format = "acme", .sync = false});
  const std::vector<std::uint64_t> published_fnv = {0x85944171f73967e8};
  CHECK(scratch.read("out/model.acme").substr(16, 8) == bytes_of(published_fnv));
  CHECK(bytes_of(Source::open(scratch.path("out"), {}, model.context()).tensor("t").part("data")) ==
        "foobar");
  scratch.write("out/other.acme", scratch.read("out/model.acme"));
  CHECK(refusal([&] { Source::open(scratch.path("out"), {}, model.context()); }).what() ==
        mentions("several .acme files"));
}

TEST_CASE("a sink asks for hyperparameters and attachments") {
  const Scratch scratch;
  const Source model({.attributes = Value::map({{"general.architecture", "llama"},
                                                {"llama.block_count", Value::integer(3)}}),
                      .attachments = {{"notes.txt", make_part("", DType::U8, "read me").location}}},
                     with_planted());
  convert(model, scratch.path("m"), {.format = "notes", .sync = false});
  CHECK(scratch.read("m") == mentions(R"("n_layers":3)"));
  CHECK(scratch.read("m").ends_with("}read me"));
}

TEST_CASE("an option is held to its range") {
  const Source model({.tensors = {dense("t", {1, 4}, DType::F32, std::string(16, 0))}},
                     with_planted());
  const auto quantize = [&](const char* group) {
    transform(model, {.quantize = {{"*", {"planted.sound/1", {{"group", group}}}}}});
  };
  CHECK_NOTHROW(quantize("4"));
  CHECK_NOTHROW(quantize("1024"));
  CHECK(refusal([&] { quantize("3"); }).what() == mentions("it is 3, but must be at least 4"));
  CHECK(refusal([&] { quantize("1025"); }).what() == mentions("at most 1024"));
}

TEST_CASE("GGUF stores a layout's parts under its alias, or the check says why not") {
  const Scratch scratch;
  const std::string start = R"(id: "acme.rows/1" aliases { format: "gguf" name: "4243" } layout {
      parts { name: "scales" dtype: "f16" by_row {} } parts { name: "codes" dtype: "u8" )";
  const std::string sized =
      scratch.write("a.textproto", start + R"(by_row { element_bits: "4" } } })");
  const Source model({.tensors = {{"t",
                                   {2, 3},
                                   "acme.rows/1",
                                   {},
                                   {make_part("codes", DType::U8, "abcd"),
                                    make_part("scales", DType::F16, "WXYZ")}}}},
                     {.plugins = Plugins({.files = {sized}})});
  convert(model, scratch.path("m.gguf"), {.origin = false, .sync = false});

  CHECK(scratch.read("m.gguf").find(std::string("\x93\x10\0\0", 4)) != std::string::npos);
  CHECK(scratch.read("m.gguf").find("WXYZabcd") != std::string::npos);
  const Tensor back = Source::open(scratch.path("m.gguf"), {}, model.context()).tensor("t");
  CHECK(back.layout() == "acme.rows/1");
  CHECK(bytes_of(back.part("codes")) + bytes_of(back.part("scales")) == "abcdWXYZ");
  CHECK(findings(sized) == "");

  const std::string open = scratch.write("b.textproto", start + R"(} }
      vectors { name: "v" shape: [1, 2] parts { name: "codes" hex: "00" } parts { name: "scales" hex: "0000" } })");
  CHECK(findings(open).c_str() == mentions("its gguf alias | gguf cannot store it by its alias"));

  std::string taken = scratch.read("a.textproto");
  taken.replace(taken.find("4243"), 4, "12");
  CHECK(findings(scratch.write("c.textproto", taken)).c_str() ==
        mentions("already means gguf.q4_k/1"));
}

TEST_CASE("each fault of a transform, a recipe or a runtime is a finding") {
  const auto results = kit::check_plugin(ZT_FAULTY_PLUGIN);
  const std::string failed = lines(results, kit::Outcome::Failed);
  const std::vector<std::pair<std::string, std::string>> faults = {
      {"ignores_offset: results on a plain model", "differ from the same bytes of a whole read"},
      {"reads_past_end: results on a plain model", "past the end of"},
      {"hides_input: results on a plain model",
       "reads 'first.bias', which is not among its inputs"},
      {"counts_calls: results on a plain model", "gave other tensors, attributes"},
      {"wrong_shape: results on a plain model", "first.weight"},
      {"needs_a_tensor: results on an empty model", "it crashed: Aborted"},
      {"one_too_many: choices on a plain model", "4 choices for 3 tensors"},
      {"ignores_shapes: choices on a model with five dimensions", "cannot be used"},
      {"after_prepare: choices on a Llama with Transformers' names, prepared for prepares_twice",
       "choices for"},
      {"prepares_twice: prepare and finish on a plain model", "would change it again"},
      {"meddles: claims on a plain model", "it claims a model"},
      {"meddles: check_change on a plain model", "not its own"},
      {"meddles: update_types on a plain model", "changed the keys"},
      {"meddles: classify_files", "sets the role"},
      {"names_no_tensor: keep_wide on a Llama with GGUF's names", "no tensor of the model"},
  };
  for (const auto& fault : faults) {
    INFO(fault.first, "\n", failed);
    const auto found = std::ranges::find(results, fault.first, &kit::CheckResult::name);
    REQUIRE(found != results.end());
    CHECK(found->outcome == kit::Outcome::Failed);
    CHECK(found->detail.c_str() == mentions(fault.second));
  }
  CHECK(failed.find("sound: ") == std::string::npos);
  CHECK(lines(results, kit::Outcome::Passed).c_str() == mentions("sound: results | it took 11 of"));
  CHECK(lines(results, kit::Outcome::Skipped).c_str() ==
        mentions("needs_a_sample: results | not tested"));
}

TEST_CASE("samples are a transform's models, and the inputs that its options name") {
  const Scratch scratch;
  std::vector<std::string> samples;
  for (const std::string name : {"mine", "theirs"}) {
    samples.push_back(scratch.path(name + ".zt"));
    convert(Source({.tensors = {dense(name, {4}, DType::U8, "abcd")}}), samples.back(),
            {.sync = false});
  }
  const auto results = kit::check_plugin(ZT_FAULTY_PLUGIN, {.samples = samples});
  CHECK(lines(results, kit::Outcome::Passed).c_str() ==
        mentions("needs_a_sample: results | it took 1 of"));
}

TEST_CASE("a misspelt field of a descriptor, which a host would ignore, is a finding") {
  const Scratch scratch;
  const std::string file = scratch.write(
      "typo.textproto", R"(id: "acme.q/1" layout { parts { name: "data" tensor_byte: 4 } })");
  CHECK(findings(file).c_str() == mentions("tensor_byte"));
}

TEST_CASE("a hang is a finding") {
  const Scratch scratch;
  CHECK(findings(broken_plugin(scratch, "hang"), {.patience = std::chrono::seconds(2)}).c_str() ==
        mentions("it hung: there was no answer in 2 s"));
}

TEST_CASE("a library's symbols are checked") {
  CHECK(findings(test_plugin("plain.so")).c_str() == mentions("does not export zt_plugin_entry"));
  CHECK(findings(test_plugin("leaky.so")).c_str() == mentions("exports | it also exports"));
  CHECK(findings(test_plugin("unresolved.so")).c_str() ==
        mentions("undefined symbol: function_of_a_missing_library"));
  CHECK(refusal([] { kit::check_plugin("absent.so"); }).kind() == ErrorKind::NotFound);
}

TEST_CASE("a new project is named after its folder, and replaces nothing") {
  const Scratch scratch;
  CHECK(kit::new_plugin(scratch.path("deep/My-Chip/")).size() == 3);
  CHECK(scratch.read("deep/My-Chip/plugin.cpp").c_str() == mentions("\"my_chip.int8/1\""));
  const std::string mine = scratch.write("mine/plugin.cpp", "mine");
  for (const std::string& taken : {scratch.path("mine"), mine}) {
    CHECK(refusal([&] { kit::new_plugin(taken); }).kind() == ErrorKind::InvalidInput);
  }
  CHECK(scratch.read("mine/plugin.cpp") == "mine");
}

TEST_CASE("a new project of an unknown kind is a wrong call, and leaves no folder") {
  const Scratch scratch;
  CHECK(refusal([&] { kit::new_plugin(scratch.path("acme"), "codec"); }).rule() == "Usage");
  CHECK_FALSE(std::filesystem::exists(scratch.path("acme")));
}

}  // namespace
}  // namespace zt::testing
