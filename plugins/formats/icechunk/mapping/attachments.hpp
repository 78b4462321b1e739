// The host's two forms of attachments: entries of one attribute, and tensors. docs/origin.md
// specifies both.
#pragma once

#include <string_view>

namespace zt::icechunk {

inline constexpr std::string_view attachments_key = "ztconvert.attachments";
// The attachment's name follows, percent-encoded.
inline constexpr std::string_view attachment_prefix = "ztconvert.attachments/";

inline bool is_attachment(std::string_view tensor) { return tensor.starts_with(attachment_prefix); }

}  // namespace zt::icechunk
