// Writing an object: in one request if it is small, or else as a multipart upload.
#pragma once

#include "s3/bucket.hpp"
#include "zt/sdk/store.hpp"

namespace zt::s3 {

// S3's own limits.
constexpr std::uint64_t shortest_part = 5U << 20;
constexpr std::uint64_t longest_part = std::uint64_t{5} << 30;
constexpr std::uint64_t most_parts = 10'000;

// Of every part but the last, since some servers take only equal ones. The file may pass its bound
// by a tenth. A bound of 0 is unknown.
std::uint64_t part_length(std::uint64_t upper_bound);

std::unique_ptr<sdk::Upload> begin_upload(Bucket bucket, std::uint64_t least_length);
// `token` is what suspending it gave.
std::unique_ptr<sdk::Upload> resume_upload(Bucket bucket, std::string_view token);

}  // namespace zt::s3
