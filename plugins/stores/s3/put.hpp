// Writing a whole object at once, perhaps on a condition.
#pragma once

#include "s3/bucket.hpp"
#include "zt/sdk/store.hpp"

namespace zt::s3 {

// As zt_store.put. Only a repository is written so, and it is safe only on a server that honours
// conditions. So the process's first put to a bucket begins by proving that.
zt_put_result put_object(const Bucket& bucket, sdk::Bytes bytes, zt_put_condition condition,
                         std::string_view version);

}  // namespace zt::s3
