#include "common/pickle/saved_file.hpp"

#include <algorithm>

#include "common/pickle/dtypes.hpp"
#include "common/zip.hpp"
#include "zt/sdk/checked.hpp"

namespace zt::pickle {
namespace {

using common::StoredBytes;

constexpr std::string_view pickle_name = "/data.pkl";
constexpr std::uint64_t plain_version = 1001;
constexpr std::size_t longest_key = 256;
// The magic as protocols 0 and 1 write it.
constexpr std::string_view decimal_magic = "L119547037146038801333356L\n";

// The plain form also keeps the source code of classes under persistent ids.
bool names_storage(const Node& node) {
  return node.kind == Kind::Persistent && !node.items[0]->items.empty() &&
         node.items[0]->items[0]->text == "storage";
}

bool is_plain(const StoredBytes& all) {
  const std::string start = all.text(0, 32);
  return start.starts_with(decimal_magic) ||
         std::ranges::any_of(plain_magic_offsets, [&](std::uint64_t offset) {
           return start.find(plain_magic) == offset;
         });
}

// The opcode GLOBAL: "cMODULE\nNAME\n".
bool starts_with_global(std::string_view start) {
  const auto is_in_name = [](char c) {
    return c == '_' || c == '.' || (c >= '0' && c <= '9') || ((c | ' ') >= 'a' && (c | ' ') <= 'z');
  };
  auto next = start.begin();
  for (int line = 0; line < 2; ++line, ++next) {
    next = std::find_if_not(next, start.end(), is_in_name);
    if (next == start.end() || *next != '\n') {
      return false;
    }
  }
  return start.front() == 'c' && next != start.end() && (*next == 'p' || *next == 'q');
}

// The opcodes that may follow the protocol: a frame, a container, a class, or a tuple's first item.
bool opens_value(char code) {
  constexpr std::string_view codes = "\x95\x8a}](c)NKMJGXUTCB\x88\x89\x8c\x8f";
  return codes.find(code) != std::string_view::npos;
}

// Protocols 0 and 1. A dict, a list and a tuple may each start with a mark.
bool starts_without_protocol(std::string_view start) {
  constexpr auto anywhere = std::to_array<std::string_view>({"}q", "]q", "}(", "]("});
  constexpr auto after_mark = std::to_array<std::string_view>(
      {"dp", "lp", "S'", "V", "I", "F", "K", "M", "J", "G", "N", "U", "X", "i"});
  const std::size_t marks = std::min(start.find_first_not_of('('), start.size());
  const auto follows = [&](std::string_view opening) {
    return start.substr(marks).starts_with(opening);
  };
  return starts_with_global(start.substr(marks)) || std::ranges::any_of(anywhere, follows) ||
         (marks != 0 && std::ranges::any_of(after_mark, follows));
}

bool is_main_pickle(const common::ZipMember& member) {
  return member.name.ends_with(pickle_name) && std::ranges::count(member.name, '/') == 1;
}

// One folder of any name holds data.pkl, byteorder, and data/KEY for each storage.
SavedFile read_zip(const sdk::Job& job, const StoredBytes& archive) {
  const std::vector<common::ZipMember> members = common::zip_members(job, archive);
  const auto main = std::ranges::find_if(members, is_main_pickle);
  if (main == members.end()) {
    sdk::fail(ZT_ERROR_MALFORMED, "this zip archive is not from torch.save: it has no data.pkl");
  }
  StoredBytes checked = main->bytes;
  checked.verify();
  checked.checksum = nullptr;
  SavedFile saved{std::make_unique<Pickle>(job, checked)};
  const std::string folder = main->name.substr(0, main->name.find('/') + 1);
  const std::string data = folder + "data/";
  for (const auto& [name, bytes] : members) {
    if (name.starts_with(data)) {
      saved.storages.emplace(name.substr(data.size()), bytes);
    } else if (name.starts_with(folder)) {
      saved.members.emplace(name.substr(folder.size()), bytes);
    }
  }
  if (const auto record = saved.members.find("byteorder"); record != saved.members.end()) {
    const std::string order = record->second.text(0, 16);
    saved.big_endian = order == "big";
    if (!saved.big_endian && order != "little") {
      sdk::fail(ZT_ERROR_MALFORMED, "its byteorder record is neither 'little' nor 'big'");
    }
  }
  return saved;
}

SavedFile read_bare_pickle(const sdk::Job& job, StoredBytes rest) {
  SavedFile saved{take_pickle(job, rest)};
  if (std::ranges::any_of(saved.pickle->nodes, names_storage)) {
    sdk::fail(ZT_ERROR_MALFORMED, "it is only the pickle of a torch.save file that was unpacked; ",
              "name that file as it was downloaded");
  }
  saved.spare_bytes = rest.length;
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
      sizes.emplace(id.key, StorageSize{id.count, storage_class(id.class_name).type.width()});
    }
  }
  return sizes;
}

}  // namespace

