#pragma once

#include <sandstorm/core/config/ConfigSchema.h>

#include <boost/property_tree/ptree.hpp>
#include <functional>
#include <optional>
#include <string>
#include <vector>

namespace seda::sandstorm::core {

/// Sections nest no deeper than this, nor do includes.
inline constexpr std::size_t kDeepestNesting = 64;

/// A config's settings, in file order, each checked against the schema as it goes in and stored with its
/// origin. The runtime's own names are stored as the schema spells them.
class ConfigTree {
 public:
  struct Entry {
    std::optional<std::string> value;  ///< None for a section.
    Origin origin;
    bool isDefault = false;
    std::optional<std::string> withoutSecrets{};  ///< If the value holds any.
  };
  using Node = boost::property_tree::basic_ptree<std::string, Entry>;

  /// A section being filled.
  struct Cursor {
    Node* node;
    const SchemaNode* schema;  ///< Null within a section that is the application's.
    std::string name;
  };

  enum class IfPresent { Fail, Reuse };

  Cursor root() { return {&root_, &SchemaNode::root(), "sandstorm"}; }
  Cursor openSection(const Cursor& parent, std::string_view name, const Origin& origin, IfPresent ifPresent);
  Entry& setValue(const Cursor& section, std::string_view name, const std::string& value,
                  const Origin& origin, IfPresent ifPresent);

  /// Sets a dotted key, making its sections. A stage's name may itself hold dots.
  void put(std::string_view key, const std::string& value, const Origin& origin);
  void put(const std::vector<std::string>& path, const std::string& value, const Origin& origin);

  /// Sets every key that has a default and no value.
  void addDefaults();

  /// Puts a mask in place of every secret and credential.
  void hideSecrets();

  /// Null if there is no such key or section. "" is the root.
  [[nodiscard]] const Node* find(std::string_view key) const;
  [[nodiscard]] static const Node* child(const Node* parent, const std::string& name);

  /// Calls `visit(dottedKey, entry)` for each value at any depth in `section`, which may be null.
  static void forEachValue(const Node* section,
                           const std::function<void(const std::string&, const Entry&)>& visit);

  void warn(const Origin& origin, const std::function<std::string()>& message);
  [[nodiscard]] const std::vector<std::string>& warnings() const { return warnings_; }

 private:
  [[nodiscard]] std::vector<std::string> split(std::string_view key) const;
  [[nodiscard]] std::size_t stageNameLength(std::string_view rest) const;
  Node& claim(const Cursor& parent, std::string_view name, bool isSection, const Origin& origin,
              IfPresent ifPresent);

  Node root_;
  std::vector<std::string> warnings_;
};

}  // namespace seda::sandstorm::core
