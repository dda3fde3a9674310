#include "serve/exporter.hpp"

#include <fmt/core.h>
#include <sys/eventfd.h>

#include "base/error.hpp"
#include "base/gzip.hpp"

namespace waitscope {

Exporter::Exporter(const Listener& listener, const MetricsOptions& options, const Change& first, ExporterTimes times)
    : times_(times), metrics_(options) {
  demand_ = Fd(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK));
  if (!demand_) throw errno_error("cannot make an eventfd", errno, "raise `ulimit -n`");
  first(metrics_);
  server_.emplace(listener, [this](const HttpRequest& request) { return answer(request); });
}

Exporter::~Exporter() {
  {
    const std::scoped_lock lock(mutex_);
    is_closing_ = true;
  }
  published_.notify_one();
  server_.reset();
}

void Exporter::publish(Change change) {
  {
    const std::scoped_lock lock(mutex_);
    eventfd_t demands = 0;
    eventfd_read(demand_.get(), &demands);
    changes_.push_back(std::move(change));
  }
  published_.notify_one();
  server_->post([this] { apply_changes(); });
}

void Exporter::beat() {
  last_beat_ = Clock::now();
  server_->throw_if_failed();
}

HttpResponse Exporter::answer(const HttpRequest& request) {
  if (request.path != "/metrics" && request.path != "/healthz") {
    return text_response(request.path == "/" ? 200 : 404, "waitscope serves /metrics and /healthz\n");
  }
  if (request.method != "GET" && request.method != "HEAD") {
    HttpResponse refusal = text_response(405, "use GET or HEAD\n");
    refusal.headers += "Allow: GET, HEAD\r\n";
    return refusal;
  }
  // Figures that stand still would pass for a quiet machine.
  const auto silence = Clock::now() - last_beat_.load();
  if (silence > times_.stuck) {
    return text_response(503,
                         fmt::format("the probes have not been read for {} s\n", silence / std::chrono::seconds(1)));
  }
  return request.path == "/healthz" ? text_response(200, "ok\n") : answer_scrape(request);
}

HttpResponse Exporter::answer_scrape(const HttpRequest& request) {
  if (Clock::now() >= fresh_until_) await_figures();
  const MetricsFormat format = negotiate(request.accept);
  const bool gzipped = accepts_gzip(request.accept_encoding);
  return {.headers = fmt::format("Content-Type: {}\r\n{}Vary: Accept, Accept-Encoding\r\n", content_type(format),
                                 gzipped ? "Content-Encoding: gzip\r\n" : ""),
          .body = body(format, gzipped)};
}

/// Other clients wait meanwhile. So all scrapes share one demand, and its patience.
void Exporter::await_figures() {
  {
    std::unique_lock lock(mutex_);
    if (!demanded_at_ && changes_.empty()) {
      demanded_at_ = Clock::now();
      eventfd_write(demand_.get(), 1);
    }
    published_.wait_until(lock, demanded_at_.value_or(Clock::now()) + times_.patience,
                          [this] { return !changes_.empty() || is_closing_; });
  }
  apply_changes();
}

void Exporter::apply_changes() {
  std::vector<Change> changes;
  {
    const std::scoped_lock lock(mutex_);
    changes.swap(changes_);
  }
  if (changes.empty()) return;
  // All encodings move on together, or a counter could seem to go down from one to another.
  bodies_.clear();
  for (const Change& change : changes) change(metrics_);
  demanded_at_.reset();
  fresh_until_ = Clock::now() + times_.fresh;
}

Exporter::Body Exporter::body(MetricsFormat format, bool gzipped) {
  Body& kept = bodies_[{format, gzipped}];
  if (!kept) {
    std::string plain = metrics_.render(format);
    kept = std::make_shared<const std::string>(gzipped ? gzip_bytes(plain) : std::move(plain));
  }
  return kept;
}

}  // namespace waitscope
