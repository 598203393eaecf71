// The small members that Java applications use, and that no other test has cause to.
#include <sandstorm/lib/aSocket/aSocket.h>
#include <sys/socket.h>

#include "HttpFixture.h"

namespace test {
namespace {

using JavaNames = HttpFixture;

TEST_F(JavaNames, MustReturnNumTakesAllOrNoneUntilItsTimeout) {
  FiniteQueue queue;
  for (int i = 0; i < 3; ++i) queue.enqueue(number(i));
  EXPECT_THAT(queue.dequeue(4, true), IsEmpty());
  EXPECT_THAT(valuesOf(queue.dequeue(2, true)), ElementsAre(0, 1));
  EXPECT_THAT(valuesOf(queue.blocking_dequeue(5, 2, true)), ElementsAre(2));
  const auto takeThree = [&] { EXPECT_EQ(queue.blocking_dequeue(-1, 3, true).size(), 3U); };
  const std::array takers{std::jthread(takeThree), std::jthread(takeThree)};
  for (int i = 0; i < 6; ++i) {
    std::this_thread::sleep_for(1ms);
    queue.enqueue(number(i));
  }
}

TEST_F(JavaNames, ConfigsCanBeMadeAndReadLater) {
  start();
  const StagePtr stage = sandstorm->getManager().createStage("S", handler({}));
  ConfigData data(sandstorm->getManager(), {"size=3", std::string("flag=") + ConfigDataIF::SET});
  static_cast<ConfigDataIF&>(data).setStage(stage);
  EXPECT_EQ(data.getInt("size"), 3);
  EXPECT_EQ(data.getString("flag"), "set");
  EXPECT_EQ(data.getStage(), stage);
  EXPECT_THROW(ConfigData(sandstorm->getManager(), {"size"}), ConfigException);

  SandstormConfig config(Strings{"global.shutdownTimeout=7"});
  config.addPluginPath("/plugins");
  EXPECT_THROW(config.readFile("missing.cfg"), ConfigException);
  config.readFile(sourcePath("sandstorm.cfg"));
  EXPECT_THAT(config.getStages(), Not(IsEmpty()));
  EXPECT_EQ(config.getInt("global.shutdownTimeout"), 7);
  EXPECT_THAT(config.getPluginPaths(), ElementsAre("/plugins"));
}

TEST_F(JavaNames, EventsAndTimersHaveTheirMembers) {
  const EventPtr event = number(1);
  EXPECT_EQ(UnknownEventException("what", event).event, event);
  EXPECT_THROW(Classed(1).setRequestClass(2), std::logic_error);
  httpRequest request;
  static_cast<ClassQueueElementIF&>(request).setRequestClass(2);
  EXPECT_EQ(request.getRequestClass(), 2);
  ssTimer timer;
  timer.registerEvent(1h, event, std::make_shared<FiniteQueue>());
  EXPECT_EQ(static_cast<ProfilableIF&>(timer).profileSize(), 1);
  const auto buffers = ok("body")->getBuffers(true);
  ASSERT_EQ(buffers.size(), 2U);
  EXPECT_THAT(std::string(buffers[0]->asText()), HasSubstr("Content-Length: 4\r\n\r\n"));
  EXPECT_EQ(ok("body")->getBuffers(false).at(0)->asText(), "body");
}

TEST_F(JavaNames, ServerCanChangeItsSinkAndAConnectionShowsItsSocket) {
  start();
  const auto first = std::make_shared<FiniteQueue>();
  const auto server = httpServer::create(sandstorm->getManager(), first, 0);
  server->registerSink(events);
  Peer peer(server->getServerSocket()->getLocalPort());
  const auto connection = take<httpConnection>()->getConnection();
  int type = 0;
  socklen_t size = sizeof type;
  EXPECT_EQ(getsockopt(connection->getSocket(), SOL_SOCKET, SO_TYPE, &type, &size), 0);
  EXPECT_EQ(type, SOCK_STREAM);
  EXPECT_EQ(first->size(), 1) << "only the news that it listens";
  peer.reset();
  await([&] { return connection->getSocket() == -1; });
}

}  // namespace
}  // namespace test
