// Boost's, since it has Python's look-arounds, and gives up on a pattern that would run for ever.
#include "lift/pattern.hpp"

#include <boost/regex.hpp>

#include "zt/sdk/host.hpp"

namespace zt::lift {
namespace {

template <class Body>
auto with_regex(const std::string& text, const Body& body) try {
  return body();
} catch (const std::runtime_error& error) {
  sdk::fail(ZT_ERROR_MALFORMED, "the quantization settings have the regex '", text,
            "', which cannot be used: ", error.what());
}

}  // namespace

Pattern compile_pattern(const std::string& text) {
  const boost::regex regex = with_regex(text, [&] { return boost::regex(text); });
  return [=](const std::string& name) {
    return with_regex(text,
                      [&] { return boost::regex_search(name, regex, boost::match_continuous); });
  };
}

}  // namespace zt::lift
