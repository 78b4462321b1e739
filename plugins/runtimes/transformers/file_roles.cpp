// What the files of a model's folder are for, by their names.
#include <absl/strings/ascii.h>

#include <algorithm>

#include "common/runtime/names.hpp"
#include "transformers/transformers.hpp"

namespace zt::transformers {
namespace {

using common::any_glob_matches;
using common::stem_of;

constexpr std::uint64_t largest_code = 4U << 20;

// Globs in lower case, with spaces between them.
constexpr std::string_view unrelated_folders =
    ".* runs logs log wandb mlruns lightning_logs tensorboard tb_logs __pycache__ cache "
    "lost+found __macosx venv node_modules";
constexpr std::string_view export_folders =
    "onnx openvino coreml original gguf metal tflite checkpoint-* *.mlpackage *.mlmodelc";
constexpr std::string_view component_folders =
    "[0-9]_* [0-9][0-9]_* *tokenizer* additional_chat_templates language_model scheduler "
    "feature_extractor text_encoder* image_encoder* safety_checker unet vae transformer*";
// The state that DeepSpeed and FSDP write in shards.
constexpr std::string_view sharded_state =
    "global_step[0-9]*/*_states.pt optimizer_[0-9]*/*.distcp optimizer_[0-9]*/.metadata "
    "pytorch_model_fsdp_[0-9]*/*.distcp pytorch_model_fsdp_[0-9]*/.metadata";
constexpr std::string_view picture_folders = "assets asset figures figs images imgs img pics media";
constexpr std::string_view pictures = "*.png *.jpg *.jpeg *.gif *.svg *.webp";
constexpr std::string_view native_weights =
    "*.safetensors *.sft *.bin *.pt *.pth *.ckpt *.npz *.npy *.distcp";
constexpr std::string_view exported_weights =
    "*.onnx *.onnx_data *.onnx.data *.h5 *.hdf5 *.msgpack *.ot *.tflite *.mlmodel "
    "*.nemo *.keras *.pte";
// What the frameworks call a model's own weights.
constexpr std::string_view usual_stems =
    "model pytorch_model tf_model flax_model consolidated diffusion_pytorch_model openvino_model "
    "open_clip_model open_clip_pytorch_model";

constexpr std::pair<zt_file_role, std::string_view> named_files[] = {
    {ZT_ROLE_OWN, ".gitattributes"},
    {ZT_ROLE_UNRELATED,
     ".* *.log *.log.[0-9]* log.txt logs.txt events.out.tfevents* nohup.out slurm-*.out *.pyc *~ "
     "thumbs.db desktop.ini *.aria2"},
    {ZT_ROLE_CONFIG, "config.json"},
    {ZT_ROLE_LOADED,
     "generation_config.json adapter_config.json quantize_config.json quant_config.json "
     "quantization_config.json hf_quant_config.json *processor_config.json scheduler_config.json "
     "config_sentence_transformers.json sentence_*_config.json modules.json model_index.json "
     "open_clip_config.json params.json tokenizer.json tokenizer_config.json tokenizer.model "
     "tokenizer.model.v[0-9]* tekken.json special_tokens_map.json added_tokens.json vocab.json "
     "vocab.txt vocab.bpe merges.txt bpe.codes normalizer.json spiece.model sentencepiece*.model "
     "*.spm *.tiktoken tiktoken.model chat_template.json *.jinja"},
    {ZT_ROLE_OWN,
     "readme readme.md readme.txt readme[_-]*.md model_card.md modelcard.* license* licence* "
     "*[_-]license *[_-]license.* notice notice.md notice.txt copying use_policy.md usage_policy "
     "code_of_conduct.md security.md citation.* results.json *_results.json eval_results*.txt "
     "configuration.json recipe.yaml quant_log.csv __init__.py modeling*.py configuration*.py "
     "tokenization*.py *processing_*.py feature_extraction_*.py"},
    {ZT_ROLE_TRAINER,
     "optimizer*.pt optimizer*.bin scheduler.pt scheduler.bin scaler.pt rng_state*.pth "
     "random_states_*.pkl trainer_state.json training_args.bin scheduler_[0-9]*.bin sampler.bin "
     "sampler_[0-9]*.bin dl_state_dict*.bin custom_checkpoint_[0-9]*.pkl latest "
     "zero_to_fp32.py pytorch_model_fsdp.bin optim_world_size_*.pt extra_state_world_size_*.pt "
     "fsdp_config.json"},
};

zt_file_role weights_role(bool at_top, std::string_view name, std::string_view root) {
  if (any_glob_matches(exported_weights, name)) {
    return ZT_ROLE_COPY;
  }
  if (!any_glob_matches(native_weights, name)) {
    return ZT_ROLE_UNKNOWN;
  }
  const bool same = stem_of(name) == stem_of(root) || any_glob_matches(usual_stems, stem_of(name));
  return at_top && same ? ZT_ROLE_COPY : ZT_ROLE_WEIGHTS;
}

// `name` is in lower case.
zt_file_role file_role(std::string_view name, std::string_view root) {
  const std::string_view path = name.substr(0, name.rfind('/') + 1);
  const std::string_view file = name.substr(path.size());
  for (std::string_view rest = path; !rest.empty();) {
    const std::string_view folder = common::take_word(rest, '/');
    if (any_glob_matches(export_folders, folder)) {
      return ZT_ROLE_COPY;
    }
    if (any_glob_matches(unrelated_folders, folder)) {
      return ZT_ROLE_UNRELATED;
    }
  }
  if (any_glob_matches(sharded_state, name)) {
    return ZT_ROLE_TRAINER;
  }
  const std::string_view top = path.substr(0, path.find('/'));
  if (any_glob_matches(pictures, file) && file[0] != '.' &&
      (top.empty() || any_glob_matches(picture_folders, top))) {
    return ZT_ROLE_OWN;
  }
  const bool in_model = top.empty() || any_glob_matches(component_folders, top);
  if (file.empty()) {
    return in_model ? ZT_ROLE_LOADED : ZT_ROLE_UNKNOWN;
  }
  for (const auto& [role, globs] : named_files) {
    if (any_glob_matches(globs, file)) {
      return in_model || role == ZT_ROLE_UNRELATED ? role : zt_file_role{ZT_ROLE_UNKNOWN};
    }
  }
  return weights_role(top.empty(), common::whole_file_name(file), common::whole_file_name(root));
}

// Whether `text`, a config or code of the model, loads the Python file `name` beside it. That is as
// Transformers finds it: "NAME.Class" in a config's auto_map, and then relative imports.
bool imports_code(std::string_view text, std::string_view name) {
  name.remove_suffix(3);
  for (std::size_t at = 0; (at = text.find(sdk::concat("\"", name, "."), at)) < text.size(); ++at) {
    const std::string_view rest = text.substr(at + name.size() + 2);
    if (!rest.empty() && rest[0] >= 'A' && rest[0] <= 'Z') {
      return true;
    }
  }
  return text.find(sdk::concat("from .", name, " ")) < text.size() ||
         text.find(sdk::concat("from . import ", name, "\n")) < text.size();
}

// Empty if it cannot be read, which the host reports when it opens the file itself.
std::string read_code(const sdk::Folder& folder, std::string_view name) {
  try {
    const sdk::File file = folder.open(name);
    std::string text(std::min(file.length(), largest_code), '\0');
    file.read(0, std::as_writable_bytes(std::span(text)));
    return text;
  } catch (const sdk::Error& error) {
    if (error.kind == ZT_ERROR_CANCELLED || error.kind == ZT_ERROR_LIMIT_EXCEEDED) {
      throw;
    }
    return {};
  }
}

void adopt_imported_code(const sdk::Folder& folder, std::span<const std::string> names,
                         std::span<zt_file_role> roles) {
  std::vector<std::size_t> strays;
  std::vector<std::size_t> unread;
  for (std::size_t i = 0; i < names.size(); ++i) {
    const bool is_models =
        roles[i] == ZT_ROLE_CONFIG || roles[i] == ZT_ROLE_LOADED || roles[i] == ZT_ROLE_OWN;
    if (is_models && any_glob_matches("*config.json *.py", names[i])) {
      unread.push_back(i);
    } else if (roles[i] == ZT_ROLE_UNKNOWN && names[i].ends_with(".py")) {
      strays.push_back(i);
    }
  }
  while (!unread.empty() && !strays.empty()) {
    const std::string text = read_code(folder, names[unread.back()]);
    unread.pop_back();
    for (const std::size_t stray : strays) {
      if (imports_code(text, names[stray])) {
        roles[stray] = ZT_ROLE_OWN;
        unread.push_back(stray);
      }
    }
    std::erase_if(strays, [&](std::size_t stray) { return roles[stray] == ZT_ROLE_OWN; });
  }
}

}  // namespace

void classify_files(const sdk::Folder& folder, std::string_view root,
                    std::span<const std::string> names, std::span<zt_file_role> roles) {
  for (std::size_t i = 0; i < names.size(); ++i) {
    if (roles[i] == ZT_ROLE_UNKNOWN) {
      roles[i] = file_role(absl::AsciiStrToLower(names[i]), root);
    }
  }
  adopt_imported_code(folder, names, roles);
}

}  // namespace zt::transformers
