// What the tests share. It depends on neither test framework: a wait that times out throws. It includes only
// installed headers, since tests/package/coroutines compiles it against an installation.
#pragma once

#include <sandstorm/api/api.h>
#include <sandstorm/core/core.h>

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <filesystem>
#include <functional>
#include <mutex>
#include <source_location>
#include <thread>

namespace test {

using namespace seda::sandstorm::api;
using namespace seda::sandstorm::core;
using namespace std::chrono_literals;
using Strings = std::vector<std::string>;

/// Far longer than anything should take. It only turns a hang into a failure.
inline constexpr int kPatienceMillis = 30'000;

/// Polls until `condition` holds.
void await(const std::function<bool()>& condition, const std::string& what = "a condition");

struct Number final : QueueElementIF {
  explicit Number(int n) : value(n) {}
  int value;
};

struct Classed final : ClassQueueElementIF {
  explicit Classed(int given) : requestClass(given) {}
  [[nodiscard]] int getRequestClass() const override { return requestClass; }
  int requestClass;
};

struct Keyed final : KeyedQueueElementIF {
  Keyed(int givenKey, int n) : key(givenKey), value(n) {}
  [[nodiscard]] std::uint64_t getKey() const override { return key; }
  int key;
  int value;
};

inline EventPtr keyed(int key, int value) { return makeEvent<Keyed>(key, value); }

EventPtr number(int value);
int valueOf(const EventPtr& event);
std::vector<EventPtr> numbers(int count);
std::vector<int> valuesOf(const std::vector<EventPtr>& events);
std::vector<int> upTo(int count);

/// The next `count` events of `source`.
std::vector<EventPtr> receive(SourceIF& source, std::size_t count);

/// Holds threads until it is opened, and counts them.
class Gate {
 public:
  void pass();
  void open();
  void awaitArrivals(int count);

 private:
  std::mutex mutex_;
  std::condition_variable changed_;
  int arrivals_ = 0;
  bool open_ = false;
};

/// Tracks how many threads are inside something at once.
class Occupancy {
 public:
  void enter();
  void leave() { --inside_; }
  [[nodiscard]] int now() const { return inside_; }
  [[nodiscard]] int most() const { return most_; }

 private:
  std::atomic<int> inside_{0};
  std::atomic<int> most_{0};
};

/// A handler made of functions. Any may be left out.
struct Script {
  std::function<void(ConfigDataIF&)> init{};
  std::function<void(EventPtr)> event{};
  std::function<void(EventBatch)> batch{};
  std::function<void()> destroy{};
  bool singleThreaded = false;
};

HandlerPtr handler(Script script);
HandlerPtr onEvent(std::function<void(EventPtr)> action);
HandlerPtr forwardTo(SinkPtr sink);

/// Adds a configured stage that follows `script`.
void addScriptedStage(SandstormConfig& config, const std::string& name, Script script,
                      const Strings& initargs = {});

EventCounts countsOf(const StagePtr& stage);

class TempDir {
 public:
  TempDir();
  TempDir(const TempDir&) = delete;
  TempDir& operator=(const TempDir&) = delete;
  ~TempDir();

  [[nodiscard]] std::string path(const std::string& name = "") const;

  /// Returns the file's path.
  std::string write(const std::string& name,
                    const std::string& contents) const;  // NOLINT(modernize-use-nodiscard)

 private:
  std::filesystem::path path_;
};

/// Keeps the thread busy, where a sleep would free its core.
void spinFor(std::chrono::nanoseconds span);

std::string readFile(const std::string& path);

/// Has the kernel forget that part of the file, where the file system allows it. A length of 0 is all the
/// rest.
void dropFromCache(const std::string& path, std::size_t offset = 0, std::size_t length = 0);

int occurrences(const std::string& text, const std::string& part);
int threadCount();

/// Sends the log of runtimes that use config() to a file, as lines of "LEVEL name: message".
class CapturedLog {
 public:
  [[nodiscard]] SandstormConfig config(const Strings& settings = {},
                                       const std::string& moreProperties = "") const;
  [[nodiscard]] std::string text() const { return readFile(dir_.path("log")); }

 private:
  TempDir dir_{};
};

std::string sourcePath(const std::string& relative);
std::string buildPath(const std::string& relative);

/// The file of a library in tests/fixtures.
std::string fixtureLibrary(const std::string& name);

}  // namespace test
