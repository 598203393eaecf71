#include "NewProject.h"

#include <boost/algorithm/string.hpp>
#include <cstdio>
#include <iostream>
#include <map>

#include "CommandLine.h"

namespace seda::sandstorm::runner {
namespace {

namespace fs = std::filesystem;

/// The files of the folder `template`, by name.
const std::map<std::string, std::string_view> kTemplates{
#include "Templates.inc"
};

/// What can begin a C++ name, a CMake target and a class in a config: my_stage for "My-Stage".
std::string identifierFor(const fs::path& directory) {
  const std::string given = fs::weakly_canonical(fs::absolute(directory) / "x").parent_path().filename();
  std::string name;
  for (const char c : boost::to_lower_copy(given)) {
    const bool plain = (c >= 'a' && c <= 'z') || (c >= '0' && c <= '9');
    if (plain || !name.ends_with('_')) name += plain ? c : '_';
  }
  boost::trim_if(name, boost::is_any_of("_"));
  if (name.empty()) return "stage";
  return name.front() <= '9' ? "stage_" + name : name;
}

void writeNew(const fs::path& path, const std::string& text) {
  std::FILE* file = std::fopen(path.c_str(), "wx");
  const bool written = file != nullptr && std::fputs(text.c_str(), file) >= 0;
  if (file == nullptr || std::fclose(file) != 0 || !written)
    throw std::system_error(errno, std::generic_category(), "cannot write " + path.string());
}

std::string quotedForShell(const std::string& word) {
  return boost::all(word, boost::is_alnum() || boost::is_any_of("_./-"))
             ? word
             : "'" + boost::replace_all_copy(word, "'", "'\\''") + "'";
}

}  // namespace

void writeNewProject(const fs::path& directory) {
  for (const auto& [file, text] : kTemplates) {
    if (fs::exists(fs::symlink_status(directory / file)))
      throw UsageError((directory / file).string() + " exists already, so nothing has been written");
  }
  if (std::error_code error; !fs::create_directories(directory, error) && error)
    throw std::system_error(error, "cannot make the directory " + directory.string());

  const std::string name = identifierFor(directory);
  for (const auto& [file, text] : kTemplates)
    writeNew(directory / file, boost::replace_all_copy(std::string(text), "@name@", name));
  std::cout << "The stage is in " << (directory / "stage.cpp").string() << ". To build, test and run it:\n\n"
            << "  cd " << quotedForShell(directory) << "\n"
            << "  cmake -S . -B build && cmake --build build && ctest --test-dir build\n"
               "  sandstorm --watch --plugin-path build sandstorm.cfg\n\n"
               "While it runs, edit the stage and run `cmake --build build` in another terminal. The new "
               "build takes over.\n";
}

}  // namespace seda::sandstorm::runner
