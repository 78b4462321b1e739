// A file that signs are looked for in.
#pragma once

#include "zt/sdk/provider.hpp"

namespace zt::downloads {

class Suspect {
 public:
  Suspect(const sdk::Job& job, sdk::Input input);

  const sdk::Job& job() const { return job_; }
  const sdk::File& file() const { return input_.file; }
  // Up to 512 bytes.
  std::string_view head() const { return head_; }

  // `globs` are in lower case, with spaces between them, and match the end of its path.
  bool is_named(std::string_view globs) const;
  // In lower case, after white space and a byte order mark.
  bool starts_with_text(std::string_view text) const;
  bool ends_with(std::string_view bytes) const;
  // Whether its folder has a file of that name, or a subfolder if it ends in '/'.
  bool lies_beside(std::string_view name) const;
  // Up to the last dot.
  std::string stem() const;

  // Of a zip or a tar archive.
  std::vector<std::string> member_names() const;
  // Empty if it is no zip archive, or has no member whose name ends so.
  std::string zip_member(std::string_view ending) const;

 private:
  sdk::Job job_;
  sdk::Input input_;
  std::string head_;
  std::string text_;
};

}  // namespace zt::downloads
