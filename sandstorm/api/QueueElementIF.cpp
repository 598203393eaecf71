#include <sandstorm/api/QueueElementIF.h>

#include <boost/core/demangle.hpp>

namespace seda::sandstorm::api {

QueueElementIF::~QueueElementIF() = default;

std::string QueueElementIF::toString() const { return typeName(typeid(*this)); }

std::string typeName(const std::type_info& type) { return boost::core::demangle(type.name()); }

}  // namespace seda::sandstorm::api
