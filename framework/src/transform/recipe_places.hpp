// Reads from a model what the rules of a recipe ask about it.
#pragma once

#include "transform/recipe_table.hpp"
#include "zt/catalog.hpp"

namespace zt::recipes {

bool has_gguf_names(const Catalog& catalog);

// One for each tensor of the catalog; nothing for those that recipes leave alone.
std::vector<std::optional<Place>> places_of(const Catalog& catalog);

}  // namespace zt::recipes
