// The only file that includes Beast. Its parser alone compiles in a fraction of the time that its streams take.
#include "serve/http_message.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <boost/beast/http/empty_body.hpp>
#include <boost/beast/http/parser.hpp>

#include "base/text.hpp"

namespace waitscope {
namespace {

namespace http = boost::beast::http;

std::string path_of_target(std::string_view target) {
  // A proxy may pass the whole URL on.
  constexpr std::string_view scheme = "http://";
  if (target.starts_with(scheme)) target.remove_prefix(std::min(target.find('/', scheme.size()), target.size()));
  return std::string(target.substr(0, target.find('?')));
}

}  // namespace

std::optional<HttpRequest> take_request(std::string& input) {
  input.erase(0, input.find_first_not_of("\r\n"));
  // A parser that has once lacked input looks no further until a blank line comes, which a TLS client never sends.
  http::request_parser<http::empty_body> parser;
  boost::beast::error_code code;
  const std::size_t length = parser.put(boost::asio::buffer(input), code);
  if (code == http::error::need_more && input.size() < max_request_bytes) return std::nullopt;
  if (code == http::error::need_more || code == http::error::header_limit) return HttpRequest{.refusal = 431};
  if (code) return HttpRequest{.refusal = code == http::error::body_limit ? 413 : 400};
  input.erase(0, length);

  // A body that we do not read stands in the way of the next request.
  HttpRequest request{.method = parser.get().method_string(),
                      .path = path_of_target(parser.get().target()),
                      .keep_alive = parser.is_done() && parser.keep_alive()};
  for (const auto& field : parser.get()) {
    if (field.name() == http::field::accept) (request.accept += field.value()) += ',';
    if (field.name() == http::field::accept_encoding) (request.accept_encoding += field.value()) += ',';
  }
  return request;
}

HttpResponse text_response(int status, std::string text) {
  return {status, "Content-Type: text/plain; charset=utf-8\r\n", std::make_shared<const std::string>(std::move(text))};
}

HttpResponse refusal_response(int status) {
  if (status == 431) return text_response(status, fmt::format("the headers are over {} bytes\n", max_request_bytes));
  return text_response(status, status == 413 ? "no request needs a body\n" : "this port speaks plain HTTP/1.1\n");
}

std::string response_head(const HttpResponse& response, bool keep_alive) {
  const std::string_view reason = http::obsolete_reason(static_cast<http::status>(response.status));
  return fmt::format("HTTP/1.1 {} {}\r\n{}Content-Length: {}\r\nConnection: {}\r\n\r\n", response.status, reason,
                     response.headers, response.body->size(), keep_alive ? "keep-alive" : "close");
}

bool accepts_gzip(std::string_view accept_encoding) {
  bool by_wildcard = false;
  for (const std::string_view item : split(accept_encoding, ",")) {
    const std::string_view name = trim(item.substr(0, item.find(';')));
    const std::size_t quality = item.find('=');
    const bool is_wanted = quality == std::string_view::npos || item.find_first_of("123456789", quality) < item.size();
    if (boost::beast::iequals(name, "gzip")) return is_wanted;
    if (name == "*") by_wildcard = is_wanted;
  }
  return by_wildcard;
}

}  // namespace waitscope
