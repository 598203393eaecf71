#include <sandstorm/api/QueueElementIF.h>

#include <boost/core/demangle.hpp>
#include <stdexcept>

namespace seda::sandstorm::api {

QueueElementIF::~QueueElementIF() = default;

std::string QueueElementIF::toString() const { return typeName(typeid(*this)); }

void ClassQueueElementIF::setRequestClass(int /*requestClass*/) {
  throw std::logic_error(typeName(typeid(*this)) + " does not override setRequestClass");
}

std::string typeName(const std::type_info& type) { return boost::core::demangle(type.name()); }

}  // namespace seda::sandstorm::api
