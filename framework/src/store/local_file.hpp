// Files on a local disk, for reading.
#pragma once

#include "zt/store.hpp"

namespace zt {

// As Store::open, but under another name in messages.
std::shared_ptr<const Store> open_local_file(std::string_view path, std::string shown);

// Joined to the working directory if it is relative. Links are not resolved.
std::string absolute_path(std::string_view path);

}  // namespace zt
