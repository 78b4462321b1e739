#include "host/module.hpp"

#include <elf.h>
#include <link.h>

#include <cstring>

#include "base/fail.hpp"

namespace zt::host {
namespace {

using Header = ElfW(Ehdr);
using Segment = ElfW(Phdr);
using Section = ElfW(Shdr);
using Note = ElfW(Nhdr);
using Symbol = ElfW(Sym);
using Dynamic = ElfW(Dyn);

constexpr unsigned char our_class = sizeof(void*) == 8 ? ELFCLASS64 : ELFCLASS32;
constexpr std::uint64_t largest_notes = 64U << 10;

void require_within(const Store& library, std::uint64_t offset, std::uint64_t length) {
  require_of_plugin(within(offset, length, library.size()),
                    "the library is cut short at {} bytes; copy or install it again",
                    library.size());
}

template <class Item>
std::vector<Item> read_table(const Store& library, std::uint64_t offset, std::uint64_t length) {
  require_within(library, offset, length);
  std::vector<Item> items(length / sizeof(Item));
  library.read(offset, std::as_writable_bytes(std::span(items)));
  return items;
}

Header read_header(const Store& library) {
  Header header{};
  if (library.size() >= sizeof header) {
    library.read(0, std::as_writable_bytes(std::span(&header, 1)));
  }
  require_of_plugin(std::memcmp(header.e_ident, ELFMAG, SELFMAG) == 0,
                    "it is not a shared library: it has no ELF header");
  require_of_plugin(header.e_ident[EI_CLASS] == our_class && header.e_type == ET_DYN,
                    "it is not a shared library for this kind of machine");
  return header;
}

// Each note is a header, a name and a body; the last two start on multiples of `alignment`.
std::string find_build_id(std::string_view notes, std::size_t alignment) {
  constexpr std::string_view owner(ELF_NOTE_GNU, sizeof ELF_NOTE_GNU);
  const auto aligned = [&](std::size_t at) { return (at + alignment - 1) / alignment * alignment; };
  while (notes.size() >= sizeof(Note)) {
    Note note{};
    std::memcpy(&note, notes.data(), sizeof note);
    const std::size_t body = aligned(sizeof note + note.n_namesz);
    if (body + note.n_descsz > notes.size()) {
      break;
    }
    if (note.n_type == NT_GNU_BUILD_ID && notes.substr(sizeof note, note.n_namesz) == owner) {
      return std::string(notes.substr(body, note.n_descsz));
    }
    notes.remove_prefix(std::min(notes.size(), aligned(body + note.n_descsz)));
  }
  return {};
}

// The names of those entries of a kind of section for which `name_of` gives a string's offset.
template <class Entry, class NameOf>
std::vector<std::string> names_in(const Store& library, std::uint32_t type, NameOf name_of) {
  const Header header = read_header(library);
  const auto sections =
      read_table<Section>(library, header.e_shoff, header.e_shnum * sizeof(Section));
  std::vector<std::string> names;
  for (const Section& section : sections) {
    if (section.sh_type != type || section.sh_link >= sections.size()) {
      continue;
    }
    const Section& table = sections[section.sh_link];
    auto strings = read_table<char>(library, table.sh_offset, table.sh_size);
    strings.push_back('\0');
    for (const Entry& entry : read_table<Entry>(library, section.sh_offset, section.sh_size)) {
      if (const std::uint64_t name = name_of(entry); name != 0 && name < strings.size()) {
        names.emplace_back(&strings[name]);
      }
    }
  }
  return names;
}

}  // namespace

std::string build_id(const Store& library) {
  const Header header = read_header(library);
  std::string id;
  for (const Segment& segment :
       read_table<Segment>(library, header.e_phoff, header.e_phnum * sizeof(Segment))) {
    if (segment.p_type == PT_LOAD && segment.p_filesz != 0) {
      require_within(library, segment.p_offset, segment.p_filesz);
    } else if (segment.p_type == PT_NOTE && id.empty() && segment.p_filesz <= largest_notes) {
      const auto notes = read_table<char>(library, segment.p_offset, segment.p_filesz);
      id = find_build_id({notes.data(), notes.size()}, segment.p_align == 8 ? 8 : 4);
    }
  }
  return id;
}

std::vector<std::string> exported_symbols(const Store& library) {
  return names_in<Symbol>(library, SHT_DYNSYM, [](const Symbol& symbol) {
    // An absolute symbol is the name of a version.
    const bool defined = symbol.st_shndx != SHN_UNDEF && symbol.st_shndx != SHN_ABS;
    return defined && ELF64_ST_BIND(symbol.st_info) != STB_LOCAL ? symbol.st_name : 0;
  });
}

bool may_export(const Store& library, std::string_view symbol) {
  return read_header(library).e_shnum == 0 ||
         std::ranges::count(exported_symbols(library), symbol) != 0;
}

std::vector<std::string> needed_libraries(const Store& library) {
  return names_in<Dynamic>(library, SHT_DYNAMIC, [](const Dynamic& entry) {
    return entry.d_tag == DT_NEEDED ? entry.d_un.d_val : 0;
  });
}

}  // namespace zt::host
