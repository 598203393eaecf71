#include <sandstorm/api/internal/ConfigValues.h>
#include <sandstorm/core/SandstormConfig.h>
#include <sandstorm/core/config/Assignment.h>
#include <sandstorm/core/config/ConfigParser.h>
#include <sandstorm/core/config/ConfigReader.h>
#include <sandstorm/core/config/HideCredentials.h>

#include <boost/algorithm/string/split.hpp>

namespace seda::sandstorm::core {
namespace {

using Node = ConfigTree::Node;

const Origin& fromCode() {
  static const Origin origin = Origin::named("SandstormConfig");
  return origin;
}

bool hasClass(const Node* stage) { return ConfigTree::child(stage, "class") != nullptr; }

/// In a file or on the command line, a stage without a class is a mistake.
void requireClasses(const Node* stages) {
  if (stages == nullptr) return;
  for (const auto& [name, stage] : *stages) {
    if (hasClass(&stage)) continue;
    std::vector<std::string> others;
    for (const auto& other : *stages) {
      if (hasClass(&other.second)) others.push_back(other.first);
    }
    const Origin& origin = stage.data().origin;
    origin.fail(origin.line > 0 ? "stage " + name + " has no class key, which names its handler"
                                : "there is no stage " + name + " with a class" + didYouMean(name, others));
  }
}

}  // namespace

struct SandstormConfig::State {
  ConfigTree tree;
  std::map<std::string, std::string> overridingInitargs;
  std::vector<std::string> pluginPaths;
  std::vector<std::string> overrides;
  std::string file;
};

SandstormConfig::SandstormConfig() : state_(std::make_unique<State>()) { state_->tree.addDefaults(); }

SandstormConfig::SandstormConfig(const std::string& file, const std::vector<std::string>& overrides)
    : state_(std::make_unique<State>()) {
  state_->tree = parseConfigFile(file);
  state_->tree.addDefaults();
  state_->file = std::filesystem::absolute(file).string();
  applyOverrides(overrides);
  requireClasses(state_->tree.find("stages"));
}

SandstormConfig::SandstormConfig(const std::vector<std::string>& overrides) : SandstormConfig() {
  applyOverrides(overrides);
}

SandstormConfig::SandstormConfig(const SandstormConfig& other)
    : SandstormConfigIF(other), state_(std::make_unique<State>(*other.state_)) {}

SandstormConfig& SandstormConfig::operator=(const SandstormConfig& other) {
  if (this != &other) *state_ = *other.state_;
  return *this;
}

SandstormConfig::~SandstormConfig() = default;

void SandstormConfig::readFile(const std::string& file) {
  SandstormConfig read(file, state_->overrides);
  read.state_->pluginPaths = state_->pluginPaths;
  state_.swap(read.state_);
}

SandstormConfig SandstormConfig::withSecretsHidden() const {
  SandstormConfig copy = *this;
  copy.state_->overrides.clear();
  copy.state_->tree.hideSecrets();
  for (auto& [key, value] : copy.state_->overridingInitargs) value = hideCredentials(key, value);
  return copy;
}

void SandstormConfig::applyOverrides(const std::vector<std::string>& overrides) {
  state_->overrides = overrides;
  for (const std::string& text : overrides) {
    auto [key, value] = splitAssignment(text, Origin::named("the command line"));
    if (key.contains('.')) {
      state_->tree.put(key, value, Origin::named("the argument " + quote(key)));
    } else {
      state_->overridingInitargs[key] = std::move(value);
    }
  }
}

void SandstormConfig::addStage(const std::string& name, const std::string& className,
                               const std::vector<std::string>& initargs) {
  ConfigTree& tree = state_->tree;
  if (name.empty()) fromCode().fail("a stage needs a name");
  if (hasClass(ConfigTree::child(tree.find("stages"), name))) {
    throw api::StageNameAlreadyBoundException("the config already has a stage named " + name);
  }
  std::vector<std::pair<std::string, std::string>> arguments;
  arguments.reserve(initargs.size());
  for (const std::string& text : initargs) arguments.push_back(splitAssignment(text, fromCode()));

  tree.put({"stages", name, "class"}, className, fromCode());
  for (const auto& [key, value] : arguments) {
    std::vector<std::string> path;
    boost::split(path, key, [](char c) { return c == '.'; });
    path.insert(path.begin(), {"stages", name, "initargs"});
    tree.put(path, value, fromCode());
  }
}

void SandstormConfig::putString(std::string_view key, const std::string& value) {
  state_->tree.put(key, value, fromCode());
}

void SandstormConfig::putInt(std::string_view key, int value) { putString(key, std::to_string(value)); }

void SandstormConfig::putDouble(std::string_view key, double value) {
  putString(key, api::values::formatDouble(value));
}

void SandstormConfig::putBoolean(std::string_view key, bool value) {
  putString(key, value ? CONFIG_TRUE : CONFIG_FALSE);
}

void SandstormConfig::putStringList(std::string_view key, const std::vector<std::string>& items) {
  putString(key, api::values::formatList(items));
}

void SandstormConfig::addPluginPath(const std::string& directory) {
  state_->pluginPaths.push_back(directory);
}

const std::vector<std::string>& SandstormConfig::getPluginPaths() const { return state_->pluginPaths; }

std::optional<std::string> SandstormConfig::getString(std::string_view key) const {
  const Node* node = state_->tree.find(key);
  return node != nullptr ? node->data().value : std::nullopt;
}

std::vector<api::StageDescr> SandstormConfig::getStages() const {
  std::vector<api::StageDescr> result;
  const Node* stages = state_->tree.find("stages");
  if (stages == nullptr) return result;
  const Node* globalInitargs = state_->tree.find("global.initargs");
  for (const auto& [name, stage] : *stages) {
    if (!hasClass(&stage)) continue;
    api::StageDescr& descr = result.emplace_back();
    descr.stageName = name;
    descr.className = *ConfigTree::child(&stage, "class")->data().value;
    if (const Node* threshold = ConfigTree::child(&stage, "queueThreshold")) {
      descr.queueThreshold = api::values::parseInt(*threshold->data().value).value_or(-1);
    }
    for (const Node* initargs : {globalInitargs, ConfigTree::child(&stage, "initargs")}) {
      ConfigTree::forEachValue(
          initargs, [&](const auto& key, const auto& entry) { descr.initargs[key] = *entry.value; });
    }
    for (const auto& [key, value] : state_->overridingInitargs) descr.initargs[key] = value;
  }
  return result;
}

std::vector<std::string> SandstormConfig::getKeys(std::string_view prefix) const {
  std::vector<std::string> names;
  if (const Node* section = state_->tree.find(prefix)) {
    for (const auto& [name, node] : *section) {
      if (node.data().value) names.push_back(name);
      if (!node.data().value || !node.empty()) names.push_back(name + ".");
    }
  }
  return names;
}

std::string SandstormConfig::resolvePath(const std::string& path) const {
  return findBeside(path, state_->file).string();
}

std::vector<std::pair<std::string, std::string>> SandstormConfig::getSettings() const {
  std::vector<std::pair<std::string, std::string>> settings;
  ConfigTree::forEachValue(state_->tree.find(""), [&](const auto& key, const auto& entry) {
    settings.emplace_back(key, *entry.value);
  });
  return settings;
}

const std::vector<std::string>& SandstormConfig::getWarnings() const { return state_->tree.warnings(); }

const std::string& SandstormConfig::getFile() const { return state_->file; }

bool SandstormConfig::isSet(std::string_view key) const {
  const Node* node = state_->tree.find(key);
  return node != nullptr && !node->data().isDefault;
}

std::string SandstormConfig::getOrigin(std::string_view key) const {
  const Node* node = state_->tree.find(key);
  return (node != nullptr ? node->data().origin : fromCode()).text();
}

std::string SandstormConfig::describeKey(std::string_view key) const {
  return getOrigin(key) + ": " + std::string(key);
}

}  // namespace seda::sandstorm::core
