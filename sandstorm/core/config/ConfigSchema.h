// The runtime's config keys. One table, in ConfigSchema.cpp, gives their names, types and defaults, and
// drives validation, letter-case matching, suggestions and --dump-config.
#pragma once

#include <sandstorm/core/config/Origin.h>

#include <limits>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace seda::sandstorm::core {

/// How many request classes a config can name.
inline constexpr int kRequestClasses = 10;

struct ValueType {
  enum Kind { Text, Word, HttpUrl, Int, Double, Boolean, Choice };

  Kind kind = Text;
  double least = -std::numeric_limits<double>::infinity();
  double most = std::numeric_limits<double>::infinity();
  std::vector<std::string> choices{};

  /// `text` in its standard spelling, such as "true" for "Yes". Throws ConfigException if it is malformed.
  [[nodiscard]] std::string normalise(const std::string& text, const std::string& key,
                                      const Origin& origin) const;
};

struct KeySpec {
  /// Under <global>, in a stage's section, or both, where the stage's value wins.
  enum Scope { Global, Stage, Both };

  Scope scope;
  std::string path;
  ValueType type;
  std::optional<std::string> fallback;
};

const std::vector<KeySpec>& configKeys();

/// The table as a tree, which is walked beside the config's.
class SchemaNode {
 public:
  /// <sandstorm>, and any stage's section.
  static const SchemaNode& root();
  static const SchemaNode& stage();

  /// The child that `name` means in any letter case. Null if there is none, and in <initargs>.
  [[nodiscard]] const SchemaNode* find(std::string_view name) const;

  /// How `name` is stored: as the table spells it, unless it is the application's own.
  [[nodiscard]] std::string spell(std::string_view name) const;

  /// Null for a section.
  [[nodiscard]] const KeySpec* key() const { return key_; }

  [[nodiscard]] bool holdsInitargs() const { return name_ == "initargs"; }
  [[nodiscard]] bool holdsStages() const { return name_ == "stages"; }

  /// What to tell a user who wrote `name` here.
  [[nodiscard]] std::string adviceOn(std::string_view name) const;

 private:
  SchemaNode& section(std::string_view name);
  void addKeys(KeySpec::Scope scope);

  std::string name_;
  const KeySpec* key_ = nullptr;
  std::vector<SchemaNode> children_;
};

}  // namespace seda::sandstorm::core
