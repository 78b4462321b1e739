// File names that state a model's type, such as "model-Q8_0.EXT" and "model.fp16.EXT".
#pragma once

#include "zt/vocabulary.hpp"

namespace zt {

// Puts `type`, a profile's id, a dtype or a recipe, into each such name that the origin record has
// under the key "name".
void retype_file_names(const Vocabulary& vocabulary, Catalog& catalog, std::string_view type);

}  // namespace zt
