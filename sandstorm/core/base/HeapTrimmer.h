#pragma once

#include <sandstorm/core/spi/Time.h>

#include <cstdint>

namespace seda::sandstorm::core {

/// Returns the memory of a burst that is over. malloc gives back only the end of a heap by itself, and one
/// event that lives there keeps all the rest. For one thread at a time.
class HeapTrimmer {
 public:
  /// Call it about once a second.
  void look();

 private:
  std::int64_t unavoidable_ =
      0;  ///< What stays resident and unused after a trim, such as stacks and parts of pages.
  bool wasWasteful_ = false;
  TimePoint nextLook_;
};

}  // namespace seda::sandstorm::core
