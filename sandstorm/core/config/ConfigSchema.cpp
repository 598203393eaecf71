#include <sandstorm/api/internal/ConfigValues.h>
#include <sandstorm/core/base/NearestName.h>
#include <sandstorm/core/base/Threads.h>
#include <sandstorm/core/config/ConfigSchema.h>

#include <boost/algorithm/string/join.hpp>
#include <boost/url/parse.hpp>
#include <cmath>

namespace seda::sandstorm::core {
namespace values = api::values;
namespace {

std::vector<KeySpec> makeKeys() {
  using enum KeySpec::Scope;
  const ValueType text{ValueType::Text};
  const ValueType word{ValueType::Word};
  const ValueType boolean{ValueType::Boolean};
  const ValueType anyInt{ValueType::Int};
  const ValueType positive{ValueType::Double, 1e-6};
  const ValueType notNegative{ValueType::Double, 0};
  const auto intFrom = [](double least) { return ValueType{ValueType::Int, least}; };
  const auto oneOf = [](std::vector<std::string> choices) {
    return ValueType{.kind = ValueType::Choice, .choices = std::move(choices)};
  };
  const ValueType manager = oneOf({"TPPTM", "TPSTM"});
  const ValueType logLevel = oneOf({"TRACE", "DEBUG", "INFO", "WARN", "ERROR", "FATAL", "OFF"});
  const std::nullopt_t unset = std::nullopt;

  std::vector<KeySpec> keys = {
      {Stage, "class", word, unset},
      {Stage, "library", text, unset},
      {Stage, "queueThreshold", intFrom(-1), unset},
      {Stage, "threadManager", manager, unset},
      {Both, "queueCapacity", intFrom(-1), "2048"},
      {Both, "queueCapacityBytes", intFrom(-1), "16777216"},
      {Both, "deadline", {ValueType::Double, -1}, "-1"},
      {Both, "maxInFlight", intFrom(-1), "-1"},
      {Both, "exclusionGroup", text, unset},

      {Global, "defaultThreadManager", manager, "TPPTM"},
      {Global, "TPPTM.numCpus", {ValueType::Int, 1, 4096}, std::to_string(usableCpus())},
      {Global, "TPPTM.maxThreads", intFrom(1), "4096"},
      {Global, "TPPTM.spinMicros", intFrom(0), "0"},
      {Global, "crashOnException", boolean, "false"},
      {Global, "shutdownTimeout", intFrom(0), "10000"},
      {Global, "pluginPath", text, unset},
      {Both, "log.level", logLevel, unset},
      {Global, "log.config", text, unset},

      {Global, "admin.port", {ValueType::Int, -1, 65535}, "-1"},
      {Global, "admin.bindAddress", word, "127.0.0.1"},
      {Global, "control.socket", text, unset},
      {Global, "control.swapTimeout", intFrom(1), "2000"},
      {Global, "metrics.maxSeries", intFrom(1), "1000"},
      {Global, "workers.startTimeout", intFrom(1), "60000"},
      {Global, "workers.reloadTimeout", intFrom(0), "3600000"},
      {Global, "workers.silenceTimeout", intFrom(0), "5000"},
      {Both, "watchdog.timeout", intFrom(0), "5000"},

      {Global, "trace.sampleRate", {ValueType::Double, 0, 1}, unset},
      {Global, "trace.maxForcedRate", notNegative, "10"},
      {Global, "trace.otlpUrl", {ValueType::HttpUrl}, unset},
      {Global, "trace.serviceName", text, "sandstorm"},

      {Global, "profile.enable", boolean, "false"},
      {Global, "profile.delay", intFrom(1), "1000"},
      {Global, "profile.filename", text, "sandstorm-profile.txt"},
      {Global, "profile.sockets", boolean, "false"},
      {Global, "profile.graph", boolean, "false"},
      {Global, "profile.graphfilename", text, "sandstorm-graph.txt"},

      {Both, "threadPool.initialThreads", anyInt, "1"},
      {Both, "threadPool.minThreads", anyInt, "1"},
      {Both, "threadPool.maxThreads", anyInt, "20"},
      {Both, "threadPool.allocation", oneOf({"preallocated", "onDemand", "delayed"}), "preallocated"},
      {Both, "threadPool.allocationDelay", notNegative, "0.1"},
      {Both, "threadPool.blockTime", intFrom(-1), "1000"},
      {Both, "threadPool.sizeController.enable", boolean, "false"},
      {Both, "threadPool.sizeController.delay", intFrom(1), "100"},
      {Both, "threadPool.sizeController.threshold", intFrom(0), "1"},
      {Both, "threadPool.sizeController.idleTimeThreshold", intFrom(0), "1000"},
      {Both, "threadPool.sizeController.autoMaxDetect", boolean, "false"},

      {Both, "batchController.enable", boolean, "false"},
      {Both, "batchController.minBatch", intFrom(1), "1"},
      {Both, "batchController.maxBatch", intFrom(-1), "-1"},
      {Both, "batchController.recalcWindow", intFrom(1), "100"},
      {Both, "batchController.smoothConst", {ValueType::Double, 0, 1}, "0.7"},

      {Both, "rtController.enable", boolean, "false"},
      {Both, "rtController.type", oneOf({"direct", "mm1", "pid", "multiclass"}), "direct"},
      {Both, "rtController.scope", oneOf({"stage", "path"}), "stage"},
      {Both, "rtController.targetResponseTime", positive, unset},

      {Both, "rateLimit.rate", {ValueType::Double, -1}, unset},
      {Both, "rateLimit.depth", intFrom(1), unset},

      {Global, "aSocket.enable", boolean, "true"},
      {Global, "aSocket.bindAddress", word, unset},
      {Global, "aSocket.maxQueuedPackets", intFrom(1), "1024"},
      {Global, "aSocket.maxQueuedBytes", intFrom(1), "1048576"},
      {Global, "aSocket.stallTimeout", intFrom(1), "10000"},
      {Global, "aSocket.connectTimeout", intFrom(1), "30000"},
      {Global, "aSocket.halfCloseTimeout", intFrom(0), "10000"},
      {Global, "aSocket.closeTimeout", intFrom(1), "60000"},
      {Global, "aSocket.rateController.enable", boolean, "false"},
      {Global, "aSocket.rateController.rate", positive, "100000.0"},
      {Global, "aDisk.enable", boolean, "false"},
      {Global, "aDisk.threadPool.initialThreads", anyInt, "1"},
      {Global, "aDisk.threadPool.minThreads", anyInt, "1"},
      {Global, "aDisk.threadPool.maxThreads", anyInt, "20"},
      {Global, "aDisk.threadPool.sizeController.enable", boolean, "true"},
      {Global, "aDisk.threadPool.sizeController.delay", intFrom(1), "100"},
      {Global, "aDisk.threadPool.sizeController.threshold", intFrom(0), "1"},
      {Global, "aTLS.rootfile", text, unset},
      {Global, "aTLS.keyfile", text, unset},
      {Global, "aTLS.password", text, unset},
      {Global, "aTLS.verifyServer", boolean, "true"},
      {Global, "aTLS.handshakeTimeout", intFrom(1), "10000"},
      {Global, "http.maxHeaderSize", intFrom(64), "65536"},
      {Global, "http.maxBodySize", intFrom(0), "16777216"},
      {Global, "http.maxBufferedBytes", intFrom(1), unset},
      {Global, "http.maxPipelined", intFrom(1), "16"},
      {Global, "http.headerTimeout", intFrom(1), "20000"},
      {Global, "http.idleTimeout", intFrom(1), "60000"},

      // These meant something only on the JVM.
      {Global, "aSocket.provider", text, unset},
      {Global, "aTLS.randomfile", text, unset},
      {Global, "AggTPSTM.governor.enable", text, unset},
      {Global, "AggTPSTM.governor.delay", text, unset},
      {Global, "AggTPSTM.governor.threshold", text, unset},
  };
  for (int requestClass = 0; requestClass < kRequestClasses; ++requestClass) {
    const std::string name = ".multiclass.class" + std::to_string(requestClass);
    keys.push_back({Both, "rtController" + name + "Target", positive, unset});
    keys.push_back({Both, "rateLimit" + name + "Rate", notNegative, unset});
  }
  return keys;
}

bool isHttpUrl(const std::string& text) {
  const auto url = boost::urls::parse_uri(text);
  return url && !url->encoded_host().empty() &&
         (url->scheme_id() == boost::urls::scheme::http || url->scheme_id() == boost::urls::scheme::https);
}

std::string describeRange(const ValueType& type) {
  const std::string least = values::formatDouble(type.least);
  if (std::isfinite(type.most)) return "from " + least + " to " + values::formatDouble(type.most);
  return type.least > 0 && type.least < 1 ? "more than 0" : "at least " + least;
}

}  // namespace

const std::vector<KeySpec>& configKeys() {
  static const std::vector<KeySpec> keys = makeKeys();
  return keys;
}

std::string ValueType::normalise(const std::string& text, const std::string& key,
                                 const Origin& origin) const {
  const auto require = [&](bool valid, std::string_view expected) {
    if (!valid) origin.fail(key + " is " + quote(text) + ", but must be " + std::string(expected));
  };
  const auto requireNumber = [&](std::optional<double> number, std::string_view form) {
    require(number.has_value(), form);
    if (*number < least || *number > most) require(false, describeRange(*this));
  };
  switch (kind) {
    case Text:
      break;
    case Word:
      require(!text.empty() && !text.contains(' '), "one word");
      break;
    case HttpUrl:
      // The text is not quoted, since it may hold a password.
      if (!text.empty() && !isHttpUrl(text))
        origin.fail(key + " must be a URL such as http://localhost:4318");
      break;
    case Int:
      requireNumber(values::parseInt(text), values::kIntForm);
      break;
    case Double:
      requireNumber(values::parseDouble(text), values::kDoubleForm);
      break;
    case Boolean:
      require(values::parseBoolean(text).has_value(), values::kBooleanForm);
      return *values::parseBoolean(text) ? "true" : "false";
    case Choice:
      for (const std::string& choice : choices) {
        if (values::equalsIgnoringCase(text, choice)) return choice;
      }
      require(false, "one of " + boost::join(choices, ", "));
  }
  return text;
}

const SchemaNode& SchemaNode::root() {
  static const SchemaNode root = [] {
    SchemaNode node;
    node.section("global").addKeys(KeySpec::Global);
    node.section("stages");
    return node;
  }();
  return root;
}

const SchemaNode& SchemaNode::stage() {
  static const SchemaNode stage = [] {
    SchemaNode node;
    node.addKeys(KeySpec::Stage);
    return node;
  }();
  return stage;
}

SchemaNode& SchemaNode::section(std::string_view name) {
  for (SchemaNode& child : children_) {
    if (child.name_ == name) return child;
  }
  children_.emplace_back().name_ = name;
  return children_.back();
}

void SchemaNode::addKeys(KeySpec::Scope scope) {
  section("initargs");
  for (const KeySpec& spec : configKeys()) {
    if (spec.scope != scope && spec.scope != KeySpec::Both) continue;
    SchemaNode* node = this;
    std::string_view rest = spec.path;
    for (auto dot = rest.find('.'); dot != std::string_view::npos; dot = rest.find('.')) {
      node = &node->section(rest.substr(0, dot));
      rest.remove_prefix(dot + 1);
    }
    node->section(rest).key_ = &spec;
  }
}

const SchemaNode* SchemaNode::find(std::string_view name) const {
  if (holdsStages()) return &stage();
  for (const SchemaNode& child : children_) {
    if (values::equalsIgnoringCase(child.name_, name)) return &child;
  }
  return nullptr;
}

std::string SchemaNode::spell(std::string_view name) const {
  const SchemaNode* child = holdsStages() ? nullptr : find(name);
  return child != nullptr ? child->name_ : std::string(name);
}

std::string SchemaNode::adviceOn(std::string_view name) const {
  std::vector<std::string> names;
  for (const SchemaNode& child : children_) {
    names.push_back(child.name_);
    if (!child.holdsStages() && child.find(name) != nullptr) return "; it belongs in <" + child.name_ + ">";
  }
  if (names.empty()) return "";
  if (std::string advice = didYouMean(name, names); !advice.empty()) return advice;
  return "; the nearest known name is " + nearestName(name, names) +
         (find("initargs") != nullptr ? ", and a handler's own keys go in <initargs>" : "");
}

}  // namespace seda::sandstorm::core
