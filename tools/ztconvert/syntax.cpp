#include "syntax.hpp"

#include <algorithm>

namespace zt::cli {
namespace {

constexpr bool repeats = true;
constexpr std::string_view recipes =
    "iq1_s iq1_m iq2_xxs iq2_xs iq2_s iq2_m iq3_xxs iq3_xs iq3_s iq3_m iq4_xs iq4_nl q2_k_s q2_k "
    "q3_k_s q3_k_m q3_k_l q4_k_s q4_k_m q5_k_s q5_k_m q6_k q4_0 q4_1 q5_0 q5_1 q8_0";

// clang-format off
constexpr FlagSyntax flags[] = {
  {Reading, "--from", "FORMAT", "The input's format. By default it goes by the content.",
   !repeats, "zt gguf safetensors icechunk pytorch distcp pytorch_tar npz onnx hdf5 keras flax nemo zarr diffusers sentence_transformers hub_cache"},

  {Writing, "--to", "FORMAT", "The output's format. By default the extension's, the runtime's, or for a folder the model's own.",
   !repeats, "zt gguf safetensors icechunk pytorch npz"},
  {Writing, "--force", "", "Replace the old output of that name, however it was cut."},
  {Writing | Prune, "--dry-run", "", "Change nothing. Say what would be written, lost or removed."},
  {Writing, "--no-origin", "", "Leave out the record that gives back the original file."},
  {Writing, "--no-sync", "", "Do not wait for the output to reach the disk."},
  {Applying, "--allow-loss", "KIND", "Allow a kind of loss that a refusal named.",
   repeats, "attachments attributes files graph nodes objects range requantize tensors"},
  {Writing, "--align", "BYTES", "Start each tensor on a multiple of this power of two."},
  {Writing, "--max-shard-size", "SIZE", "Write shards. 40M counts in thousands, 40MiB in 1024s."},
  {Writing, "--encode", "PROFILE[,KEY=VALUE...]", "Store the tensors in a lossless encoding.",
   !repeats, "zstd-seekable planes"},
  {Writing, "-o", "KEY=VALUE",
   "An option of the output's format or store: one that the plugins command lists, or for .zt "
   "shard_digest=sha256.", repeats},

  {Applying, "--apply", "NAME[,KEY=VALUE...]", "Run a transform. They run first, in the order given.",
   repeats, "average lift lora"},
  {Applying, "--lora", "PATH[,scale=S]", "Merge a PEFT adapter. Short for --apply lora,adapter=PATH.",
   repeats},
  {Editing | Diff, "--for", "RUNTIME[,KEY=VALUE...]", "The program that is to run the output, or none.",
   !repeats, "llama.cpp mlx transformers none"},
  {Selecting, "--include", "GLOB", "Take only the tensors whose whole name matches.", repeats},
  {Selecting, "--exclude", "GLOB", "Leave out the tensors whose whole name matches.", repeats},

  {Editing, "--rename", "REGEX=TEXT", "Replace each match in tensor names. $1 is the first group.",
   repeats},
  {Editing, "--set", "KEY[:TYPE]=VALUE", "Set an attribute. Without TYPE the key keeps its type.",
   repeats},
  {Editing, "--set-file", "KEY[:text]=PATH", "Set an attribute to the text of a file.", repeats},
  {Editing, "--unset", "GLOB", "Remove the attributes whose whole key matches.", repeats},
  {Editing, "--cast", "TYPE", "Round floating-point tensors to this type.",
   !repeats, "f64 f32 f16 bf16 f8_e4m3fn f8_e5m2 f8_e4m3fnuz f8_e5m2fnuz"},
  {Editing, "--dequantize", "TYPE", "Decode quantized tensors to f32, f16 or bf16.",
   !repeats, "f32 f16 bf16"},
  {Editing, "--quantize", "[GLOB=]PROFILE[,KEY=VALUE...]",
   "Quantize by a recipe or to a layout. The first rule that matches wins. @FILE gives a rule on each line.",
   repeats, recipes},
  {Editing, "--imatrix", "FILE", "Importance weights from llama-imatrix, for every quantizer that takes them."},
  {Editing, "--each", "RECIPE,RECIPE...", "Write an output for each recipe, in one pass. {} in OUTPUT is the recipe.",
   !repeats, recipes},
  {Editing, "--in-place", "", "Take no OUTPUT, and replace the input, whole or not at all."},

  {Info, "--key", "KEY", "Print one attribute: text as it is, anything else as JSON."},
  {Cat, "--part", "NAME", "Which part, of a tensor that has several."},
  {Cat, "--as", "f32", "Give the values as little-endian f32, dequantized.", !repeats, "f32"},

  {Diff, "--summary", "", "Give B's bits per weight, its error by layout, and the worst tensors."},

  {Verify, "--deep", "", "Also check the digest of each whole shard."},
  {Verify, "--canonical", "", "Also fail on a departure from canonical .zt."},
  {Verify, "--require-digests", "", "Also fail if a part has no digest that can be checked."},
  {Verify, "--no-shards", "", "Open only the named file."},

  {Experts, "--layer", "N", "The layer of the expert to extract, from 0."},
  {Experts, "--expert", "N", "The expert to extract, from 0."},

  {Prune, "--keep", "N", "How many of each branch's last commits stay."},

  {Kit, "--kind", "KIND", "What a new plugin offers. The default is a layout.", !repeats,
   "layout format transform recipe runtime"},
  {Kit, "--timeout", "SECONDS", "How long a step of the check may take before it is a hang."},
  {Kit, "--only", "NAME", "Check only the formats, profiles and other offers with this in their name."},
  {Kit, "--keep-inputs", "DIR", "Keep the input of each finding in this folder."},

  {Common, "--json", "", "Print the result, or the error, as JSON on standard output."},
  {Common, "--quiet", "", "No progress bar, warnings or summary."},
  {Common, "--threads", "N", "How many threads to use. By default, one for each core."},
  {Common, "--plugin", "FILE", "Load this plugin or descriptor before all others.", repeats},
  {Common, "--limit", "NAME=VALUE", "Change a limit on what an input may ask for.", repeats},
  {Common, "--allow-url", "PREFIX", "Let a checkpoint refer to URLs that start so.", repeats},
  {Common, "-i", "KEY=VALUE",
   "An option of the input's format or store: one that the plugins command lists, or "
   "attachments=GLOB.", repeats},
  {Common, "--help", "", "Show the command's flags and examples."},
  {Common, "--version", "", "Show the version."},
};

std::vector<CommandSyntax> make_commands() { return {
  {"convert", "INPUT... OUTPUT", 2, SIZE_MAX, Reading | Writing | Applying | Selecting | Editing,
   "Convert, edit, split or merge (the default command)",
   "Keeps every tensor bit and metadata value, or refuses and names the flag that allows the "
   "loss. The output appears whole or not at all. Several inputs merge. An OUTPUT that ends in / "
   "is a folder, which gets back the source's own files.",
   {{"model.gguf model.zt", "Convert one file"},
    {"--to safetensors model.zt folder/", "Get back a model folder with its config and shards"},
    {"--max-shard-size 2G model.gguf split.gguf", "Split a model"},
    {"--quantize q4_k_m bf16.gguf small.gguf", "Quantize as llama-quantize does"},
    {"--imatrix imatrix.gguf --each iq3_m,q4_k_m,q6_k hub/ 'm-{}.gguf'", "Write a set of quants"},
    {"--lora adapter/ base/ merged/", "Merge a LoRA adapter into its base model"},
    {"--in-place --set-file tokenizer.chat_template=chat.jinja m.gguf", "Change the chat template"}}},
  {"ls", "INPUT", 1, 1, Reading | Applying | Selecting, "List the tensors",
   "Lists each tensor's name, shape (outermost dimension first), type and size, sorted by name. "
   "With --json it is a manifest that has each part's file and offset.",
   {{"ls model.gguf", "List every tensor"},
    {"ls --json --include 'blk.0.*' model.gguf", "Say where the first block's bytes are"}}},
  {"info", "INPUT", 1, 1, Reading | Applying | Info, "Show the format, files, hyperparameters and metadata",
   "Long values are cut short; --json gives them whole.",
   {{"info folder/", "Describe a model folder"},
    {"info model.gguf --key tokenizer.chat_template", "Print the chat template"},
    {"info repo@v1.0", "Describe a tagged version in an Icechunk repository"}}},
  {"cat", "INPUT NAME", 2, 2, Reading | Applying | Cat, "Write a tensor's decoded bytes, or an attachment, to standard output",
   "The digest is checked on the way, and a corrupt tensor never arrives whole.",
   {{"cat model.zt output_norm.weight > norm.bin", "Save the bytes"},
    {"cat repo@best trainer_state.json", "Print an attachment"},
    {"cat --as f32 model.gguf token_embd.weight | od -f | head", "See quantized values"}}},
  {"stats", "INPUT", 1, 1, Reading | Applying | Selecting,
   "Show each tensor's range, mean, RMS, and counts of NaN and infinity",
   "The figures are over the finite values, dequantized. It exits with 1 if any value is not finite.",
   {{"stats model.gguf", "Find the tensor that went wrong"}}},

  {"verify", "INPUT", 1, 1, Reading | Selecting | Verify, "Check digests and data rules",
   "Counts the parts that it checked, that have no digest and that it could not check. The last "
   "two are no failure without --require-digests.",
   {{"verify model.zt", "Check every part"},
    {"verify --deep --canonical model.zt", "Check all that can be checked"}}},
  {"id", "INPUT", 1, 1, Reading | Applying | Selecting, "Print the content digest",
   "The digest covers the tensors' names, shapes, types and bytes. It is the same in every "
   "format, however the model is sharded or encoded.",
   {{"id model.gguf", "Name a model by its content"}}},
  {"diff", "A B", 2, 2, Reading | Applying | Selecting | Diff, "Compare two checkpoints, of any formats",
   "Names each difference in tensors, attributes and attachments, and exits with 1 if there is "
   "one. Where values differ it gives their maximum and RMS error. Transforms apply to A.",
   {{"diff model.gguf model.zt", "Check a conversion"},
    {"diff --summary --for llama.cpp hub/ small.gguf", "See what quantizing cost"}}},
  {"experts", "INPUT [--layer N --expert N OUTPUT]", 1, 2, Reading | Applying | Selecting | Writing | Experts,
   "List a mixture's experts, or extract one",
   "An expert is its gate, up and down tensors, stacked or not, quantized or not.",
   {{"experts model.gguf", "List the layers, their experts and routers"},
    {"experts model.gguf --layer 3 --expert 7 expert.zt", "Extract one expert"}}},
  {"log", "REPO", 1, 1, Reading, "Show an Icechunk repository's history",
   "Lists the snapshots, newest first, with their branches and tags. Read one as REPO@NAME.",
   {{"log repo", "List the snapshots"}}},
  {"tag", "REPO[@REF] NAME", 2, 2, Reading, "Name a commit",
   "Without a REF it is the tip of main. A tag never moves, and prune keeps its commit.",
   {{"tag repo best", "Name the last commit"}}},
  {"prune", "--keep N REPO", 1, 1, Reading | Prune, "Remove old commits, and free their space",
   "Keeps each branch's last N commits and the tagged ones. Others may commit meanwhile. What a "
   "killed writer left goes once it is a day old.",
   {{"prune --dry-run --keep 3 repo", "See what would be freed"},
    {"prune --keep 3 s3://bucket/run", "Keep the last three checkpoints"}}},
  {"plugins", "[check FILE [SAMPLE...] | new [--kind KIND] DIR]", 0, SIZE_MAX, Kit,
   "List the plugins, test one or start one",
   "Alone, it lists what was found, where, what it offers with its options, and what was "
   "rejected and why. A SAMPLE is a checkpoint in the plugin's own format. A plugin is trusted "
   "native code.",
   {{"plugins", "List the formats and their options"},
    {"plugins new acme", "Write a CMake project that builds a plugin"},
    {"plugins check build/acme.so", "Test a plugin in a child process"}}},
}; }
// clang-format on

template <class Syntax>
const Syntax* find_named(std::span<const Syntax> table, std::string_view name) {
  const auto found = std::ranges::find(table, name, &Syntax::name);
  return found == table.end() ? nullptr : &*found;
}

}  // namespace

std::string FlagSyntax::spelling() const {
  return std::string(name) + (value.empty() ? "" : " ") + std::string(value);
}

std::span<const FlagSyntax> all_flags() { return flags; }

std::span<const CommandSyntax> all_commands() {
  static const std::vector<CommandSyntax> commands = make_commands();
  return commands;
}

const CommandSyntax* find_command(std::string_view name) {
  return find_named(all_commands(), name);
}

const FlagSyntax* find_flag(std::string_view name) { return find_named(all_flags(), name); }

}  // namespace zt::cli
