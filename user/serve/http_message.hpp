#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

namespace waitscope {

/// Of a request's line and headers together.
inline constexpr std::size_t max_request_bytes = 8192;

/// What we use of a request. Its body is never read.
struct HttpRequest {
  int refusal = 0;  // the status for a request that cannot be understood; the rest is then unset
  std::string method;
  std::string path;  // without the query
  std::string accept;
  std::string accept_encoding;
  bool keep_alive = false;  // whether another request may follow on the connection
};

struct HttpResponse {
  int status = 200;
  std::string headers;                      // whole lines, but for Content-Length and Connection
  std::shared_ptr<const std::string> body;  // shared by all who are reading it
};

/// Takes the first request off `input`, which holds at most `max_request_bytes`. Null if it is not whole yet.
std::optional<HttpRequest> take_request(std::string& input);

/// A response in plain text, for people.
HttpResponse text_response(int status, std::string text);
HttpResponse refusal_response(int status);
/// All that comes before the body.
std::string response_head(const HttpResponse& response, bool keep_alive);

bool accepts_gzip(std::string_view accept_encoding);

}  // namespace waitscope
