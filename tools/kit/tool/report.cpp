#include "kit/tool/report.hpp"

#include <cstdio>

namespace zt::kit {

void report(Tag tag, std::string_view text) {
  // printable() leaves no line break.
  ::dprintf(report_descriptor, "%c%s\n", static_cast<char>(tag), printable(text).c_str());
}

bool check(std::string_view name, const std::function<void()>& body) {
  report(Tag::Begin, name);
  try {
    body();
    report(Tag::Passed);
    return true;
  } catch (const Skip& skip) {
    report(Tag::Skipped, skip.reason);
  } catch (const Error& error) {
    report(Tag::Failed, error.what());
  } catch (const std::exception& error) {
    report(Tag::Failed, fmt::format("an exception escaped from the plugin: {}", error.what()));
  } catch (...) {
    report(Tag::Failed, "an exception escaped from the plugin");
  }
  return false;
}

}  // namespace zt::kit
