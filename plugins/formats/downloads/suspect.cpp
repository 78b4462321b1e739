#include "downloads/suspect.hpp"

#include <absl/strings/ascii.h>
#include <fnmatch.h>

#include <algorithm>

#include "common/tar.hpp"
#include "common/zip.hpp"

namespace zt::downloads {
namespace {

constexpr std::uint64_t head_length = 512;

std::string read_text(const sdk::File& file, std::uint64_t offset, std::uint64_t count) {
  return common::StoredBytes{file, 0, file.length()}.text(offset, count);
}

template <class Members>
std::vector<std::string> names_of(const Members& members) {
  std::vector<std::string> names;
  std::ranges::transform(members, std::back_inserter(names), &Members::value_type::name);
  return names;
}

}  // namespace

Suspect::Suspect(const sdk::Job& job, sdk::Input input)
    : job_(job),
      input_(std::move(input)),
      head_(read_text(input_.file, 0, head_length)),
      text_(absl::AsciiStrToLower(head_)) {
  text_.erase(0, text_.find_first_not_of(" \t\r\n\xef\xbb\xbf"));
}

bool Suspect::is_named(std::string_view globs) const {
  const std::string_view url = input_.file.url();
  const std::string path =
      "/" + absl::AsciiStrToLower(std::string(url.starts_with("file:") ? url : input_.file.path()));
  while (!globs.empty()) {
    const std::string glob(globs.substr(0, globs.find(' ')));
    globs.remove_prefix(std::min(glob.size() + 1, globs.size()));
    std::size_t start = path.size();
    for (auto steps = std::ranges::count(glob, '/'); steps >= 0 && start != 0; --steps) {
      start = path.rfind('/', start - 1);
    }
    if (fnmatch(glob.c_str(), path.substr(start + 1).c_str(), FNM_PATHNAME) == 0) {
      return true;
    }
  }
  return false;
}

bool Suspect::starts_with_text(std::string_view text) const { return text_.starts_with(text); }

bool Suspect::ends_with(std::string_view bytes) const {
  const std::uint64_t length = file().length();
  return length >= bytes.size() && read_text(file(), length - bytes.size(), bytes.size()) == bytes;
}

bool Suspect::lies_beside(std::string_view name) const {
  return name.ends_with('/') ? !input_.folder.list(name).empty()
                             : static_cast<bool>(input_.folder.find(name));
}

std::string Suspect::stem() const { return input_.name.substr(0, input_.name.rfind('.')); }

std::vector<std::string> Suspect::member_names() const {
  return head_.starts_with(common::zip_magic) ? names_of(common::zip_members(job_, file()))
                                              : names_of(common::tar_members(job_, file()));
}

std::string Suspect::zip_member(std::string_view ending) const {
  if (head_.starts_with(common::zip_magic)) {
    for (const auto& [name, bytes] : common::zip_members(job_, file())) {
      if (name.ends_with(ending)) {
        return bytes.text(0, head_length);
      }
    }
  }
  return {};
}

}  // namespace zt::downloads
