#include "formats/input.hpp"

#include <archive.h>
#include <fcntl.h>
#include <fmt/core.h>
#include <poll.h>
#include <sys/stat.h>
#include <zlib.h>
#include <zstd.h>
#include <zstd_errors.h>

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <exception>
#include <span>
#include <utility>

#include "base/error.hpp"
#include "base/fd.hpp"
#include "base/spool_file.hpp"
#include "base/text.hpp"
#include "base/units.hpp"

namespace waitscope {

/// A buffer over a file, or over the decompression of another source.
class Input::Source {
 public:
  virtual ~Source() = default;

  std::string_view peek(std::size_t count) {
    if (end_ - next_ < count && !has_ended_) fill(count);
    return {buffer_.data() + next_, end_ - next_};
  }
  void consume(std::size_t count) { next_ += std::min(count, end_ - next_); }
  std::uint64_t offset() const { return produced_ - (end_ - next_); }
  /// Of the first byte that is not in the buffer yet.
  std::uint64_t produced() const { return produced_; }
  void restart_at(std::uint64_t offset) {
    next_ = end_ = 0;
    produced_ = offset;
    has_ended_ = false;
  }

 private:
  static constexpr std::size_t read_bytes = std::size_t{256} << 10U;

  /// Returns 0 at the end.
  virtual std::size_t produce(std::span<char> into) = 0;

  void fill(std::size_t count) {
    if (next_ + count > buffer_.size()) {
      if (next_ > 0) std::memmove(buffer_.data(), buffer_.data() + next_, end_ - next_);
      end_ -= std::exchange(next_, 0);
      // With as much again to spare, small steps and long peeks do not move the same bytes over and over.
      buffer_.resize(std::max(buffer_.size(), count + std::max(count, read_bytes)));
    }
    while (end_ - next_ < count && !has_ended_) {
      const std::size_t added = produce(std::span(buffer_).subspan(end_));
      has_ended_ = added == 0;
      end_ += added;
      produced_ += added;
    }
  }

  std::vector<char> buffer_;
  std::size_t next_ = 0;
  std::size_t end_ = 0;
  std::uint64_t produced_ = 0;
  bool has_ended_ = false;
};

namespace {

constexpr int max_compression_layers = 3;

/// What the layers of one input share.
struct InputFile {
  std::string name;
  InputOptions options;
  Fd fd;
  decltype(InputBytes::read) read_in_place;  // of `fd`
  std::optional<std::uint64_t> size;
  std::uint64_t position = 0;
  std::string fault;

  Error read_error(int code) const {
    const char* hint = "check the path and the device that it is on";
    if (code == ENOENT) hint = "check the path; `waitscope record` makes a recording";
    if (code == EACCES) hint = "recordings are private: run the same command with sudo";
    if (code == EISDIR)
      hint = "name a recording in that folder; if perf wrote it, use: perf script -i FOLDER > perf.txt";
    return errno_error("cannot read " + name, code, hint);
  }

  /// As pread, if it has a size.
  ssize_t read_at(std::uint64_t offset, std::span<char> into) const {
    if (!read_in_place) return pread(fd.get(), into.data(), into.size(), static_cast<off_t>(offset));
    into = into.first(std::min<std::uint64_t>(into.size(), std::max(offset, size.value_or(0)) - offset));
    if (!into.empty()) read_in_place(offset, into);
    return std::ssize(into);
  }
};

class FileSource : public Input::Source {
 public:
  explicit FileSource(InputFile& file) : file_(file) {}

 private:
  std::size_t produce(std::span<char> into) override {
    const int fd = file_.fd.get();
    for (;;) {
      const ssize_t count = file_.size ? file_.read_at(produced(), into) : read(fd, into.data(), into.size());
      if (count >= 0) {
        file_.position = produced() + static_cast<std::uint64_t>(count);
        if (file_.options.on_progress) file_.options.on_progress(file_.position, file_.size);
        return static_cast<std::size_t>(count);
      }
      if (errno != EAGAIN && errno != EINTR) throw file_.read_error(errno);
      pollfd readable{fd, POLLIN, 0};
      poll(&readable, 1, -1);
    }
  }

