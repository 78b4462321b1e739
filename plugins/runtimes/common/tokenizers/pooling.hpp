// The pooling module of Sentence Transformers.
#pragma once

#include "folder.hpp"

namespace zt::tokenizers {

// llama.cpp's number for it; null if the folder has none.
sdk::Value read_pooling_type(const Folder& folder);

// The JSON files, by name. None unless the type is one of a pooling module.
sdk::Value::Entries pooling_files(const sdk::Value& pooling_type, const sdk::Value& width);

}  // namespace zt::tokenizers
