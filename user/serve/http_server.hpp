#pragma once

#include <chrono>
#include <functional>
#include <future>
#include <memory>

#include "serve/http_message.hpp"
#include "serve/listener.hpp"

namespace waitscope {

using HttpHandler = std::function<HttpResponse(const HttpRequest&)>;

/// Each time is for the whole step, so a client gains nothing by trickling.
struct HttpLimits {
  std::chrono::milliseconds request_time{5'000};  // from connecting, or from the first byte of a later request
  std::chrono::milliseconds response_time{15'000};
  std::chrono::milliseconds idle_time{150'000};  // between requests
  std::size_t connections = 128;
  std::size_t pinned_bytes = std::size_t{4} << 20U;  // of the bodies that slow readers hold, but for the largest
};

/// Answers requests on a thread of its own, from construction to destruction. Whatever clients do, it holds a bounded
/// number of descriptors and bytes, and takes a bounded share of a CPU.
class HttpServer {
 public:
  /// `handler` is called on that thread.
  HttpServer(const Listener& listener, HttpHandler handler, HttpLimits limits = {});
  ~HttpServer();

  /// Has the thread call `chore` soon.
  void post(std::function<void()> chore);
  /// Throws whatever has ended the thread, if anything has.
  void throw_if_failed() const;

 private:
  class State;
  std::unique_ptr<State> state_;
  std::shared_future<void> thread_;  // last, since its destructor waits for the thread
};

}  // namespace waitscope