  InputFile& file_;
};

/// What a pipe held.
class CopySource : public Input::Source {
 public:
  CopySource(InputFile& file, Source& pipe) : file_(file) {
    constexpr std::size_t copied_at_once = std::size_t{64} << 10U;
    for (auto bytes = pipe.peek(copied_at_once); !bytes.empty(); bytes = pipe.peek(copied_at_once)) {
      copy_.append(bytes);
      pipe.consume(bytes.size());
    }
  }

 private:
  std::size_t produce(std::span<char> into) override {
    into = into.first(std::min<std::uint64_t>(into.size(), copy_.size() - produced()));
    copy_.pread(produced(), into);
    if (file_.options.on_progress) file_.options.on_progress(produced() + into.size(), copy_.size());
    return into.size();
  }

  InputFile& file_;
  SpoolFile copy_;
};

class Decompressor : public Input::Source {
 public:
  Decompressor(InputFile& file, std::unique_ptr<Source> inner, std::string_view kind)
      : inner_(std::move(inner)), file_(file), kind_(kind) {}

 protected:
  void stop(bool is_cut) {
    has_stopped_ = true;
    if (file_.fault.empty())
      file_.fault = fmt::format("its {} compression is {}", kind_, is_cut ? "cut short" : "damaged");
  }

  std::unique_ptr<Source> inner_;
  bool has_stopped_ = false;

 private:
  /// Returns 0 at the end.
  virtual std::size_t decompress(std::span<char> into) = 0;

  std::size_t produce(std::span<char> into) override {
    if (produced() > file_.options.free_bytes + file_.options.max_expansion * file_.position) {
      throw Error(fmt::format("{} decompresses to over {} times its size, and past {}", file_.name,
                              file_.options.max_expansion, format_bytes(file_.options.free_bytes)),
                  "no trace compresses that well; if you trust it, decompress it first");
    }
    return has_stopped_ ? 0 : decompress(into);
  }

  InputFile& file_;
  std::string_view kind_;
};

/// One of libarchive's filters.
class FilterSource : public Decompressor {
 public:
  FilterSource(InputFile& file, std::unique_ptr<Source> inner, std::string_view kind, int filter)
      : Decompressor(file, std::move(inner), kind) {
    if (!archive_) throw std::bad_alloc();
    // Left to choose, it would take off further layers unchecked. A warning means that it would run another program.
    if (archive_read_append_filter(archive_.get(), filter) != ARCHIVE_OK) {
      throw Error(fmt::format("this build cannot read the {} of {}", kind, file.name), "decompress it first");
    }
    archive_read_support_format_raw(archive_.get());
    archive_read_support_format_empty(archive_.get());
    // It takes a first block that is damaged for an empty one, but keeps the error.
    check(archive_read_open(archive_.get(), this, nullptr, supply, nullptr) == ARCHIVE_OK &&
          archive_errno(archive_.get()) == 0);
    archive_entry* entry = nullptr;
    if (has_stopped_ || archive_read_next_header(archive_.get(), &entry) != ARCHIVE_EOF) return;
    check(has_taken_all());
    has_stopped_ = true;
  }

 private:
  static la_ssize_t supply(archive* /*handle*/, void* context, const void** bytes) {
    auto& self = *static_cast<FilterSource*>(context);
    try {
      const std::string_view ahead = self.inner_->peek(1);
      self.inner_->consume(ahead.size());
      self.has_run_dry_ = ahead.empty();
      *bytes = ahead.data();
      return std::ssize(ahead);
    } catch (...) {
      self.read_error_ = std::current_exception();
      return ARCHIVE_FATAL;
    }
  }

  /// A filter ends without complaint at a stream whose header is damaged.
  bool has_taken_all() const { return std::cmp_equal(archive_filter_bytes(archive_.get(), -1), inner_->produced()); }

  void check(bool ok) {
    if (read_error_) std::rethrow_exception(read_error_);
    if (!ok) stop(has_run_dry_);
  }

  std::size_t decompress(std::span<char> into) override {
    // An error takes with it all that the same call has copied, so each call is kept to one of the filter's blocks.
    const la_ssize_t count =
        archive_read_data(archive_.get(), into.data(), std::min<std::size_t>(into.size(), 64 << 10));
    check(count > 0 || (count == 0 && has_taken_all()));
    return static_cast<std::size_t>(std::max<la_ssize_t>(count, 0));
  }

