// The steps of `plugins check`. Each runs in a process of its own.
#pragma once

#include "bridge/registry.hpp"
#include "kit/tool/subject.hpp"

namespace zt::kit {

// The exports, the entry function and the descriptors. It names the further steps.
void check_loading(const Subject& subject);
// What the plugin's provider and sink of that name do with good and bad files.
void check_format(const Subject& subject, const std::string& format);
void check_profile(const Subject& subject, const std::string& id);
void check_store(const Subject& subject, const std::string& scheme);
// Parts of check_format() and check_profile().
void check_what_a_sink_holds(const Subject& subject, const Context& context, const Entry& sink);
void check_quantizer(const Subject& subject, const Context& context, const std::string& id,
                     const zt_layout& code);
// What these do with built-in models and the samples. Each is in the file of its kind.
void check_transform(const Subject& subject, const std::string& name);
void check_recipe(const Subject& subject, const std::string& name);
void check_runtime(const Subject& subject, const std::string& name);
// That the plugin's formats work, or refuse to, when the host's tables have another size.
void check_other_host(const Subject& subject, const std::string& step);

// A name or an id follows each of these.
inline constexpr std::string_view format_step = "format ";
inline constexpr std::string_view profile_step = "profile ";
inline constexpr std::string_view store_step = "store ";
inline constexpr std::string_view transform_step = "transform ";
inline constexpr std::string_view recipe_step = "recipe ";
inline constexpr std::string_view runtime_step = "runtime ";

inline constexpr std::string_view smaller_host_step = "smaller structs";
inline constexpr std::string_view larger_host_step = "larger structs";

}  // namespace zt::kit
