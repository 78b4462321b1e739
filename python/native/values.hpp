// Values and text, between Python and the library.
#pragma once

#include <nanobind/nanobind.h>

#include "zt/value.hpp"

namespace zt::python {

namespace nb = nanobind;

// Bytes that are not UTF-8 become surrogates and back, as in file names.
nb::str to_str(std::string_view text);
std::string to_text(nb::handle text);

nb::object to_python(const Value& value);
// Of None, bool, int, float, str, bytes, lists, tuples and dicts; and of what has tolist(), as
// NumPy's and PyTorch's values have. Anything else is a TypeError.
Value to_value(nb::handle object, std::uint64_t depth_left);

}  // namespace zt::python