  std::unique_ptr<archive, decltype(&archive_read_free)> archive_{archive_read_new(), archive_read_free};
  std::exception_ptr read_error_;
  bool has_run_dry_ = false;
};

/// For gzip and zstd. libarchive's filters would not check gzip's CRC, and would refuse the windows of `zstd --long`.
class SteppedSource : public Decompressor {
 protected:
  using Decompressor::Decompressor;

  struct Step {
    std::size_t taken = 0;
    std::size_t given = 0;
    bool is_whole = false;  // a member or frame has ended
    bool is_damaged = false;
  };

 private:
  virtual Step step(std::string_view from, std::span<char> into) = 0;

  std::size_t decompress(std::span<char> into) override {
    while (!has_stopped_) {
      const std::string_view from = inner_->peek(1);
      // Tapes and some transfers pad a file with zeros.
      if (is_whole_ && (from.empty() || from.front() == '\0')) break;
      const Step done = step(from, into);
      inner_->consume(done.taken);
      is_whole_ = done.is_whole;
      if (done.is_damaged || (done.taken == 0 && done.given == 0 && !done.is_whole)) stop(from.empty());
      if (done.given > 0) return done.given;
    }
    return 0;
  }

  bool is_whole_ = false;
};

class GzipSource : public SteppedSource {
 public:
  GzipSource(InputFile& file, std::unique_ptr<Source> inner, std::string_view kind)
      : SteppedSource(file, std::move(inner), kind) {
    constexpr int gzip_or_zlib_wrapper = 32;
    if (inflateInit2(&stream_, MAX_WBITS + gzip_or_zlib_wrapper) != Z_OK) throw std::bad_alloc();
  }
  GzipSource(const GzipSource&) = delete;
  GzipSource& operator=(const GzipSource&) = delete;
  ~GzipSource() override { inflateEnd(&stream_); }

 private:
  Step step(std::string_view from, std::span<char> into) override {
    const auto offered = static_cast<uInt>(std::min<std::size_t>(from.size(), UINT32_MAX));
    const auto room = static_cast<uInt>(std::min<std::size_t>(into.size(), UINT32_MAX));
    stream_.next_in = reinterpret_cast<Bytef*>(const_cast<char*>(from.data()));
    stream_.avail_in = offered;
    stream_.next_out = reinterpret_cast<Bytef*>(into.data());
    stream_.avail_out = room;
    const int status = inflate(&stream_, Z_NO_FLUSH);
    const Step done{offered - stream_.avail_in, room - stream_.avail_out, status == Z_STREAM_END,
                    status != Z_OK && status != Z_STREAM_END};
    if (done.is_whole) inflateReset(&stream_);
    return done;
  }

  z_stream stream_{};
};

class ZstdSource : public SteppedSource {
 public:
  ZstdSource(InputFile& file, std::unique_ptr<Source> inner) : SteppedSource(file, std::move(inner), "zstd") {
    if (!context_) throw std::bad_alloc();
    // The library's default refuses the windows of `zstd --long`.
    ZSTD_DCtx_setParameter(context_.get(), ZSTD_d_windowLogMax, ZSTD_dParam_getBounds(ZSTD_d_windowLogMax).upperBound);
  }

 private:
  Step step(std::string_view from, std::span<char> into) override {
    ZSTD_inBuffer in{from.data(), from.size(), 0};
    ZSTD_outBuffer out{into.data(), into.size(), 0};
    const std::size_t status = ZSTD_decompressStream(context_.get(), &out, &in);
    if (ZSTD_getErrorCode(status) == ZSTD_error_memory_allocation) throw std::bad_alloc();
    return {in.pos, out.pos, status == 0, ZSTD_isError(status) != 0};
  }

  std::unique_ptr<ZSTD_DCtx, decltype(&ZSTD_freeDCtx)> context_{ZSTD_createDCtx(), ZSTD_freeDCtx};
};

bool starts_as_zstd(std::string_view start) {
  // pzstd begins with a skippable frame of four bytes.
  return start.starts_with("\x28\xb5\x2f\xfd") || start.starts_with("\x50\x2a\x4d\x18\x04");
}

}  // namespace

bool starts_as_zlib(std::string_view start) {
  return start.size() > 1 && start[0] == 'x' &&
         std::string_view("\x01\x5e\x9c\xda").find(start[1]) != std::string_view::npos;
}

struct Input::State {
  InputFile file;
  std::unique_ptr<Source> source;
  bool is_compressed = false;

