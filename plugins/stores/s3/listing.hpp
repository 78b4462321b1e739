// The keys directly under a prefix.
#pragma once

#include "zt/sdk/store.hpp"

namespace zt::s3 {

// The slots of sdk::Store.
std::vector<std::string> list(const sdk::Job& job, std::string_view url);
std::vector<sdk::FileDetails> list_details(const sdk::Job& job, std::string_view url);

}  // namespace zt::s3
