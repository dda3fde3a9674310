#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace waitscope {

struct InputOptions {
  /// Called after each read from the file, with the position in it and its size if that is known. It may throw.
  std::function<void(std::uint64_t, std::optional<std::uint64_t>)> on_progress;
  /// Compressed input may grow to this, plus `max_expansion` times the bytes of the file that have been read.
  std::uint64_t free_bytes = std::uint64_t{1} << 30U;
  std::uint64_t max_expansion = 500;
};

bool starts_as_zlib(std::string_view start);

/// Bytes that are not a file of their own. `read` fills all of what it is given, which lies within them.
struct InputBytes {
  std::uint64_t size = 0;
  std::function<void(std::uint64_t offset, std::span<char> into)> read;
};

/// The bytes of a file or pipe, with any gzip, zlib, zstd, xz, bzip2 or lz4 compression around them taken off.
class Input {
 public:
  class Source;

  /// "-" is standard input. Throws an Error if it cannot be read.
  explicit Input(const std::string& path, InputOptions options = {});
  /// `name` is for messages.
  Input(std::string name, InputBytes bytes, InputOptions options = {});
  Input(const Input&) = delete;
  Input& operator=(const Input&) = delete;
  ~Input();

  /// The bytes ahead: at least `count`, unless the input ends sooner, and often more. Valid until the next peek or
  /// seek.
  std::string_view peek(std::size_t count);
  /// Moves past bytes that `peek` has shown.
  void consume(std::size_t count);
  /// Moves past the next `mark`, and gives what is before it to `take`, in pieces. False if the input ends first.
  bool pass(std::string_view mark, const std::function<void(std::string_view)>& take = {});
  /// Of the next byte, after decompression.
  std::uint64_t offset() const;

  /// Before anything is consumed: lets `rewind` work on a pipe too, by copying all of it to a nameless file.
  void keep();
  /// Goes back to the first byte of an input that is kept.
  void rewind();

  /// Only an uncompressed regular file has a size, and can seek and `read_at`.
  std::optional<std::uint64_t> size() const;
  void seek(std::uint64_t offset);
  /// Fewer bytes at the end of the file. The offset stays where it is.
  std::string read_at(std::uint64_t offset, std::size_t count) const;

  /// For messages: the path, safe for a terminal, or "standard input".
  const std::string& name() const;
  /// Once the input has ended: why it did so early, if its compression is cut short or damaged. Otherwise empty.
  const std::string& fault() const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace waitscope
