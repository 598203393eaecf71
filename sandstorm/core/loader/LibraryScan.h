#pragma once

#include <sandstorm/core/loader/EventTypes.h>

#include <filesystem>
#include <string>
#include <vector>

namespace seda::sandstorm::core {

/// What a library offers, learnt by reading the file. None of its code runs.
struct LibraryScan {
  struct Class {
    std::string name;
    std::string abi;

    [[nodiscard]] std::string symbol() const;
  };

  explicit LibraryScan(std::filesystem::path library);

  std::filesystem::path path;
  std::vector<Class> classes;

  std::string defect;  ///< Why the file is no usable library, such as "is empty"; "" if it is one.
};

/// The event types that a library makes or casts to, as far as its symbols tell. None of its code runs.
std::vector<EventType> readEventTypes(const std::filesystem::path& library);

/// A variable of which the dynamic linker keeps one in the process, whichever libraries define it. g++ makes
/// those of `inline` variables, and of the statics of templates and inline functions.
struct UniqueSymbol {
  std::string name;
  std::size_t offset;  ///< Of its ElfW(Sym) in the file.
};

std::vector<UniqueSymbol> readUniqueSymbols(const std::filesystem::path& library);
std::vector<UniqueSymbol> findUniqueSymbols(std::string_view contents);

}  // namespace seda::sandstorm::core
