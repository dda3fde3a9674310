#include "capture/sources/functions/uprobes.hpp"

#include <fmt/core.h>
#include <linux/perf_event.h>
#include <sys/syscall.h>

#include <atomic>
#include <chrono>
#include <cstdlib>

#include "base/file_io.hpp"
#include "base/text.hpp"
#include "host/machine.hpp"
#include "host/untrusted_file.hpp"
#include "symbols/proc_maps.hpp"

// The first has an instruction that the kernel emulates. The second has one that it steps over, and gives 1 if that
// ran. On x86-64 the stack there is as if a return to the next instruction were due, and is put right either way.
#if defined(__aarch64__)
asm(R"(.pushsection .text
.balign 4
waitscope_trapping: ret
waitscope_stepping: waitscope_stepped: mov w0, #1
  ret
.popsection)");
#else
asm(R"(.pushsection .text
waitscope_trapping: nop
  ret
waitscope_stepping: xor %eax, %eax
  mov %rsp, %rdx
  lea 1f(%rip), %rcx
  push %rcx
waitscope_stepped: mov $1, %al
1: mov %rdx, %rsp
  ret
.popsection)");
#endif
extern "C" [[gnu::visibility("hidden")]] int waitscope_trapping(), waitscope_stepping(), waitscope_stepped();

namespace waitscope {
namespace {

constexpr std::uint32_t batched_attach_type = 48;  // BPF_TRACE_UPROBE_MULTI, from Linux 6.6

/// What `bpf_attr` has for that type.
struct UprobeBatch {
  int program = -1;
  std::uint32_t target = 0;
  std::uint32_t type = batched_attach_type;
  std::uint32_t link_flags = 0;
  const char* path = nullptr;
  const std::uint64_t* offsets = nullptr;
  const std::uint64_t* semaphores = nullptr;
  const std::uint64_t* cookies = nullptr;
  std::uint32_t count = 0;
  std::uint32_t flags = 0;
  pid_t pid = 0;
  std::uint32_t padding = 0;

