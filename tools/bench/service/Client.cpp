// The HTTP client, beside the libcurl that it is built on.
#include <curl/curl.h>
#include <sandstorm/lib/http/http.h>

#include "service/Stages.h"

namespace bench {
namespace {

using namespace lib::http;

/// `round` makes that many calls. The first round opens the connections.
Figures timeCalls(int calls, const std::function<void()>& round) {
  round();
  std::int64_t done = 0;
  const Nanos cpu = cpuTime();
  const auto start = Clock::now();
  for (; Clock::now() - start < 600ms; done += calls) round();
  const auto each = [&](Nanos total) { return 1e6 * seconds(total) / static_cast<double>(done); };
  return {{"cpu", each(cpuTime() - cpu)}, {"us", each(Clock::now() - start)}};
}

void require(bool isGood) {
  if (!isGood) throw std::runtime_error("a call has failed");
}

/// Each handle is added again as soon as it is done, with no option set anew.
Figures callWithCurl(const std::string& url, const std::string& rootfile, int atOnce, int calls) {
  const std::unique_ptr<CURLM, decltype(&curl_multi_cleanup)> multi(curl_multi_init(), curl_multi_cleanup);
  std::vector<std::unique_ptr<CURL, decltype(&curl_easy_cleanup)>> handles;
  std::map<CURL*, std::string> bodies;
  const curl_write_callback keep = [](char* bytes, std::size_t, std::size_t size, void* body) {
    static_cast<std::string*>(body)->append(bytes, size);
    return size;
  };
  for (int i = 0; i < atOnce; ++i) {
    CURL* const handle = handles.emplace_back(curl_easy_init(), curl_easy_cleanup).get();
    curl_easy_setopt(handle, CURLOPT_URL, url.c_str());
    curl_easy_setopt(handle, CURLOPT_PROXY, "");
    curl_easy_setopt(handle, CURLOPT_CAINFO, rootfile.c_str());
    curl_easy_setopt(handle, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(handle, CURLOPT_WRITEFUNCTION, keep);
    curl_easy_setopt(handle, CURLOPT_WRITEDATA, &bodies[handle]);
  }
  curl_multi_setopt(multi.get(), CURLMOPT_MAXCONNECTS, static_cast<long>(atOnce));
  return timeCalls(calls, [&] {
    for (const auto& handle : handles) curl_multi_add_handle(multi.get(), handle.get());
    for (int begun = atOnce, done = 0, others = 0; done < calls;) {
      curl_multi_perform(multi.get(), &others);
      while (const CURLMsg* message = curl_multi_info_read(multi.get(), &others)) {
        CURL* const handle = message->easy_handle;
        require(message->data.result == CURLE_OK && !bodies[handle].empty());
        bodies[handle].clear();
        curl_multi_remove_handle(multi.get(), handle);
        ++done;
        if (begun++ < calls) curl_multi_add_handle(multi.get(), handle);
      }
      if (done < calls) curl_multi_poll(multi.get(), nullptr, 0, 1000, nullptr);
    }
  });
}

/// The arguments are a URL, a root certificate, the calls at once, and "curl", "events" or "coroutines".
Figures callServer(const Arguments& arguments) {
  const std::string& url = arguments.at(0);
  const int atOnce = std::stoi(arguments.at(2));
  const int callsEach = url.ends_with("m") ? 10 : 100;
  if (arguments.at(3) == "curl") return callWithCurl(url, arguments.at(1), atOnce, atOnce * callsEach);

  Countdown finished;
  int toBegin = 0;
  api::SinkPtr stage;
  const core::Sandstorm sandstorm(core::SandstormConfig(Arguments{"global.crashOnException=true"}));
  const auto client = httpClient::create(sandstorm.getManager(), {.rootfile = arguments.at(1)});
  const auto byEvents = [&](const api::EventPtr& event) {
    const bool isStart = api::event_cast<core::NullElement>(event) != nullptr;
    const auto* response = api::event_cast<httpClientResponse>(event);
    require(isStart || (response != nullptr && response->getCode() == 200));
    if (toBegin-- > 0) client->send(std::make_shared<httpClientRequest>("GET", url), stage);
    if (!isStart) finished.tick();
  };
  const auto byCoroutine = [&](api::EventPtr) -> core::Task<> {
    for (int i = 0; i < callsEach; ++i) {
      const auto response = co_await client->get(url);
      require(response->getCode() == 200);
      finished.tick();
    }
  };
  stage =
      arguments.at(3) == "events" ? plainStage(sandstorm, byEvents) : coroutineStage(sandstorm, byCoroutine);
  return timeCalls(atOnce * callsEach, [&] {
    toBegin = atOnce * callsEach;
    finished.run(toBegin, [&] {
      for (int i = 0; i < atOnce; ++i) stage->enqueue(api::makeEvent<core::NullElement>());
    });
  });
}

const Offer kClient("client", callServer);

}  // namespace
}  // namespace bench
