#include <sandstorm/lib/http/detail/BodyBudget.h>

#include <list>
#include <random>

#include "HttpFixture.h"

namespace test {
namespace {

using HttpBodies = HttpFixture;
using seda::sandstorm::lib::http::detail::BodyBudget;
using seda::sandstorm::lib::http::detail::Limits;

std::string uploadHead(std::size_t size) {
  return "PUT / HTTP/1.1\r\nHost: h\r\nContent-Length: " + std::to_string(size) + "\r\n\r\n";
}

double bufferedIn(const BodyBudget& budget) {
  Report report;
  budget.describe(report);
  return report.figures.front().value;
}

TEST(HttpBodyBudget, BodiesThatGrowInAnyOrderAllFinishWithinIt) {
  struct Body {
    std::size_t size;
    std::size_t has;
    std::unique_ptr<BodyBudget::Share> share;
  };
  std::mt19937 random(11);
  for (const int total : {100, 150, 400}) {
    const auto budget = std::make_shared<BodyBudget>(Limits(SandstormConfig(
        Strings{"global.http.maxBodySize=100", "global.http.maxBufferedBytes=" + std::to_string(total)})));
    std::vector<Body> bodies;
    while (bodies.size() < 200) {
      const std::size_t size = 1 + random() % 100;
      bodies.push_back({size, 0, std::make_unique<BodyBudget::Share>(budget, size, [] {})});
    }
    while (!bodies.empty()) {
      ASSERT_FALSE(std::ranges::all_of(bodies, [](const Body& body) { return body.share->isWaiting(); }));
      const auto body = bodies.begin() + static_cast<int>(random() % bodies.size());
      const std::size_t wanted = std::min(body->size, body->has + 1 + random() % 20);
      if (body->share->growTo(wanted)) body->has = wanted;
      std::size_t sum = 0;
      for (const Body& each : bodies) sum += each.has;
      ASSERT_LE(sum, total);
      if (body->has == body->size) bodies.erase(body);
    }
    EXPECT_EQ(bufferedIn(*budget), 0);
  }
}

TEST(HttpBodyBudget, DefaultHasRoomForTwoOfTheLargestBodies) {
  EXPECT_EQ(Limits(SandstormConfig(Strings{})).bufferedBytes, 256U << 20);
  EXPECT_EQ(Limits(SandstormConfig(Strings{"global.http.maxBodySize=2000000000"})).bufferedBytes,
            4'000'000'000U);
}

TEST_F(HttpBodies, UploadsBeyondTheBudgetWaitWhileOtherRequestsAreServed) {
  start({"global.http.maxBodySize=1000000", "global.http.maxBufferedBytes=3000000", kAnyAdminPort});
  const AdminClient admin(log.text());
  const std::string body = pattern(1'000'000);
  Gate secondHalves;
  std::list<std::jthread> clients;
  const std::shared_ptr<void> opener(nullptr, [&](void*) { secondHalves.open(); });
  for (int i = 0; i < 12; ++i) {
    clients.emplace_back([&, chunked = i % 2 == 0] {
      Peer peer(port);
      peer.send((chunked ? "PUT / HTTP/1.1\r\nHost: h\r\nTransfer-Encoding: chunked\r\n\r\nf4240\r\n"
                         : uploadHead(body.size())) +
                body.substr(0, 600'000));
      secondHalves.pass();
      peer.send(body.substr(600'000) + (chunked ? "\r\n0\r\n\r\n" : ""));
      EXPECT_EQ(peer.readReply().status, 200);
    });
  }
  await([&] { return admin.metric("sandstorm_http_uploads_waiting") >= 9; });
  EXPECT_LE(admin.metric("sandstorm_http_buffered_bytes"), 3'000'000);
  Peer other(port);
  other.send(getRequest("/") + uploadHead(1000) + pattern(1000));
  for (const std::size_t size : {0, 1000}) {
    const auto request = take();
    EXPECT_EQ(request->getBody().size(), size);
    answer(request, ok(""));
  }

  secondHalves.open();
  for (int i = 0; i < 12; ++i) {
    const auto request = take();
    EXPECT_TRUE(request->getBody() == body);
    answer(request, ok(""));
  }
  await([&] { return admin.metric("sandstorm_http_buffered_bytes") == 0; });
}

TEST_F(HttpBodies, BodyCountsUntilItsRequestIsReleased) {
  start({"global.http.maxBufferedBytes=100000", "global.http.idleTimeout=500"});
  const auto upload = [&](std::size_t size) {
    Peer peer(port);
    peer.send(uploadHead(size) + pattern(size));
    return peer;
  };
  EXPECT_EQ(upload(100'001).readReply().status, 413);
  const Peer first = upload(60'000);
  auto held = take();
  EXPECT_EQ(upload(60'000).readReply().status, 503);
  held.reset();
  const Peer third = upload(60'000);
  EXPECT_EQ(take()->getBody().size(), 60'000U);
}

TEST_F(HttpBodies, TrickleCannotKeepMemoryFromOthers) {
  start({"global.http.maxBufferedBytes=16000000", "global.http.idleTimeout=1000", kAnyAdminPort});
  const AdminClient admin(log.text());
  Peer slow(port);
  slow.send(uploadHead(16'000'000) + std::string(8'000'000, 'x'));
  await([&] { return admin.metric("sandstorm_http_buffered_bytes") > 0; });
  Peer other(port);
  other.send(uploadHead(20'000) + pattern(20'000));
  // Alone, this pace would be enough.
  while (!slow.hasInput() && !other.hasInput() && slow.send(pattern(4096))) std::this_thread::sleep_for(50ms);
  EXPECT_EQ(slow.readReply().status, 408);
  EXPECT_EQ(take()->getBody().size(), 20'000U);
}

}  // namespace
}  // namespace test
