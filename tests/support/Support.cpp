#include "Support.h"

#include <fcntl.h>
#include <unistd.h>

#include <fstream>
#include <numeric>

namespace test {
namespace {

constexpr std::chrono::milliseconds kPatience{kPatienceMillis};

class Scripted : public EventHandlerIF {
 public:
  explicit Scripted(Script script = {}) : script_(std::move(script)) {}

  void init(ConfigDataIF& config) override {
    if (script_.init) script_.init(config);
  }
  void handleEvent(EventPtr event) override {
    if (script_.event) script_.event(std::move(event));
  }
  void destroy() override {
    if (script_.destroy) script_.destroy();
  }

 protected:
  Script script_;
};

class ScriptedBatches final : public Scripted {
 public:
  using Scripted::Scripted;
  void handleEvents(EventBatch events) override { script_.batch(events); }
};

class ScriptedAlone final : public Scripted, public SingleThreadedEventHandlerIF {
 public:
  using Scripted::Scripted;
};

std::map<std::string, Script>& pendingScripts() {
  static std::map<std::string, Script> scripts;
  return scripts;
}

class ScriptedByName final : public Scripted {
 public:
  void init(ConfigDataIF& config) override {
    script_ = std::move(pendingScripts().extract(config.getStage()->getName()).mapped());
    Scripted::init(config);
  }
};

}  // namespace

void addScriptedStage(SandstormConfig& config, const std::string& name, Script script,
                      const Strings& initargs) {
  pendingScripts()[name] = std::move(script);
  config.addStage(name, "test.Scripted", initargs);
}

HandlerPtr handler(Script script) {
  if (script.batch) return std::make_shared<ScriptedBatches>(std::move(script));
  if (script.singleThreaded) return std::make_shared<ScriptedAlone>(std::move(script));
  return std::make_shared<Scripted>(std::move(script));
}

HandlerPtr onEvent(std::function<void(EventPtr)> action) { return handler({.event = std::move(action)}); }

HandlerPtr forwardTo(SinkPtr sink) {
  return onEvent([sink = std::move(sink)](EventPtr event) { sink->enqueue(std::move(event)); });
}

EventCounts countsOf(const StagePtr& stage) { return stage->getWrapper()->getStats()->getEventCounts(); }

void await(const std::function<bool()>& condition, const std::string& what) {
  const auto deadline = std::chrono::steady_clock::now() + kPatience;
  while (!condition()) {
    if (std::chrono::steady_clock::now() > deadline)
      throw std::runtime_error("timed out waiting for " + what);
    std::this_thread::sleep_for(200us);
  }
}

EventPtr number(int value) { return makeEvent<Number>(value); }

int valueOf(const EventPtr& event) {
  if (const auto* found = event_cast<Number>(event)) return found->value;
  throw std::runtime_error("expected a Number, but got " + (event ? event->toString() : "nothing"));
}

std::vector<int> upTo(int count) {
  std::vector<int> values(static_cast<std::size_t>(count));
  std::iota(values.begin(), values.end(), 0);
  return values;
}

std::vector<EventPtr> numbers(int count) {
  std::vector<EventPtr> events;
  for (const int value : upTo(count)) events.push_back(number(value));
  return events;
}

std::vector<int> valuesOf(const std::vector<EventPtr>& events) {
  std::vector<int> values(events.size());
  std::transform(events.begin(), events.end(), values.begin(), valueOf);
  return values;
}

std::vector<EventPtr> receive(SourceIF& source, std::size_t count) {
  std::vector<EventPtr> events;
  while (events.size() < count) {
    events.push_back(source.blocking_dequeue(kPatienceMillis));
    if (!events.back()) throw std::runtime_error("event " + std::to_string(events.size()) + " never came");
  }
  return events;
}

void Gate::pass() {
  std::unique_lock lock(mutex_);
  ++arrivals_;
  changed_.notify_all();
  if (!changed_.wait_for(lock, kPatience, [this] { return open_; }))
    throw std::runtime_error("the gate never opened");
}

void Gate::open() {
  const std::lock_guard lock(mutex_);
  open_ = true;
  changed_.notify_all();
}

void Gate::awaitArrivals(int count) {
  std::unique_lock lock(mutex_);
  if (!changed_.wait_for(lock, kPatience, [&] { return arrivals_ >= count; })) {
    throw std::runtime_error("only " + std::to_string(arrivals_) + " threads reached the gate");
  }
}

void Occupancy::enter() {
  const int inside = ++inside_;
  for (int most = most_; inside > most && !most_.compare_exchange_weak(most, inside);) {
  }
}

TempDir::TempDir() {
  std::string pattern = (std::filesystem::temp_directory_path() / "sandstorm-test-XXXXXX").string();
  if (mkdtemp(pattern.data()) == nullptr) throw std::system_error(errno, std::generic_category(), "mkdtemp");
  path_ = std::filesystem::canonical(pattern);
}

TempDir::~TempDir() {
  std::error_code ignored;
  remove_all(path_, ignored);
}

std::string TempDir::path(const std::string& name) const {
  return (name.empty() ? path_ : path_ / name).string();
}

std::string TempDir::write(const std::string& name, const std::string& contents) const {
  create_directories((path_ / name).parent_path());
  std::ofstream(path_ / name, std::ios::binary) << contents;
  return path(name);
}

void spinFor(std::chrono::nanoseconds span) {
  for (const auto end = std::chrono::steady_clock::now() + span; std::chrono::steady_clock::now() < end;) {
  }
}

std::string readFile(const std::string& path) {
  std::ostringstream contents;
  contents << std::ifstream(path, std::ios::binary).rdbuf();
  return contents.str();
}

void dropFromCache(const std::string& path, std::size_t offset, std::size_t length) {
  const int file = open(path.c_str(), O_RDONLY | O_CLOEXEC);
  if (file < 0) throw std::system_error(errno, std::generic_category(), "cannot open " + path);
  fdatasync(file);
  posix_fadvise(file, static_cast<off_t>(offset), static_cast<off_t>(length), POSIX_FADV_DONTNEED);
  close(file);
}

int occurrences(const std::string& text, const std::string& part) {
  int count = 0;
  for (auto at = text.find(part); at != std::string::npos; at = text.find(part, at + part.size())) ++count;
  return count;
}

int threadCount() {
  const std::string status = readFile("/proc/self/status");
  return std::stoi(status.substr(status.find("Threads:") + 8));
}

SandstormConfig CapturedLog::config(const Strings& settings, const std::string& moreProperties) const {
  SandstormConfig config(settings);
  config.putString("global.log.config",
                   dir_.write("log.properties",
                              "log4cplus.rootLogger=INFO, file\n"
                              "log4cplus.appender.file=log4cplus::FileAppender\n"
                              "log4cplus.appender.file.Append=true\n"
                              "log4cplus.appender.file.layout=log4cplus::PatternLayout\n"
                              "log4cplus.appender.file.layout.ConversionPattern=%p %c: %m%n\n"
                              "log4cplus.appender.file.File=" +
                                  dir_.path("log") + "\n" + moreProperties));
  return config;
}

std::string fixtureLibrary(const std::string& name) {
  return buildPath("tests/fixtures/" + name + "/lib" + name + ".so");
}

}  // namespace test

SANDSTORM_PLUGIN_CLASS(test::ScriptedByName, "test.Scripted")
