#include <log4cplus/configurator.h>
#include <log4cplus/hierarchy.h>
#include <log4cplus/initializer.h>
#include <log4cplus/spi/loggingevent.h>
#include <sandstorm/api/Exceptions.h>
#include <sandstorm/api/RequestContext.h>
#include <sandstorm/api/internal/Secrets.h>
#include <sandstorm/core/SandstormConfig.h>
#include <sandstorm/core/base/Clock.h>
#include <sandstorm/core/base/ConsoleAppender.h>
#include <sandstorm/core/base/DefaultLayout.h>
#include <sandstorm/core/base/LogSystem.h>

#include <array>
#include <filesystem>
#include <fstream>
#include <map>
#include <utility>

namespace seda::sandstorm::core {
namespace {

constexpr std::chrono::seconds kMessageCost{1};
constexpr int kMessagesAtOnce = 5;

log4cplus::LogLevel toLog4cplus(api::LogLevel level) {
  static_assert(log4cplus::TRACE_LOG_LEVEL == 0 &&
                log4cplus::FATAL_LOG_LEVEL == 5 * log4cplus::DEBUG_LOG_LEVEL);
  return static_cast<int>(level) * log4cplus::DEBUG_LOG_LEVEL;
}

/// log4cplus cannot be initialised again once its last Initializer has gone, so this one never goes.
void initialiseLibrary() {
  alignas(log4cplus::Initializer) static std::array<std::byte, sizeof(log4cplus::Initializer)> place;
  static std::once_flag once;
  std::call_once(once, [] {
    new (place.data()) log4cplus::Initializer;
    ConsoleAppender::offer();
  });
}

constinit bool filesAreShared = false;

/// By log4cplus's defaults each process empties a file, writes at its own position, and rolls it over by
/// itself.
void shareFile(log4cplus::helpers::Properties& properties, const std::string& appender) {
  properties.setProperty(appender + ".Append", "true");
  properties.setProperty(appender + ".ImmediateFlush", "true");
  properties.setProperty(appender + ".RollOnClose", "false");
  if (!properties.getProperty(appender).ends_with("RollingFileAppender")) return;
  properties.setProperty(appender + ".UseLockFile", "true");
  if (properties.exists(appender + ".File") || properties.exists(appender + ".LockFile")) return;
  const std::string pattern = properties.getProperty(appender + ".FilenamePattern");
  properties.setProperty(appender + ".LockFile", pattern.substr(0, pattern.find('%')) + ".lock");
}

log4cplus::helpers::Properties readProperties(const std::string& file) {
  log4cplus::helpers::Properties properties(file);
  for (const std::string& key : properties.propertyNames()) {
    const std::string type = properties.getProperty(key);
    if (type == "log4cplus::ConsoleAppender") properties.setProperty(key, ConsoleAppender::kTypeName);
    if (filesAreShared && type.starts_with("log4cplus::") && type.ends_with("FileAppender"))
      shareFile(properties, key);
  }
  return properties;
}

std::string& processTag() {
  static auto* const tag = new std::string;  // a static object's destructor may log
  return *tag;
}

}  // namespace

/// A logger of log4cplus's: the root, or one that the properties file has made.
struct LogChannel {
  explicit LogChannel(const log4cplus::Logger& given)
      : logger(given), threshold(given.getChainedLogLevel()) {}

  log4cplus::Logger logger;
  std::atomic<log4cplus::LogLevel> threshold;
};

struct LogSystem::State {
  log4cplus::Hierarchy hierarchy;
  std::function<void(const std::string&)> listener;

  std::map<std::string, LogChannel, std::less<>> channels;  ///< The root's name is "".

