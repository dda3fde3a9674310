#include "symbols/symbols.hpp"

#include "base/error.hpp"
#include "host/machine.hpp"
#include "symbols/unwinder.hpp"

namespace waitscope {
namespace {

/// An address inside the instruction that was running.
std::uint64_t running_at(CodeAddress address) { return address.pc - (address.is_return ? 1 : 0); }

const FrameRule* rule_in(const Program* program, std::uint64_t time_ns, CodeAddress address) {
  static const FrameRule no_table;
  const CodeMapping* mapping = program != nullptr ? program->code->find(running_at(address), time_ns) : nullptr;
  if (mapping == nullptr) return nullptr;
  if (!mapping->module) return &no_table;
  return &mapping->module->rule_at(running_at(address) - mapping->bias, address.is_return);
}

}  // namespace

const Program* Symbols::program_of(pid_t pid, std::uint64_t time_ns) {
  modules_.trim_caches();
  return processes_.program(pid, time_ns);
}

Frame Symbols::kernel_frame(CodeAddress address) {
  Frame frame = kernel_.frame_at(running_at(address));
  if (frame.name.empty()) frame.offset = address.pc;
  return frame;
}

Frame Symbols::user_frame(pid_t pid, std::uint64_t time_ns, CodeAddress address) {
  const std::uint64_t pc = running_at(address);
  const Program* program = program_of(pid, time_ns);
  const CodeMapping* mapping = program != nullptr ? program->code->find(pc, time_ns) : nullptr;
  if (mapping == nullptr) return {.offset = address.pc};

  Module* module = mapping->module.get();
  const std::uint64_t offset = pc - mapping->bias;
  if (module != nullptr) {
    if (const std::string& name = module->name_at(offset); !name.empty()) return {name, module->path()};
  }
  if (const std::string_view name = program->jit ? program->jit->name_at(pc) : ""; !name.empty()) {
    return {std::string(name), "[jit]"};
  }
  if (module == nullptr) return {.module = "[anon]", .offset = address.pc};
  return {.module = module->path(), .offset = module->address_of(offset) + (address.pc - pc)};
}

// Only code's mappings are followed. Linkers put a file's variables after its code.
std::string Symbols::data_name(pid_t pid, std::uint64_t time_ns, std::uint64_t address) {
  const Program* program = program_of(pid, time_ns);
  const CodeMapping* code = program != nullptr ? program->code->find_before(address, time_ns) : nullptr;
  if (code == nullptr || !code->module) return {};
  return code->module->variable_after(code->end - code->bias, address - code->end);
}

bool Symbols::is_code(pid_t pid, std::uint64_t time_ns, std::uint64_t address) {
  const Program* program = program_of(pid, time_ns);
  return program != nullptr && program->code->find(address, time_ns) != nullptr;
}

SimpleRule Symbols::simple_rule(pid_t pid, std::uint64_t time_ns, CodeAddress address) {
  const FrameRule* rule = rule_in(program_of(pid, time_ns), time_ns, address);
  return rule != nullptr ? rule->simple() : SimpleRule();
}

Unwound Symbols::unwind(pid_t pid, std::uint64_t time_ns, const Registers& registers,
                        std::span<const std::byte> stack) {
  const Program* program = program_of(pid, time_ns);
  return unwind_stack(registers, stack,
                      [program, time_ns](CodeAddress address) { return rule_in(program, time_ns, address); });
}

std::vector<std::string> Symbols::warnings() const {
  std::vector<std::string> warnings;
  if (kernel_.hidden()) {
    warnings.push_back("kernel frames have no names, as /proc/kallsyms hides its addresses: " +
                       std::string(KernelNames::remedy));
  }
  if (processes_.was_forbidden()) {
    warnings.emplace_back(
        "some processes' frames have no names, as their mappings may not be read: run with sudo, or grant "
        "CAP_SYS_PTRACE and CAP_DAC_READ_SEARCH");
  }
  if (const int error = processes_.notices().error()) {
    warnings.push_back(std::string("short-lived programs may have no names, as perf events cannot be opened (") +
                       errno_text(error) + "): " + perf_event_remedy(error));
  }
  if (processes_.lost_notices()) {
    warnings.emplace_back(
        "some short-lived programs may have no names, as programs started faster than their mappings were read: "
        "narrow the scope");
  }
  if (const int error = modules_.reader().start_error()) {
    warnings.push_back(std::string("some frames have no names, as the process that reads ELF files did not start (") +
                       errno_text(error) + "): raise the limits on processes and open files");
  }
  return warnings;
}

}  // namespace waitscope
