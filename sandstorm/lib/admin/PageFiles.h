#pragma once

#include <optional>
#include <string_view>

namespace seda::sandstorm::lib::admin {

struct PageFile {
  std::string_view type;
  std::string_view content;
};

/// The live page's files, which are built into the library so that it needs no network and no installation.
std::optional<PageFile> findPageFile(std::string_view path);

}  // namespace seda::sandstorm::lib::admin
