// What the targets share: an input's pieces, a place for files, and what must hold of any source.
#pragma once

#include <functional>
#include <stdexcept>

#include "fuzz/targets/targets.hpp"
#include "zt/convert.hpp"

namespace zt::fuzz {

// An input may be several pieces with a mark between them. A target then works out the lengths and
// checksums around them, so a piece can grow or change without spoiling the rest.
std::vector<std::string> split(std::string_view input);
std::string joined(const std::vector<std::string>& pieces);

// One thread, tight limits, and no plugin that reaches a network.
const Context& context();

class Finding : public std::logic_error {
 public:
  using logic_error::logic_error;
};

void expect(bool holds, std::string_view claim);

// The cause for which `body` refuses its input, or nothing. A fault of a plugin is a Finding.
std::string refusal_of(const std::function<void()>& body);

// Each a relative path and its content.
using Files = std::vector<std::pair<std::string, std::string>>;

// Gives a folder with these files alone, until the next call. Its path ends with '/'. Names come
// from inputs, so a file whose name could leave the folder is left out.
std::string lay_out(const Files& files);
// Of that folder.
Files files_in(const std::string& folder);
// What convert() writes. `name` is of a file, or empty for a folder.
Files written(const Source& source, const std::string& name, ConvertOptions options = {});

Source open_bytes(std::string_view bytes, const std::string& format, OpenOptions options = {});

// Reads all of a small part and both ends of a large one. A range must equal its slice.
void check_reads(std::uint64_t length,
                 const std::function<void(std::uint64_t, MutableByteSpan)>& read);
inline constexpr std::size_t output_count = 7;
// Reads every part. A small source is also verified, and written in a format that `choice` picks,
// from which it must come back the same.
void exercise(const Source& source, std::size_t choice);

}  // namespace zt::fuzz
