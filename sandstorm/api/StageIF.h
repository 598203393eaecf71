#pragma once

#include <sandstorm/api/EventHandlerIF.h>
#include <sandstorm/api/LoggerIF.h>
#include <sandstorm/api/Types.h>

#include <string>
#include <typeinfo>

namespace seda::sandstorm::api {

class StageWrapperIF;

/// A handle to a stage. Any thread may use it, also after the stage and its runtime have gone.
class StageIF {
 public:
  virtual ~StageIF() = default;

  [[nodiscard]] virtual const std::string& getName() const = 0;

  /// The way into the stage's queue. Keep it, rather than look it up for each event.
  virtual SinkPtr getSink() = 0;

  /// The stage's internals: handler, queue and statistics.
  virtual std::shared_ptr<StageWrapperIF> getWrapper() = 0;

  /// Logs under the stage's name. It lives as long as this object.
  virtual LoggerIF& getLogger() = 0;

  /// As ManagerIF::destroyStage, but does nothing if the stage is destroyed already.
  virtual void destroy() = 0;

  /// The stage's handler as a T, for calling it directly. Such a call runs on the caller's thread, and may
  /// come before the stage's `init`. It also runs beside the stage's own calls, unless the two share an
  /// `exclusionGroup`. So this throws ConfigException if the handler is single-threaded or in a group, and
  /// the calling stage is outside that. Throws NoSuchStageException if the stage is destroyed or has another
  /// kind.
  template <class T>
  std::shared_ptr<T> getHandler() {
    std::shared_ptr<T> handler = std::dynamic_pointer_cast<T>(findHandler());
    if (!handler) throwWrongHandler(typeid(T));
    return handler;
  }

 private:
  virtual HandlerPtr findHandler();
  [[noreturn]] void throwWrongHandler(const std::type_info& wanted);
};

}  // namespace seda::sandstorm::api
