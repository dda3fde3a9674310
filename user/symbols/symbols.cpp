#include "symbols/symbols.hpp"

#include <linux/capability.h>

#include "base/error.hpp"
#include "host/checks.hpp"
#include "host/debug_packages.hpp"
#include "symbols/processes.hpp"
#include "symbols/unwinder.hpp"

namespace waitscope {
namespace {

constexpr std::size_t max_nameless_files = 4096;

/// An address inside the instruction that was running.
std::uint64_t running_at(CodeAddress address) { return address.pc - (address.is_return ? 1 : 0); }

std::string remedy_for_forbidden_code() {
  const bool traces = has_capability(CAP_SYS_PTRACE);
  const bool reads = has_capability(CAP_DAC_READ_SEARCH) || has_capability(CAP_DAC_OVERRIDE);
  if (traces && reads) return "have AppArmor or SELinux let waitscope read other processes and their files";
  return std::string("grant ") + (traces ? "" : "CAP_SYS_PTRACE") + (traces || reads ? "" : " and ") +
         (reads ? "" : "CAP_DAC_READ_SEARCH");
}

/// With -X perf, CPython runs each function through a stub of its own. On x86-64 the stub of 11 bytes, or 15 with
/// `endbr64`, only aligns the stack and calls. The others keep a frame pointer.
bool is_frameless_python_stub([[maybe_unused]] JitNames& jit, [[maybe_unused]] std::uint64_t address) {
#if defined(__aarch64__)
  return false;
#else
  const std::uint64_t size = jit.size_at(address);
  return (size == 11 || size == 15) && jit.name_at(address).starts_with("py::");
#endif
}

}  // namespace

Symbols::Symbols(Follow follow)
    : modules_(Appetite::large),
      programs_(std::make_unique<Processes>(modules_, follow == Follow::all_processes)),
      own_root_(modules_.root_of(getpid())) {}

Symbols::Symbols(ExecTimes exec_times)
    : modules_(Appetite::small), programs_(std::make_unique<AskedProcesses>(modules_, std::move(exec_times))) {}

void Symbols::forget_before(std::uint64_t time_ns) {
  programs_->forget_before(time_ns);
  if (late_names_.collect()) ++late_renamings_;
}

Hindsight Symbols::look_back() {
  programs_->refresh_jits();
  late_names_.collect();
  return {.late_frame = [this](const Frame& frame) -> std::optional<Frame> {
            const std::string_view name = frame.module == "[anon]" ? late_names_.name_at(frame.offset) : "";
            if (name.empty()) return {};
            return Frame{std::string(name), "[jit]"};
          },
          .process_of = [this](const Frame& frame) { return late_names_.process_at(frame.offset); },
          .remedy_for = [this](const std::string& path) { return remedy_for(path); }};
}

std::string Symbols::remedy_for(const std::string& path) const {
  const auto file = nameless_files_.find(path);
  if (file == nameless_files_.end()) return {};
  if (file->second.access == Module::Access::forbidden) return remedy_for_forbidden_code();
  if (file->second.access == Module::Access::gone) {
    return "it was deleted or replaced before it could be opened; keep it until the trace ends";
  }
  const auto root = file->second.root.lock();
  const std::string hint = root ? debug_package_hint(path, {.held = root}) : "";
  return hint.empty() || root == own_root_ ? hint : "in its container, " + hint;
}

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
  if (!mapping->module) {
    static const FrameRule python_stub = FrameRule::of_plain_frame(16);
    return program->jit && is_frameless_python_stub(*program->jit, running_at(address)) ? &python_stub : &no_table;
  }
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
  if (module == nullptr) {
    if (own_root_) late_names_.await(pid, seen.program->jit, address.pc, pc);
    return {.module = "[anon]", .offset = address.pc};
  }
  if (own_root_ && nameless_files_.size() < max_nameless_files) {
    nameless_files_[module->path()] = {module->access(), seen.program->root};
  }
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

Unwound Symbols::unwind(pid_t pid, std::uint64_t time_ns, const Registers& registers, std::span<const std::byte> stack,
                        const OtherStack& other) {
  const Sight seen = sight(pid, time_ns);
  return unwind_stack(registers, stack, other, [&seen](CodeAddress address) { return seen.rule_at(address); });
}

StackCut Symbols::cut_at(pid_t pid, std::uint64_t time_ns, CodeAddress address) {
  const CodeMapping* mapping = sight(pid, time_ns).mapping_at(running_at(address));
  if (mapping == nullptr) return StackCut::no_unwind_table;
  if (!mapping->module || is_generated_code(mapping->module->path())) return StackCut::no_frame_pointer;
  const Module::Access access = mapping->module->access();
  if (access == Module::Access::readable) return StackCut::no_unwind_table;
  return access == Module::Access::gone ? StackCut::file_gone : StackCut::unreadable;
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
