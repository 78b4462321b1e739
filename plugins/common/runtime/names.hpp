// Matching and taking apart the names of tensors and files.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace zt::common {

bool glob_matches(std::string_view glob, std::string_view name);
// `globs` has spaces between them.
bool any_glob_matches(std::string_view globs, std::string_view name);

// Removes the text up to the separator, and gives it.
std::string_view take_word(std::string_view& text, char separator);
// Removes a number from the start of `text`, if it ends there or at a dot.
std::optional<std::uint64_t> take_number(std::string_view& text);

// In lower case and without folders: "m.gguf" for itself and for "m-00002-of-00003.gguf";
// "m.fp16.EXT" for "m.EXT.index.fp16.json".
std::string whole_file_name(std::string_view path);
// Up to the first dot.
inline std::string_view stem_of(std::string_view name) { return name.substr(0, name.find('.')); }

}  // namespace zt::common
