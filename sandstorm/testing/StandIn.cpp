#include <sandstorm/testing/StandIn.h>

namespace seda::sandstorm::testing {

void StandIn::setFull(bool full) {
  full_ = full;
  apply_();
}

void StandIn::close() {
  closed_ = true;
  apply_();
}

void StandIn::throwMissing(const std::type_info& wanted) const {
  throw TestFailure("expected a " + api::typeName(wanted) + " at " + name_ + ", but " +
                    (events_.empty() ? "it has no event; has the harness run?"
                                     : "the next event is " + events_.front()->toString()));
}

}  // namespace seda::sandstorm::testing
