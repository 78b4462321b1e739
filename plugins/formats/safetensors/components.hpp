// A model that began as a folder of several, such as a Diffusers pipeline. A folder output gets its
// subfolders again, and any other keeps a note of them in its metadata.
#pragma once

#include "zt/sdk/sink.hpp"

namespace zt::safetensors {

struct Component {
  std::string folder{};                  // it ends in '/', or is empty for the top
  sdk::Model model{};                    // with the names that it has in that folder
  std::vector<std::size_t> positions{};  // of its tensors in the whole model
};

bool has_components(const sdk::Model& model);

// Those that have tensors. If no name tells a subfolder any longer, all are one at the top.
std::vector<Component> split_components(const sdk::Model& model);

// The model as one checkpoint, with the note among its attributes.
sdk::Model with_component_note(const sdk::Model& model);

// Takes the note out of a checkpoint's attributes; null if there is none.
sdk::Value take_component_note(const sdk::Job& job, sdk::Value& attributes);
// Gives the tensors their order and hints again, and returns the entry of the origin record.
sdk::Value apply_component_note(const sdk::Value& note, std::vector<sdk::Tensor>& tensors);

}  // namespace zt::safetensors
