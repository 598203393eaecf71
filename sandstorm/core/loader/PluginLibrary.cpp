#include <dlfcn.h>
#include <link.h>
#include <sandstorm/api/Exceptions.h>
#include <sandstorm/core/loader/LibraryScan.h>
#include <sandstorm/core/loader/LinkedClasses.h>
#include <sandstorm/core/loader/PluginLibrary.h>
#include <sandstorm/core/loader/PrivateCopy.h>
#include <sandstorm/core/loader/TypeKinship.h>

#include <boost/algorithm/string/replace.hpp>
#include <boost/core/demangle.hpp>
#include <mutex>
#include <set>

namespace seda::sandstorm::core {
namespace {

using api::ClassLoadException;

/// Never destroyed, since a library may be opened at any time.
struct OpenLibraries {
  static OpenLibraries& get() {
    static auto* const instance = new OpenLibraries;
    return *instance;
  }

  std::recursive_mutex mutex;
  std::map<std::string, PluginLibrary> byCopy;
  std::map<std::string, const PluginLibrary*> byFile;
  std::map<std::string, PrivateEventTypes> typesByPlugin;
};

/// dlerror's part of Boost.DLL's message, with the missing symbol's name made readable.
std::string explainLoadFailure(std::string message) {
  constexpr std::string_view kCause = "(dlerror system message: ";
  constexpr std::string_view kUndefined = "undefined symbol: ";
  if (const auto start = message.find(kCause); start != std::string::npos) {
    message = message.substr(start + kCause.size(), message.rfind(')') - start - kCause.size());
  }
  if (const auto start = message.find(kUndefined); start != std::string::npos) {
    const std::string symbol = message.substr(start + kUndefined.size());
    if (const std::string readable = boost::core::demangle(symbol.c_str()); readable != symbol) {
      message += " (" + readable + ")";
    }
  }
  return message;
}

std::string readLibrary(const std::filesystem::path& file) {
  std::error_code error;
  const auto before = last_write_time(file, error);
  std::string contents = bytesOf(file);
  if (contents.empty()) throw ClassLoadException(file.string() + " is empty, or cannot be read");
  if (last_write_time(file, error) != before)
    throw ClassLoadException(file.string() + " is still being written");
  return contents;
}

/// Another library may be linked to it, and the two must see the same variables.
bool isLinkedAlready(const std::string& file) {
  void* const handle = dlopen(file.c_str(), RTLD_LAZY | RTLD_NOLOAD);
  if (handle != nullptr) dlclose(handle);
  return handle != nullptr;
}

std::vector<std::string> loadedFiles() {
  std::vector<std::string> files;
  dl_iterate_phdr(
      [](dl_phdr_info* loaded, std::size_t, void* list) {
        static_cast<std::vector<std::string>*>(list)->emplace_back(loaded->dlpi_name);
        return 0;
      },
      &files);
  return files;
}

/// Or the new build would get the old one's `inline` constants and statics, even if their values or types
/// have changed. Those that another library has too stay shared with that.
void separateVariables(std::string& contents, const std::string& plugin) {
  const auto& open = OpenLibraries::get().byCopy;
  std::set<std::string> shared;
  for (const std::string& file : loadedFiles()) {
    if (const auto known = open.find(file); known != open.end() && known->second.build().plugin == plugin)
      continue;
    for (UniqueSymbol& symbol : readUniqueSymbols(file)) shared.insert(std::move(symbol.name));
  }
  for (const UniqueSymbol& symbol : findUniqueSymbols(contents)) {
    char& info = contents[symbol.offset + offsetof(ElfW(Sym), st_info)];
    if (!shared.contains(symbol.name)) info = static_cast<char>(ELF64_ST_INFO(STB_WEAK, info));
  }
}

}  // namespace

PluginLibrary& PluginLibrary::load(const Build& build) {
  auto& open = OpenLibraries::get().byCopy;
  if (const auto known = open.find(build.copy); known != open.end()) return known->second;
  PluginLibrary loaded;
  loaded.build_ = build;
  loaded.hold_ = PrivateCopy::holdOf(build);
  if (const LibraryScan scan(build.copy); !scan.defect.empty())
    throw ClassLoadException(build.file + " " + scan.defect);
  PluginLoadScope scope;
  try {
    // With rtld_now a missing symbol fails here, not in the middle of some later event.
    loaded.library_.load(std::filesystem::path(build.copy), boost::dll::load_mode::rtld_now);
  } catch (const std::exception& error) {
    throw ClassLoadException(
        boost::replace_all_copy(explainLoadFailure(error.what()), build.copy, build.file));
  }
  loaded.eventTypes_ = std::move(scope.eventTypes);
  for (const std::type_info* type : findPrivateEventTypes(loaded.library_.native())) {
    if (!std::ranges::contains(loaded.eventTypes_, type, &EventType::info))
      loaded.eventTypes_.push_back({boost::core::demangle(type->name()), {}, type});
  }
  return open[build.copy] = std::move(loaded);
}

const PluginLibrary& PluginLibrary::ofFile(const std::string& file) {
  OpenLibraries& libraries = OpenLibraries::get();
  const std::lock_guard lock(libraries.mutex);
  if (const auto known = libraries.byFile.find(file); known != libraries.byFile.end()) return *known->second;
  const std::string contents = readLibrary(file);
  PrivateCopy copy{file, nullptr};
  std::string whyInPlace = "another library is linked to it";
  try {
    if (!isLinkedAlready(file)) copy = PrivateCopy::make(file, contents);
  } catch (const std::system_error& error) {
    whyInPlace = std::string("no copy can be made, for which TMPDIR can name a place: ") + error.what();
  }
  PluginLibrary& library =
      load({.plugin = file, .file = file, .copy = copy.path, .digest = std::hash<std::string>()(contents)});
  if (copy.path == file) library.whyInPlace_ = whyInPlace;
  library.adopt();
  return library;
}

Build PluginLibrary::copyNextBuild(const std::string& plugin, const std::string& file) try {
  const std::lock_guard lock(OpenLibraries::get().mutex);
  std::string contents = readLibrary(file);
  const std::size_t digest = std::hash<std::string>()(contents);
  separateVariables(contents, plugin);
  return {.plugin = plugin, .file = file, .copy = PrivateCopy::make(file, contents).path, .digest = digest};
} catch (const std::system_error& error) {
  throw ClassLoadException("cannot make a copy of " + file +
                           ", for which TMPDIR can name a place: " + error.what());
}

const PluginLibrary& PluginLibrary::open(const Build& build) {
  OpenLibraries& libraries = OpenLibraries::get();
  const std::lock_guard lock(libraries.mutex);
  const std::string name = "the new build of " + build.file;
  EventTypes types = EventTypes::ofThisProcess();
  types.add(name, readEventTypes(build.copy), EventTypes::kAdviceAtSwap);  // before any of its code runs
  const PluginLibrary& library = load(build);
  types.add(name, library.eventTypes_, EventTypes::kAdviceAtSwap);
  libraries.typesByPlugin[build.plugin].identify(name, library.eventTypes_);
  return library;
}

void PluginLibrary::adopt() const {
  OpenLibraries& libraries = OpenLibraries::get();
  const std::lock_guard lock(libraries.mutex);
  EventTypes::addToThisProcess(build_.file, eventTypes_);
  libraries.typesByPlugin[build_.plugin].add(eventTypes_);
  libraries.byFile[build_.file] = this;
}

const api::detail::ClassDescriptor& PluginLibrary::find(const std::string& className) const {
  const std::string symbol = LibraryScan::Class{className, SANDSTORM_ABI}.symbol();
  if (!library_.has(symbol))
    throw ClassLoadException("the build of " + build_.file + " that is loaded has no class " + className);
  return library_.get<api::detail::ClassDescriptor>(symbol);
}

}  // namespace seda::sandstorm::core
