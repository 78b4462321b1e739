// What a writer checks before it puts something into a manifest.
#pragma once

#include "zt/manifest.hpp"

namespace zt {

// Unsupported, under the rule that a reader would apply, for names, shapes and values that no
// manifest can hold. Blobs and layouts are not looked at.
void check_storable(const ManifestObject& object);
void check_storable_attributes(const Value& file_attributes);

// The names that keep a file from being canonical.
std::vector<std::string> names_not_nfc(const ManifestObject& object);
std::vector<std::string> keys_not_nfc(const Value& attributes);
std::vector<std::string> names_not_nfc(const Manifest& manifest);

// The canonical alignment for 0. InvalidInput for one that no blob may have.
std::uint64_t choose_alignment(std::uint64_t wanted);

}  // namespace zt
