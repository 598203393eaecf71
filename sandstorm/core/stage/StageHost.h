#pragma once

#include <sandstorm/api/ManagerIF.h>
#include <sandstorm/core/stage/Service.h>
#include <sandstorm/core/stage/StageScope.h>

#include <functional>
#include <memory>
#include <typeinfo>
#include <utility>

namespace seda::sandstorm::core {

class AlarmClock;
class Logger;
class ManagedStage;
class Poller;
class PollSource;
class Profiler;
class Stage;

/// What a stage or a library needs from its runtime.
class StageHost : public api::ManagerIF {
 public:
  /// For ssTimer. It stops when the runtime begins to.
  [[nodiscard]] virtual std::shared_ptr<AlarmClock> timerClock() const = 0;

  /// For the runtime's own brief, timed work. It outlasts the stages.
  virtual AlarmClock& housekeeping() = 0;

  virtual Profiler& profiler() = 0;

  /// Destroys the stage, as destroyStage() does.
  virtual void retire(const std::shared_ptr<ManagedStage>& stage) = 0;

  /// Drops whatever the stage has registered. Its handler's destroy() has returned.
  virtual void forget(Stage& stage) = 0;

  /// Something has been logged that makes the exit status 1, unless shutdown() gives another.
  virtual void noteFailure() = 0;

  [[nodiscard]] virtual const Logger& log() const = 0;

  /// The result must be destroyed by the end of Service::stop().
  virtual std::unique_ptr<Poller> startPolling(std::shared_ptr<PollSource> source) = 0;

  using ServiceMaker = std::function<std::shared_ptr<Service>()>;

  /// The runtime's one T, which is constructed from the runtime on first use. Throws std::logic_error once
  /// the runtime has stopped.
  template <class T>
  std::shared_ptr<T> service() {
    return std::static_pointer_cast<T>(findService(typeid(T), [this] { return std::make_shared<T>(*this); }));
  }

 protected:
  virtual std::shared_ptr<Service> findService(const std::type_info& type, const ServiceMaker& make) = 0;
};

}  // namespace seda::sandstorm::core
