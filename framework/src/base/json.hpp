// JSON, to and from values. zt/value.hpp documents the tagged spellings.
#pragma once

#include "zt/limits.hpp"
#include "zt/value.hpp"

namespace zt {

enum class JsonTags : std::uint8_t {
  None,     // writing what JSON cannot hold is Unsupported, and "$bytes" is a key like any other
  Exact,    // what is written is read back, but for widths and NaN payloads
  Display,  // for writing only: as Exact, but an f32 takes its shortest spelling
};

// As zt_job_api.parse_json. Numbers have no stated width.
Value parse_json(std::string_view text, const Limits& limits, JsonTags tags = JsonTags::None);
std::string write_json(const Value& value, const JsonStyle& style, JsonTags tags);

}  // namespace zt
