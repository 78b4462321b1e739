// The sink for .zt.
#pragma once

#include "pipeline/sink.hpp"

namespace zt {

std::unique_ptr<Sink> make_zt_sink(const Context& context, const Options& options);

}  // namespace zt
