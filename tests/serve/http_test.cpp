// The server against clients that are slow, wrong or many, on real sockets.
#include <gmock/gmock.h>
#include <poll.h>

#include <deque>
#include <fstream>

#include "serve/exporter.hpp"
#include "serve/listener.hpp"
#include "support/error_of.hpp"
#include "support/paths.hpp"
#include "support/served.hpp"

namespace waitscope::test {
namespace {

using namespace std::chrono_literals;
using testing::HasSubstr;

constexpr HttpLimits patient_limits{.request_time = 1h, .response_time = 1h, .idle_time = 1h};
constexpr std::size_t large_body_bytes = std::size_t{3} << 20U;
constexpr const char* small_request = "GET /small HTTP/1.1\r\n\r\n";
constexpr const char* large_request = "GET /large HTTP/1.1\r\n\r\n";

/// Answers with the path, or for /large with a new body that no socket can hold.
struct EchoServer {
  explicit EchoServer(HttpLimits limits = patient_limits) : server(listener, handler(), limits) {}

  HttpHandler handler() {
    return [this](const HttpRequest& request) {
      if (request.path != "/large") return text_response(200, request.path);
      ++large_bodies;
      const auto release = [this](const std::string* body) { delete body, --large_bodies; };
      return HttpResponse{.body = {new std::string(large_body_bytes, 'x'), release}};
    };
  }

