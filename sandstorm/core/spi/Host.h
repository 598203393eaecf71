// The headers of this folder are the service provider interface: all that the libraries and the runner know
// of the core beyond its installed headers. They include nothing private, and the layers above implement
// them.
#pragma once

#include <sandstorm/api/ManagerIF.h>
#include <sandstorm/api/RequestContext.h>
#include <sandstorm/core/spi/Change.h>
#include <sandstorm/core/spi/Log.h>
#include <sandstorm/core/spi/PollSource.h>
#include <sandstorm/core/spi/Service.h>

#include <functional>
#include <memory>
#include <typeinfo>

namespace seda::sandstorm::core {

class Stage;

/// A runtime, as the libraries and the runner see it. Any thread may call it.
class Host : public api::ManagerIF {
 public:
  [[nodiscard]] virtual const Logger& log() const = 0;

  /// Something has been logged that makes the exit status 1, unless shutdown() gives another.
  virtual void noteFailure() = 0;

  /// How many threads may run stages at once on the shared pool.
  [[nodiscard]] virtual int cpus() const = 0;

  /// The result must be destroyed by the end of Service::stop().
  virtual Polling startPolling(std::shared_ptr<PollSource> source) = 0;

  /// As shutdown(0). A later call with StopCause::Signal cuts a patient stop short.
  virtual void requestStop(StopCause cause) = 0;

  /// For a process that is about to end whatever they do: logs the stages whose handlers are still running.
  virtual void reportStuckStages() = 0;

  /// Calls `listener` with the status at the first shutdown(), or now if that has been. It is called under
  /// the runtime's lock.
  virtual void whenStopping(std::function<void(int)> listener) = 0;

  /// It waits for nothing that a handler can hold.
  [[nodiscard]] virtual Report report() const = 0;

  virtual Changes& changes() = 0;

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

/// The runtime that a library call belongs to: `manager` if that is one, else the calling stage's, else the
/// oldest in the process. If there is none, it is one with default settings that lasts until the exit.
std::shared_ptr<Host> findHost(api::ManagerIF* manager = nullptr);

/// The stage that the calling thread works for, or null.
const Stage* callingStage() noexcept;

/// Whether its handler is in `init`, or in a call for a signal. The next handler will do that work again.
bool callerIsSettingUp() noexcept;

/// While one exists the thread works for the same runtime, but for none of its stages and for no request.
class OutsideStage {
 public:
  OutsideStage() noexcept;
  OutsideStage(const OutsideStage&) = delete;
  OutsideStage& operator=(const OutsideStage&) = delete;
  ~OutsideStage();

 private:
  Stage* stage_;
  api::detail::RunningRequest request_;
};

}  // namespace seda::sandstorm::core
