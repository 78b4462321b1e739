// The sink for .zt.
#pragma once

#include "pipeline/sink.hpp"

namespace zt {

std::unique_ptr<Sink> make_zt_sink(const Context& context, const Options& options);

// For names such as ours: "m-00002-of-00003.EXT" is a shard of "m.EXT".
OutputName parse_numbered_name(std::string_view name);

}  // namespace zt
