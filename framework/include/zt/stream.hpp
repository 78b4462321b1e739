// Reading one tensor from start to end, on all threads and in bounded memory.
#pragma once

#include "zt/source.hpp"

namespace zt {

// Gives a part's decoded bytes in order, one call at a time, from any thread. The last piece comes
// only once the digest and value rules have passed, so a corrupt part never arrives whole.
ZT_API void stream_bytes(const Source& source, std::string_view tensor, std::string_view part,
                         const std::function<void(ByteSpan)>& consume);

// The same for an attachment. NotFound if there is none by that name.
ZT_API void stream_attachment(const Source& source, std::string_view name,
                              const std::function<void(ByteSpan)>& consume);

// The same for the values that Tensor::read_rows gives, however long a row is. The tensor is
// checked before the first call.
ZT_API void stream_values(const Source& source, std::string_view tensor,
                          const std::function<void(std::span<const float>)>& consume);

}  // namespace zt
