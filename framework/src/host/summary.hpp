// All that the host needs to know of a plugin before it runs any of its code, as plain data.
//
//   {name, version, requires [FEATURE],
//    providers [{name, extensions, options, markers, magics [{offset, base64}], probe}],
//    sinks [{name, extensions, options}], stores [{name, options}],
//    layouts, types, encodings: [{id, descriptor, options, code, metadata_rules, data_rules}]}
//   options: [{name, type, default, help, choices}]
#pragma once

#include "base/options.hpp"
#include "zt/abi/plugin.h"

namespace zt::host {

// Calls an entry function, and gives its descriptor at our size. Fails if the plugin declines or
// is for another major version.
zt_plugin enter(zt_plugin_entry_function entry);

// Fails if a descriptor lacks what the interface requires of it.
Value summarize(const zt_plugin& plugin);
// The summary of a plugin that is one profile's descriptor and no code.
Value summarize_descriptor(std::string_view descriptor);

// For reading a summary. A field that is missing or of another kind counts as empty.
std::string text_of(const Value& field);
bool flag_of(const Value& field);
std::vector<Value> items_of(const Value& field);
std::vector<std::string> texts_of(const Value& field);
std::vector<OptionInfo> options_of(const Value& field);

}  // namespace zt::host
