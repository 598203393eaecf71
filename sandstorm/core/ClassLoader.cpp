#include <sandstorm/core/ClassLoader.h>
#include <sandstorm/core/base/NearestName.h>
#include <sandstorm/core/loader/LibraryScan.h>
#include <sandstorm/core/loader/LinkedClasses.h>
#include <sandstorm/core/loader/PluginLibrary.h>
#include <sandstorm/core/loader/PluginPath.h>

#include <map>
#include <set>

namespace seda::sandstorm::core {
namespace {

namespace fs = std::filesystem;
using api::ClassLoadException;
using ClassInfo = ClassLoader::ClassInfo;

std::string placeOf(const ClassInfo& info) {
  return info.library.empty() ? "the program itself" : info.library;
}

void appendClasses(const LibraryScan& scan, std::vector<ClassInfo>& classes) {
  for (const auto& offered : scan.classes) classes.push_back({offered.name, scan.path.string(), offered.abi});
}

std::vector<std::string> namesOf(const std::vector<ClassInfo>& classes) {
  std::vector<std::string> names;
  names.reserve(classes.size());
  for (const ClassInfo& info : classes) names.push_back(info.name);
  return names;
}

/// The one class of that name among `classes`, if there is any.
std::optional<ClassInfo> pick(const std::string& name, const std::vector<ClassInfo>& classes) {
  std::optional<ClassInfo> found;
  for (const ClassInfo& info : classes) {
    if (info.name != name) continue;
    if (found) {
      throw ClassLoadException("class " + name + " is in both " + placeOf(*found) + " and " + placeOf(info) +
                               "; remove one, or choose with the stage's library key");
    }
    found = info;
  }
  if (found && found->abi != SANDSTORM_ABI) {
    throw ClassLoadException(
        "class " + name + " in " + placeOf(*found) + " was built for plugin ABI " + found->abi +
        ", but this runtime has ABI " SANDSTORM_ABI "; rebuild it with this runtime's headers");
  }
  return found;
}

}  // namespace

struct ClassLoader::State {
  struct Directory {
    std::vector<ClassInfo> classes;
    std::vector<std::string> defects;
  };

  PluginPath path;
  std::vector<LinkedClass> linked = linkedClasses();
  std::map<std::string, Directory> scanned{};
  std::map<std::pair<std::string, std::string>, ClassInfo> found{};
  std::optional<EventTypes> eventTypes{};  ///< With those of each library that has been found.
  std::set<std::string> checked{};

  void checkEventTypes(const std::string& library) {
    if (library.empty() || checked.contains(library)) return;
    if (!eventTypes) eventTypes = EventTypes::ofThisProcess();
    eventTypes->add(library, readEventTypes(library));
    checked.insert(library);
  }

  [[nodiscard]] std::vector<ClassInfo> inProgram() const {
    std::vector<ClassInfo> classes;
    classes.reserve(linked.size());
    for (const LinkedClass& offered : linked) classes.push_back({offered.name, "", offered.abi});
    return classes;
  }

  const Directory& scan(const std::string& directory) {
    auto [entry, isNew] = scanned.try_emplace(directory);
    if (!isNew) return entry->second;
    std::set<fs::path> files;
    std::error_code error;
    for (fs::directory_iterator file(directory, error); !error && file != fs::directory_iterator();
         file.increment(error)) {
      if (file->path().extension() == ".so") files.insert(file->path());
    }
    if (error) entry->second.defects.push_back(directory + " cannot be read: " + error.message());
    std::set<fs::path> seen;
    for (const fs::path& file : files) {
      if (const fs::path target = canonical(file, error); !error && !seen.insert(target).second) continue;
      const LibraryScan library(file);
      appendClasses(library, entry->second.classes);
      if (!library.defect.empty()) entry->second.defects.push_back(file.string() + " " + library.defect);
    }
    return entry->second;
  }

  [[nodiscard]] std::string searchedDirectories() const {
    std::string text = "\n  Directories searched:";
    for (const std::string& directory : path.directories) text += "\n    " + directory;
    return text;
  }

