// Drives a plugin's sink.
#pragma once

#include "host/registry.hpp"
#include "pipeline/sink.hpp"

namespace zt {

std::unique_ptr<Sink> make_plugin_sink(const Context& context, const SinkOffer& offer,
                                       const Options& options);

}  // namespace zt
