#pragma once

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <functional>
#include <map>
#include <mutex>
#include <vector>

#include "base/fd.hpp"
#include "serve/http_server.hpp"
#include "views/metrics/metrics.hpp"

namespace waitscope {

struct ExporterTimes {
  std::chrono::milliseconds fresh{1'000};     // how long figures serve further scrapes
  std::chrono::milliseconds patience{3'000};  // for new figures, before a scrape makes do with the last
  std::chrono::milliseconds stuck{10'000};    // without a beat, before every request fails
};

/// Answers /metrics and /healthz. The metrics live on the server's thread. The loop that drains the probes only hands
/// changes over, so it never waits for a client, for rendering or for gzip.
class Exporter {
 public:
  using Change = std::function<void(Metrics&)>;

  /// `first` is applied before any request is read.
  Exporter(const Listener& listener, const MetricsOptions& options, const Change& first, ExporterTimes times = {});
  ~Exporter();

  // These are for the loop.

  /// Readable from when a scrape wants new figures until `publish`.
  int demand_fd() const { return demand_.get(); }
  void publish(Change change);
  /// Shows that the loop runs. Throws if the server no longer does.
  void beat();

 private:
  using Clock = std::chrono::steady_clock;
  using Body = std::shared_ptr<const std::string>;

  HttpResponse answer(const HttpRequest& request);
  HttpResponse answer_scrape(const HttpRequest& request);
  void await_figures();
  void apply_changes();
  Body body(MetricsFormat format, bool gzipped);

  ExporterTimes times_;
  Fd demand_;  // an eventfd
  std::atomic<Clock::time_point> last_beat_{Clock::now()};

  std::mutex mutex_;  // for the next three
  std::condition_variable published_;
  std::vector<Change> changes_;
  bool is_closing_ = false;

  // Only the server's thread uses these.
  Metrics metrics_;
  std::optional<Clock::time_point> demanded_at_;  // until the demand is met
  Clock::time_point fresh_until_;
  std::map<std::pair<MetricsFormat, bool>, Body> bodies_;

  std::optional<HttpServer> server_;
};

}  // namespace waitscope
