#pragma once

#include <functional>
#include <memory>
#include <string>
#include <string_view>

struct z_stream_s;

namespace waitscope {

/// Compresses for speed, and passes the result on in pieces.
class GzipStream {
 public:
  explicit GzipStream(std::function<void(std::string_view)> take);
  ~GzipStream();

  /// Less than 4 GiB at a time.
  void write(std::string_view plain);
  void finish();

 private:
  void pack(std::string_view plain, int flush);

  std::function<void(std::string_view)> take_;
  std::unique_ptr<z_stream_s> stream_;
};

std::string gzip_bytes(std::string_view plain);

}  // namespace waitscope
