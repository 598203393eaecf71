#include <dlfcn.h>
#include <sandstorm/core/loader/PrivateCopy.h>
#include <sandstorm/core/spi/Process.h>
#include <sandstorm/core/stage/Stage.h>

namespace seda::sandstorm::core {

RunningCode RunningCode::now() noexcept {
  const Stage* stage = StageScope::currentStage();
  if (stage == nullptr) return {};
  Dl_info info{};
  return {stage->getName().c_str(),
          dladdr(&stage->handlerType(), &info) != 0 ? PrivateCopy::originalOf(info.dli_fname) : nullptr};
}

}  // namespace seda::sandstorm::core
