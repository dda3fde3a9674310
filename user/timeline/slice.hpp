#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "model/stream.hpp"

namespace waitscope {

/// Passes on the part of a stream in [from, to), as a stream of its own: it begins at `from` with the live tasks and
/// the state that each is in, and has no call's exit without its entry. Times count from the start of the input.
/// `end` throws an Error if the input ended before `from`; the sink has then been given nothing.
struct Slice : EventSink {
  /// Whether input from this time on, which is past `to` on the stream's clock, may still hold calls of the slice's
  /// functions or, if they are wanted, its reasons.
  virtual bool awaits(std::uint64_t time_ns, bool wants_reasons) const = 0;
  /// After the end: the syscalls that it left out, and the calls of functions.
  virtual std::vector<std::string> notes() const = 0;
  virtual std::optional<std::string> function_note() const = 0;
};

std::unique_ptr<Slice> make_slice(EventSink& sink, std::optional<std::uint64_t> from_ns,
                                  std::optional<std::uint64_t> to_ns);

}  // namespace waitscope
