#include "capture/program_handler.hpp"

#include "capture/load_errors.hpp"

namespace waitscope {

ProgramHandler::ProgramHandler(const std::string& section, bpf_attach_type type, OnLoad on_load)
    : on_load_(std::move(on_load)) {
  // Before 1.3, libbpf frees its list of handlers with the last one but goes on using it. So one stays for good.
  static const int lasting =
      libbpf_register_prog_handler("unused", BPF_PROG_TYPE_UNSPEC, BPF_CGROUP_INET_INGRESS, nullptr);
  const libbpf_prog_handler_opts options{
      .sz = sizeof(options),
      .cookie = reinterpret_cast<long>(this),
      .prog_prepare_load_fn = [](bpf_program* program, bpf_prog_load_opts* loading, long handler) {
        // NOLINTNEXTLINE(performance-no-int-to-ptr): libbpf's cookie
        reinterpret_cast<ProgramHandler*>(handler)->on_load_(program, *loading);
        return 0;
      }};
  id_ = libbpf_register_prog_handler(section.c_str(), BPF_PROG_TYPE_TRACING, type, &options);
  check_bpf(std::min(lasting, id_), "cannot prepare the probes");
}

Fd load_program_copy(const bpf_program* program, bpf_prog_load_opts options) {
  options.log_level = 0;
  return Fd(bpf_prog_load(BPF_PROG_TYPE_TRACING, bpf_program__name(program), "Dual MIT/GPL",
                          bpf_program__insns(program), bpf_program__insn_cnt(program), &options));
}

}  // namespace waitscope