  ClassInfo search(const std::string& name) {
    std::vector<ClassInfo> known = inProgram();
    if (auto info = pick(name, known)) return *info;
    std::string defects;
    for (const std::string& directory : path.directories) {
      const Directory& contents = scan(directory);
      if (auto info = pick(name, contents.classes)) return *info;
      known.insert(known.end(), contents.classes.begin(), contents.classes.end());
      for (const std::string& defect : contents.defects) defects += "\n    " + defect;
    }
    throw ClassLoadException("no plugin has the class " + name + didYouMean(name, namesOf(known)) +
                             searchedDirectories() + (defects.empty() ? "" : "\n  Passed over:" + defects));
  }

  [[nodiscard]] fs::path locate(const fs::path& library) const {
    std::vector<std::string> bases = path.directories;
    if (library.has_parent_path()) bases.insert(bases.begin(), path.configDirectory.string());
    const std::string file = library.filename().string();
    for (const std::string& base : bases) {
      for (const std::string& spelling : {file, file + ".so", "lib" + file + ".so"}) {
        const fs::path candidate = base / library.parent_path() / spelling;
        std::error_code ignored;
        if (is_regular_file(candidate, ignored)) return absolute(candidate);
      }
    }
    throw ClassLoadException("the library " + library.string() + " does not exist" +
                             (library.is_absolute() ? "" : searchedDirectories()));
  }

  [[nodiscard]] ClassInfo searchLibrary(const std::string& name, const std::string& library) const {
    const LibraryScan contents(locate(library));
    const std::string subject = "the library " + contents.path.string() + " ";
    if (!contents.defect.empty()) throw ClassLoadException(subject + contents.defect);
    std::vector<ClassInfo> classes;
    appendClasses(contents, classes);
    if (auto info = pick(name, classes)) return *info;
    throw ClassLoadException(subject + "has no class " + name +
                             (classes.empty() ? ", nor any other; is SANDSTORM_PLUGIN_CLASS missing?"
                                              : didYouMean(name, namesOf(classes))));
  }
};

ClassLoader::ClassLoader(const api::SandstormConfigIF& config)
    : state_(std::make_unique<State>(State{PluginPath(config)})) {}

ClassLoader::~ClassLoader() = default;

const std::vector<std::string>& ClassLoader::directories() const { return state_->path.directories; }

ClassInfo ClassLoader::find(const std::string& className, const std::string& library) {
  if (const auto known = state_->found.find({className, library}); known != state_->found.end())
    return known->second;
  ClassInfo info = library.empty() ? state_->search(className) : state_->searchLibrary(className, library);
  state_->checkEventTypes(info.library);
  return state_->found[{className, library}] = std::move(info);
}

std::vector<ClassInfo> ClassLoader::list() {
  std::vector<ClassInfo> classes = state_->inProgram();
  for (const std::string& directory : directories()) {
    const auto& more = state_->scan(directory).classes;
    const auto first = classes.insert(classes.end(), more.begin(), more.end());
    std::stable_sort(first, classes.end(),
                     [](const auto& left, const auto& right) { return left.name < right.name; });
  }
  return classes;
}

const api::detail::ClassDescriptor& ClassLoader::load(const ClassInfo& info) {
  if (info.library.empty()) {
    return *std::find_if(state_->linked.begin(), state_->linked.end(), [&](const LinkedClass& offered) {
              return offered.name == info.name;
            })->descriptor;
  }

  try {
    return PluginLibrary::ofFile(info.library).find(info.name);
  } catch (const ClassLoadException& error) {
    throw ClassLoadException("cannot load " + info.library + " for class " + info.name + ": " + error.what());
  }
}

void ClassLoader::throwNotDerived(const ClassInfo& info, const std::string& base) {
  throw ClassLoadException("class " + info.name + " in " + placeOf(info) + " does not derive publicly from " +
                           base);
}

}  // namespace seda::sandstorm::core
