#include "symbols/breakpoint_run.hpp"

#include <elf.h>
#include <fcntl.h>
#include <fmt/core.h>
#include <sys/ptrace.h>
#include <sys/uio.h>
#include <sys/user.h>
#include <sys/wait.h>

#include <array>
#include <csignal>
#include <filesystem>
#include <fstream>
#include <set>
#include <stdexcept>
#include <tuple>

namespace waitscope::test {
namespace {

#if defined(__aarch64__)
using TrapCode = std::uint32_t;
constexpr TrapCode trap_code = 0xd4200000;
constexpr unsigned trap_advance = 0, stack_number = 31;
auto& counter_in(user_regs_struct& registers) { return registers.pc; }
std::uint64_t register_in(const user_regs_struct& all, unsigned number) {
  return number == 31 ? all.sp : all.regs[number];
}
#else
using TrapCode = std::uint8_t;
constexpr TrapCode trap_code = 0xcc;
constexpr unsigned trap_advance = 1, stack_number = 7;
auto& counter_in(user_regs_struct& registers) { return registers.rip; }
std::uint64_t register_in(const user_regs_struct& all, unsigned number) {
  return std::array{all.rax, all.rdx, all.rcx, all.rbx, all.rsi, all.rdi, all.rbp, all.rsp,
                    all.r8,  all.r9,  all.r10, all.r11, all.r12, all.r13, all.r14, all.r15}
      .at(number);
}
#endif

class BreakpointTracer {
 public:
  BreakpointTracer(pid_t pid, const FilePlan& plan, const std::function<bool(std::uint64_t)>& is_landing)
      : pid_(pid),
        is_landing_(is_landing),
        memory_(open(fmt::format("/proc/{}/mem", pid).c_str(), O_RDWR | O_CLOEXEC)) {
    std::ifstream maps(fmt::format("/proc/{}/maps", pid));
    const std::string program = std::filesystem::read_symlink(fmt::format("/proc/{}/exe", pid));
    for (std::string line; base_ == 0 && std::getline(maps, line);) {
      const std::size_t mode = line.find(" r-xp ");
      if (mode == std::string::npos || !line.ends_with(program)) continue;
      base_ = std::stoull(line, nullptr, 16) - std::stoull(line.substr(mode + 6), nullptr, 16);
    }
    for (const FunctionPlan& function : plan.functions) {
      for (const ProbeSite& site : function.sites) add(function, site);
    }
  }

  /// Until it is about to exit.
  std::map<std::string, long> run() {
    checked(ptrace(PTRACE_SETOPTIONS, pid_, 0, PTRACE_O_TRACEEXIT | PTRACE_O_EXITKILL), "ptrace");
    for (int status = resume(PTRACE_CONT); status >> 16 != PTRACE_EVENT_EXIT; status = resume(PTRACE_CONT)) {
      if (WSTOPSIG(status) != SIGTRAP) throw std::runtime_error(fmt::format("it got signal {}", WSTOPSIG(status)));
      user_regs_struct registers{};
      iovec place{&registers, sizeof registers};
      checked(ptrace(PTRACE_GETREGSET, pid_, NT_PRSTATUS, &place), "ptrace");
      const std::uint64_t address = counter_in(registers) -= trap_advance;
      const Trap trap = traps_.at(address);
      for (const auto& [function, site] : trap.sites) pass(*function, site, registers);
      checked(ptrace(PTRACE_SETREGSET, pid_, NT_PRSTATUS, &place), "ptrace");
      put(address, trap.original);
      resume(PTRACE_SINGLESTEP);
      put(address, trap_code);
    }
    checked(ptrace(PTRACE_DETACH, pid_, 0, 0), "ptrace");
    for (const Call& call : open_) ++calls_[std::get<0>(call)->name + "!"];
    return calls_;
  }

 private:
  using Call = std::tuple<const FunctionPlan*, std::uint32_t, std::uint64_t>;
  struct Trap {
    TrapCode original = 0;
    std::vector<std::pair<const FunctionPlan*, ProbeSite>> sites;
  };

  int resume(__ptrace_request how) const {
    int status = 0;
    checked(ptrace(how, pid_, 0, 0), "ptrace");
    checked(waitpid(pid_, &status, 0), "waitpid");
    return status;
  }
  template <typename Word>
  Word get(std::uint64_t address) const {
    Word word = 0;
    checked(pread(memory_.get(), &word, sizeof word, static_cast<off_t>(address)), "reading memory");
    return word;
  }
  void put(std::uint64_t address, TrapCode code) const {
    checked(pwrite(memory_.get(), &code, sizeof code, static_cast<off_t>(address)), "writing code");
  }

  void add(const FunctionPlan& function, const ProbeSite& site) {
    const auto [entry, is_new] = traps_.try_emplace(base_ + site.offset);
    if (is_new) entry->second.original = get<TrapCode>(entry->first);
    put(entry->first, trap_code);
    entry->second.sites.emplace_back(&function, site);
    if (site.landing != 0) landings_.emplace(&function, site.landing);
  }

  void pass(const FunctionPlan& function, const ProbeSite& site, const user_regs_struct& registers) {
    const std::uint64_t frame =
        register_in(registers, site.frame_register) + static_cast<std::uint64_t>(site.frame_offset);
    const Call call{&function, site.copy, (site.flags & SITE_BY_THREAD) != 0 ? 0 : frame};
    if (site.role == SITE_MARK || (site.role == SITE_EXIT && open_.erase(call) != 0)) ++calls_[function.name];
    if (site.role != SITE_ENTRY) return;
    if (!open_.insert(call).second && (site.flags & SITE_HEADS_LOOP) == 0) ++calls_[function.name + "!"];
    if ((site.flags & SITE_NEEDS_LANDING) == 0) return;
    const std::uint64_t landing =
        (trap_advance != 0 ? get<std::uint64_t>(frame - 8) : register_in(registers, 30)) - base_;
    if (landings_.emplace(&function, landing).second && is_landing_(landing)) {
      add(function, {.offset = landing, .role = SITE_EXIT, .frame_register = stack_number});
    }
  }

  pid_t pid_;
  const std::function<bool(std::uint64_t)>& is_landing_;
  Fd memory_;
  std::uint64_t base_ = 0;
  std::map<std::uint64_t, Trap> traps_;
  std::set<Call> open_;
  std::set<std::pair<const FunctionPlan*, std::uint64_t>> landings_;
  std::map<std::string, long> calls_;
};

}  // namespace

BreakpointRun run_with_breakpoints(const Args& argv, const FilePlan& plan,
                                   const std::function<bool(std::uint64_t)>& is_landing) {
  Child child(argv, [] { checked(ptrace(PTRACE_TRACEME, 0, 0, 0), "ptrace"); });
  checked(waitpid(child.pid(), nullptr, 0), "waitpid");
  auto calls = BreakpointTracer(child.pid(), plan, is_landing).run();
  return {child.wait(), std::move(calls)};
}

}  // namespace waitscope::test
