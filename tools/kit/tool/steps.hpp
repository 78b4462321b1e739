// The steps of `plugins check`. Each runs in a process of its own.
#pragma once

#include "kit/tool/subject.hpp"

namespace zt::kit {

// The exports, the entry function and the descriptors. It names the further steps.
void check_loading(const Subject& subject);
// What the plugin's provider and sink of that name do with good and bad files.
void check_format(const Subject& subject, const std::string& format);
void check_profile(const Subject& subject, const std::string& id);
// That the plugin still works when a later host's tables are longer.
void check_larger_host(const Subject& subject);

inline constexpr std::string_view format_step = "format ";    // then the format's name
inline constexpr std::string_view profile_step = "profile ";  // then the id
inline constexpr std::string_view larger_host_step = "larger structs";

}  // namespace zt::kit
