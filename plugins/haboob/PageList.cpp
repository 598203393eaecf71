#include "PageList.h"

#include <sandstorm/api/Exceptions.h>
#include <sandstorm/api/Plugin.h>

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <sstream>

namespace haboob {

std::map<std::string, std::string> readPageList(const std::string& file) {
  using seda::sandstorm::api::ConfigException;
  std::error_code error;
  if (const auto size = std::filesystem::file_size(file, error); !error && size > (1 << 20))
    throw ConfigException("the configfile " + file + " is larger than 1 MiB");
  std::ifstream stream(file);
  if (!error && !stream) error.assign(errno, std::generic_category());
  if (error) throw ConfigException("cannot read the configfile " + file + ": " + error.message());
  std::string text(std::istreambuf_iterator<char>(stream), {});
  if (text.contains('\0') || text.starts_with("\xFF\xFE") || text.starts_with("\xFE\xFF"))
    throw ConfigException(file + ": this is UTF-16 or not text; save it as UTF-8");
  if (text.starts_with("\xEF\xBB\xBF")) text.erase(0, 3);
  if (!text.contains('\n')) std::replace(text.begin(), text.end(), '\r', '\n');

  std::map<std::string, std::string> pages;
  std::istringstream lines(text);
  int number = 0;
  for (std::string line; std::getline(lines, line);) {
    const std::string place = file + ":" + std::to_string(++number) + ": ";
    std::istringstream words(line.substr(0, line.find('#')));
    std::string url;
    std::string className;
    std::string extra;
    if (!(words >> url)) continue;
    if (!url.starts_with('/') || !(words >> className) || words >> extra ||
        !seda::sandstorm::api::detail::isClassName(className))
      throw ConfigException(place +
                            "a line must be a URL that begins with a slash, a space, and a class name");
    if (!pages.emplace(url, className).second) throw ConfigException(place + url + " is listed twice");
  }
  return pages;
}

}  // namespace haboob
