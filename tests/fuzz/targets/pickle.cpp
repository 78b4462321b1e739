// What torch.save writes in each of its forms, and plain pickles.
#include "fuzz/targets/harness.hpp"
#include "plugins/pytorch/craft.hpp"

namespace zt::fuzz {
namespace {

using namespace std::string_literals;
using namespace testing::pickling;
using testing::little;

std::string archive(const std::vector<std::string>& pieces, bool deflated, bool wide = false) {
  Files members = {{"m/data.pkl", pieces[0]}, {"m/byteorder", pieces[1]}};
  for (std::size_t i = 2; i < pieces.size(); ++i) {
    members.emplace_back(i == 3 ? "m/code/__torch__.py" : "m/data/" + std::to_string(i - 2),
                         pieces[i]);
  }
  return testing::zip_archive(members, deflated, wide);
}

// A whole file; or an archive's pickle, byte order, first storage, TorchScript and other storages.
void parse_pickle(std::string_view input) {
  const std::vector<std::string> pieces = split(input);
  const std::string file = pieces.size() == 1 ? pieces[0] : archive(pieces, input.size() % 4 == 0);
  // With no format named, so that the probe runs.
  exercise(open_bytes(file, ""), input.size());
}

// A transposed view of 2 by 3 elements.
std::string view(const std::string& storage_class) {
  return "(" + text("storage") + "ctorch\n" + storage_class + "\n" + text("0") + text("cpu") +
         "K\7tQK\1K\2K\3\x86K\1K\2\x86\x89}";
}

std::vector<std::string> objects() {
  const std::string rebuild = "torch._utils\n_rebuild_tensor_v2";
  const std::string tensor = call(rebuild, view("HalfStorage"));
  const std::string state = "}" + text("note") + "K\1s";
  return {
      tensor,
      call("collections\nOrderedDict", "") + "(" + text("w") + tensor + "q\1" + text("tied") +
          "h\1u}" + text("_metadata") + "Nsb",
      call("torch._utils\n_rebuild_parameter_with_state", tensor + "\x88}" + state),
      call(rebuild, view("HalfStorage") + "}" + text("neg") + "\x88s"),
      "](" + tensor + "I-7\n" + call("builtins\nbytearray", "C\1b") +
          call("builtins\nbytearray", "") + call("torch.torch_version\nTorchVersion", text("2.1")) +
          "e",
      call("torch._utils\n_rebuild_tensor_v3", view("ByteStorage") + "ctorch\nfloat8_e5m2\n"),
      call("torch._tensor\n_rebuild_from_type_v2",
           "c" + rebuild + "\nctorch\nTensor\n(" + view("ShortStorage") + "t" + state),
      "](" + tensor + "G12345678J\xff\xff\xff\xff\x8a\2ab\x8f(C\1b\x90" +
          call("torch\nSize", "K\1\x85") + call("torch\ndevice", text("cuda") + "K\0"s) +
          call("_codecs\nencode", text("\xc3\xbf") + text("latin1")) + text("acme") +
          text("Thing") + "\x93\x94)\x81" + call("collections\nCounter", "]K\1K\2\x86\x61") + "e",
  };
}

std::string dtype(const std::string& code) {
  return call("numpy\ndtype", text(code)) + "K\3" + text(">") + "\x86" + "b";
}

std::string array(const std::string& code, const Numbers& shape, const std::string& data) {
  return call("numpy.core.multiarray\n_reconstruct", "cnumpy\nndarray\n") + "(K\1" + tuple(shape) +
         dtype(code) + "\x88" + data + "tb";
}

// Those that need no storage beside the pickle.
std::vector<std::string> plain_pickles() {
  const std::string inner = plain_form(storage("HalfStorage", 2), 2, "AaBb");
  const std::string loaded =
      call("torch.storage\n_load_from_bytes", "B" + little(inner.size(), 4) + inner);
  const std::string long_text = std::string(4094, 'a') + "\xc3\xbf\xc2\x80";
  const std::string floats = array("f4", {2}, "C\x08" + "\x3f\x80\0\0\x40\0\0\0"s);
  return {
      pickle(dict({{"w", call("torch._utils\n_rebuild_tensor", loaded + "K\0K\2\x85K\1\x85"s)}})),
      pickle(array("u2", {2, 1024}, call("_codecs\nencode", text(long_text) + text("latin1")))),
      pickle(array("O8", {}, "]" + dict({{"w", floats}}) + "a")),
      pickle(dict({{"w", call("torch._utils\n_rebuild_xla_tensor", floats + "ctorch\nbfloat16\n")},
                   {"k", call("numpy._core.numeric\n_frombuffer",
                              "C\2ab" + dtype("i1") + tuple({1, 2}) + text("K") + tuple({1, 0}))},
                   {"s", call("numpy._core.multiarray\nscalar", dtype("f2") + "C\2ab")}})),
      "(dp0\nVw\\u00e9\np1\n" + array("u1", {4100}, "S'\\x00\\n" + std::string(4098, 'b') + "'\n") +
          "sS'n'\n(lF1.5\naL7L\naI01\nag1\nasVo\n(im\nOld\nsVa\n" +
          call("copy_reg\n_reconstructor", "cm\nSub\nc__builtin__\ndict\n(d") + "s."};
}

std::vector<std::string> modules_and_quantized() {
  const std::string tensor = whole_tensor("HalfStorage", {2});
  const std::string inner =
      object("m\nNet", {{"_parameters", dict({{"w", tensor}, {"b", "N"}})}, {"_modules", "}"}});
  const auto quantized = [](const std::string& scheme) {
    return call(
        "torch._utils\n_rebuild_qtensor",
        storage("QInt8Storage", 4) + "K\0"s + tuple({2, 2}) + tuple({2, 1}) + "(" + scheme + "t");
  };
  return {
      object("m\nNet", {{"_parameters", "}"},
                        {"_buffers", dict({{"kept", tensor}, {"grid", tensor}})},
                        {"_non_persistent_buffers_set", "]" + text("grid") + "a"},
                        {"_modules", dict({{"inner", inner}})}}),
      object("__torch__\nNet",
             {{"w", tensor}, {"inner", object("__torch__\nNet", {{"b", tensor}})}}),
      dict({{"args", object("argparse\nNamespace",
                            {{"old", call("torch\nHalfTensor") + "(" + storage("HalfStorage", 7) +
                                         "K\1" + tuple({2}) + tuple({3}) + "tb"}})}}),
      quantized("ctorch\nper_tensor_affine\nG12345678K\1"),
      quantized("ctorch\nper_channel_affine\n" + tensor + whole_tensor("CharStorage", {2}) +
                "K\1")};
}

Seeds pickle_seeds() {
  const std::string elements = "AaBbCcDdEeFfGg";
  const std::string code =
      "class Net(Module):\n  __parameters__ = [\"w\", ]\n  __buffers__ = [\"b\", ]\n";
  Seeds seeds = plain_pickles();
  for (const std::string& body : modules_and_quantized()) {
    seeds.push_back(joined({pickle(body), "little", elements, code}));
  }
  for (const std::string& body : objects()) {
    seeds.push_back(joined({pickle(body), seeds.size() % 2 == 0 ? "little" : "big", elements}));
  }
  const std::string tensor = pickle(objects().front());
  seeds.push_back(archive({tensor, "little", elements}, false));
  seeds.push_back(archive({tensor, "little", elements}, true, true));
  seeds.push_back(plain_form(objects().front(), 7, elements));
  return seeds;
}

// The members pickle, tensors and storages.
void parse_tar(std::string_view input) {
  std::vector<std::string> pieces = split(input);
  pieces.resize(3);
  const Files members = {{"pickle", pieces[0]}, {"tensors", pieces[1]}, {"storages", pieces[2]}};
  exercise(open_bytes(testing::tar_of(members), "pytorch_tar"), input.size());
}

Seeds tar_seeds() {
  TarForm form;
  form.add("w", "HalfStorage", {2, 2}, 4, "AaBbCcDd");
  form.add("b", "ByteStorage", {2}, 2, "ab");
  const Files members = form.members();
  const std::string storages =
      members[2].second.substr(0, members[2].second.size() - pickle("]").size());
  return {joined(
      {members[0].second, members[1].second, storages + pickle("]" + tuple({1, 0, 1, 2}) + "a")})};
}

}  // namespace

const Target pickle_target{"pickle", "plugins/common/pickle/ plugins/formats/pytorch/provider",
                           parse_pickle, pickle_seeds};
const Target pytorch_tar_target{"pytorch_tar", "plugins/formats/pytorch_tar/", parse_tar,
                                tar_seeds};

}  // namespace zt::fuzz
