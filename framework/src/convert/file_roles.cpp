#include "convert/file_roles.hpp"

#include <algorithm>
#include <ranges>

#include "base/fail.hpp"
#include "base/text.hpp"
#include "host/registry.hpp"
#include "store/local_folder.hpp"

namespace zt {
namespace {

// Globs in lower case, with spaces between them.
constexpr std::string_view unrelated_folders =
    ".* runs logs log wandb mlruns lightning_logs tensorboard tb_logs __pycache__ cache "
    "lost+found __macosx venv node_modules";
constexpr std::string_view export_folders =
    "onnx openvino coreml original gguf metal tflite checkpoint-* *.mlpackage *.mlmodelc";
constexpr std::string_view component_folders =
    "[0-9]_* [0-9][0-9]_* *tokenizer* additional_chat_templates language_model scheduler "
    "feature_extractor text_encoder* unet vae transformer";
constexpr std::string_view picture_folders = "assets asset figures figs images imgs img pics media";
constexpr std::string_view pictures = "*.png *.jpg *.jpeg *.gif *.svg *.webp";
constexpr std::string_view native_weights =
    "*.safetensors *.sft *.bin *.pt *.pth *.ckpt *.npz *.npy *.distcp *.gguf *.zt";
constexpr std::string_view exported_weights =
    "*.zt *.gguf *.onnx *.onnx_data *.onnx.data *.h5 *.hdf5 *.msgpack *.ot *.tflite *.mlmodel "
    "*.nemo *.keras *.pte";
// What the frameworks call a model's own weights.
constexpr std::string_view usual_stems =
    "model pytorch_model tf_model flax_model consolidated diffusion_pytorch_model openvino_model "
    "open_clip_model open_clip_pytorch_model";

constexpr std::pair<FileRole, std::string_view> named_files[] = {
    {FileRole::Own, ".gitattributes"},
    {FileRole::Unrelated,
     ".* *.log *.log.[0-9]* log.txt logs.txt events.out.tfevents* nohup.out slurm-*.out *.pyc *~ "
     "thumbs.db desktop.ini"},
    {FileRole::Config, "config.json"},
    {FileRole::Loaded,
     "generation_config.json adapter_config.json quantize_config.json quant_config.json "
     "quantization_config.json hf_quant_config.json *processor_config.json scheduler_config.json "
     "config_sentence_transformers.json sentence_*_config.json modules.json model_index.json "
     "open_clip_config.json params.json tokenizer.json tokenizer_config.json tokenizer.model "
     "tokenizer.model.v[0-9]* tekken.json special_tokens_map.json added_tokens.json vocab.json "
     "vocab.txt vocab.bpe merges.txt bpe.codes normalizer.json spiece.model sentencepiece*.model "
     "*.spm *.tiktoken tiktoken.model chat_template.json *.jinja"},
    {FileRole::Own,
     "readme readme.md readme.txt readme[_-]*.md model_card.md modelcard.* license* licence* "
     "*[_-]license *[_-]license.* notice notice.md notice.txt copying use_policy.md usage_policy "
     "code_of_conduct.md security.md citation.* results.json *_results.json eval_results*.txt "
     "configuration.json recipe.yaml __init__.py modeling*.py configuration*.py tokenization*.py "
     "*processing_*.py feature_extraction_*.py"},
    {FileRole::Trainer,
     "optimizer*.pt optimizer*.bin scheduler.pt scheduler.bin scaler.pt rng_state*.pth "
     "random_states_*.pkl trainer_state.json training_args.bin"},
};

bool matches(std::string_view globs, std::string_view name) {
  return std::ranges::any_of(globs | std::views::split(' '), [&](const auto& glob) {
    return glob_matches({glob.begin(), glob.end()}, name);
  });
}

std::string_view stem_of(std::string_view name) { return name.substr(0, name.find('.')); }
std::string_view extension_of(std::string_view name) {
  return name.substr(std::min(name.rfind('.'), name.size()));
}

bool is_written_by_a_sink(const Context& context, std::string_view name) {
  return std::ranges::any_of(sinks(context.plugins), [&](const SinkOffer& sink) {
    return std::ranges::count(sink.extensions, extension_of(name)) != 0;
  });
}

FileRole weights_role(const Context& context, bool at_top, std::string_view name,
                      std::string_view root) {
  const bool native = matches(native_weights, name);
  if (matches(exported_weights, name) || (!native && is_written_by_a_sink(context, name))) {
    // A GGUF beside a GGUF may be its projector.
    return native && extension_of(name) == extension_of(root) && stem_of(name) != stem_of(root)
               ? FileRole::Weights
               : FileRole::Copy;
  }
  if (!native) {
    return FileRole::Unknown;
  }
  const bool same = stem_of(name) == stem_of(root) || matches(usual_stems, stem_of(name));
  return at_top && same ? FileRole::Copy : FileRole::Weights;
}

}  // namespace

FileRole file_role(const Context& context, std::string_view name, std::string_view root) {
  const auto [path, file] = split_path(to_lower(name));
  for (const auto& segment : path | std::views::split('/')) {
    const std::string_view folder(segment.begin(), segment.end());
    if (matches(unrelated_folders, folder) || matches(export_folders, folder)) {
      return matches(export_folders, folder) ? FileRole::Copy : FileRole::Unrelated;
    }
  }
  const std::string_view top = std::string_view(path).substr(0, path.find('/'));
  if (matches(pictures, file) && file[0] != '.' && (top.empty() || matches(picture_folders, top))) {
    return FileRole::Own;
  }
  const bool in_model = top.empty() || matches(component_folders, top);
  if (file.empty()) {
    return in_model ? FileRole::Loaded : FileRole::Unknown;
  }
  for (const auto& [role, globs] : named_files) {
    if (matches(globs, file)) {
      return in_model || role == FileRole::Unrelated ? role : FileRole::Unknown;
    }
  }
  return weights_role(context, top.empty(), output_name_of(file), output_name_of(to_lower(root)));
}

// As Transformers finds it: "NAME.Class" in a config's auto_map, and then relative imports.
bool imports_code(std::string_view text, std::string_view name) {
  if (!name.ends_with(".py")) {
    return false;
  }
  name.remove_suffix(3);
  for (std::size_t at = 0; (at = text.find(fmt::format("\"{}.", name), at)) < text.size(); ++at) {
    const std::string_view rest = text.substr(at + name.size() + 2);
    if (!rest.empty() && rest[0] >= 'A' && rest[0] <= 'Z') {
      return true;
    }
  }
  return text.find(fmt::format("from .{} ", name)) < text.size() ||
         text.find(fmt::format("from . import {}\n", name)) < text.size();
}

std::string shard_set_of(std::string_view name) {
  const std::size_t mark = name.rfind("-of-");
  if (mark == std::string_view::npos || !glob_matches("-of-[0-9]*", name.substr(mark))) {
    return {};
  }
  const std::string_view head = name.substr(0, name.find_last_not_of("0123456789", mark - 1) + 1);
  return head.size() < mark && head.ends_with('-') ? fmt::format("{}{}", head, name.substr(mark))
                                                   : "";
}

std::string output_name_of(std::string_view name) {
  if (const std::size_t at = name.rfind(".index."); at < name.size() && name.ends_with(".json")) {
    const std::string_view whole = name.substr(0, at);
    const std::string_view variant = name.substr(at + 6, name.size() - at - 11);
    return std::string(whole).insert(whole.size() - extension_of(whole).size(), variant);
  }
  std::string set = shard_set_of(name);
  if (set.empty()) {
    return std::string(name);
  }
  const std::size_t mark = set.rfind("--of-");
  return set.erase(mark, set.find_first_not_of("0123456789", mark + 5) - mark);
}

}  // namespace zt
