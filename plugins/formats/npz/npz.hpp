// NumPy's .npy, which is one array, and .npz, which is a zip archive of them.
#pragma once

#include "zt/sdk/provider.hpp"
#include "zt/sdk/sink.hpp"

namespace zt::npz {

inline constexpr std::string_view npy_extension = ".npy";
inline constexpr std::string_view default_name = "model.npz";  // in a folder
// The model's attributes, as an array of the bytes of their JSON. It is the first member, and the
// directory leaves it out, so that numpy.load gives only the tensors.
inline constexpr std::string_view attributes_member = "ztconvert.attributes.npy";

sdk::Provider provider();
sdk::Sink sink();

}  // namespace zt::npz
