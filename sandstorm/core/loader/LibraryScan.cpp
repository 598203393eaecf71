#include <elf.h>
#include <link.h>
#include <sandstorm/api/Plugin.h>
#include <sandstorm/core/loader/LibraryScan.h>

#include <boost/dll/library_info.hpp>
#include <cstring>
#include <fstream>

namespace seda::sandstorm::core {
namespace {

constexpr std::string_view kPrefix = SANDSTORM_CLASS_PREFIX;

template <class T>
bool readAt(std::ifstream& in, std::uint64_t offset, T& value) {
  return static_cast<bool>(
      in.seekg(static_cast<std::streamoff>(offset)).read(reinterpret_cast<char*>(&value), sizeof value));
}

/// Boost.DLL believes the sizes that a file states, and dlopen dies of SIGBUS on one that is cut short. So
/// a file must hold everything that its tables point to before either sees it.
std::string findDefect(const std::filesystem::path& path) {
  std::error_code error;
  const std::uint64_t size = file_size(path, error);
  if (error) return "cannot be read: " + error.message();
  if (size == 0) return "is empty";
  std::ifstream in(path, std::ios::binary);
  if (!in) return "cannot be read: " + std::generic_category().message(errno);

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
  for (unsigned i = 0; i < header.e_shnum; ++i) {
    ElfW(Shdr) section{};
    if (!readAt(in, header.e_shoff + i * sizeof section, section)) return damaged;
    const bool inFile = section.sh_type != SHT_NOBITS || i == header.e_shstrndx;
    if (inFile && !fits(section.sh_offset, section.sh_size)) return damaged;
    const bool holdsSymbols = section.sh_type == SHT_SYMTAB || section.sh_type == SHT_DYNSYM;
    if (holdsSymbols && section.sh_size < sizeof(ElfW(Sym))) return damaged;
  }
  for (unsigned i = 0; i < header.e_phnum; ++i) {
    ElfW(Phdr) segment{};
    if (!readAt(in, header.e_phoff + i * sizeof segment, segment) ||
        !fits(segment.p_offset, segment.p_filesz)) {
      return damaged;
    }
  }
  return "";
}

}  // namespace

std::string LibraryScan::Class::symbol() const { return std::string(kPrefix) + abi + "." + name; }

LibraryScan::LibraryScan(std::filesystem::path library) : path(std::move(library)), defect(findDefect(path)) {
  if (!defect.empty()) return;
  try {
    for (const std::string& symbol : boost::dll::library_info(path).symbols(SANDSTORM_CLASS_SECTION)) {
      const auto dot = symbol.find('.', kPrefix.size());
      if (symbol.starts_with(kPrefix) && dot != std::string::npos) {
        classes.push_back({symbol.substr(dot + 1), symbol.substr(kPrefix.size(), dot - kPrefix.size())});
      }
    }
  } catch (const std::exception& error) {
    defect = std::string("is damaged: ") + error.what();
  }
}

}  // namespace seda::sandstorm::core