  std::atomic<int> large_bodies = 0;
  Listener listener = listen_on(parse_listen_address("0"));
  std::uint16_t port = listener.address.port;
  HttpServer server;
};

TEST(Http, RequestsMayComeInPiecesOrTogether) {
  const EchoServer echo;
  HttpClient client(echo.port);
  for (const char byte : std::string("GET /a?b=c HTTP/1.1\r\nHost: x\r\n\r\n")) client.send({byte});
  EXPECT_EQ(client.receive().value().body, "/a");
  client.send("HEAD /bb HTTP/1.1\r\n\r\n\r\nGET http://host:1/c HTTP/1.1\r\nConnection: close\r\n\r\n");
  EXPECT_EQ(client.receive(false).value().headers["content-length"], "3");
  EXPECT_EQ(client.receive().value().body, "/c");
  EXPECT_FALSE(client.receive());
}

TEST(Http, ABadRequestGetsItsStatusAndEndsTheConnection) {
  const EchoServer echo;
  const auto of_size = [](std::size_t bytes) { return "GET /" + std::string(bytes - 18, 'a') + " HTTP/1.0\r\n\r\n"; };
  const std::vector<std::pair<std::string, int>> cases{
      {"\x16\x03\x01\x02", 400},
      {"GET / HTTP/1.1\n\n", 400},
      {"GET /\r\n\r\n", 400},
      {"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n", 400},
      {"GET / HTTP/1.1\r\nContent-Length: -1\r\n\r\n", 400},
      {"POST / HTTP/1.1\r\nContent-Length: 99999999999\r\n\r\n", 413},
      {of_size(max_request_bytes), 200},
      {of_size(max_request_bytes + 1), 431},
      {"GET / HTTP/1.1\r\nCookie: " + std::string(100'000, 'a'), 431},
      // What looks like a second request is the body of the first.
      {std::string("GET / HTTP/1.1\r\nContent-Length: 23\r\n\r\n") + small_request, 200}};
  for (const auto& [request, status] : cases) {
    HttpClient client(echo.port);
    client.send(request);
    EXPECT_EQ(client.receive().value().status, status) << request.substr(0, 50);
    EXPECT_FALSE(client.receive());
  }
}

TEST(Http, EachStepHasATimeLimit) {
  const EchoServer slow_to_ask({.request_time = 30ms, .response_time = 1h, .idle_time = 1h});
  HttpClient trickler(slow_to_ask.port);
  EXPECT_THAT([&] { await("the end", [&] { return trickler.send("G"), false; }); },
              testing::ThrowsMessage<std::exception>(HasSubstr("send")));
  EXPECT_FALSE(HttpClient(slow_to_ask.port).receive());

  const EchoServer idle({.request_time = 1h, .response_time = 1h, .idle_time = 30ms});
  HttpClient idler(idle.port);
  idler.send(small_request);
  EXPECT_TRUE(idler.receive());
  EXPECT_FALSE(idler.receive());

  const EchoServer slow_to_read({.request_time = 1h, .response_time = 30ms, .idle_time = 1h});
  HttpClient reader(slow_to_read.port);
  reader.send(large_request);
  ASSERT_TRUE(reader.receive(false));
  await("the body to be let go", [&] { return slow_to_read.large_bodies == 0; });
}

TEST(Http, ACrowdCannotLockOutANewcomer) {
  HttpLimits limits = patient_limits;
  limits.connections = 8;
  const EchoServer echo(limits);
  std::deque<HttpClient> crowd;
  for (int i = 0; i < 40; ++i) crowd.emplace_back(echo.port);
  EXPECT_EQ(http_get(echo.port, "/small").status, 200);
  for (std::size_t i = 0; i < 33; ++i) EXPECT_FALSE(crowd[i].receive());
  crowd[33].send(small_request);
  EXPECT_TRUE(crowd[33].receive());
}

TEST(Http, SlowReadersPinFewBodies) {
  const EchoServer echo;
  std::deque<HttpClient> readers;
  for (int i = 0; i < 6; ++i) {
    readers.emplace_back(echo.port).send(large_request);
    ASSERT_TRUE(readers.back().receive(false));
  }
  EXPECT_EQ(http_get(echo.port, "/small").status, 200);
  EXPECT_EQ(echo.large_bodies, 2);
  EXPECT_EQ(http_get(echo.port, "/large").body.size(), large_body_bytes);
}

TEST(Http, ASmallAnswerDoesNotCostTheReaderOfALargeOne) {
  HttpLimits limits = patient_limits;
  limits.pinned_bytes = large_body_bytes / 2;
  const EchoServer echo(limits);
  HttpClient reader(echo.port);
  reader.send(large_request);
  ASSERT_TRUE(reader.receive(false));
  EXPECT_EQ(http_get(echo.port, "/small").status, 200);
  EXPECT_EQ(echo.large_bodies, 1);
}

TEST(Http, StepsArePaced) {
  const EchoServer echo;
  HttpClient client(echo.port);
  const auto start = std::chrono::steady_clock::now();
  for (int i = 0; i < 1000; ++i) {
    client.send(small_request);
    ASSERT_TRUE(client.receive());
  }
  // A read and a write each, less the burst.
  EXPECT_GE(std::chrono::steady_clock::now() - start, 240ms);
}

TEST(Http, Addresses) {
  const auto parsed = [](const char* text) { return parse_listen_address(text); };
  EXPECT_EQ(parsed("9477").text(), "127.0.0.1:9477");
  EXPECT_EQ(parsed("localhost:80").text(), "127.0.0.1:80");
  EXPECT_EQ(parsed("[0::1]:65535").text(), "[::1]:65535");
  for (const char* text : {"127.1.2.3:1", "[::1]:1"}) EXPECT_TRUE(parsed(text).is_loopback()) << text;
  for (const char* text : {":1", "0.0.0.0:1", "[::]:1", "[::10]:1"}) EXPECT_FALSE(parsed(text).is_loopback()) << text;
  for (const char* text : {"", "127.0.0.1", "::1", "[::1]", "127.0.0.1:65536", "host:80", "[127.0.0.1]:80", "::1:80",
                           "[fe80::1%x]:80", "http://127.0.0.1:80"}) {
    EXPECT_THAT(error_of<UsageError>([&] { parsed(text); }), HasSubstr("--listen: ")) << text;
  }
  const Listener taken = listen_on(parsed("0"));
  EXPECT_THAT(error_of([&] { listen_on(taken.address); }),
              HasSubstr(taken.address.text() + ": address already in use"));
}

TEST(Http, GzipOnlyIfWanted) {
  for (const char* header : {"gzip", "br, GZIP ;q=0.5", "*"}) EXPECT_TRUE(accepts_gzip(header)) << header;
  for (const char* header : {"", "identity", "gzip;q=0.0, *", "*;q=0"}) EXPECT_FALSE(accepts_gzip(header)) << header;
}

/// The test plays the loop.
struct ExporterRig {
  explicit ExporterRig(ExporterTimes times) : exporter(listener, {}, count_one, times) {}

  static void count_one(Metrics& metrics) { metrics.count_recording("signal"); }
  static double count_in(const std::string& text) {
    return metric_sum(text, "waitscope_flight_recordings_total").value_or(-1);
  }
  bool is_asked() const {
    pollfd demand{exporter.demand_fd(), POLLIN, 0};
    return poll(&demand, 1, 0) == 1;
  }

  Listener listener = listen_on(parse_listen_address("0"));
  std::uint16_t port = listener.address.port;
  Exporter exporter;
};

TEST(Exporter, ScrapesShareFreshFiguresInEveryEncoding) {
  ExporterRig rig({.fresh = 1h, .patience = 1h, .stuck = 1h});
  HttpClient first(rig.port);
  first.send("GET /metrics HTTP/1.1\r\n\r\n");
  await("the demand", [&] { return rig.is_asked(); });
  rig.exporter.publish(ExporterRig::count_one);
  const std::string plain = first.receive().value().body;
  EXPECT_EQ(ExporterRig::count_in(plain), 2);

  HttpReply packed = http_get(rig.port, "/metrics", {"accept-encoding: gzip"});
  EXPECT_FALSE(rig.is_asked());
  EXPECT_EQ(packed.headers["content-encoding"], "gzip");
  const ScratchDir folder;
  std::ofstream(folder / "body.gz") << packed.body;
  EXPECT_EQ(run_program({"gzip", "-dc", folder / "body.gz"}).out, plain);

  const std::string protobuf(content_type(MetricsFormat::protobuf));
  EXPECT_EQ(http_get(rig.port, "/metrics", {"Accept: " + protobuf}).headers["content-type"], protobuf);
  rig.exporter.publish(ExporterRig::count_one);
  EXPECT_EQ(ExporterRig::count_in(http_get(rig.port, "/metrics").body), 3);
}

TEST(Exporter, ALateLoopGivesTheLastFiguresAndAStuckOneFails) {
  const ExporterRig late({.patience = 10ms, .stuck = 1h});
  EXPECT_EQ(ExporterRig::count_in(http_get(late.port, "/metrics").body), 1);

  ExporterRig stuck({.stuck = 100ms});
  await("/healthz to fail", [&] { return http_get(stuck.port, "/healthz").status == 503; });
  EXPECT_EQ(http_get(stuck.port, "/metrics").status, 503);
  await("/healthz to recover", [&] { return stuck.exporter.beat(), http_get(stuck.port, "/healthz").status == 200; });
}

TEST(Exporter, OtherPathsAndMethodsAreRefused) {
  const ExporterRig rig({});
  EXPECT_EQ(http_get(rig.port, "/metric").status, 404);
  HttpClient client(rig.port);
  client.send("POST /metrics HTTP/1.1\r\nContent-Length: 2\r\n\r\nhi");
  HttpReply reply = client.receive().value();
  EXPECT_EQ(reply.status, 405);
  EXPECT_EQ(reply.headers["allow"], "GET, HEAD");
}

}  // namespace
}  // namespace waitscope::test
