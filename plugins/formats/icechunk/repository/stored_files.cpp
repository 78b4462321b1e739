#include "icechunk/repository/stored_files.hpp"

namespace zt::icechunk {

// In the reverse of the order in which a commit puts them.
StoredFiles::StoredFiles(const Objects& objects)
    : objects_(objects),
      listed_at_(std::chrono::system_clock::to_time_t(std::chrono::system_clock::now())) {
  for (const std::string_view folder : {"snapshots", "transactions", "manifests", "chunks"}) {
    if (const auto files = objects.folder().list_details(folder)) {
      for (const sdk::FileDetails& file : *files) {
        add(folder, file, true);
      }
    } else {
      for (std::string& name : objects.folder().list(folder)) {
        add(folder, {std::move(name)}, false);
      }
    }
  }
}

void StoredFiles::add(std::string_view folder, const sdk::FileDetails& file, bool is_known) {
  if (const auto id = ChunkId::parse(file.name); id && id->text() == file.name) {
    files_[sdk::concat(folder, "/", file.name)] = {is_known, file.length, file.modified};
  }
}

std::vector<std::string> StoredFiles::names() const {
  std::vector<std::string> names;
  names.reserve(files_.size());
  for (const auto& [name, entry] : files_) {
    names.push_back(name);
  }
  return names;
}

std::vector<sdk::FileDetails> StoredFiles::details(std::span<const std::string> names) const {
  std::vector<sdk::FileDetails> found(names.size());
  objects_.job().parallel_for(names.size(), [&](std::size_t i) {
    const auto listed = files_.find(names[i]);
    if (listed == files_.end()) {
      return;
    }
    if (const Entry& entry = listed->second; entry.is_known) {
      found[i] = {names[i], entry.length, entry.modified};
    } else if (const sdk::File file = objects_.folder().find(names[i])) {
      found[i] = {names[i], file.length(), file.info().modified};
    }
  });
  std::erase_if(found, [](const sdk::FileDetails& file) { return file.name.empty(); });
  return found;
}

bool StoredFiles::is_older_than(const sdk::FileDetails& file, std::chrono::seconds age) const {
  return file.modified != 0 && file.modified < listed_at_ - age.count();
}

bool StoredFiles::correct_clock() {
  constexpr std::chrono::seconds tolerance = std::chrono::minutes(10);
  const std::int64_t stores = objects_.folder().open(repo_info_file).info().modified;
  const bool is_ahead = stores != 0 && stores < listed_at_ - tolerance.count();
  listed_at_ = is_ahead ? stores : listed_at_;
  return is_ahead;
}

}  // namespace zt::icechunk
