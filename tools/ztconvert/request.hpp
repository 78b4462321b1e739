// From flags to the library's options. A flag whose value cannot be right is a usage error.
#pragma once

#include "arguments.hpp"
#include "console.hpp"
#include "zt/convert.hpp"

namespace zt::cli {

// All that a command works from. It is complete and checked before an input is opened.
struct Request {
  Request(const Arguments& given, Console& output);

  // The input as it is, and after the transforms that were asked for.
  Source open_unedited(const std::string& path) const {
    return Source::open(path, reading, context);
  }
  Source open(const std::string& path) const { return transform(open_unedited(path), transforms); }
  // The same with each weight joined to its scales, so that its numbers are values and not codes.
  Source open_lifted(const std::string& path) const {
    Transforms lifting = transforms;
    lifting.lift = true;
    return transform(open_unedited(path), lifting);
  }
  // Nothing if the flag is absent.
  std::optional<std::uint64_t> number(std::string_view flag) const;

  const Arguments& arguments;
  const std::vector<std::string>& operands;
  Console& console;
  bool json;
  Context context;
  OpenOptions reading;
  std::vector<ProfileChoice> recipes;  // of --each
  Transforms transforms;
  ConvertOptions writing;
};

}  // namespace zt::cli
