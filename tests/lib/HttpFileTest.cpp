// Replies whose bodies are regions of files.
#include <sandstorm/lib/aDisk/aDisk.h>
#include <sandstorm/lib/io/FileRange.h>

#include <csignal>

#include "HttpFixture.h"

namespace test {
namespace {

using seda::sandstorm::lib::aDisk::AFile;
using seda::sandstorm::lib::aDisk::AFileRegion;

class HttpFile : public HttpFixture {
 protected:
  /// More than the kernel takes at once, and than is looked for in its cache at once.
  static constexpr std::int64_t kSize = 9'000'001;

  std::shared_ptr<AFileRegion> region(std::int64_t offset, std::int64_t size, SinkPtr compQ = nullptr) {
    const auto file = AFile::create(path, nullptr, false, true);
    auto made = makeEvent<AFileRegion>(*file, offset, size, std::move(compQ));
    file->close();
    return made;
  }

  static ResponsePtr with(std::shared_ptr<AFileRegion> part,
                          std::optional<std::int64_t> length = std::nullopt) {
    auto response = makeEvent<httpResponse>(200);
    response->setRegion(std::move(part), length);
    return response;
  }

  const TempDir dir;
  const std::string contents = pattern(kSize);
  const std::string path = dir.write("file", contents);
  const std::shared_ptr<FiniteQueue> completions = std::make_shared<FiniteQueue>();
};

TEST_F(HttpFile, RegionsKeepTheirPlaceAmongOtherReplies) {
  start();
  Peer peer(port);
  peer.send(getRequest("/") + "HEAD / HTTP/1.1\r\nHost: h\r\n\r\n" + getRequest("/") + getRequest("/") +
            getRequest("/"));
  const auto whole = region(0, kSize, completions);
  const ResponsePtr shared = with(whole);
  for (const ResponsePtr& response :
       {shared, shared, ok("between"), with(region(5, 0)), with(region(kSize - 7, 7))})
    answer(take(), response);
  EXPECT_TRUE(peer.readReply().body == contents);
  EXPECT_EQ(peer.readReply(false).headers["Content-Length"], std::to_string(kSize));
  EXPECT_EQ(peer.readReply().body, "between");
  EXPECT_EQ(peer.readReply().body, "");
  EXPECT_EQ(peer.readReply().body, contents.substr(kSize - 7));
  for (int i = 0; i < 2; ++i) EXPECT_EQ(next<SinkDrainedEvent>(*completions)->element, whole);
}

TEST_F(HttpFile, RegionsAreAlsoPiecesAndChunks) {
  start();
  Peer peer(port);
  for (const std::int64_t length : {std::int64_t{33}, httpResponse::UNKNOWN_LENGTH}) {
    peer.send(getRequest("/"));
    const auto request = take();
    answer(request, with(region(0, 10), length));
    answer(request, ok("abc"), false, false);
    if (length > 0) {
      EXPECT_THROW(answer(request, with(region(0, 21)), false, false), BadQueueElementException);
    }
    answer(request, with(region(100, 20)), false, false);
    if (length < 0) answer(request, ok(""), false, false);
    EXPECT_EQ(peer.readReply().body, contents.substr(0, 10) + "abc" + contents.substr(100, 20));
  }
  EXPECT_THROW(with(region(0, 10), 9), std::invalid_argument);
}

TEST_F(HttpFile, WhatIsNotCachedIsReadOnTheDisksThreads) {
  start();
  const auto whole = region(0, kSize);
  const StagePtr disk = sandstorm->getManager().getStage("AFileTPTM");
  dropFromCache(path);
  if (whole->range().isCached(kSize - 1, 1)) GTEST_SKIP() << "this file system keeps files in memory";
  await([&] { return countsOf(disk).handled == 1; }, "the close");
  Peer peer(port);
  peer.send(getRequest("/"));
  answer(take(), with(whole));
  EXPECT_TRUE(peer.readReply().body == contents);
  EXPECT_GT(countsOf(disk).accepted, 1U);
}

TEST_F(HttpFile, FileThatIsTooShortFailsTheConnection) {
  start();
  Peer peer(port);
  peer.send(getRequest("/"));
  answer(take(), with(region(kSize - 100, 200, completions)));
  EXPECT_EQ(peer.readReply(false).headers["Content-Length"], "200");
  EXPECT_EQ(peer.readToEnd(), contents.substr(kSize - 100));
  next<SinkCloggedEvent>(*completions);
}

TEST_F(HttpFile, ClientThatLeavesRaisesNoSignal) {
  const auto before = std::signal(SIGPIPE, SIG_DFL);
  start();
  for (const bool readsSome : {false, true}) {
    std::optional<Peer> peer(std::in_place, port, 65536);
    peer->send(getRequest("/"));
    const auto request = take();
    if (!readsSome) peer.reset();
    answer(request, with(region(0, kSize, completions)));
    if (readsSome) peer->read(100'000);
    peer.reset();
    next<SinkCloggedEvent>(*completions);
  }
  std::signal(SIGPIPE, before);
}

TEST_F(HttpFile, RegionGoesOverTlsToo) {
  const Certificates certificates;
  start(certificates.settings());
  const int securePort =
      httpSecureServer::create(sandstorm->getManager(), events, 0)->getServerSocket()->getLocalPort();
  const std::jthread server([this] { answer(take(), with(region(3, kSize - 3))); });
  shell("curl -sS --noproxy '*' --cacert " + certificates.root() + " -o " + dir.path("got") +
        " https://127.0.0.1:" + std::to_string(securePort));
  EXPECT_TRUE(readFile(dir.path("got")) == contents.substr(3));
}

}  // namespace
}  // namespace test
