#include <gtest/gtest.h>
#include <sandstorm/testing/testing.h>

#include <filesystem>
#include <fstream>

namespace {

using namespace seda::sandstorm::testing;
using namespace std::chrono_literals;

class Orders : public ::testing::Test {
 protected:
  ~Orders() override { std::filesystem::remove(path); }

  HttpExchange& order(const std::string& customer, int number) {
    return harness.sendRequest(
        "Door", "POST", "/orders",
        R"({"customer":")" + customer + R"(","number":)" + std::to_string(number) + R"(,"cents":5})");
  }

  int statusOf(HttpExchange& exchange) {
    harness.runUntil([&] { return exchange.isAnswered(); });
    return exchange.response().getCode();
  }

  [[nodiscard]] std::string journal() const {
    std::ifstream file(path);
    return {std::istreambuf_iterator<char>(file), {}};
  }

  const std::string path = ::testing::TempDir() + "orders-" + std::to_string(getpid()) + ".journal";
  Harness harness{"orders.cfg", {"port=0", "global.aSocket.bindAddress=127.0.0.1", "journal=" + path}};
  HttpPeer& payments = harness.httpPeer();
};

TEST_F(Orders, PaidOrderIsInTheJournalWhenItIsConfirmed) {
  payments.answerWith([](HttpCall& call) { call.respond(200); });
  EXPECT_EQ(statusOf(order("ann", 1)), 201);
  EXPECT_EQ(journal(), R"({"cents":5,"customer":"ann","number":1})"
                       "\n");
}

TEST_F(Orders, CustomersNextOrderWaitsWhileOthersPass) {
  HttpExchange& first = order("ann", 1);
  order("ann", 2);
  order("bob", 1);
  harness.runUntilIdle();
  const auto slow = payments.take();
  EXPECT_EQ(payments.take()->request().getHeader("Idempotency-Key"), "bob/1");
  EXPECT_EQ(payments.size(), 0U);
  slow->respond(402);
  EXPECT_EQ(statusOf(first), 402);
  harness.runUntilIdle();
  EXPECT_EQ(payments.take()->request().getHeader("Idempotency-Key"), "ann/2");
  EXPECT_EQ(journal(), "");
}

TEST_F(Orders, ChargeThatHangsIsTriedAgain) {
  HttpExchange& exchange = order("ann", 1);
  harness.advance(220ms);
  EXPECT_FALSE(payments.take()->isAwaited());
  payments.take()->respond(200);
  EXPECT_EQ(statusOf(exchange), 201);
}

TEST_F(Orders, CustomerIsAnsweredByTheDeadlineWhileAllChargesHang) {
  HttpExchange& first = order("ann", 1);
  HttpExchange& second = order("ann", 2);
  harness.advance(450ms);
  // The first gets 502 if the random delay before its third try would pass the deadline.
  EXPECT_TRUE(first.response().getCode() == 502 || first.response().getCode() == 504);
  EXPECT_EQ(second.response().getCode(), 504);
  EXPECT_EQ(journal(), "");
}

TEST_F(Orders, WhatIsNotAnOrderIsRefused) {
  for (const char* body :
       {"", "[1]", R"({"customer":"ann","number":1})", R"({"customer":"ann","number":1,"cents":-5})"})
    EXPECT_EQ(statusOf(harness.sendRequest("Door", "POST", "/orders", body)), 400) << body;
  EXPECT_EQ(statusOf(harness.sendRequest("Door", "GET", "/")), 404);
  EXPECT_EQ(payments.size(), 0U);
}

}  // namespace
