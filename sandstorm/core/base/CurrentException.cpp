#include <cxxabi.h>
#include <sandstorm/api/QueueElementIF.h>
#include <sandstorm/core/spi/Log.h>

namespace seda::sandstorm::core {

std::string describeCurrentException() {
  try {
    throw;
  } catch (const std::exception& error) {
    const std::string type = api::typeName(typeid(error));
    constexpr std::string_view kOwnNamespace = "seda::sandstorm::api::";
    return type.substr(type.starts_with(kOwnNamespace) ? kOwnNamespace.size() : 0) + ": " + error.what();
  } catch (const char* text) {
    return text != nullptr ? text : "a null pointer";
  } catch (const std::string& text) {
    return text;
  } catch (int number) {
    return "the int " + std::to_string(number);
  } catch (...) {
    const std::type_info* type = abi::__cxa_current_exception_type();
    return "an exception of type " + (type != nullptr ? api::typeName(*type) : "unknown");
  }
}

}  // namespace seda::sandstorm::core
