// Small models with much in them, from which our writers make seeds.
#pragma once

#include "zt/source.hpp"

namespace zt::fuzz {

// Values of every kind, with every width.
Value sample_attributes();

// Dense tensors that every format holds, in no sorted order.
Catalog dense_model();
// With a tensor of GGUF blocks.
Catalog block_model();
// With logical types, and layouts of several parts.
Catalog layout_model();

Source source_of(Catalog catalog);

}  // namespace zt::fuzz
