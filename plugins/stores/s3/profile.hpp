// A profile in AWS's two files of settings.
#pragma once

#include <map>
#include <string>
#include <vector>

namespace zt::s3 {

class Profile {
 public:
  // By lower-case key. One in an indented block has the block's key and a '.' in front.
  using Section = std::map<std::string, std::string, std::less<>>;

  // The empty name is "default", which need not exist. Any other must.
  explicit Profile(const std::string& name);

  const std::string& name() const { return name_; }
  const Section& in_credentials_file() const { return credentials_; }
  const Section& in_config_file() const { return config_; }

  // Empty if neither file has the key.
  std::string get(std::string_view key) const;
  std::string endpoint() const;

 private:
  std::string name_;
  Section credentials_;
  Section config_;
  Section services_;
};

// Empty if there is none.
std::string value_in(const Profile::Section& section, std::string_view key);

// Splits at spaces as a POSIX shell does, with its quotes and backslashes, and expands nothing.
// Empty if a quote is not closed.
std::vector<std::string> split_words(std::string_view line);

}  // namespace zt::s3