  Fd attach() const { return Fd(static_cast<int>(syscall(SYS_bpf, BPF_LINK_CREATE, this, sizeof(*this)))); }
};

Fd attach_through_perf(int program, const std::string& path, const Uprobe& probe, pid_t pid) {
  const std::string type = read_small_file("/sys/bus/event_source/devices/uprobe/type").value_or("-1");
  perf_event_attr attributes{.type = static_cast<__u32>(std::atoi(type.c_str())),
                             .size = sizeof(perf_event_attr),
                             .config = probe.semaphore << 32};
  attributes.uprobe_path = reinterpret_cast<__u64>(path.c_str());
  attributes.probe_offset = probe.offset;
  // The program belongs to the probe, not to this event, so it runs on every CPU and in every thread of the process.
  const bool is_for_all = pid == Uprobes::all_processes;
  const Fd event(static_cast<int>(syscall(SYS_perf_event_open, &attributes, is_for_all ? -1 : pid,
                                          is_for_all ? sched_getcpu() : -1, -1, PERF_FLAG_FD_CLOEXEC)));
  bpf_link_create_opts options{};
  options.sz = sizeof(options);
  options.perf_event.bpf_cookie = probe.cookie;
  return event ? Fd(bpf_link_create(program, event.get(), BPF_PERF_EVENT, &options)) : Fd();
}

/// Linux allows it from 6.18 on, though not every build does.
bool probes_may_set_registers() {
  if (native_abi() != Abi::x86_64) return false;
  constexpr std::int16_t program_counter = 16 * sizeof(std::uint64_t);  // in pt_regs
  const std::array<bpf_insn, 3> code{
      {{.code = BPF_ALU64 | BPF_MOV | BPF_K},
       {.code = BPF_STX | BPF_MEM | BPF_DW, .dst_reg = BPF_REG_1, .off = program_counter},
       {.code = BPF_JMP | BPF_EXIT}}};
  return static_cast<bool>(Fd(bpf_prog_load(BPF_PROG_TYPE_KPROBE, nullptr, "GPL", code.data(), code.size(), nullptr)));
}

std::uint64_t own_file_offset(int (*code)()) {
  const auto address = reinterpret_cast<std::uint64_t>(code);
  for (const CodeRegion& region : read_process_code(getpid(), SIZE_MAX).regions) {
    if (address >= region.start && address < region.end) return address - region.start + region.offset;
  }
  throw Error("cannot read our own mappings", "mount /proc");
}

std::uint64_t least_call_ns(int (*code)()) {
  auto least = std::chrono::nanoseconds::max();
  for (int round = 0; round < 16; ++round) {
    const auto start = std::chrono::steady_clock::now();
    code();
    least = std::min<std::chrono::nanoseconds>(least, std::chrono::steady_clock::now() - start);
  }
  return static_cast<std::uint64_t>(least.count());
}

}  // namespace

Uprobes::Uprobes(Probes& probes) : probes_(probes) {
  const KernelTypes types = load_kernel_types();
  if (!types) return;
  is_batched_ = btf__find_by_name_kind(types.get(), "bpf_uprobe_multi_link", BTF_KIND_STRUCT) > 0;
  may_sleep_ = btf__find_by_name_kind(types.get(), "bpf_prog_array_free_sleepable", BTF_KIND_FUNC) > 0;
  shields_ = btf__find_by_name_kind(types.get(), "bpf_preempt_disable", BTF_KIND_FUNC) > 0;
}

bpf_program* Uprobes::follower(const probes_bpf& object) const {
  return shields_ ? object.progs.on_shielded_site : object.progs.on_site;
}

bpf_program* Uprobes::reader(const probes_bpf& object) const {
  if (shields_) return object.progs.read_shielded_site;
  return may_sleep_ ? object.progs.read_site_patiently : object.progs.read_site_at_once;
}

void Uprobes::configure(probes_bpf& object, bool has_fields) {
  load_programs({follower(object)});
  object.rodata->function_settings.may_set_registers = probes_may_set_registers();
  object.rodata->function_settings.reads_user_fields = has_fields;
  if (has_fields) load_programs({reader(object)});
  bpf_map__set_max_entries(object.maps.landings, MAX_LANDINGS);
  for (bpf_program* program : {follower(object), reader(object)}) {
    if (is_batched_) bpf_program__set_expected_attach_type(program, static_cast<bpf_attach_type>(batched_attach_type));
  }
}

bool Uprobes::accept(const probes_bpf& object) {
  if (!is_batched_) return true;
  // At first a batch took its pid for one thread's. The fix for that also made the kernel refuse a negative one,
  // before it finds that the path is no file.
  const std::uint64_t offset = 0;
  const UprobeBatch batch{
      .program = bpf_program__fd(follower(object)), .path = "/", .offsets = &offset, .count = 1, .pid = -1};
  return is_batched_ = !batch.attach() && errno == EINVAL;
}

void Uprobes::try_out(SiteTable& sites) {
  std::vector<Uprobe> trials;
  for (int (*code)() : {waitscope_trapping, waitscope_stepped}) {
    const ProbeSite trial{.offset = own_file_offset(code),
                          .role = SITE_MARK,
                          .flags = static_cast<std::uint8_t>(code == waitscope_stepped ? SITE_ON_RET : 0)};
    trials.push_back({.offset = trial.offset, .cookie = sites.add_site(MAX_PROBED_FUNCTIONS, trial, true)});
  }
  std::vector<Fd> links = attach(open_regular("/proc/self/exe"), "waitscope itself", trials, getpid());
  function_control& told = probes_.object().bss->function_control;
  told.trap_ns = static_cast<__u32>(least_call_ns(waitscope_trapping));
  told.step_ns = static_cast<__u32>(elapsed_ns(told.trap_ns, least_call_ns(waitscope_stepping)));
  const std::atomic_ref finishes(told.finishes_returns);
  finishes = true;
  finishes = waitscope_stepping() == 0;
  // Detaching holds a lock that attaching needs, so it waits for the end.
  std::ranges::move(links, std::back_inserter(probes_.links));
}

std::vector<Fd> Uprobes::attach(const Fd& file, const std::string& path, std::span<const Uprobe> probes, pid_t pid) {
  const std::string link_path = fmt::format("/proc/self/fd/{}", file.get());
  std::vector<Fd> links;
  int code = 0;
  probes_.object().bss->function_control.is_attaching = true;
  for (std::uint32_t round = 0; code == 0; ++round) {
    std::vector<Uprobe> chosen;
    std::ranges::copy_if(probes, std::back_inserter(chosen), [&](const Uprobe& each) { return each.round == round; });
    if (chosen.empty()) break;
    std::ranges::partition(chosen, &Uprobe::is_exit);
    code = link(follower(probes_.object()), link_path, chosen, pid, links);
    std::erase_if(chosen, [](const Uprobe& each) { return !each.has_fields; });
    if (code == 0 && !chosen.empty()) code = link(reader(probes_.object()), link_path, chosen, pid, links);
  }
  probes_.object().bss->function_control.is_attaching = false;
  if (code == 0) return links;
  if (code == ESRCH) return {};
  const std::string hint =
      code == EACCES || code == EPERM || code == EMFILE ? perf_event_remedy(code)
      : code == ENOENT || code == EOPNOTSUPP
          ? "use a kernel built with CONFIG_UPROBE_EVENTS=y"
          : "the kernel may refuse one of its instructions, or its file system: try fewer functions";
  throw errno_error("cannot probe " + terminal_safe(path), code, hint);
}

int Uprobes::link(const bpf_program* program, const std::string& path, const std::vector<Uprobe>& probes, pid_t pid,
                  std::vector<Fd>& links) const {
  const auto keep = [&](Fd made) {
    const int code = made ? 0 : errno;
    if (made) links.push_back(std::move(made));
    return code;
  };
  std::vector<std::uint64_t> offsets, semaphores, cookies;
  for (const Uprobe& probe : probes) {
    if (const int code = is_batched_ ? 0 : keep(attach_through_perf(bpf_program__fd(program), path, probe, pid))) {
      return code;
    }
    offsets.push_back(probe.offset);
    semaphores.push_back(probe.semaphore);
    cookies.push_back(probe.cookie);
  }
  const UprobeBatch batch{.program = bpf_program__fd(program),
                          .path = path.c_str(),
                          .offsets = offsets.data(),
                          .semaphores = semaphores.data(),
                          .cookies = cookies.data(),
                          .count = static_cast<std::uint32_t>(probes.size()),
                          .pid = pid};
  return is_batched_ ? keep(batch.attach()) : 0;
}

}  // namespace waitscope
