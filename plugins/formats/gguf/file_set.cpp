#include "gguf/file_set.hpp"

#include <algorithm>
#include <map>

#include "common/shards.hpp"
#include "gguf/data_section.hpp"
#include "zt/sdk/file.hpp"
#include "zt/sdk/hints.hpp"

namespace zt::gguf {
namespace {

using common::ShardName;

constexpr std::string_view extension = ".gguf";

std::string merged_name(const std::string& name) {
  const std::optional<ShardName> shard = ShardName::parse(name);
  return shard ? shard->head + shard->tail : name;
}

std::string only_model_in(const sdk::Folder& folder) {
  const std::vector<std::string> names = folder.list();
  std::map<std::string, std::string> models;  // a file of each
  for (const std::string& name : names) {
    if (common::has_suffix(name, extension) && !name.starts_with('.')) {
      const std::optional<ShardName> shard = ShardName::parse(name);
      models.try_emplace(shard ? shard->file_name(1) : name, name);
    }
  }
  if (models.size() == 1) {
    return models.begin()->second;
  }
  if (models.empty()) {
    sdk::fail(ZT_ERROR_NOT_FOUND, "the folder holds no .gguf file");
  }
  std::vector<std::string> choices;
  choices.reserve(models.size());
  for (const auto& model : models) {
    choices.push_back(model.second);
  }
  sdk::fail(ZT_ERROR_INVALID_INPUT, "the folder holds several models, ",
            sdk::quoted_list(choices, 20), "; name one of them");
}

// 1 for a whole file, which may have the keys that a merge left behind.
std::uint64_t split_count(const Header& header) {
  return std::max<std::uint64_t>(sdk::number_or(header.keys[split_count_key], 1), 1);
}

void check_position(const Header& header, std::uint64_t number, std::uint64_t count) {
  sdk::in_file(header.file, [&] {
    if (split_count(header) == 1) {
      sdk::fail(ZT_ERROR_MALFORMED, "it is named as part ", number, " of ", count,
                ", but is a whole model");
    }
    const std::uint64_t stated = header.keys[split_number_key].as_unsigned(split_number_key) + 1;
    if (stated != number || split_count(header) != count) {
      sdk::fail(ZT_ERROR_MALFORMED, "it is named as part ", number, " of ", count,
                ", but its keys say part ", stated, " of ", split_count(header),
                "; give the parts their original names");
    }
  });
}

std::vector<sdk::File> open_parts(const sdk::Folder& folder, const ShardName& set) {
  std::vector<sdk::File> files;
  std::vector<std::string> missing;
  for (std::uint64_t number = 1; number <= set.count; ++number) {
    files.push_back(folder.find(set.file_name(number)));
    if (!files.back()) {
      missing.push_back(set.file_name(number));
    }
  }
  if (!missing.empty()) {
    sdk::fail(ZT_ERROR_NOT_FOUND, "this is a split of ", set.count, " parts, and lacks ",
              sdk::quoted_list(missing), "; put all parts into one folder");
  }
  return files;
}

void check_tensor_total(const std::vector<Header>& parts) {
  std::uint64_t total = 0;
  for (const Header& part : parts) {
    total += part.table.size();
  }
  for (const Header& part : parts) {
    const sdk::Value stated = part.keys[split_tensors_key];
    if (stated.is_integer() && stated.view().bits != total) {
      sdk::fail(ZT_ERROR_MALFORMED, part.file.path(), " belongs to a split of ", stated.to_json(),
                " tensors, but the parts hold ", total, "; they are not from one split");
    }
  }
}

std::vector<Header> read_split(const sdk::Job& job, const sdk::Folder& folder,
                               const std::string& name, const Header& named) {
  const std::optional<ShardName> set = ShardName::parse(name);
  if (!set || set->number == 0 || set->number > set->count || set->count > UINT16_MAX) {
    sdk::fail(ZT_ERROR_NOT_FOUND, "this is one part of a split of ", split_count(named),
              ", and its name does not lead to the others; give the parts their original names, ",
              "such as NAME-00001-of-00003.gguf");
  }
  check_position(named, set->number, set->count);
  const std::vector<sdk::File> files = open_parts(folder, *set);
  std::vector<Header> parts;
  std::uint64_t tensors = 0;
  for (std::uint64_t number = 1; number <= set->count; ++number) {
    parts.push_back(number == set->number ? named : parse_header(job, files[number - 1]));
    check_position(parts.back(), number, set->count);
    job.check_limit(ZT_LIMIT_TENSORS, tensors += parts.back().table.size(), "the split");
  }
  check_tensor_total(parts);
  return parts;
}

}  // namespace

FileSet open_file_set(const sdk::Job& job, const sdk::Input& input) {
  const std::string name = input.file ? input.name : only_model_in(input.folder);
  Header named = parse_header(job, input.file ? input.file : input.folder.open(name));
  if (split_count(named) > 1) {
    try {
      return {merged_name(name), read_split(job, input.folder, name, named)};
    } catch (const sdk::Error& error) {
      if (error.kind == ZT_ERROR_NOT_FOUND) {
        TensorTypes types(job);
        locate_tensors(job, named, types);  // the other parts may have been joined to this one
      }
      throw;
    }
  }
  FileSet set{name, {}};
  set.parts.push_back(std::move(named));
  return set;
}

}  // namespace zt::gguf
