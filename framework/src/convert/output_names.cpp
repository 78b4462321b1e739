// The names of an output's files, which cannot be trusted.


#include <climits>
#include <set>

#include "base/fail.hpp"
#include "store/local_folder.hpp"
#include "convert/old_output.hpp"

namespace zt {
namespace {

// Without "./" and repeated slashes.
std::string plain_spelling(std::string_view name) {
  std::string plain;
  for (std::size_t end = 0; (end = name.find('/')) != std::string_view::npos;) {
    if (end != 0 && !name.starts_with("./")) {
      plain += name.substr(0, end + 1);
    }
    name.remove_prefix(end + 1);
  }
  if (name.empty() || name == ".") {
    fail(ErrorKind::InvalidInput, "it is no file's name");
  }
  return plain.append(name);
}

// A hidden folder, such as .git, is another program's, and a link may lead anywhere.
void check_folder(const Folder& output, const std::string& folder) {
  if (split_path(folder).name.starts_with('.')) {
    fail(ErrorKind::InvalidInput, "a checkpoint may not write into the hidden folder '{}'", folder);
  }
  const FileStatus found = output.status(folder);
  if (found.link || (found.kind != FileStatus::Kind::Missing && found.kind != FileStatus::Kind::Folder)) {
fail(ErrorKind::InvalidInput,
         "'{}' is a link or a file, and must be a folder of the output's own; remove it or choose "
         "another path",
         folder);
  }
}

}  // namespace

void check_output_names(const Folder& output, std::span<const std::string> files) {
  std::set<std::string> names;
  std::set<std::string> folders;
  for (const std::string& file : files) {
    check_name(file);
    in_file(output.path_of(file), [&] {
      if (file.size() >= PATH_MAX) {
        fail(ErrorKind::InvalidInput, "its name is too long");
      }
      const std::string name = plain_spelling(file);
      bool clash = !names.insert(name).second || folders.contains(name);
      for (std::size_t end = 0; (end = name.find('/', end + 1)) != std::string::npos;) {
        if (const auto [folder, is_new] = folders.insert(name.substr(0, end)); is_new) {
          check_folder(output, *folder);
          clash = clash || names.contains(*folder);
        }
      }
      if (clash) {
        fail(ErrorKind::InvalidInput, "another of the output's files or folders has its name");
      }
    });
  }
}

}  // namespace zt
