#include "symbols/symbols.hpp"

#include <linux/capability.h>

#include "base/error.hpp"
#include "host/machine.hpp"
#include "symbols/processes.hpp"
#include "symbols/unwinder.hpp"

namespace waitscope {
namespace {

/// An address inside the instruction that was running.
std::uint64_t running_at(CodeAddress address) { return address.pc - (address.is_return ? 1 : 0); }

std::string remedy_for_forbidden_code() {
  const bool traces = has_capability(CAP_SYS_PTRACE);
  const bool reads = has_capability(CAP_DAC_READ_SEARCH) || has_capability(CAP_DAC_OVERRIDE);
  if (traces && reads) return "have AppArmor or SELinux let waitscope read other processes and their files";
  return std::string("grant ") + (traces ? "" : "CAP_SYS_PTRACE") + (traces || reads ? "" : " and ") +
         (reads ? "" : "CAP_DAC_READ_SEARCH");
}

}  // namespace

Symbols::Symbols(Follow follow)
    : modules_(Appetite::large), programs_(std::make_unique<Processes>(modules_, follow == Follow::all_processes)) {}

Symbols::Symbols(ExecTimes exec_times)
    : modules_(Appetite::small), programs_(std::make_unique<AskedProcesses>(modules_, std::move(exec_times))) {}

Symbols::Sight Symbols::sight(pid_t pid, std::uint64_t time_ns) {
  modules_.trim_caches();
  return {*programs_, programs_->program(pid, time_ns), pid, time_ns};
}

const CodeMapping* Symbols::Sight::mapping_at(std::uint64_t address) const {
  if (program == nullptr) return nullptr;
  programs.prepare(pid, time_ns, address);
  return program->code->find(address, time_ns);
}

const FrameRule* Symbols::Sight::rule_at(CodeAddress address) const {
  static const FrameRule no_table;
  const CodeMapping* mapping = mapping_at(running_at(address));
  if (mapping == nullptr) return nullptr;
  if (!mapping->module) return &no_table;
  return &mapping->module->rule_at(running_at(address) - mapping->bias, address.is_return);
}

Frame Symbols::user_frame(pid_t pid, std::uint64_t time_ns, CodeAddress address) {
  const std::uint64_t pc = running_at(address);
  const Sight seen = sight(pid, time_ns);
  const CodeMapping* mapping = seen.mapping_at(pc);
  if (mapping == nullptr) return {.offset = address.pc};

  Module* module = mapping->module.get();
  const std::uint64_t offset = pc - mapping->bias;
  if (module != nullptr) {
    if (const std::string& name = module->name_at(offset); !name.empty()) return {name, module->path()};
  }
  if (const std::string_view name = seen.program->jit ? seen.program->jit->name_at(pc) : ""; !name.empty()) {
    return {std::string(name), "[jit]"};
  }
  if (module == nullptr) return {.module = "[anon]", .offset = address.pc};
  return {.module = module->path(), .offset = module->address_of(offset) + (address.pc - pc)};
}

// Only code's mappings are followed. Linkers put a file's variables after its code.
std::string Symbols::data_name(pid_t pid, std::uint64_t time_ns, std::uint64_t address) {
  const Sight seen = sight(pid, time_ns);
  if (seen.program == nullptr) return {};
  programs_->prepare(pid, time_ns, address);
  const CodeMapping* code = seen.program->code->find_before(address, time_ns);
  if (code == nullptr || !code->module) return {};
  return code->module->variable_after(code->end - code->bias, address - code->end);
}

bool Symbols::is_code(pid_t pid, std::uint64_t time_ns, std::uint64_t address) {
  return sight(pid, time_ns).mapping_at(address) != nullptr;
}

SimpleRule Symbols::simple_rule(pid_t pid, std::uint64_t time_ns, CodeAddress address) {
  const FrameRule* rule = sight(pid, time_ns).rule_at(address);
  return rule != nullptr ? rule->simple() : SimpleRule();
}

Unwound Symbols::unwind(pid_t pid, std::uint64_t time_ns, const Registers& registers,
                        std::span<const std::byte> stack) {
  const Sight seen = sight(pid, time_ns);
  return unwind_stack(registers, stack, [&seen](CodeAddress address) { return seen.rule_at(address); });
}

std::vector<std::string> Symbols::warnings() const {
  std::vector<std::string> warnings = programs_->warnings();
  if (programs_->was_forbidden() || modules_.was_forbidden()) {
    warnings.push_back("some processes' frames have no names, as their mappings or files may not be read: " +
                       remedy_for_forbidden_code());
  }
  if (const int error = modules_.reader().start_error()) {
    warnings.push_back(std::string("some frames have no names, as the process that reads ELF files did not start (") +
                       errno_text(error) + "): raise the limits on processes and open files");
  }
  return warnings;
}

}  // namespace waitscope
