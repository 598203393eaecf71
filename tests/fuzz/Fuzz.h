// What the libFuzzer targets share. Each defines fuzz(), which may throw only if it has found a fault.
#pragma once

#include <cstdint>
#include <stdexcept>
#include <string>
#include <string_view>

void fuzz(std::string_view input);

inline void require(bool holds, const char* what) {
  if (!holds) throw std::logic_error(what);
}

/// Takes the input up to its next '|'.
inline std::string takePart(std::string_view& input) {
  std::string part(input.substr(0, input.find('|')));
  input.remove_prefix(std::min(part.size() + 1, input.size()));
  return part;
}
