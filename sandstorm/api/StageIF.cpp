#include <sandstorm/api/api.h>

namespace seda::sandstorm::api {

HandlerPtr StageIF::findHandler() { return getWrapper()->getEventHandler(); }

void StageIF::throwWrongHandler(const std::type_info& wanted) {
  const HandlerPtr handler = findHandler();
  if (!handler) throw NoSuchStageException("stage " + getName() + " has been destroyed");
  const EventHandlerIF& object = *handler;
  throw NoSuchStageException("the handler of stage " + getName() + " is a " + typeName(typeid(object)) +
                             ", not a " + typeName(wanted));
}

}  // namespace seda::sandstorm::api
