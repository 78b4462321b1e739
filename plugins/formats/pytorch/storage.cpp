#include "pytorch/storage.hpp"

#include <algorithm>

#include "common/zip.hpp"
#include "pytorch/dtypes.hpp"
#include "zt/sdk/checked.hpp"

namespace zt::pytorch {
namespace {

using common::StoredBytes;

constexpr std::string_view pickle_name = "/data.pkl";
constexpr std::uint64_t plain_version = 1001;
constexpr std::size_t longest_key = 256;
constexpr std::string_view tar_magic = "ustar";
constexpr std::uint64_t tar_magic_offset = 257;

// The plain form also keeps the source code of classes under persistent ids.
bool names_storage(const Node& node) {
  return node.kind == Kind::Persistent && !node.items[0]->items.empty() &&
         node.items[0]->items[0]->text == "storage";
}

bool is_plain(const StoredBytes& all) {
  return std::ranges::any_of(plain_magic_offsets, [&](std::uint64_t offset) {
    return all.text(offset, plain_magic.size()) == plain_magic;
  });
}

// One folder of any name holds data.pkl, byteorder, and data/KEY for each storage.
SavedFile read_zip(const sdk::Job& job, const sdk::File& file) {
  const std::vector<common::ZipMember> members = common::zip_members(job, file);
  const auto main = std::ranges::find_if(members, [](const common::ZipMember& member) {
    return member.name.ends_with(pickle_name) && std::ranges::count(member.name, '/') == 1;
  });
  if (main == members.end()) {
    sdk::fail(ZT_ERROR_MALFORMED, "this zip archive is not from torch.save: it has no data.pkl");
  }
  job.check_limit(ZT_LIMIT_METADATA_BYTES, main->bytes.length, "the pickle");
  main->bytes.verify();
  SavedFile saved{std::make_unique<Pickle>(job, main->bytes), {}};
  const std::string folder = main->name.substr(0, main->name.find('/'));
  const std::string data = folder + "/data/";
  for (const auto& [name, bytes] : members) {
    if (name.starts_with(data)) {
      saved.storages.emplace(name.substr(data.size()), bytes);
    } else if (name == folder + "/byteorder") {
      const std::string order = bytes.text(0, 16);
      saved.big_endian = order == "big";
      if (!saved.big_endian && order != "little") {
        sdk::fail(ZT_ERROR_MALFORMED, "its byteorder record is neither 'little' nor 'big'");
      }
    }
  }
  return saved;
}

struct StorageSize {
  std::uint64_t count;
  std::uint64_t width;
};

std::unordered_map<std::string, StorageSize> storage_sizes(const Pickle& pickle) {
  std::unordered_map<std::string, StorageSize> sizes;
  for (const Node& node : pickle.nodes) {
    if (names_storage(node)) {
      const StorageId id(node);
      sizes.emplace(id.key, StorageSize{id.count, storage_type(id.class_name).width()});
    }
  }
  return sizes;
}

// Five pickles: the magic, a version, facts about the machine, the object and its storages' keys.
// Then each storage, after a count of its elements. All is little-endian, whoever wrote it.
SavedFile read_plain(const sdk::Job& job, StoredBytes rest) {
  const auto next = [&] {
    auto pickle = std::make_unique<Pickle>(job, rest);
    rest = rest.after(pickle->length);
    return pickle;
  };
  next();
  if (const std::uint64_t version = next()->root->as_count("the version");
      version != plain_version) {
    sdk::fail(ZT_ERROR_UNSUPPORTED, "it has version ", version, " of torch.save's plain form");
  }
  next();
  SavedFile saved{next(), {}};
  const auto sizes = storage_sizes(*saved.pickle);
  const auto list = next();
  const auto keys = list->root->as_sequence(0, "the list of storages");
  for (const Node* const& key : keys) {
    const auto size = sizes.find(std::string(key->text.substr(0, longest_key)));
    if (size == sizes.end()) {
      fail_pickle("it lists a storage that nothing uses");
    }
    const sdk::Checked length = sdk::checked_mul(size->second.count, size->second.width);
    const sdk::Checked end = sdk::checked_add(rest.offset + 8, length);
    if (!end || *end > rest.file.length()) {
      sdk::fail(ZT_ERROR_MALFORMED, "the file has ", rest.file.length(),
                " bytes and needs at least ", end.value_or(UINT64_MAX),
                ": it is cut short or damaged, so download it again");
    }
    // The last count vouches for the sizes before it, which saves a read for each.
    if (&key == &keys.back() && common::little_endian(rest.text(0, 8)) != size->second.count) {
      fail_pickle("its storages are not of the sizes that it gives");
    }
    saved.storages.emplace(size->first, StoredBytes{rest.file, rest.offset + 8, *length});
    rest = rest.after(8 + *length);
  }
  return saved;
}

}  // namespace

bool looks_like_torch_file(const sdk::File& file) {
  const std::string first = common::first_zip_name(file);
  return (first.find('/') != std::string::npos && !first.ends_with(".npy")) ||
         is_plain({file, 0, file.length()});
}

SavedFile read_torch_file(const sdk::Job& job, const sdk::File& file) {
  const StoredBytes all{file, 0, file.length()};
  if (is_plain(all)) {
    return read_plain(job, all);
  }
  if (all.text(0, common::zip_magic.size()) != common::zip_magic) {
    if (all.text(tar_magic_offset, tar_magic.size()) == tar_magic) {
      sdk::fail(ZT_ERROR_UNSUPPORTED, "it is a tar archive, as from PyTorch 0.1; ",
                "load it with torch.load and save it again");
    }
    sdk::fail(ZT_ERROR_MALFORMED,
              "it is not from torch.save: it starts as neither a zip archive nor the older form");
  }
  return read_zip(job, file);
}

StorageId::StorageId(const Node& persistent) {
  if (!names_storage(persistent)) {
    fail_pickle("a tensor has no storage");
  }
  // ("storage", class, key, device, count), and in the plain form a view: (key, first, count).
  const auto fields = persistent.items[0]->as_sequence(5, "a storage's id");
  if (fields[2]->kind != Kind::Text || fields[2]->text.size() >= longest_key) {
    fail_pickle("a storage's key is no short text");
  }
  class_name = fields[1]->text;
  key = fields[2]->text;
  count = fields[4]->as_count("a storage's size");
  if (fields.size() > 5 && fields[5]->kind != Kind::None) {
    first = fields[5]->as_sequence(3, "a view")[1]->as_count("a view's offset");
  }
}

}  // namespace zt::pytorch
