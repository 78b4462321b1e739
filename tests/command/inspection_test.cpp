// Looking inside a model, the spellings of edits, and remedies.
#include <cmath>

#include "command/process.hpp"
#include "support/floats.hpp"

namespace zt::testing {
namespace {

Catalog model() {
  return {.tensors = {f32_tensor("a", {2, 2}, {1, -1, 5, 3}), f32_tensor("b", {2}, {2, 2})},
          .attributes = Value::map({{"note.text", "two\nlines"},
                                    {"note.list", Value::array({Value::integer(1), "x"})},
                                    {"step", Value::integer(7)}})};
}

TEST_CASE("stats gives the figures of the finite values, and fails if there are others") {
  const Scratch folder;
  const Value a =
      succeed(folder, {"stats", "--json", save(folder, "m.zt", model())}).json()["tensors"].item(0);
  CHECK(a["name"] == Value("a"));
  for (const auto& [key, expected] :
       {std::pair("min", -1), {"max", 5}, {"mean", 2}, {"rms", 3}, {"nan", 0}, {"inf", 0}}) {
    CHECK(a[key].as_double() == expected);
  }

  save(folder, "bad.zt", {.tensors = {f32_tensor("w", {4}, {NAN, 4, INFINITY, -INFINITY})}});
  const Outcome bad = run(folder, {"stats", "--json", "bad.zt"});
  CHECK(bad.status == 1);
  for (const auto& [key, expected] : {std::pair("min", 4), {"rms", 4}, {"nan", 1}, {"inf", 2}}) {
    CHECK(bad.json()["tensors"].item(0)[key].as_double() == expected);
  }
}

TEST_CASE("a reading command sees the model after its transforms") {
  const Scratch folder;
  save(folder, "one.zt", {.tensors = {f32_tensor("w", {1}, {1})}});
  save(folder, "five.zt", {.tensors = {f32_tensor("w", {1}, {5})}});
  const Outcome stats =
      succeed(folder, {"stats", "--json", "--apply", "average,with=five.zt", "one.zt"});
  CHECK(stats.json()["tensors"].item(0)["max"].as_double() == 3);
}

TEST_CASE("info --key prints text as it is, and anything else as JSON") {
  const Scratch folder;
  save(folder, "m.zt", model());
  CHECK(succeed(folder, {"info", "m.zt", "--key", "note.text"}).out == "two\nlines");
  CHECK(to_json(succeed(folder, {"info", "m.zt", "--key", "note.list"}).json()) == R"([1,"x"])");
  const Outcome absent = run(folder, {"info", "m.zt", "--key", "note"});
  CHECK(absent.status == 1);
  CHECK(absent.err == mentions("no key 'note'"));
}

TEST_CASE("--unset takes a glob, which must match") {
  const Scratch folder;
  succeed(folder, {"--unset", "note.*", save(folder, "m.zt", model()), "a.zt"});
  CHECK(to_json(Source::open(folder.path("a.zt")).catalog().attributes) == R"({"step":7})");
  CHECK(run(folder, {"--unset", "note.*", "a.zt", "b.zt"}).status == 1);
}

TEST_CASE("a rule takes every type that a cast does, and f16 has its usual names") {
  const Scratch folder;
  save(folder, "m.zt", model());
  const auto part_after = [&](const std::string& flag, const std::string& value) {
    succeed(folder, {"--force", "--no-sync", flag, value, "m.zt", "out.zt"});
    return Source::open(folder.path("out.zt")).tensor("b").part();
  };
  CHECK(part_after("--quantize", "b=f8_e4m3fn").info().type == "f8_e4m3fn");
  CHECK(bytes_of(part_after("--quantize", "b=f8_e5m2")) == "@@");  // 2 is 0x40
  for (const std::string name : {"fp16", "float16"}) {
    CHECK(part_after("--cast", name).info().dtype == DType::F16);
    CHECK(part_after("--quantize", "b=" + name).info().dtype == DType::F16);
  }
}

TEST_CASE("a remedy is a flag in the message, and an option and a value in JSON") {
  struct Case {
    Words words;
    std::string flag;
    Value option;
    Value value;
  };
  const Scratch folder;
  save(folder, "m.zt", model());
  save(folder, "huge.zt", {.tensors = {f32_tensor("w", {1}, {1e9})}});
  succeed(folder, {"--to", "icechunk", "m.zt", "repo"});
  for (Case wrong : {
           Case{{"m.zt", "huge.zt"}, "--force", "force", {}},
           Case{{"--cast", "f16", "huge.zt", "a.zt"}, "--allow-loss range", "allow_loss", "range"},
           Case{{"ls", "--limit", "rank=1", "m.zt"}, "--limit rank=N", "limit", "rank=N"},
           Case{{"m.zt", "file"}, "--to FORMAT", "to", "FORMAT"},
           Case{{"--to", "icechunk", "m.zt", "repo@main"},
                "-o branch=NAME",
                "output_options",
                "branch=NAME"},
       }) {
    CHECK(run(folder, wrong.words).err == mentions("pass " + wrong.flag));
    wrong.words.emplace_back("--json");
    const Value error = run(folder, wrong.words).json()["error"];
    CHECK(error["option"] == wrong.option);
    CHECK(error["value"] == wrong.value);
  }
}

}  // namespace
}  // namespace zt::testing
