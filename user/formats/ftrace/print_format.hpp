#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "abi/tracepoint_layout.hpp"
#include "abi/typed_event.hpp"

struct tep_handle;

namespace waitscope::ftrace {

/// A `print fmt` that libtraceevent can follow safely, whatever a record holds. The library trusts both.
class PrintFormat {
 public:
  /// Null if it cannot be parsed, or if some record could make it divide by zero or read out of bounds.
  static std::unique_ptr<PrintFormat> compile(const EventType& format, const TracepointLayout& layout);

  /// The record holds all of its fields. `scratch` starts empty and is for this function alone.
  void print(std::span<const std::byte> record, std::vector<char>& scratch, std::string& out) const;

 private:
  struct Free {
    void operator()(tep_handle* handle) const;
  };
  std::unique_ptr<tep_handle, Free> handle_;
};

}  // namespace waitscope::ftrace
