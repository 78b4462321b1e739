// The changes that fit a model to a format, each with its inverse. docs/origin.md specifies them.
#pragma once

#include "zt/abi/sink.h"
#include "zt/context.hpp"
#include "zt/value.hpp"

namespace zt {

// What a value loses in CBOR or JSON; null if nothing. `map_order`: the order of keys in maps is
// worth keeping.
Value form_of(const Value& value, bool map_order);

// A form is a hint: where it does not fit the value, which another tool may have edited, the value
// stays as it is.
Value with_form(const Value& value, const Value& form);

// Replaces each such tensor with a dense one, NAME.PART, for each part. Gives the array of
// {name, shape, layout, parts: [{name, type}]} that join_parts() takes.
Value split_parts(const Context& context, std::string_view format,
                  std::vector<TensorInfo>& tensors);

// `attributes_of` gives a joined tensor's attributes. One that cannot be put together as it was
// stays in pieces, with a warning.
void join_parts(const Context& context, const Value& splits,
                const std::function<Value(const TensorInfo&)>& attributes_of,
                std::vector<TensorInfo>& tensors);

}  // namespace zt
