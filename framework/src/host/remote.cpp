#include "host/remote.hpp"

#include "base/fail.hpp"
#include "host/registry.hpp"
#include "store/url.hpp"

namespace zt {

RemotePlace open_remote(const Context& context, std::string_view url, Options& /*options*/) {
  fail(ErrorKind::Unsupported, "no plugin serves {}:// URLs; {}", scheme_of(url).value_or(""),
       search_note(context.plugins));
}

}  // namespace zt
