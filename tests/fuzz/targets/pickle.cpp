// What torch.save writes.
#include "fuzz/targets/harness.hpp"
#include "plugins/zip_craft.hpp"

namespace zt::fuzz {
namespace {

using namespace std::string_literals;
using testing::little;

std::string archive(const std::vector<std::string>& pieces, bool deflated, bool wide = false) {
  Files members = {{"m/data.pkl", pieces[0]}, {"m/byteorder", pieces[1]}};
  for (std::size_t i = 2; i < pieces.size(); ++i) {
    members.emplace_back("m/data/" + std::to_string(i - 2), pieces[i]);
  }
  return testing::zip_archive(members, deflated, wide);
}

// A whole file; or an archive's pickle, byte order and storages.
void parse_pickle(std::string_view input) {
  const std::vector<std::string> pieces = split(input);
  const std::string file = pieces.size() == 1 ? pieces[0] : archive(pieces, input.size() % 4 == 0);
  // With no format named, so that the probe runs.
  exercise(open_bytes(file, ""), input.size());
}

std::string text(const std::string& word) { return "\x8c" + little(word.size(), 1) + word; }
std::string pickle(const std::string& body) { return "\x80\x02" + body + "."; }
std::string call(const std::string& function, const std::string& arguments) {
  return "c" + function + "\n(" + arguments + "tR";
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

Seeds pickle_seeds() {
  const std::string storage = "AaBbCcDdEeFfGg";
  Seeds seeds;
  for (const std::string& object : objects()) {
    seeds.push_back(joined({pickle(object), seeds.size() % 2 == 0 ? "little" : "big", storage}));
  }
  const std::string tensor = pickle(objects().front());
  seeds.push_back(archive({tensor, "little", storage}, false));
  seeds.push_back(archive({tensor, "little", storage}, true, true));
  seeds.push_back(pickle("\x8a\x0a\x6c\xfc\x9c\x46\xf9\x20\x6a\xa8\x50\x19") + pickle("M\xe9\3") +
                  pickle("}") + tensor + pickle(text("0") + "\x85") + little(7, 8) + storage);
  return seeds;
}

}  // namespace

const Target pickle_target{"pickle", "plugins/formats/pytorch/", parse_pickle, pickle_seeds};

}  // namespace zt::fuzz
