#include "craft.hpp"

namespace zt::testing {
namespace {

std::string entry(const std::string& name, int begin, int end) {
  return "\"" + name + R"(":{"dtype":"U8","shape":[)" + std::to_string(end - begin) +
         R"(],"data_offsets":[)" + std::to_string(begin) + "," + std::to_string(end) + "]}";
}

TEST_CASE_FIXTURE(Workbench, "each writer's formatting comes back through .zt") {
  const std::string a = entry("a", 0, 2);
  const std::string b = entry("b", 2, 4);
  const std::string both = a + "," + b;
  const std::vector<std::string> files = {
      letters("ab"),
      letters("ba", R"({"z":"1","a":"\u001f\n\"é"})"),
      letters("ab", "{}"),
      letters("ab", "null"),
      letters("ab", R"({"name":"\u00e9\ud83d\ude00"})"),
      padded("{}", ""),
      padded("{" + both + "}", "wxyz"),
      padded("{" + b + "," + a + "}", "wxyz"),
      padded("{" + both + R"(,"__metadata__":{"k":"v"}})", "wxyz"),
      padded("{" + a + R"(,"__metadata__":{"k":"v"},)" + b + "}", "wxyz"),
      padded("{" + a + "," + entry("empty", 0, 0) + "," + b + "}", "wxyz"),
      framed("{" + both + "}", "wxyz"),
      framed("{" + both + "}" + std::string(4096 - 8 - 2 - both.size(), ' '), "wxyz"),
      framed("{" + both + "}" + std::string(77, ' '), "wxyz"),
      padded(R"({"a": {"dtype": "U8", "shape": [1, 2], "data_offsets": [0, 2]}})", "xy"),
      padded(R"({"a":{"data_offsets":[0,4],"dtype":"F32","shape":[]}})", "wxyz"),
      framed("{\n\t\"a\": {\n\t\t\"dtype\": \"U8\",\n\t\t\"shape\": [],\n"
             "\t\t\"data_offsets\": [\n\t\t\t0,\n\t\t\t1\n\t\t]\n\t}\n}\n",
             "x"),
  };
  for (const std::string& bytes : files) {
    const Source source = open_bytes("m.safetensors", bytes);
    save(source, "copy.safetensors");
    CHECK(read("copy.safetensors") == bytes);
    save(through_zt(source), "back.safetensors");
    CHECK(read("back.safetensors") == bytes);
  }
  CHECK(warnings == "");
}

TEST_CASE_FIXTURE(Workbench, "a model from elsewhere is sorted as the package sorts it") {
  const Source source(
      {.tensors = {dense("b", {1}, DType::U8, "b"), dense("flag", {1}, DType::U8, "\1", "bool"),
                   dense("a", {1}, DType::U8, "a"), dense("z", {}, DType::F32, "zzzz")}});
  save(source, "m.safetensors", {.origin = false});
  CHECK(read("m.safetensors") ==
        padded(R"({"__metadata__":{"format":"pt"},)"
               R"("z":{"dtype":"F32","shape":[],"data_offsets":[0,4]},)" +
                   entry("a", 4, 5) + "," + entry("b", 5, 6) +
                   R"(,"flag":{"dtype":"BOOL","shape":[1],"data_offsets":[6,7]}})",
               "zzzzab\1"));
}

TEST_CASE_FIXTURE(Workbench, "loose metadata is read with a warning and written as strings") {
  save(open_bytes("m.safetensors", letters("a", R"({"step":7,"tags":["x"]})")), "out.safetensors");
  CHECK(warnings.c_str() == mentions("'step' and 'tags'"));
  CHECK(read("out.safetensors") == letters("a", R"({"step":"7","tags":"[\"x\"]"})"));
}

TEST_CASE_FIXTURE(Workbench, "spare bytes are counted, and missing ones too") {
  const std::string whole = letters("ab");
  CHECK(bytes_of(open_bytes("m.safetensors", whole + noise(37)), "b") == "bb");
  CHECK(warnings.c_str() == mentions("37 spare"));
  for (std::size_t size = 1; size < whole.size(); ++size) {
    write("cut.safetensors", whole.substr(0, size));
    CHECK(refusal_of("cut.safetensors").what() == mentions("has " + std::to_string(size) + " "));
  }
  CHECK(refusal_of("cut.safetensors").what() == mentions("needs " + std::to_string(whole.size())));
}

TEST_CASE_FIXTURE(Workbench, "a bad entry names its tensor") {
  for (const char* content : {
           R"({"dtype":"U8","shape":[2],"data_offsets":[1,3]})",
           R"({"dtype":"U8","shape":[2],"data_offsets":[0,2]})",
           R"({"dtype":"U8","shape":[1],"data_offsets":[3,4]})",
           R"({"dtype":"U8","shape":[3],"data_offsets":[2,4]})",
           R"({"dtype":"U8","shape":[2],"data_offsets":[4,2]})",
           R"({"dtype":"U8","shape":[-2],"data_offsets":[2,4]})",
           R"({"dtype":"U8","shape":[2.0],"data_offsets":[2,4]})",
           R"({"dtype":"U8","shape":[4294967296,4294967296],"data_offsets":[2,2]})",
           R"({"dtype":"U8","shape":[2],"data_offsets":[2]})",
           R"({"dtype":"U8","data_offsets":[2,3]})",
           R"({"shape":[2],"data_offsets":[2,4]})",
           "7",
       }) {
    CAPTURE(content);
    write("m.safetensors",
          padded("{" + entry("a", 0, 2) + ",\"culprit\":" + content + "}", "wxyz"));
    const Error error = refusal_of("m.safetensors");
    CHECK(error.kind() == ErrorKind::Malformed);
    CHECK(error.tensor() == "culprit");
  }
}

TEST_CASE_FIXTURE(Workbench, "an unknown dtype is listed and stops only its own tensor") {
  const Source source = open_bytes(
      "m.safetensors",
      padded("{" + entry("a", 0, 2) + R"(,"new":{"dtype":"F3","shape":[5],"data_offsets":[2,4]}})",
             "wxyz"));
  CHECK(bytes_of(source, "a") == "wx");
  CHECK(refusal([&] { save(source, "out.zt"); }).what() == mentions("'F3'"));
}

TEST_CASE_FIXTURE(Workbench, "what Safetensors cannot hold is refused with the way out") {
  const auto refused = [&](const TensorInfo& tensor) {
    return refusal([&] { save(Source({.tensors = {tensor}}), "m.safetensors"); });
  };
  TensorInfo quantized = dense("q", {32}, DType::U8, noise(34));
  quantized.layout = "acme.unknown/1";
  CHECK(refused(quantized).what() == mentions("option dequantize to f16"));
  CHECK(refused(dense("w", {1}, DType::U8, "\1", "f4_e2m1")).what() ==
        mentions("option cast to f16"));
  CHECK(refused(dense("w", {1}, DType::F64, noise(16), "complex128")).what() ==
        mentions("complex128"));
  CHECK(refused(dense("__metadata__", {1}, DType::U8, "x")).what() == mentions("option rename"));
}

}  // namespace
}  // namespace zt::testing
