#include "base/gzip.hpp"

#include <zlib.h>

#include <array>
#include <new>
#include <utility>

namespace waitscope {

GzipStream::GzipStream(std::function<void(std::string_view)> take)
    : take_(std::move(take)), stream_(std::make_unique<z_stream>()) {
  constexpr int window_with_gzip_header = MAX_WBITS + 16;
  constexpr int default_memory_level = 8;
  if (deflateInit2(stream_.get(), Z_BEST_SPEED, Z_DEFLATED, window_with_gzip_header, default_memory_level,
                   Z_DEFAULT_STRATEGY) != Z_OK) {
    throw std::bad_alloc();
  }
}

GzipStream::~GzipStream() { deflateEnd(stream_.get()); }

void GzipStream::write(std::string_view plain) { pack(plain, Z_NO_FLUSH); }

void GzipStream::finish() { pack({}, Z_FINISH); }

void GzipStream::pack(std::string_view plain, int flush) {
  stream_->next_in = reinterpret_cast<Bytef*>(const_cast<char*>(plain.data()));
  stream_->avail_in = static_cast<uInt>(plain.size());
  std::array<char, 16384> chunk;
  do {
    stream_->next_out = reinterpret_cast<Bytef*>(chunk.data());
    stream_->avail_out = chunk.size();
    deflate(stream_.get(), flush);
    take_({chunk.data(), chunk.size() - stream_->avail_out});
  } while (stream_->avail_out == 0);
}

std::string gzip_bytes(std::string_view plain) {
  std::string packed;
  GzipStream stream([&](std::string_view piece) { packed += piece; });
  stream.write(plain);
  stream.finish();
  return packed;
}

}  // namespace waitscope
