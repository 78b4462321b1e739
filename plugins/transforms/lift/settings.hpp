// Where a checkpoint says how it is quantized, and reading what it says.
#pragma once

#include "zt/sdk/source.hpp"

namespace zt::lift {

// An object of settings. Null counts as absent, and an error names the key and its value.
class Settings {
 public:
  explicit Settings(sdk::Value object = {}) : object_(std::move(object)) {}

  explicit operator bool() const { return object_.is_map() && object_.size() != 0; }
  sdk::Value operator[](std::string_view key) const { return object_[key]; }
  bool has(std::string_view key) const { return !object_[key].is_null(); }

  // Positive.
  std::uint64_t count(std::string_view key) const;
  bool flag(std::string_view key, bool fallback) const;
  // Rows and columns.
  std::pair<std::uint64_t, std::uint64_t> block(std::string_view key) const;
  // In lower case. Without a fallback it must be there.
  std::string choice(std::string_view key, std::initializer_list<std::string_view> known,
                     std::string_view fallback = {}) const;
  std::uint32_t bits(std::string_view key, std::initializer_list<std::uint32_t> known) const;
  // These, with the entries of `others` in their place.
  Settings with(const sdk::Value& others) const;

  [[noreturn]] void refuse(std::string_view key, std::string_view wanted,
                           zt_error_kind kind = ZT_ERROR_MALFORMED) const;

 private:
  sdk::Value object_;
};

// The subfolders that have a config.json, as a pipeline's do, each before those that hold it. They
// end in '/'. The last is the top, which is empty.
std::vector<std::string> model_folders(const sdk::Source& source);

// With a quant_method, also where the library writes none. Empty if the model states none.
Settings find_settings(const sdk::Job& job, const sdk::Source& source, std::string_view folder);

// Removes them from every place where they may be.
void drop_settings(const sdk::Job& job, const sdk::Source& source, std::string_view folder,
                   const sdk::Edit& edit);

}  // namespace zt::lift