// The directory is read only if the first member leaves a doubt.
bool is_zip_form(const sdk::Job& job, const sdk::File& file) {
  const std::string first = common::first_zip_name(file);
  return first.find('/') != std::string::npos &&
         (is_main_pickle({first, {}}) ||
          std::ranges::any_of(common::zip_members(job, file), is_main_pickle));
}

bool starts_as_pickle(const StoredBytes& bytes) {
  const std::string start = bytes.text(0, 256);
  // A length of eight bytes before JSON may look like anything.
  if (start.size() < 4 || start.find(std::string_view("\0\0\0\0{", 5)) == 4) {
    return false;
  }
  if (start[0] == '\x80') {
    return start[1] >= 2 && start[1] <= 5 && opens_value(start[2]);
  }
  return start.starts_with(decimal_magic) || starts_without_protocol(start);
}

StoredBytes take_storage(StoredBytes& rest, std::uint64_t count, std::uint64_t width) {
  const sdk::Checked length = sdk::checked_add(sizeof count, sdk::checked_mul(count, width));
  if (!length || *length > rest.length) {
    sdk::fail(ZT_ERROR_MALFORMED, "the file has ", rest.offset + rest.length,
              " bytes and needs at least ",
              sdk::checked_add(rest.offset, length).value_or(UINT64_MAX),
              ": it is cut short or damaged, so download it again");
  }
  return std::exchange(rest, rest.after(*length)).first(*length).after(sizeof count);
}

// Five pickles: the magic, a version, facts about the machine, the object and its storages' keys.
// Then each storage, after a count of its elements. All is little-endian, whoever wrote it.
SavedFile read_plain_form(const sdk::Job& job, StoredBytes rest) {
  take_pickle(job, rest);
  if (const std::uint64_t version = take_pickle(job, rest)->root->as_count("the version");
      version != plain_version) {
    sdk::fail(ZT_ERROR_UNSUPPORTED, "it has version ", version, " of torch.save's plain form");
  }
  take_pickle(job, rest);
  SavedFile saved{take_pickle(job, rest)};
  const auto sizes = storage_sizes(*saved.pickle);
  const auto list = take_pickle(job, rest);
  const Nodes keys = list->root->as_sequence(0, "the list of storages");
  for (const Node* const& key : keys) {
    const auto size = sizes.find(std::string(key->text.substr(0, longest_key)));
    if (size == sizes.end()) {
      fail_pickle("it lists a storage that nothing uses");
    }
    const auto [count, width] = size->second;
    const StoredBytes stated_count = rest.first(sizeof count);
    saved.storages.emplace(size->first, take_storage(rest, count, width));
    // The last count vouches for the sizes before it, which saves a read for each.
    if (&key == &keys.back() && common::little_endian(stated_count.text(0, 8)) != count) {
      fail_pickle("its storages are not of the sizes that it gives");
    }
  }
  saved.spare_bytes = rest.length;
  return saved;
}

SavedFile read_saved_file(const sdk::Job& job, const StoredBytes& bytes) {
  if (bytes.text(0, common::zip_magic.size()) == common::zip_magic) {
    return read_zip(job, bytes);
  }
  if (is_plain(bytes)) {
    return read_plain_form(job, bytes);
  }
  if (!starts_as_pickle(bytes)) {
    sdk::fail(ZT_ERROR_MALFORMED,
              "it is not from torch.save: it starts as neither a zip archive nor a pickle");
  }
  return read_bare_pickle(job, bytes);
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

}  // namespace zt::pickle
