#include "kit/tool/report.hpp"

#include <cstdio>

namespace zt::kit {

void report(Tag tag, std::string_view text) {
  // printable() leaves no line break.
  ::dprintf(report_descriptor, "%c%s\n", static_cast<char>(tag), printable(text).c_str());
}

void allow_refusal(const std::function<void()>& body) {
  try {
    body();
  } catch (const Error& error) {
    if (error.kind() == ErrorKind::Plugin) {
      throw;
    }
  }
}

bool check(std::string_view name, const std::function<void()>& body) {
  return check_with_note(name, [&] {
    body();
    return std::string();
  });
}

bool check_with_note(std::string_view name, const std::function<std::string()>& body) {
  report(Tag::Begin, name);
  try {
    report(Tag::Passed, body());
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