  void start_reading() {
    source = std::make_unique<FileSource>(file);
    for (int layer = 0; layer < max_compression_layers; ++layer) {
      const std::string_view start = source->peek(8);
      if (start.starts_with("\x1f\x8b")) {
        source = std::make_unique<GzipSource>(file, std::move(source), "gzip");
      } else if (starts_as_zlib(start)) {
        source = std::make_unique<GzipSource>(file, std::move(source), "zlib");
      } else if (starts_as_zstd(start)) {
        source = std::make_unique<ZstdSource>(file, std::move(source));
      } else if (start.starts_with("\xfd\x37zXZ")) {
        source = std::make_unique<FilterSource>(file, std::move(source), "xz", ARCHIVE_FILTER_XZ);
      } else if (start.starts_with("BZh")) {
        source = std::make_unique<FilterSource>(file, std::move(source), "bzip2", ARCHIVE_FILTER_BZIP2);
      } else if (start.starts_with("\x04\x22\x4d\x18")) {
        source = std::make_unique<FilterSource>(file, std::move(source), "lz4", ARCHIVE_FILTER_LZ4);
      } else {
        break;
      }
      is_compressed = true;
    }
  }
};

Input::Input(const std::string& path, InputOptions options) : state_(std::make_unique<State>()) {
  InputFile& file = state_->file;
  file.name = path == "-" ? "standard input" : terminal_safe(path);
  file.options = std::move(options);
  file.fd =
      Fd(path == "-" ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0) : open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NOCTTY));
  struct stat status{};
  if (!file.fd || fstat(file.fd.get(), &status) != 0) throw file.read_error(errno);
  if (isatty(file.fd.get()) != 0) throw Error(file.name + " is a terminal", "name a recording, or pipe one in");
  if (S_ISREG(status.st_mode) && status.st_size > 0 && lseek(file.fd.get(), 0, SEEK_CUR) == 0) {
    file.size = static_cast<std::uint64_t>(status.st_size);
  }
  state_->start_reading();
}

Input::Input(std::string name, InputBytes bytes, InputOptions options) : state_(std::make_unique<State>()) {
  state_->file = {std::move(name), std::move(options), Fd(), std::move(bytes.read), bytes.size};
  state_->start_reading();
}

Input::~Input() = default;

std::string_view Input::peek(std::size_t count) { return state_->source->peek(count); }

void Input::consume(std::size_t count) { state_->source->consume(count); }

bool Input::pass(std::string_view mark, const std::function<void(std::string_view)>& take) {
  for (;;) {
    const std::string_view ahead = peek(2 * mark.size());
    const std::size_t found = ahead.find(mark);
    const bool is_last = found != std::string_view::npos || ahead.size() < 2 * mark.size();
    const std::string_view piece = ahead.substr(0, is_last ? found : ahead.size() - mark.size());
    if (take) take(piece);
    consume(piece.size() + (is_last ? mark.size() : 0));
    if (is_last) return found != std::string_view::npos;
  }
}

std::uint64_t Input::offset() const { return state_->source->offset(); }

void Input::keep() {
  if (!state_->file.size) state_->source = std::make_unique<CopySource>(state_->file, *state_->source);
}

void Input::rewind() { state_->file.size && state_->is_compressed ? state_->start_reading() : seek(0); }

std::optional<std::uint64_t> Input::size() const { return state_->is_compressed ? std::nullopt : state_->file.size; }

void Input::seek(std::uint64_t offset) { state_->source->restart_at(offset); }

std::string Input::read_at(std::uint64_t offset, std::size_t count) const {
  const std::uint64_t file_bytes = size().value_or(0);
  std::string bytes(std::min<std::uint64_t>(count, file_bytes - std::min(offset, file_bytes)), '\0');
  if (bytes.empty()) return bytes;
  const ssize_t got = state_->file.read_at(offset, bytes);
  if (got < 0) throw state_->file.read_error(errno);
  bytes.resize(static_cast<std::size_t>(got));
  return bytes;
}

const std::string& Input::name() const { return state_->file.name; }

const std::string& Input::fault() const { return state_->file.fault; }

}  // namespace waitscope
