#include <sandstorm/api/internal/ConfigValues.h>
#include <sandstorm/api/internal/Secrets.h>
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
    from.fail(from.line > 0 ? "cannot read " + quote(path) + ": " + cause : "cannot read the file: " + cause);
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

/// The first word, and what follows the blanks after it.
std::pair<std::string_view, std::string_view> splitAtBlank(std::string_view text) {
  const std::string_view::const_iterator blank = std::ranges::find_if(text, isBlank);
  return {{text.begin(), blank}, {std::find_if_not(blank, text.end(), isBlank), text.end()}};
}

std::string readVariable(std::string_view argument, const Origin& from) {
  const auto [name, fallback] = splitAtBlank(argument);
  if (const char* value = std::getenv(std::string(name).c_str())) return value;
  if (fallback.empty())
    from.fail("the environment variable " + quote(name) + " is not set, and has no default");
  return std::string(fallback);
}

/// Editors and `echo` end a file with a line break, which is no part of the secret.
std::string readSecret(const std::string& includer, const std::string& name, const Origin& from) {
  auto [path, text] = fetch(includer, name, from);
  if (text.contains('\0')) from.fail("the secret " + quote(path) + " is UTF-16 or binary; save it as UTF-8");
  if (text.starts_with(kByteOrderMark)) text.erase(0, kByteOrderMark.size());
  text.erase(text.find_last_not_of("\r\n") + 1);
  api::secrets::add(text);
  return text;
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
  count(file.text.size(), from);
  if (isNew && file.text.contains('\0')) {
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

void ConfigReader::count(std::size_t bytes, const Origin& origin) {
  bytes_ += bytes;
  if (bytes_ > kLargestConfig)
    origin.fail("the config, with its includes, is larger than the limit of 16 MiB");
}

void ConfigReader::readDirective(Position& at, Line& line) {
  const Origin origin = at.origin();
  const std::string_view directive = at.rest.substr(0, at.rest.find_first_of(">\r\n"));
  const auto [word, argument] = splitAtBlank(directive);
  const auto is = [word = word](std::string_view name) {
    return api::values::equalsIgnoringCase(word, name);
  };
  if (!is("<!include") && !is("<!env") && !is("<!secret")) {
    origin.fail("unknown directive " + quote(word) +
                "; there are <!include FILE>, <!env NAME> and <!secret FILE>, and a comment starts with #");
  }
  const std::string subject = "the " + std::string(word.substr(2));
  if (!at.rest.substr(directive.size()).starts_with('>')) origin.fail(subject + " lacks its closing '>'");
  if (argument.empty()) origin.fail(subject + (is("<!env") ? " names no variable" : " names no file"));
  at.rest.remove_prefix(directive.size() + 1);

  if (is("<!env")) return insert(line, {readVariable(argument, origin), false});
  const std::string name = boost::trim_right_copy_if(std::string(argument), isBlank);
  if (is("<!secret")) return insert(line, {readSecret(*at.file->name, name, origin), true});
  enter(name, origin);
}

void ConfigReader::insert(Line& line, Insertion insertion) {
  count(insertion.text.size(), open_.back().origin());
  append(line, kInsertionMark);
  line.insertions.push_back(std::move(insertion));
}

void ConfigReader::append(Line& line, char c) {
  if (line.text.empty()) {
    line.origin = open_.back().origin();
  } else if (afterBlank_) {
    line.text += ' ';
  }
  afterBlank_ = false;
  line.text += c;
}

std::optional<ConfigReader::Line> ConfigReader::next() {
  Line line;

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
      const bool standsForValue = !line.text.contains(' ') && at.rest.size() > 1 && !isBlank(at.rest[1]);
      line.commentTouches |= !line.text.empty() && (!afterBlank_ || standsForValue);
      at.rest.remove_prefix(std::min(at.rest.size(), at.rest.find_first_of("\r\n")));
    } else if (at.rest.starts_with("<!")) {
      readDirective(at, line);
    } else if (isBlank(c)) {
      afterBlank_ = true;
      at.rest.remove_prefix(1);
    } else {
      append(line, c);
      at.rest.remove_prefix(1);
    }
  }
  if (line.text.empty()) return std::nullopt;
  requireUtf8(line);
  return line;
}

}  // namespace seda::sandstorm::core
