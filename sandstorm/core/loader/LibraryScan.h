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

}  // namespace seda::sandstorm::core
