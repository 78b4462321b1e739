// What the files of a model's folder are for, by their names.
#pragma once

#include "zt/context.hpp"

namespace zt {

enum class FileRole : std::uint8_t {
  Unknown,
  Config,     // it says what the model is, so a folder has one
  Loaded,     // the runtime reads it with the weights: settings, a tokenizer, a template
  Own,        // the model's too: its code, card, pictures, licence and results
  Trainer,    // a trainer's state
  Weights,    // of another model, or of a further part of this one
  Copy,       // the same weights again, or an export of them
  Unrelated,  // hidden, a log or a cache
};

inline bool is_models(FileRole role) {
  return role == FileRole::Config || role == FileRole::Loaded || role == FileRole::Own;
}

// `name` is a relative path, which ends in '/' for a folder. `root` is the model's root file.
FileRole file_role(const Context& context, std::string_view name, std::string_view root);

// Whether `text`, a config or code of the model, loads the Python file `name` beside it.
bool imports_code(std::string_view text, std::string_view name);

// "m.gguf" for itself and for "m-00002-of-00003.gguf"; "m.fp16.EXT" for "m.EXT.index.fp16.json".
std::string output_name_of(std::string_view name);
// A numbered shard's name without its own number; empty for a name of another form.
std::string shard_set_of(std::string_view name);

}  // namespace zt
