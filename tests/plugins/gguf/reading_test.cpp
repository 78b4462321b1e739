#include "craft.hpp"

namespace zt::testing {
namespace {

using Kind = Value::Kind;

TEST_CASE_FIXTURE(Workbench, "every version and byte order gives the same model") {
  for (const std::uint32_t version : {1U, 2U, 3U}) {
    for (const bool big_endian : {false, true}) {
      CAPTURE(version);
      CAPTURE(big_endian);
      Gguf file;
      file.version = version;
      file.big_endian = big_endian;
      file.key("n", value_type::I16, file.number(-300, 2))
          .key("ids", value_type::Array,
               file.array(value_type::U32, 2, file.number(1, 4) + file.number(70000, 4)))
          .key("words", value_type::Array,
               file.array(value_type::String, 2, file.string("") + file.string("\xff")))
          .tensor("w", {1, 2}, ggml_type::F32,
                  file.number(0x3f800000, 4) + file.number(0xc0000000, 4));
      const Source source = open_bytes("m.gguf", file.bytes());
      CHECK(source.attribute("n") == Value::integer(-300, Kind::I16));
      CHECK(source.attribute("ids").item(1) == Value::integer(70000, Kind::U32));
      CHECK(source.attribute("words") == Value::array({"", "\xff"}));
      CHECK(source.tensor("w").shape() == std::vector<std::uint64_t>{1, 2});
      CHECK(bytes_of(source, "w") == bytes_of(std::vector<float>{1, -2}));
    }
  }
  CHECK(warnings == "");
}

TEST_CASE_FIXTURE(Workbench, "big-endian blocks are swapped, from any offset, or refused by name") {
  Gguf file;
  file.big_endian = true;
  std::string expected = noise(420);
  file.tensor("q", {2, 256}, ggml_type::Q6_K, expected).tensor("odd", {256}, 16, noise(66));
  std::swap(expected[208], expected[209]);
  std::swap(expected[418], expected[419]);

  const Source source = open_bytes("m.gguf", file.bytes());
  for (const std::size_t offset : {0, 1, 209, 210, 419}) {
    std::string piece(expected.size() - offset, '\0');
    source.tensor("q").part().read(offset, std::as_writable_bytes(std::span(piece)));
    CHECK(piece == expected.substr(offset));
  }
  const Error error = refusal([&] { save(source, "out.zt"); });
  CHECK(error.what() == mentions("'odd'"));
  CHECK(error.what() == mentions("IQ2_XXS"));
}

TEST_CASE_FIXTURE(Workbench, "a header longer than several reads is parsed whole") {
  Gguf file;
  std::string words;
  for (int i = 0; i < 40000; ++i) {
    words += file.string("token" + std::to_string(i));
  }
  file.key("tokens", value_type::Array, file.array(value_type::String, 40000, words));
  const Source source = open_bytes("m.gguf", file.floats("a", 3).bytes());
  CHECK(source.attribute("tokens").item(39999) == Value("token39999"));
  CHECK(bytes_of(source, "a") == noise(12, 'a'));
}

TEST_CASE_FIXTURE(Workbench, "an unknown type id is listed and stops only its own tensor") {
  const Source source =
      open_bytes("m.gguf", Gguf().tensor("new", {2, 128}, 156, noise(100)).floats("b", 4).bytes());
  CHECK(source.tensor("new").info().unreadable.c_str() == mentions("156"));
  CHECK(refusal([&] { save(source, "out.zt"); }).what() == mentions("'new'"));
  save(transform(source, {.exclude = {"new"}}), "out.zt");
  CHECK(bytes_of(open("out.zt"), "b") == noise(16, 'b'));
}

TEST_CASE_FIXTURE(Workbench, "a profile's alias adds a type id") {
  const std::string profile = write("acme.textproto", R"(id: "acme.q3/1"
    aliases { format: "gguf" name: "156" }
    layout { block_elements: 8 parts { name: "data" dtype: "u8" block_bytes: 3 } })");
  context.plugins = Plugins({.files = {profile}});
  const std::string bytes = Gguf().tensor("w", {2, 16}, 156, noise(12)).bytes();
  const Source source = open_bytes("m.gguf", bytes);
  CHECK(source.tensor("w").layout() == "acme.q3/1");
  save(through_zt(source), "back.gguf");
  CHECK(read("back.gguf") == bytes);
}

TEST_CASE_FIXTURE(Workbench, "sizes that disagree with the offsets name the tensor") {
  const auto fork = [](std::size_t size) {  // ggml's q2_0 takes 1152 bytes here
    return Gguf().tensor("culprit", {4096}, ggml_type::Q2_0, noise(size));
  };
  for (const Gguf& file :
       {fork(1088).floats("b", 64), fork(1280).floats("b", 64), fork(1088), fork(1280),
        Gguf().floats("first", 16).tensor("culprit", {16}, 0, noise(64), 32),
        Gguf().tensor("culprit", {4}, 0, noise(64), 4),
        Gguf().tensor("culprit", {4}, 0, noise(16), UINT64_MAX - 31),
        Gguf().tensor("culprit", {1ULL << 32, 1ULL << 32}, 0, noise(32)),
        Gguf().tensor("culprit", {2, 48}, ggml_type::Q8_0, noise(102)),
        Gguf().floats("culprit", 4).floats("culprit", 8)}) {
    write("m.gguf", file.bytes());
    const Error error = refusal_of("m.gguf");
    CHECK(error.kind() == ErrorKind::Malformed);
    CHECK(error.what() == mentions("culprit"));
  }
}

TEST_CASE_FIXTURE(Workbench, "spare bytes that can be no tensor's are counted in a warning") {
  open_bytes("a.gguf", Gguf().floats("a", 8).bytes() + noise(37));
  CHECK(warnings.c_str() == mentions("37 spare"));
  Gguf twice;
  twice.tensor("a", {32}, ggml_type::Q8_0, noise(34)).tensor("b", {32}, ggml_type::Q8_0, noise(34));
  open_bytes("b.gguf", twice.bytes() + noise(41));
  CHECK(warnings.c_str() == mentions("41 spare"));
}

TEST_CASE_FIXTURE(Workbench, "a repeated key must agree with itself") {
  CHECK(open_bytes("m.gguf", Gguf().text("k", "a").text("k", "a").bytes()).attribute("k") == "a");
  CHECK(warnings.c_str() == mentions("'k'"));
  write("m.gguf", Gguf().text("k", "a").text("k", "b").bytes());
  CHECK(refusal_of("m.gguf").what() == mentions("'k'"));
}

TEST_CASE_FIXTURE(Workbench, "every truncation is refused, with the sizes found and needed") {
  const std::string whole = Gguf().text("k", "v").floats("a", 8).floats("b", 16).bytes();
  for (std::size_t size = 4; size < whole.size(); ++size) {
    write("cut.gguf", whole.substr(0, size));
    CHECK(refusal_of("cut.gguf").what() == mentions("has " + std::to_string(size) + " bytes"));
  }
  CHECK(refusal_of("cut.gguf").what() == mentions("needs " + std::to_string(whole.size())));
}

TEST_CASE_FIXTURE(Workbench, "counts are held to the file's size and the host's limits") {
  Gguf file;
  const std::string deep = file.array(value_type::Array, 1, "");
  std::string nest;
  for (int depth = 0; depth < 5000; ++depth) {
    nest += deep;
  }
  write("m.gguf", Gguf().key("k", value_type::Array, nest).bytes());
  CHECK(refusal_of("m.gguf").kind() == ErrorKind::LimitExceeded);

  context.limits.string_bytes = 3;
  write("m.gguf", Gguf().text("k", "four").bytes());
  CHECK(refusal_of("m.gguf").kind() == ErrorKind::LimitExceeded);

  context.limits = Limits::trusted();
  for (const std::uint32_t type : {value_type::U64, value_type::String, value_type::Array}) {
    write("m.gguf", Gguf().key("k", value_type::Array, file.array(type, 1ULL << 61, "")).bytes());
    CHECK(refusal_of("m.gguf").kind() == ErrorKind::Malformed);
  }
}

TEST_CASE_FIXTURE(Workbench, "each raw piece of a file says how to join them") {
  const std::string whole = Gguf().floats("a", 400).bytes();
  write("m.gguf.part1of2", whole.substr(0, 900));
  write("m.gguf.part2of2", whole.substr(900));
  write("o.gguf.001", whole.substr(0, 900));
  write("n.gguf-split-a", whole.substr(0, 30));
  for (const char* name : {"m.gguf.part1of2", "m.gguf.part2of2", "n.gguf-split-a", "o.gguf.001"}) {
    CHECK(refusal_of(name).what() == mentions("join the pieces in order first"));
  }
}

TEST_CASE_FIXTURE(Workbench, "a folder must hold one model") {
  write("m/a.gguf", Gguf().floats("a", 1).bytes());
  CHECK(names_of(open("m")) == "a ");
  write("m/b.gguf", Gguf().floats("b", 1).bytes());
  CHECK(refusal_of("m").what() == mentions("'a.gguf' and 'b.gguf'"));
}

}  // namespace
}  // namespace zt::testing
