#include <sandstorm/lib/aSocket/aSocketSink.h>
#include <sandstorm/lib/io/Channel.h>

namespace seda::sandstorm::lib::aSocket {

bool aSocketSink::offer(api::EventBatch events) {
  io::List<io::Write> writes;
  for (const api::EventPtr& event : events) writes.push_back(channel().prepare(event));
  if (!channel().enqueue(std::move(writes))) return false;
  std::fill(events.begin(), events.end(), nullptr);
  return true;
}

void aSocketSink::enqueue(api::EventPtr&& event) { enqueue_many({&event, 1}); }
bool aSocketSink::enqueue_lossy(api::EventPtr&& event) { return offer({&event, 1}); }

void aSocketSink::enqueue_many(api::EventBatch events) {
  if (!offer(events)) throw api::SinkClosedException("the socket is closed");
}

void aSocketSink::flush(api::SinkPtr compQ) { channel().flush(std::move(compQ)); }
void aSocketSink::close(api::SinkPtr compQ) { channel().close(std::move(compQ)); }
int aSocketSink::getSocket() const {
  const io::Guard guard(channel());
  return channel().descriptor();
}

int aSocketSink::size() const { return channel().size(); }
bool aSocketSink::isClosed() const { return channel().isClosed(); }

}  // namespace seda::sandstorm::lib::aSocket
