// Undoes the ways in which a pickle spells text and bytes.
#pragma once

#include "common/pickle/pickle.hpp"

namespace zt::pickle {

// Text comes out as UTF-8.
std::string unescape(std::string_view spelled, Spelling spelling);

// Of characters of four bytes each, as NumPy keeps text. Zeros at the end are padding.
std::string utf8_of_utf32(std::string_view words);

// The string with one byte for each character, which is how the older protocols carry bytes. It is
// read through once now, and any range of it is then decoded in bounded memory.
common::StoredBytes as_latin1(const LongString& string);

}  // namespace zt::pickle
