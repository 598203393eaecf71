#include <sandstorm/api/internal/ConfigValues.h>
#include <sandstorm/core/base/NearestName.h>
#include <sandstorm/core/config/ConfigReader.h>
#include <sandstorm/core/config/ConfigTree.h>
#include <sandstorm/core/spi/Process.h>

#include <array>
#include <boost/algorithm/string/trim.hpp>
#include <boost/locale/encoding_utf.hpp>
#include <cerrno>
#include <fstream>

namespace seda::sandstorm::core {
namespace {

constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";
constexpr std::string_view kInclude = "<!include";

bool isBlank(char c) { return static_cast<unsigned char>(c) <= ' '; }

/// Stops just past the size limit, so that an endless file is refused quickly.
std::string readFile(const std::string& path, const Origin& from) {
  errno = 0;
  std::ifstream in(path, std::ios::binary);
  std::string text;
  std::array<char, 16384> block{};
  while (in && text.size() <= kLargestConfig) {
    in.read(block.data(), block.size());
    text.append(block.data(), static_cast<std::size_t>(in.gcount()));
  }
  if (!in.is_open() || in.bad()) {
    const std::string cause = std::generic_category().message(errno);
    from.fail(from.line > 0 ? "cannot include " + quote(path) + ": " + cause
                            : "cannot read the file: " + cause);
  }
  return text;
}

/// Returns the file's path and its text.
std::array<std::string, 2> fetch(const std::string& includer, const std::string& name, const Origin& from) {
  ConfigFiles* const kept = ConfigFiles::current;
  if (kept != nullptr && kept->texts[includer].contains(name)) return kept->texts[includer][name];
  const std::string path = includer.empty() ? name : findBeside(name, includer).string();
  std::array file{path, readFile(path, from)};
  if (kept != nullptr) kept->texts[includer][name] = file;
  return file;
}

void requireUtf8(const ConfigReader::Line& line) {
  try {
    boost::locale::conv::utf_to_utf<char>(line.text, boost::locale::conv::stop);
  } catch (const boost::locale::conv::conversion_error&) {
    line.origin.fail("this line is not UTF-8; save the file as UTF-8");
  }
}

}  // namespace

thread_local ConfigFiles* ConfigFiles::current = nullptr;

std::filesystem::path findBeside(const std::filesystem::path& path, const std::filesystem::path& neighbour) {
  std::error_code ignored;
  if (path.empty() || exists(path, ignored)) return path;
  std::filesystem::path beside = neighbour.parent_path() / path;
  return exists(beside, ignored) ? beside : path;
}

ConfigReader::ConfigReader(const std::string& file) { enter(file, Origin::named(file)); }

void ConfigReader::enter(const std::string& name, const Origin& from) {
  const File* includer = open_.empty() ? nullptr : open_.back().file;
  auto [known, isNew] = files_.try_emplace({includer, name});
  File& file = known->second;
  if (isNew) {
    auto [path, text] = fetch(includer != nullptr ? *includer->name : "", name, from);
    std::error_code ignored;
    file = {std::make_shared<const std::string>(path), std::filesystem::weakly_canonical(path, ignored),
            std::move(text)};
  }
  bytes_ += file.text.size();
  if (bytes_ > kLargestConfig) from.fail("the config, with its includes, is larger than the limit of 16 MiB");
  if (isNew && file.text.find('\0') != std::string::npos) {
    Origin{file.name, 1}.fail("the file is UTF-16 or binary; save it as UTF-8");
  }
  for (const Position& outer : open_) {
    if (outer.file->identity.native() == file.identity.native()) {
      from.fail("the include of " + quote(name) + " is a cycle: that file is already being read");
    }
  }
  if (open_.size() > kDeepestNesting) from.fail("includes nest more than 64 levels deep");

  std::string_view text = file.text;
  if (text.starts_with(kByteOrderMark)) text.remove_prefix(kByteOrderMark.size());
  open_.push_back({&file, text, 1});
}

void ConfigReader::include(Position& at) {
  const std::string_view directive = at.rest.substr(0, at.rest.find_first_of(">\r\n"));
  if (!api::values::equalsIgnoringCase(directive.substr(0, kInclude.size()), kInclude) ||
      (directive.size() > kInclude.size() && !isBlank(directive[kInclude.size()]))) {
    at.origin().fail("unknown directive " + quote(directive) +
                     "; the only one is <!include FILE>, and a comment starts with #");
  }
  if (!at.rest.substr(directive.size()).starts_with('>')) {
    at.origin().fail("the include " + quote(directive) + " lacks its closing '>'");
  }
  const std::string name = boost::trim_copy_if(std::string(directive.substr(kInclude.size())), isBlank);
  if (name.empty()) at.origin().fail("the include names no file");
  at.rest.remove_prefix(directive.size() + 1);
  enter(name, at.origin());
}

std::optional<ConfigReader::Line> ConfigReader::next() {
  Line line;
  bool afterBlank = false;
  while (!open_.empty()) {
    Position& at = open_.back();
    if (at.rest.empty()) {
      const std::string& text = at.file->text;
      end_ = {at.file->name, at.line - (text.ends_with('\n') || text.ends_with('\r') ? 1 : 0)};
      open_.pop_back();
      continue;
    }
    const char c = at.rest.front();
    if (c == '\n' || c == '\r') {
      at.rest.remove_prefix(at.rest.starts_with("\r\n") ? 2 : 1);
      ++at.line;
      if (!line.text.empty()) break;
    } else if (c == '#') {
      at.rest.remove_prefix(std::min(at.rest.size(), at.rest.find_first_of("\r\n")));
    } else if (at.rest.starts_with("<!")) {
      include(at);
    } else if (isBlank(c)) {
      afterBlank = true;
      at.rest.remove_prefix(1);
    } else {
      if (line.text.empty()) {
        line.origin = at.origin();
      } else if (afterBlank) {
        line.text += ' ';
      }
      afterBlank = false;
      line.text += c;
      at.rest.remove_prefix(1);
    }
  }
  if (line.text.empty()) return std::nullopt;
  requireUtf8(line);
  return line;
}

}  // namespace seda::sandstorm::core
