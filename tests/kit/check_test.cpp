#include <algorithm>
#include <filesystem>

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
      {"bad_descriptor", "descriptors | "},
      {"bad_default", "descriptors | "},
      {"later_slot", "it crashed"},
      {"exact_host", "larger structs | "},
      {"fills_too_little", "does not fill the part 'data'"},
      {"fills_too_much", "staying within its blocks | it crashed"},
      {"wrong_answer", "broken.fractions/1: known answer"},
      {"lossy", "broken.invert/1: round trips"},
      {"bad_ranges", "broken.invert/1: "},
      {"exception", "thrown across the interface"},
      {"crash", "tray: round trip | it crashed: Segmentation fault"},
      {"exit", "tray: round trip | it ended the process, with status 0"},
      {"abort_on_bad_input", "tray: junk | it crashed: Aborted"},
      {"out_of_bounds", "tensor 'beyond'"},
  };
  const Scratch scratch;
  for (const auto& fault : faults) {
    INFO(fault.first);
    CHECK(findings(broken_plugin(scratch, fault.first)).c_str() == mentions(fault.second));
  }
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
