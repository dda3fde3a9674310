#pragma once

#include <bpf/bpf.h>
#include <bpf/libbpf.h>

#include <functional>
#include <string>

#include "base/fd.hpp"

namespace waitscope {

/// Takes the place of libbpf's own handling of a section of tracing programs, for as long as it lives. That is the only
/// way to get a program's relocated code together with what the kernel needs to know of it, and so to load copies.
class ProgramHandler {
 public:
  /// It runs just before the original is loaded, and must not throw.
  using OnLoad = std::function<void(const bpf_program*, bpf_prog_load_opts&)>;

  ProgramHandler(const std::string& section, bpf_attach_type type, OnLoad on_load);
  ProgramHandler(const ProgramHandler&) = delete;
  ProgramHandler& operator=(const ProgramHandler&) = delete;
  ~ProgramHandler() { libbpf_unregister_prog_handler(id_); }

 private:
  OnLoad on_load_;
  int id_ = -1;
};

/// Without a descriptor, and with errno, if the kernel refuses.
Fd load_program_copy(const bpf_program* program, bpf_prog_load_opts options);

}  // namespace waitscope
