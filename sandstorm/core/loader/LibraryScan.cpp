#include <elf.h>
#include <link.h>
#include <sandstorm/api/Plugin.h>
#include <sandstorm/core/loader/LibraryScan.h>

#include <cstring>
#include <fstream>
#include <functional>
#include <spanstream>

namespace seda::sandstorm::core {
namespace {

constexpr std::string_view kPrefix = SANDSTORM_CLASS_PREFIX;

template <class T>
bool readAt(std::istream& in, std::uint64_t offset, T& value) {
  return static_cast<bool>(
      in.seekg(static_cast<std::streamoff>(offset)).read(reinterpret_cast<char*>(&value), sizeof value));
}

struct Symbol {
  std::string_view name;
  int binding;
  std::size_t offset;
};

using SymbolVisitor = std::function<void(const Symbol&)>;

std::string readSection(std::istream& in, const ElfW(Shdr) & section) {
  std::string bytes(section.sh_size, '\0');
  in.seekg(static_cast<std::streamoff>(section.sh_offset)).read(bytes.data(), std::ssize(bytes));
  return bytes;
}

/// Boost.DLL's reader is not used, because it follows whatever offsets a damaged file has.
void visitDefined(const std::string& symbols, std::size_t offset, const std::string& names,
                  const SymbolVisitor& visit) {
  // Names may overlap, but only a forged table has them add up to much more than it holds.
  std::size_t bytes = 0;
  for (std::size_t at = 0; at + sizeof(ElfW(Sym)) <= symbols.size() && bytes <= 16 * names.size();
       at += sizeof(ElfW(Sym))) {
    ElfW(Sym) symbol{};
    std::memcpy(&symbol, &symbols[at], sizeof symbol);
    if (symbol.st_shndx == SHN_UNDEF || symbol.st_name >= names.size()) continue;
    const std::string_view name = &names[symbol.st_name];
    bytes += name.size();
    visit({name, ELF64_ST_BIND(symbol.st_info), offset + at});
  }
}

/// Visits the symbols that a library defines in one table, or returns its defect. dlopen dies of SIGBUS on a
/// file that is cut short, so a file must hold everything that its tables point to.
std::string readSymbols(std::istream& in, std::uint64_t size, unsigned table, const SymbolVisitor& visit) {
  ElfW(Ehdr) header{};
  const bool whole = readAt(in, 0, header);
  if (std::memcmp(header.e_ident, ELFMAG, SELFMAG) != 0) return "is not a shared library";
  std::string damaged = "is truncated or damaged (" + std::to_string(size) + " bytes)";
  if (!whole) return damaged;
  if (header.e_type != ET_DYN) return "is not a shared library";
  if (header.e_ident[EI_CLASS] != (sizeof(void*) == 8 ? ELFCLASS64 : ELFCLASS32))
    return "is for another word size";
  if (header.e_shstrndx >= header.e_shnum) return damaged;

  const auto fits = [size](std::uint64_t offset, std::uint64_t length) {
    return offset <= size && length <= size - offset;
  };
  std::vector<ElfW(Shdr)> sections(header.e_shnum);
  for (unsigned i = 0; i < header.e_shnum; ++i) {
    ElfW(Shdr) & section = sections[i];
    if (!readAt(in, header.e_shoff + i * sizeof section, section)) return damaged;
    if (section.sh_type != SHT_NOBITS && !fits(section.sh_offset, section.sh_size)) return damaged;
  }
  for (unsigned i = 0; i < header.e_phnum; ++i) {
    ElfW(Phdr) segment{};
    if (!readAt(in, header.e_phoff + i * sizeof segment, segment) ||
        !fits(segment.p_offset, segment.p_filesz)) {
      return damaged;
    }
  }
  const auto symbols = std::ranges::find(sections, table, &ElfW(Shdr)::sh_type);
  if (symbols == sections.end()) return "";
  if (symbols->sh_link >= sections.size() || sections[symbols->sh_link].sh_type != SHT_STRTAB) return damaged;
  visitDefined(readSection(in, *symbols), symbols->sh_offset, readSection(in, sections[symbols->sh_link]),
               visit);
  return "";
}

std::string readSymbols(const std::filesystem::path& path, unsigned table, const SymbolVisitor& visit) {
  std::error_code error;
  const std::uint64_t size = file_size(path, error);
  if (error) return "cannot be read: " + error.message();
  if (size == 0) return "is empty";
  std::ifstream in(path, std::ios::binary);
  if (!in) return "cannot be read: " + std::generic_category().message(errno);
  return readSymbols(in, size, table, visit);
}

SymbolVisitor gatherUnique(std::vector<UniqueSymbol>& found) {
  return [&found](const Symbol& symbol) {
    if (symbol.binding == STB_GNU_UNIQUE) found.push_back({std::string(symbol.name), symbol.offset});
  };
}

}  // namespace

std::string LibraryScan::Class::symbol() const { return std::string(kPrefix) + abi + "." + name; }

LibraryScan::LibraryScan(std::filesystem::path library) : path(std::move(library)) {
  defect = readSymbols(path, SHT_DYNSYM, [this](const Symbol& defined) {
    const std::string_view symbol = defined.name;
    if (!symbol.starts_with(kPrefix)) return;
    if (const auto dot = symbol.find('.', kPrefix.size()); dot != std::string::npos)
      classes.push_back({std::string(symbol.substr(dot + 1)),
                         std::string(symbol.substr(kPrefix.size(), dot - kPrefix.size()))});
  });
}

std::vector<EventType> readEventTypes(const std::filesystem::path& library) {
  std::vector<EventType> types;
  for (const unsigned table : {SHT_DYNSYM, SHT_SYMTAB}) {  // the second has the hidden ones
    readSymbols(library, table, [&](const Symbol& symbol) {
      if (std::optional<EventType> type = EventType::fromSymbol(symbol.name))
        types.push_back(std::move(*type));
    });
  }
  return types;
}

std::vector<UniqueSymbol> readUniqueSymbols(const std::filesystem::path& library) {
  std::vector<UniqueSymbol> found;
  readSymbols(library, SHT_DYNSYM, gatherUnique(found));
  return found;
}

std::vector<UniqueSymbol> findUniqueSymbols(std::string_view contents) {
  std::vector<UniqueSymbol> found;
  std::ispanstream in(contents);
  readSymbols(in, contents.size(), SHT_DYNSYM, gatherUnique(found));
  return found;
}

}  // namespace seda::sandstorm::core
