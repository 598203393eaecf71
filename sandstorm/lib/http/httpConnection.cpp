#include <sandstorm/lib/http/detail/Session.h>

namespace seda::sandstorm::lib::http {

httpConnection::httpConnection(std::unique_ptr<detail::Session> session) : session_(std::move(session)) {}
httpConnection::~httpConnection() = default;

bool httpConnection::enqueue_lossy(api::EventPtr&& event) {
  const auto* responder = api::event_cast<httpResponder>(event);
  if (responder == nullptr || responder->getConnection().get() != this)
    throw api::BadQueueElementException("an httpConnection takes only an httpResponder that was made for it",
                                        event);
  try {
    if (!session_->respond(*responder)) return false;
  } catch (const std::invalid_argument& error) {
    throw api::BadQueueElementException(error.what(), event);
  }
  event.reset();
  return true;
}

void httpConnection::enqueue(api::EventPtr&& event) {
  if (!enqueue_lossy(std::move(event))) throw api::SinkClosedException("the connection is closed");
}

void httpConnection::close(api::SinkPtr compQ) { session_->close(std::move(compQ)); }
void httpConnection::flush(api::SinkPtr compQ) { getConnection()->flush(std::move(compQ)); }
const std::shared_ptr<aSocket::ATcpConnection>& httpConnection::getConnection() const {
  return session_->tcp();
}
int httpConnection::size() const { return getConnection()->size(); }
bool httpConnection::isClosed() const { return getConnection()->isClosed() || session_->hasPeerEnded(); }
std::string httpConnection::toString() const {
  return "httpConnection [" + getConnection()->toString() + "]";
}

}  // namespace seda::sandstorm::lib::http
