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

std::string Staging::set_aside() {
  throw Error(ErrorKind::Unsupported, "only a local or shared disk takes files from several processes");
}

OutputFile& Staging::adopt(std::string_view /*name*/, const std::string& path) {
  throw Error(ErrorKind::InvalidInput, "it was not written for this output").in_file(path);
}

}  // namespace zt