  [[nodiscard]] const LogChannel& nearest(std::string_view name) const {
    while (true) {
      if (const auto found = channels.find(name); found != channels.end()) return found->second;
      const auto dot = name.rfind('.');
      name = name.substr(0, dot == std::string_view::npos ? 0 : dot);
    }
  }
};

std::optional<std::string> LogSystem::findProperties(const SandstormConfig& config) {
  const std::string named = config.getString("global.log.config", "");
  if (named.empty()) return std::nullopt;
  std::string file = config.resolvePath(named);
  if (!std::ifstream(file) || std::filesystem::is_directory(file)) {
    throw api::ConfigException(config.getOrigin("global.log.config") + ": cannot read the log.config file " +
                               file);
  }
  return file;
}

LogSystem::LogSystem(const SandstormConfig& config) {
  initialiseLibrary();
  state_ = std::make_unique<State>();
  log4cplus::Logger root = state_->hierarchy.getRoot();
  root.setLogLevel(log4cplus::INFO_LOG_LEVEL);
  if (const auto properties = findProperties(config)) {
    log4cplus::PropertyConfigurator(readProperties(*properties), state_->hierarchy).configure();
  }
  if (const auto level = config.getString("global.log.level")) {
    root.setLogLevel(log4cplus::getLogLevelManager().fromString(*level));
  }
  if (root.getAllAppenders().empty()) {
    const log4cplus::SharedAppenderPtr console(new ConsoleAppender);
    console->setLayout(std::make_unique<DefaultLayout>());
    root.addAppender(console);
  }
  state_->channels.emplace("", root);
  for (const log4cplus::Logger& logger : state_->hierarchy.getCurrentLoggers())
    state_->channels.emplace(logger.getName(), logger);
}

void LogSystem::listen(std::function<void(const std::string&)> listener) {
  state_->listener = std::move(listener);
}

void Logger::setProcessTag(std::string tag) { processTag() = std::move(tag); }

void Logger::shareFiles() { filesAreShared = true; }

LogSystem::~LogSystem() = default;

// log4cplus keeps every logger that was ever asked for. Stages come and go, so a stage borrows the nearest
// logger that the properties file made, and puts its own name on each message.
Logger::Logger(std::shared_ptr<LogSystem> system, std::string name)
    : system_(std::move(system)), name_(std::move(name)), channel_(&system_->state_->nearest(name_)) {}

Logger::Logger(const SandstormConfig& config, std::string name)
    : Logger(std::make_shared<LogSystem>(config), std::move(name)) {}

void Logger::setRootLevel(const std::string& level) const {
  LogSystem::State& state = *system_->state_;
  state.hierarchy.getRoot().setLogLevel(log4cplus::getLogLevelManager().fromString(level));
  for (auto& [name, channel] : state.channels) channel.threshold = channel.logger.getChainedLogLevel();
}

void Logger::setOwnLevel(const std::string& level) {
  ownLevel_.store(log4cplus::getLogLevelManager().fromString(level));
}

bool Logger::enabled(api::LogLevel level) const {
  const int own = ownLevel_.load(std::memory_order_relaxed);
  return toLog4cplus(level) >=
         (own != Level::kUnset ? own : channel_->threshold.load(std::memory_order_relaxed));
}

void Logger::write(api::LogLevel level, std::string_view message) const {
  if (!enabled(level)) return;
  std::string text = api::secrets::hide(std::string(message));
  if (const std::string trace = api::RequestContext::current().getTraceId(); !trace.empty())
    text += " trace_id=" + trace;
  if (const auto& listener = system_->state_->listener)
    listener(log4cplus::getLogLevelManager().toString(toLog4cplus(level)) + " " + name_ + ": " + text);
  channel_->logger.forcedLog(log4cplus::spi::InternalLoggingEvent(name_, toLog4cplus(level),
                                                                  text.insert(0, processTag()), nullptr, -1));
}

std::optional<std::string> LogThrottle::admit() {
  const std::lock_guard lock(mutex_);
  const TimePoint now = Clock::now();
  if (paidUntil_ > now + kMessageCost * (kMessagesAtOnce - 1)) {
    ++leftOut_;
    return std::nullopt;
  }
  paidUntil_ = std::max(paidUntil_, now) + kMessageCost;
  const std::uint64_t count = std::exchange(leftOut_, 0);
  return count == 0 ? "" : " (and " + std::to_string(count) + " more since the last report)";
}

}  // namespace seda::sandstorm::core
