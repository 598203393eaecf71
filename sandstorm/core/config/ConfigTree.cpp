#include <sandstorm/api/internal/ConfigValues.h>
#include <sandstorm/core/base/NearestName.h>
#include <sandstorm/core/config/ConfigTree.h>
#include <sandstorm/core/config/HideCredentials.h>

namespace seda::sandstorm::core {
namespace {

constexpr std::size_t kMostWarnings = 100;

std::string_view firstPart(std::string_view key) { return key.substr(0, key.find('.')); }

const SchemaNode* schemaOf(const SchemaNode* parent, std::string_view name) {
  return parent != nullptr ? parent->find(name) : nullptr;
}

std::string storedName(const SchemaNode* parent, std::string_view name) {
  return parent != nullptr ? parent->spell(name) : std::string(name);
}

void visitValues(const ConfigTree::Node& section, std::string& key,
                 const std::function<void(const std::string&, const ConfigTree::Entry&)>& visit) {
  const std::size_t prefixLength = key.size();
  for (const auto& [name, node] : section) {
    key.append(name);
    if (node.data().value) visit(key, node.data());
    visitValues(node, key.append("."), visit);
    key.resize(prefixLength);
  }
}

void hideIn(ConfigTree::Node& section) {
  for (auto& [name, node] : section) {
    ConfigTree::Entry& entry = node.data();
    if (entry.value) entry.value = hideCredentials(name, entry.withoutSecrets.value_or(*entry.value));
    hideIn(node);
  }
}

}  // namespace

void ConfigTree::hideSecrets() { hideIn(root_); }

ConfigTree::Node& ConfigTree::claim(const Cursor& parent, std::string_view name, bool isSection,
                                    const Origin& origin, IfPresent ifPresent) {
  const auto shown = [&] {
    return (isSection ? "section <" + std::string(name) + ">" : "key " + quote(name));
  };
  const std::string stored = storedName(parent.schema, name);
  const SchemaNode* schema = schemaOf(parent.schema, name);
  if (schema != nullptr && isSection && schema->key() != nullptr) {
    origin.fail(stored + " is a key, not a section: write '" + stored + " VALUE'");
  }
  if (schema != nullptr && !isSection && schema->key() == nullptr) {
    origin.fail(quote(name) + " in <" + parent.name + "> must be a section: write <" + stored + "> ... </" +
                stored + ">");
  }

  if (const auto found = parent.node->find(stored); found != parent.node->not_found()) {
    if (ifPresent == IfPresent::Reuse) return found->second;
    origin.fail(shown() + " is repeated in <" + parent.name + ">; the first is at " +
                found->second.data().origin.text());
  }
  if (schema == nullptr && parent.schema != nullptr && !parent.schema->holdsInitargs()) {
    warn(origin,
         [&] { return "unknown " + shown() + " in <" + parent.name + ">" + parent.schema->adviceOn(name); });
  }
  return parent.node->push_back({stored, Node(Entry{std::nullopt, origin})})->second;
}

ConfigTree::Cursor ConfigTree::openSection(const Cursor& parent, std::string_view name, const Origin& origin,
                                           IfPresent ifPresent) {
  return {&claim(parent, name, true, origin, ifPresent), schemaOf(parent.schema, name),
          storedName(parent.schema, name)};
}

ConfigTree::Entry& ConfigTree::setValue(const Cursor& section, std::string_view name,
                                        const std::string& value, const Origin& origin, IfPresent ifPresent) {
  const SchemaNode* schema = schemaOf(section.schema, name);
  const KeySpec* spec = schema != nullptr ? schema->key() : nullptr;
  std::string checked = spec != nullptr ? spec->type.normalise(value, spec->path, origin) : value;
  return claim(section, name, false, origin, ifPresent).data() = {std::move(checked), origin};
}

void ConfigTree::put(std::string_view key, const std::string& value, const Origin& origin) {
  const std::vector<std::string> path = split(key);
  if (path.empty() || key.ends_with('.') || std::find(path.begin(), path.end(), "") != path.end()) {
    origin.fail("the key " + quote(key) + " has an empty part");
  }
  put(path, value, origin);
}

void ConfigTree::put(const std::vector<std::string>& path, const std::string& value, const Origin& origin) {
  if (path.size() > kDeepestNesting) origin.fail("a key has more than 64 levels");
  Cursor cursor = root();
  for (std::size_t i = 0; i + 1 < path.size(); ++i)
    cursor = openSection(cursor, path[i], origin, IfPresent::Reuse);
  setValue(cursor, path.back(), value, origin, IfPresent::Reuse);
}

void ConfigTree::addDefaults() {
  const Origin origin = Origin::named("the defaults");
  for (const KeySpec& spec : configKeys()) {
    const std::string key = "global." + spec.path;
    if (!spec.fallback || find(key) != nullptr) continue;
    put(key, *spec.fallback, origin);
    const_cast<Node*>(find(key))->data().isDefault = true;
  }
}

/// `rest` follows "stages.". The name is the longest that a stage has; for a new stage, it runs up to the
/// first of a stage's own keys.
std::size_t ConfigTree::stageNameLength(std::string_view rest) const {
  std::vector<std::size_t> ends;
  for (auto dot = rest.find('.'); dot != std::string_view::npos && ends.size() < kDeepestNesting;
       dot = rest.find('.', dot + 1)) {
    ends.push_back(dot);
  }
  const Node* stages = child(&root_, "stages");
  if (child(stages, std::string(rest)) != nullptr) return rest.size();
  for (auto end = ends.rbegin(); end != ends.rend(); ++end) {
    if (child(stages, std::string(rest.substr(0, *end))) != nullptr &&
        SchemaNode::stage().find(firstPart(rest.substr(*end + 1))) != nullptr) {
      return *end;
    }
  }
  for (const std::size_t end : ends) {
    if (SchemaNode::stage().find(firstPart(rest.substr(end + 1))) != nullptr) return end;
  }
  for (auto end = ends.rbegin(); end != ends.rend(); ++end) {
    if (child(stages, std::string(rest.substr(0, *end))) != nullptr) return *end;
  }
  return firstPart(rest).size();
}

std::vector<std::string> ConfigTree::split(std::string_view key) const {
  std::vector<std::string> path;
  const SchemaNode* schema = &SchemaNode::root();
  while (!key.empty()) {
    std::size_t length = firstPart(key).size();
    if (schema != nullptr && schema->holdsStages()) length = stageNameLength(key);
    path.push_back(storedName(schema, key.substr(0, length)));
    schema = schemaOf(schema, path.back());
    key.remove_prefix(std::min(key.size(), length + 1));
  }
  return path;
}

const ConfigTree::Node* ConfigTree::find(std::string_view key) const {
  const Node* node = &root_;
  for (const std::string& name : split(key)) node = child(node, name);
  return node;
}

const ConfigTree::Node* ConfigTree::child(const Node* parent, const std::string& name) {
  if (parent == nullptr) return nullptr;
  const auto found = parent->find(name);
  return found != parent->not_found() ? &found->second : nullptr;
}

void ConfigTree::forEachValue(const Node* section,
                              const std::function<void(const std::string&, const Entry&)>& visit) {
  std::string key;
  if (section != nullptr) visitValues(*section, key, visit);
}

void ConfigTree::warn(const Origin& origin, const std::function<std::string()>& message) {
  if (warnings_.size() < kMostWarnings) {
    warnings_.push_back(origin.text() + ": " + message());
  } else if (warnings_.size() == kMostWarnings) {
    warnings_.push_back(origin.text() + ": further warnings are left out");
  }
}

}  // namespace seda::sandstorm::core
