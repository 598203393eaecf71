#include "support/Network.h"
#include "support/Process.h"
#include "support/Testing.h"

namespace test {
namespace {

TEST(Echo, AnswersTcpAndUdpAndPushesBackOnAClientThatDoesNotRead) {
  Runner runner({sourcePath("plugins/echo/echo.cfg"), "port=0", "global.aSocket.maxQueuedPackets=32"});
  Peer udp = Peer::udp(runner.numberAfter("UDP port "));
  udp.send("datagram");
  EXPECT_EQ(udp.readDatagram(), "datagram");

  Peer tcp(runner.numberAfter("TCP port "));
  const std::string block = pattern(65536);
  const std::size_t sent = tcp.flood(block, 200 << 20);
  EXPECT_LT(sent, 200U << 20);
  tcp.endOutput();
  for (std::size_t got = 0; got < sent; got += block.size())
    ASSERT_TRUE(tcp.read(block.size()) == block.substr(0, sent - got));
  EXPECT_EQ(tcp.readToEnd(), "");
  runner.signal(SIGTERM);
  EXPECT_EQ(runner.wait(), 0);
}

TEST(CopyFile, CopiesAnySizeOverALongerFileAndFailsOnAFullDisk) {
  const TempDir dir;
  const std::string config = dir.write("copy.cfg", oneStage("CopyFile", "class CopyFile"));
  const std::string in = "infile=" + dir.path("in");
  for (const std::size_t size : {3'500'000, 2 << 20, 5, 0}) {
    dir.write("in", pattern(size));
    EXPECT_EQ(Runner({config, in, "outfile=" + dir.path("out")}).wait(), 0);
    EXPECT_TRUE(readFile(dir.path("out")) == pattern(size)) << size;
  }
  dir.write("in", "precious");
  EXPECT_EQ(Runner({config, in, "outfile=" + dir.path("in")}).wait(), 1);
  EXPECT_EQ(readFile(dir.path("in")), "precious");
  Runner full({config, in, "outfile=/dev/full"});
  EXPECT_EQ(full.wait(), 1);
  EXPECT_THAT(full.err(), HasSubstr("No space left"));
}

TEST(TestServer, DescribesTheRequestAsText) {
  const TempDir dir;
  const Runner runner(
      {dir.write("http.cfg", oneStage("TestServer", "class TestServer")), "port=0", kLoopbackOnly});
  EXPECT_THAT(Peer(runner.numberAfter("on port ")).get("/<b>").body, HasSubstr("GET /&lt;b&gt; HTTP/1.1"));
}

}  // namespace
}  // namespace test
