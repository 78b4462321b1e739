// What the Hub is asked about one repository.
#pragma once

#include "common/web/hub.hpp"
#include "hf/address.hpp"
#include "hf/listing.hpp"

namespace zt::hf {

// Of the address's revision.
std::string fetch_commit(const sdk::Job& job, const Address& address);

// In these two the revision is a commit. `folder` is empty or ends in '/'.
Listing fetch_listing(const sdk::Job& job, const Address& address, const std::string& folder);
std::unique_ptr<web::Route> route_to(const sdk::Job& job, const Address& address,
                                     const Entry& file);

}  // namespace zt::hf
