#include "store/staging.hpp"

#include "zt/error.hpp"

namespace zt {

void OutputFile::read(std::uint64_t /*offset*/, MutableByteSpan /*out*/) const {
  throw Error(ErrorKind::Unsupported, "it cannot be read while it is written").in_file(path());
}

void OutputFile::truncate(std::uint64_t /*length*/) {
  throw Error(ErrorKind::Unsupported, "what was written to it cannot be taken back")
      .in_file(path());
}

}  // namespace zt
