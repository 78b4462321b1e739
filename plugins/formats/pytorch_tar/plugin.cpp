// What torch.save wrote in PyTorch 0.1: a tar of `sys_info`, `pickle`, `tensors` and `storages`.
#include "zt/sdk/plugin.hpp"

#include <algorithm>

#include "common/pickle/dtypes.hpp"
#include "common/pickle/flatten.hpp"
#include "common/single_file.hpp"
#include "common/tar.hpp"
#include "zt/sdk/checked.hpp"

namespace zt::pytorch_tar {
namespace {

using common::StoredBytes;
using pickle::Node;
using pickle::take_pickle;

constexpr auto member_names =
    std::to_array<std::string_view>({"sys_info", "pickle", "tensors", "storages"});

struct Storage {
  StoredBytes bytes;
  common::ElementType type;

  // A product that overflows is past the end of any storage.
  std::uint64_t in_bytes(std::uint64_t count) const {
    return sdk::checked_mul(count, type.width()).value_or(UINT64_MAX);
  }
};
using Storages = std::unordered_map<std::uint64_t, Storage>;

const Storage& storage_at(const Storages& storages, const Node& key) {
  const auto found = storages.find(key.as_count("a storage's key"));
  if (found == storages.end()) {
    sdk::fail(ZT_ERROR_MALFORMED, "the file lacks its storage ", key.bits);
  }
  return found->second;
}

common::Extents take_numbers(StoredBytes& rest, std::size_t count) {
  const std::string bytes = rest.text(0, 8 * count);
  if (bytes.size() != 8 * count) {
    pickle::fail_pickle("its list of tensors or of storages ends early");
  }
  rest = rest.after(bytes.size());
  common::Extents numbers;
  for (std::size_t at = 0; at < bytes.size(); at += 8) {
    numbers.push_back(common::little_endian(std::string_view(bytes).substr(at, 8)));
  }
  return numbers;
}

std::uint64_t take_count(const sdk::Job& job, StoredBytes& rest, std::string_view what) {
  const std::uint64_t count = take_pickle(job, rest)->root->as_count(what);
  job.check_limit(ZT_LIMIT_TENSORS, count, what);
  return count;
}

// Each is (key, device, class), a count and the elements. Then come views: (key, root, first,
// count).
Storages read_storages(const sdk::Job& job, StoredBytes rest) {
  Storages storages;
  for (std::uint64_t left = take_count(job, rest, "the count of storages"); left > 0; --left) {
    const auto header = take_pickle(job, rest);
    const pickle::Nodes fields = header->root->as_sequence(3, "a storage");
    const common::ElementType& type = pickle::storage_class(fields[2]->text).type;
    const std::uint64_t count = common::little_endian(rest.text(0, 8));
    storages.insert_or_assign(fields[0]->as_count("a storage's key"),
                              Storage{pickle::take_storage(rest, count, type.width()), type});
  }
  const auto views = take_pickle(job, rest);
  for (const Node* view : views->root->as_sequence(0, "the list of views")) {
    const pickle::Nodes fields = view->as_sequence(4, "a view");
    const Storage root = storage_at(storages, *fields[1]);
    const StoredBytes bytes =
        root.bytes.after(root.in_bytes(fields[2]->as_count("a view's offset")))
            .first(root.in_bytes(fields[3]->as_count("a view's size")));
    storages.insert_or_assign(fields[0]->as_count("a view's key"), Storage{bytes, root.type});
  }
  return storages;
}

// Each is (key, storage, class), then its rank, shape, strides and offset.
void read_tensors(const sdk::Job& job, StoredBytes rest, const Storages& storages,
                  pickle::SavedFile& saved) {
  for (std::uint64_t left = take_count(job, rest, "the count of tensors"); left > 0; --left) {
    const auto header = take_pickle(job, rest);
    const pickle::Nodes fields = header->root->as_sequence(3, "a tensor");
    const Storage& storage = storage_at(storages, *fields[1]);
    // The rank is an int, and what follows it in its eight bytes is anything.
    const auto rank = static_cast<std::uint32_t>(take_numbers(rest, 1)[0]);
    job.check_limit(ZT_LIMIT_RANK, rank, "a tensor's rank");
    common::StoredArray array{storage.bytes, storage.type, take_numbers(rest, rank)};
    for (const std::uint64_t stride : take_numbers(rest, rank)) {
      array.strides.push_back(storage.in_bytes(stride));
    }
    array.bytes = array.bytes.after(storage.in_bytes(take_numbers(rest, 1)[0]));
    // There were no scalars yet, and a tensor without elements had no dimensions.
    if (rank == 0 && array.bytes.length == 0) {
      array.shape = {0};
    }
    saved.tensors.insert_or_assign(std::to_string(fields[0]->as_count("a tensor's key")), array);
  }
}

void open(const sdk::Job& job, const sdk::Input& input, const sdk::Catalog& catalog) {
  const std::vector<common::TarMember> members = common::tar_members(job, common::file_of(input));
  const auto member = [&](std::string_view name) {
    const auto found = std::ranges::find(members, name, &common::TarMember::name);
    if (found == members.end()) {
      sdk::fail(ZT_ERROR_MALFORMED, "this tar archive is not from PyTorch 0.1: it has no '", name,
                "'");
    }
    return found->bytes;
  };
  pickle::SavedFile saved{std::make_unique<pickle::Pickle>(job, member("pickle"))};
  read_tensors(job, member("tensors"), read_storages(job, member("storages")), saved);
  const pickle::Contents contents = pickle::flatten(
      job, saved, {common::stem_of(input.name), false, [&](const sdk::Tensor& tensor) {
                     catalog.add(tensor);
                   }});
  contents.declare_losses(catalog);
  catalog.describe({.attributes = contents.attribute_map(), .views = true});
}

// By the first member's name, which an extended header of one block may come before.
bool probe(const sdk::Job& /*job*/, const sdk::Input& input) {
  constexpr auto header_offsets = std::to_array<std::uint64_t>({0, 1024});
  return input.file && std::ranges::any_of(header_offsets, [&](std::uint64_t offset) {
           const StoredBytes header = StoredBytes{input.file, 0, input.file.length()}.after(offset);
           const std::string name = header.text(0, 16);
           return std::ranges::count(member_names, name.substr(0, name.find('\0'))) != 0 &&
                  header.text(common::tar_magic_offset, common::tar_magic.size()) ==
                      common::tar_magic;
         });
}

void describe(sdk::Plugin& plugin) {
  plugin.add(sdk::Provider{.name = "pytorch_tar",
                           .magics = {{common::tar_magic, common::tar_magic_offset}},
                           .probe = probe,
                           .open = open});
}

}  // namespace
}  // namespace zt::pytorch_tar

ZT_PLUGIN("pytorch_tar", ZT_VERSION, zt::pytorch_tar::describe)
