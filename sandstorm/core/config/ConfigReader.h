#pragma once

#include <sandstorm/core/config/Origin.h>

#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <vector>

namespace seda::sandstorm::core {

/// The most text that one config may hold, counting an included file each time it is included.
inline constexpr std::size_t kLargestConfig = std::size_t{16} << 20;

/// `path` if the working directory has it, else the same beside `neighbour` if that exists, else `path`.
std::filesystem::path findBeside(const std::filesystem::path& path, const std::filesystem::path& neighbour);

/// Turns a config file into lines: it drops comments and blank lines, folds each run of blanks into one
/// space, puts in the text of included files, and reads that of <!env> and <!secret>. It throws
/// ConfigException.
class ConfigReader {
 public:
  /// Stands in a line for each insertion, whose text must not be taken for syntax. A file's own count as
  /// blanks.
  static constexpr char kInsertionMark = '\x01';

  struct Insertion {
    std::string text;
    bool isSecret;
  };

  struct Line {
    std::string text;
    Origin origin;
    std::vector<Insertion> insertions;
    bool commentTouches = false;  ///< Its # may have been meant as part of the value.
  };

  explicit ConfigReader(const std::string& file);

  /// The next line that holds anything, or nullopt at the end.
  std::optional<Line> next();

  /// The last line of the outermost file.
  [[nodiscard]] const Origin& end() const { return end_; }

 private:
  struct File {
    std::shared_ptr<const std::string> name;
    std::filesystem::path identity;
    std::string text;
  };
  struct Position {
    const File* file;
    std::string_view rest;
    int line;

    [[nodiscard]] Origin origin() const { return {file->name, line}; }
  };

  void enter(const std::string& name, const Origin& from);
  void readDirective(Position& at, Line& line);
  void insert(Line& line, Insertion insertion);
  void append(Line& line, char c);
  void count(std::size_t bytes, const Origin& origin);

  std::map<std::pair<const File*, std::string>, File> files_;  ///< By includer and name, each read once.
  std::vector<Position> open_;
  std::size_t bytes_ = 0;
  bool afterBlank_ = false;
  Origin end_;
};

}  // namespace seda::sandstorm::core
