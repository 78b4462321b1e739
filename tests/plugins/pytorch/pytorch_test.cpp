#include "plugins/pytorch/craft.hpp"

namespace zt::testing {
namespace {

using namespace std::string_literals;
using namespace pickling;

// A view of the storage "abcdef".
std::string tensor(std::uint64_t offset, std::uint64_t length, std::uint64_t stride) {
  return "ctorch._utils\n_rebuild_tensor_v2\n((" + text("storage") + "ctorch\nByteStorage\n" +
         text("0") + text("cpu") + "K\x06NtQ" + number(offset) + number(length) + "\x85" +
         number(stride) + "\x85\x89}tR";
}

// The plain form of a dict with the keys "w" and "x".
std::string saved(const std::string& w, const std::string& x = "N") {
  return plain_form(dict({{"w", w}, {"x", x}}), 6, "abcdef");
}

Error refusal_of(const std::string& bytes) {
  const Workbench bench;
  return refusal([&] { bench.open_bytes("m.pt", bytes); });
}

TEST_CASE("views may overlap, and a contiguous one is located") {
  const Workbench bench;
  const Source source = bench.open_bytes("m.pt", saved(tensor(0, 4, 1), tensor(1, 3, 1)));
  CHECK(bytes_of(source, "w") + bytes_of(source, "x") == "abcdbcd");
  CHECK(source.catalog().tensors[0].parts[0].reader == nullptr);
  CHECK(bytes_of(bench.open_bytes("n.pt", saved(tensor(1, 3, 2))), "w") == "bdf");
}

TEST_CASE("a view stays inside its storage") {
  for (const std::string& view : {tensor(0, 7, 1), tensor(6, 1, 1), tensor(2, 3, 2),
                                  tensor(INT64_MAX, 1, 1), tensor(0, 5, 1ULL << 62)}) {
    CHECK(refusal_of(saved(view)).what() == mentions("it needs"));
  }
  CHECK(refusal_of(saved(tensor(0, 2, UINT64_MAX))).what() == mentions("is no count"));
}

TEST_CASE("expanded tensors are limited together, and are still listed") {
  const Workbench bench;
  const std::string large = tensor(0, 600U << 20, 0);
  const Source source = bench.open_bytes("m.pt", saved(large, large));
  CHECK(source.catalog().tensors.at(0).unreadable.empty());
  CHECK(source.catalog().tensors.at(1).unreadable == mentions("expanded_bytes"));
  CHECK(refusal([&] { bench.save(source, "m.zt"); }).what() == mentions("expanded_bytes="));
}

TEST_CASE("a small pickle cannot ask for much") {
  const std::string w = tensor(0, 1, 1);
  std::string octuples;
  std::string nested;
  for (int i = 0; i < 20; ++i) {
    octuples +=
        "2\x86"
        "2\x86"
        "2\x86";
    nested += i < 10 ? "q\x01"
                       "0(h\x01h\x01h\x01h\x01h\x01h\x01h\x01h\x01t"
                     : "";
  }
  for (const std::string& bomb :
       {"N" + octuples, "N" + nested, w + nested, "N" + std::string(100'000, '\x85')}) {
    CHECK(refusal_of(saved(w, bomb)).kind() == ErrorKind::LimitExceeded);
  }
  CHECK(refusal_of(saved(w, "Nr\xff\xff\xff\x7f")).what() == mentions("memo"));
  CHECK(refusal_of(saved(w, "\x8d" + little(1ULL << 60, 8))).what() == mentions("ends early"));
  CHECK(refusal_of(saved(w, "]2a")).what() == mentions("contains itself"));
}

TEST_CASE("Python 2's decimal integers are read") {
  const Workbench bench;
  const Source source = bench.open_bytes("m.pt", saved(tensor(0, 1, 1), "I-5000000000\n"));
  CHECK(source.catalog().attributes["x"] == Value::integer(-5'000'000'000));
  CHECK(refusal_of(saved(tensor(0, 1, 1), "I5x\n")).what() == mentions("integer"));
}

TEST_CASE("the plain form's two sizes of a storage must agree") {
  std::string bytes = saved(tensor(0, 1, 1));
  bytes.replace(bytes.size() - 14, 8, little(5, 8));
  CHECK(refusal_of(bytes).what() == mentions("sizes"));
}

TEST_CASE("a tensor whose state is set afterwards is not taken for its first elements") {
  const Workbench bench;
  CHECK(names_of(bench.open_bytes("m.pt", saved(tensor(0, 1, 1), tensor(0, 1, 1) + ")b"))) == "w ");
}

TEST_CASE("an unknown object is a named loss") {
  const Workbench bench;
  const Source source = bench.open_bytes("m.pt", saved(tensor(0, 1, 1), "cacme\nThing\n)R"));
  CHECK(names_of(source) == "w ");
  CHECK(refusal([&] { bench.save(source, "m.zt"); }).what() == mentions("'x' (acme.Thing)"));
}

TEST_CASE("a wrapper or a module that holds itself is refused") {
  const std::string w = tensor(0, 1, 1);
  const std::string wrapper = "ctorch._utils\n_rebuild_parameter\n]q\1Rq\2h\1h\2a0";
  CHECK(refusal_of(saved(w, wrapper)).what() == mentions("wraps too many"));
  const std::string module =
      "cm\nNet\n)\x81q\1" + dict({{"_parameters", "}"}, {"_modules", dict({{"me", "h\1"}})}}) + "b";
  CHECK(refusal_of(saved(w, module)).what() == mentions("contains itself"));
}

TEST_CASE("bytes after a plain pickle are a named loss") {
  const Workbench bench;
  const std::string array = call("numpy._core.numeric\n_frombuffer",
                                 "C\2ab" + call("numpy\ndtype", text("u1")) + "K\3" + text("|") +
                                     "\x86"
                                     "b" +
                                     tuple({2}) + text("C"));
  const Source source = bench.open_bytes("m.pkl", pickle(dict({{"w", array}})) + pickle("N"));
  CHECK(bytes_of(source, "w") == "ab");
  CHECK(refusal([&] { bench.save(source, "m.zt"); }).what() == mentions("4 bytes after"));
}

TEST_CASE("a quantized tensor without dimensions is a named loss") {
  const std::string scalar =
      call("torch._utils\n_rebuild_qtensor", storage("QInt8Storage", 6) + number(0) +
                                                 call("torch\nSize", ")") +
                                                 ")(ctorch\nper_tensor_affine\nG12345678K\1t");
  const Workbench bench;
  const Source source = bench.open_bytes("m.pt", saved(tensor(0, 1, 1), scalar));
  CHECK(refusal([&] { bench.save(source, "m.zt"); }).what() == mentions("'x' (a quantized"));
}

TEST_CASE("a damaged checkpoint is refused or read") {
  check_damage("m.pt", saved(tensor(1, 3, 2), "]q\x00(K\x01\x88G12345678e"s));
}

}  // namespace
}  // namespace zt::testing
