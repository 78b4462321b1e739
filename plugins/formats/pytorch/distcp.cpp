// torch.distributed.checkpoint: files __RANK_N.distcp, and a hidden `.metadata` that says which of
// their ranges has each chunk of each tensor.
#include <algorithm>
#include <atomic>

#include "common/slices.hpp"
#include "common/zip.hpp"
#include "pytorch/distcp_metadata.hpp"

namespace zt::pytorch {
namespace {

constexpr std::string_view metadata_name = ".metadata";
constexpr std::string_view extension = ".distcp";

using Files = std::map<std::string, sdk::File>;

// Ranks that did not coordinate have written one each.
std::vector<sdk::File> metadata_files(const sdk::Folder& folder) {
  if (const sdk::File file = folder.find(metadata_name)) {
    return {file};
  }
  std::vector<sdk::File> files;
  for (const std::string& name : names_in_folder(folder)) {
    if (is_distcp_metadata(name)) {
      files.push_back(folder.open(name));
    }
  }
  if (files.empty()) {
    sdk::fail(ZT_ERROR_NOT_FOUND, "the distributed checkpoint lacks its hidden file '",
              metadata_name,
              "', which a copy with * leaves behind and a save writes last; copy it too");
  }
  return files;
}

std::vector<Item> read_items(const sdk::Job& job, const std::vector<sdk::File>& files) {
  std::vector<Item> items;
  std::unordered_map<std::string, std::size_t> places;
  for (const sdk::File& file : files) {
    for (Item& item : read_distcp_metadata(job, file)) {
      const auto [place, is_new] = places.try_emplace(item.name, items.size());
      if (is_new) {
        items.push_back(std::move(item));
      } else if (Item& known = items[place->second]; known.shape == item.shape) {
        std::ranges::move(item.chunks, std::back_inserter(known.chunks));
      } else {
        sdk::fail_tensor(item.name, ZT_ERROR_MALFORMED, "two ranks give it different shapes");
      }
    }
  }
  return items;
}

// No two chunks share bytes, which bounds the work of reading their headers.
void check_lengths(const Files& files, const std::vector<Item>& items) {
  std::map<std::string_view, sdk::Checked> used;
  for (const Item& item : items) {
    for (const Chunk& chunk : item.chunks) {
      const sdk::File& file = files.at(chunk.file);
      sdk::Checked& total = used.try_emplace(chunk.file, 0).first->second;
      total = sdk::checked_add(total, chunk.length);
      const std::uint64_t needed =
          std::max(total.value_or(UINT64_MAX),
                   sdk::checked_add(chunk.offset, chunk.length).value_or(UINT64_MAX));
      if (needed > file.length()) {
        sdk::in_file(file, [&] {
          sdk::fail(ZT_ERROR_MALFORMED, "the file has ", file.length(),
                    " bytes and needs at least ", needed,
                    ": it is cut short, or is not from the same save as '", metadata_name, "'");
        });
      }
    }
  }
}

Files open_files(const sdk::Folder& folder, const std::vector<Item>& items) {
  Files files;
  std::vector<std::string> missing;
  for (const Item& item : items) {
    for (const Chunk& chunk : item.chunks) {
      if (!files.contains(chunk.file) &&
          !files.emplace(chunk.file, folder.find(chunk.file)).first->second) {
        missing.push_back(chunk.file);
      }
    }
  }
  if (!missing.empty()) {
    std::ranges::sort(missing);
    sdk::fail(ZT_ERROR_NOT_FOUND, "the distributed checkpoint lacks ",
              sdk::quoted_list(missing, 100), "; each rank's files must be in this one folder");
  }
  check_lengths(files, items);
  // A rank that had nothing to write has a file all the same.
  for (const std::string& name : names_in_folder(folder)) {
    if (name.starts_with("__") && name.ends_with(extension) && !files.contains(name)) {
      files.emplace(name, folder.open(name));
    }
  }
  return files;
}

// What one item's chunks hold.
struct Found {
  pickle::Contents contents;
  std::vector<sdk::Tensor> tensors;
};

// Of all items so far. A few bytes of each may unfold to much, and several are read at once.
struct Totals {
  std::atomic<std::uint64_t> tensors = 0;
  std::atomic<std::uint64_t> bytes = 0;
};

Found read_chunk(const sdk::Job& job, const Files& files, const Item& item, const Chunk& chunk,
                 Totals& totals) {
  const sdk::File& file = files.at(chunk.file);
  return sdk::in_file(file, [&] {
    Found found;
    const auto keep = [&](sdk::Tensor tensor) {
      if (!item.shape || !found.tensors.empty()) {
        job.check_limit(ZT_LIMIT_TENSORS, ++totals.tensors, "the checkpoint");
      }
      found.tensors.push_back(std::move(tensor));
    };
    found.contents =
        pickle::flatten(job, pickle::read_saved_file(job, {file, chunk.offset, chunk.length}),
                        {item.name, true, keep});
    job.check_limit(ZT_LIMIT_METADATA_BYTES, totals.bytes += found.contents.unfolded_bytes,
                    "the saved objects, once unfolded");
    return found;
  });
}

// Megatron stacks its layers along axes that the stored chunks lack.
bool has_shape(const sdk::Tensor& tensor, common::Extents shape) {
  common::Extents stored = tensor.shape;
  std::erase(stored, 1);
  std::erase(shape, 1);
  return stored == shape;
}

Found read_item(const sdk::Job& job, const Files& files, const Item& item, Totals& totals) {
  Found found;
  std::vector<common::Slice> slices;
  for (const Chunk& chunk : item.chunks) {
    found = read_chunk(job, files, item, chunk, totals);
    if (!item.shape || !found.contents.lost_tensors.empty()) {
      return found;
    }
    if (found.tensors.size() != 1 || found.tensors[0].name != item.name ||
        !has_shape(found.tensors[0], chunk.shape)) {
      sdk::fail(ZT_ERROR_MALFORMED, "'", chunk.file, "' does not have the chunk of it that '",
                metadata_name, "' describes, so they are not from the same save");
    }
    found.tensors[0].shape = chunk.shape;
    slices.push_back({chunk.start, std::move(found.tensors[0])});
  }
  std::optional<sdk::Tensor> whole = common::join_slices(item.shape.value(), std::move(slices));
  if (!whole) {
    sdk::fail(ZT_ERROR_MALFORMED, "its chunks leave a gap: some rank did not save its part");
  }
  found.tensors = {*std::move(whole)};
  return found;
}

void open(const sdk::Job& job, const sdk::Input& input, const sdk::Catalog& catalog) {
  sdk::Checkpoint checkpoint{
      .kind = ZT_SOURCE_SHARDED, .files = metadata_files(input.folder), .views = true};
  const std::vector<Item> items = read_items(job, checkpoint.files);
  const Files files = open_files(input.folder, items);
  std::vector<Found> found(items.size());
  Totals totals;
  job.parallel_for(items.size(), [&](std::size_t i) {
    found[i] =
        sdk::in_tensor(items[i].name, [&] { return read_item(job, files, items[i], totals); });
  });
  pickle::Contents all;
  for (const auto& [contents, tensors] : found) {
    all.append(job, contents);
    for (const sdk::Tensor& tensor : tensors) {
      catalog.add(tensor);
    }
  }
  all.declare_losses(catalog);
  for (const auto& named : files) {
    checkpoint.files.push_back(named.second);
  }
  checkpoint.attributes = all.attribute_map();
  catalog.describe(checkpoint);
}

bool probe(const sdk::Job& /*job*/, const sdk::Input& input) {
  if (input.file) {
    return input.name.ends_with(extension) || is_distcp_metadata(input.name);
  }
  const auto is_data = [](const std::string& name) { return name.ends_with(extension); };
  if (std::ranges::any_of(names_in_folder(input.folder), is_data)) {
    return true;
  }
  const sdk::File file = input.folder.find(metadata_name);
  return file && pickle::starts_as_pickle({file, 0, file.length()});
}

}  // namespace

bool is_distcp_metadata(std::string_view name) {
  return name == metadata_name || (name.starts_with("__") && name.ends_with(metadata_name));
}

sdk::Provider distcp_provider() {
  return {.name = "distcp",
          .extensions = {".distcp"},
          .markers = {"*.distcp"},
          .magics = {{common::zip_magic}},
          .options = {common::zip_option()},
          .probe = probe,
          .open = open};
}

}  // namespace zt::pytorch
