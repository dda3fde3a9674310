#include "symbols/fields/stopped_program.hpp"

#include <dwarf.h>
#include <fcntl.h>
#include <sys/ptrace.h>
#include <sys/uio.h>
#include <sys/user.h>
#include <sys/wait.h>

#include <array>
#include <csignal>
#include <cstring>
#include <memory>

#include "base/file_io.hpp"
#include "support/child.hpp"
#include "support/paths.hpp"
#include "symbols/fields/dwarf_catalog.hpp"

namespace waitscope::test {
namespace {

class PtracedProgram {
 public:
  PtracedProgram(const std::string& path, std::uint64_t linked_entry)
      : child_({path}, [] { checked(ptrace(PTRACE_TRACEME, 0, 0, 0), "ptrace"); }) {
    await_trap();
    const std::string proc = "/proc/" + std::to_string(child_.pid());
    memory_ = Fd(open((proc + "/mem").c_str(), O_RDWR | O_CLOEXEC));
    const std::string vector = read_small_file(proc + "/auxv").value();
    for (std::size_t at = 0; at < vector.size(); at += sizeof(Elf64_auxv_t)) {
      Elf64_auxv_t entry;
      std::memcpy(&entry, &vector[at], sizeof(entry));
      if (entry.a_type == AT_ENTRY) bias = entry.a_un.a_val - linked_entry;
    }
  }

  void run_to(std::uint64_t address) {
#ifdef __aarch64__
    constexpr std::uint32_t breakpoint = 0xd4200000;
#else
    constexpr std::uint8_t breakpoint = 0xcc;
#endif
    std::uint32_t code = 0;
    read(address, &code, sizeof(breakpoint));
    checked(pwrite(memory_.get(), &breakpoint, sizeof(breakpoint), static_cast<off_t>(address)), "set a breakpoint");
    ptrace(PTRACE_CONT, child_.pid(), 0, 0);
    await_trap();
    checked(pwrite(memory_.get(), &code, sizeof(breakpoint), static_cast<off_t>(address)), "clear a breakpoint");
    user_regs_struct now{};
    iovec all{&now, sizeof(now)};
    checked(ptrace(PTRACE_GETREGSET, child_.pid(), NT_PRSTATUS, &all), "read registers");
#ifdef __aarch64__
    std::memcpy(registers.data(), &now, sizeof(registers));
#else
    registers = {now.rax, now.rdx, now.rcx, now.rbx, now.rsi, now.rdi, now.rbp, now.rsp,
                 now.r8,  now.r9,  now.r10, now.r11, now.r12, now.r13, now.r14, now.r15};
    now.rip = address;
    checked(ptrace(PTRACE_SETREGSET, child_.pid(), NT_PRSTATUS, &all), "write registers");
#endif
    here = address;
  }

  /// At a function's first instruction.
  std::uint64_t return_address() const {
#ifdef __aarch64__
    return registers[30];
#else
    std::uint64_t address = 0;
    read(registers[7], &address, sizeof(address));
    return address;
#endif
  }

  bool read(std::uint64_t address, void* to, std::size_t bytes) const {
    return bytes == 0 || pread(memory_.get(), to, bytes, static_cast<off_t>(address)) == static_cast<ssize_t>(bytes);
  }

  std::uint64_t bias = 0;
  std::uint64_t here = 0;
  std::array<std::uint64_t, SITE_REGISTERS> registers{};

 private:
  void await_trap() const {
    for (int status = 0;; ptrace(PTRACE_CONT, child_.pid(), 0, WSTOPSIG(status))) {
      if (waitpid(child_.pid(), &status, 0) < 0 || !WIFSTOPPED(status)) throw std::runtime_error("it never got there");
      if (WSTOPSIG(status) == SIGTRAP) return;
    }
  }

  Child child_;
  Fd memory_;
};

class StepInterpreter {
 public:
  struct Value {
    field_status status = FIELD_READ;
    std::uint64_t bits = 0;
    std::string text;
    std::optional<std::uint64_t> length;
  };

  explicit StepInterpreter(const PtracedProgram& program) : program_(program) { kept.fill({FIELD_UNREAD}); }

  /// False if the call is dropped.
  bool run(const std::vector<field_step>& steps) {
    for (const field_step& step : steps) {
      if (step.op == STEP_REQUIRE && !holds(step)) return false;
      if (step.op == STEP_KEEP) kept.at(step.field) = value_;
      if (step.op == STEP_SAVE) saved_.at(step.field) = value_;
      if (step.op >= STEP_KEEP) {
        value_ = {};
      } else if (value_.status == FIELD_READ) {
        take(step, static_cast<std::uint64_t>(step.operand));
      }
    }
    return true;
  }

  std::array<Value, MAX_FIELDS> kept;

 private:
  bool holds(const field_step& step) const {
    const bool is_less = step.shift != 0 ? static_cast<std::int64_t>(value_.bits) < step.operand
                                         : value_.bits < static_cast<std::uint64_t>(step.operand);
    const bool is_equal = value_.bits == static_cast<std::uint64_t>(step.operand);
    return value_.status <= FIELD_CUT && (step.size & (is_equal  ? FIELD_EQUAL
                                                       : is_less ? FIELD_LESS
                                                                 : FIELD_GREATER)) != 0;
  }

  void take_text(std::uint64_t limit) {
    for (char letter = 0; value_.text.size() != value_.length; value_.text += letter) {
      if (!program_.read(value_.bits + value_.text.size(), &letter, 1)) value_.status = FIELD_UNREADABLE;
      if (value_.status != FIELD_READ || (letter == 0 && !value_.length)) break;
      if (value_.text.size() < limit) continue;
      if (limit == FIELD_TEXT_BYTES) value_.status = FIELD_CUT;
      break;
    }
    std::array<std::uint64_t, FIELD_TEXT_BYTES / 8> words{};
    std::memcpy(words.data(), value_.text.data(), value_.text.size());
    value_.bits = value_.text.size();
    for (std::size_t i = 0; 8 * i < value_.text.size(); ++i) value_.bits = text_hash(value_.bits, words[i]);
  }

  void take(const field_step& step, std::uint64_t operand) {
    std::uint64_t& bits = value_.bits;
    if (bits == 0 && (step.op == STEP_LOAD || (step.op == STEP_ADD && step.size != 0))) {
      value_.status = FIELD_NULL_POINTER;
      return;
    }
    const unsigned spare = 64U - step.size;
    switch (step.op) {
      case STEP_REGISTER:
        bits = program_.registers.at(step.size) + operand;
        break;
      case STEP_CONSTANT:
        bits = operand;
        break;
      case STEP_ADDRESS:
        bits = program_.here + operand;
        break;
      case STEP_SAVED:
        value_ = saved_.at(step.field);
        break;
      case STEP_FAIL:
        value_.status = static_cast<field_status>(step.size);
        break;
      case STEP_LOAD:
        if (!program_.read(std::exchange(bits, 0) + operand, &bits, step.size)) value_.status = FIELD_UNREADABLE;
        break;
      case STEP_ADD:
        bits += operand;
        break;
      case STEP_BITS:
        bits = bits >> step.shift << spare >> spare;
        break;
      case STEP_SIGNED_BITS:
        bits = static_cast<std::uint64_t>(static_cast<std::int64_t>(bits >> step.shift << spare) >> spare);
        break;
      case STEP_LENGTH:
        value_.length = bits;
        break;
      case STEP_TEXT:
        take_text(operand);
        break;
    }
  }

  const PtracedProgram& program_;
  Value value_;
  std::array<Value, MAX_FIELDS> saved_;
};

bool find_code_named(Dwarf_Die parent, const std::string& name, std::optional<Dwarf_Die> host, FieldPlace& place) {
  for (Dwarf_Die& die : die_members(parent)) {
    const int tag = dwarf_tag(&die);
    Dwarf_Addr unused = 0;
    const std::string_view own = die_text(die, DW_AT_name);
    if ((tag == DW_TAG_subprogram || tag == DW_TAG_inlined_subroutine) && own.substr(0, own.find('[')) == name &&
        (dwarf_entrypc(&die, &place.address) == 0 || dwarf_ranges(&die, 0, &unused, &place.address, &unused) > 0)) {
      place.function = die;
      place.host = host;
      return true;
    }
    if (find_code_named(die, name, tag == DW_TAG_subprogram ? die : host, place)) return true;
  }
  return false;
}

}  // namespace

FieldProgram::FieldProgram(const std::string& name)
    : path_(name.starts_with('/') ? std::filesystem::path(name) : build_dir() / "tests/functions" / name),
      file_(static_cast<int>(checked(open(path_.c_str(), O_RDONLY | O_CLOEXEC), "open " + path_))),
      elf_((elf_version(EV_CURRENT), elf_begin(file_.get(), ELF_C_READ_MMAP, nullptr))),
      dwarf_(dwarf_begin_elf(elf_, DWARF_C_READ, nullptr)),
      header_(*elf64_getehdr(elf_)) {}

FieldProgram::~FieldProgram() {
  dwarf_end(dwarf_);
  elf_end(elf_);
}

FieldPlace FieldProgram::find(const std::string& function) {
  FieldPlace place;
  Dwarf_CU* unit = nullptr;
  for (Dwarf_Die top; dwarf_get_units(dwarf_, unit, &unit, nullptr, nullptr, &top, nullptr) == 0;) {
    place.is_go = dwarf_srclang(&top) == DW_LANG_Go;
    if (place.is_go && die_text(top, DW_AT_name) != "main") continue;
    if (find_code_named(top, function, std::nullopt, place)) return place;
  }
  throw std::runtime_error(path_ + " has no " + function);
}

void FieldProgram::set_frame(FieldPlace& place) {
  const std::unique_ptr<Dwarf_CFI, decltype(&dwarf_cfi_end)> table(dwarf_getcfi_elf(elf_), dwarf_cfi_end);
  Dwarf_Frame* frame = nullptr;
  Dwarf_Op* rule = nullptr;
  std::size_t count = 0;
  checked(dwarf_cfi_addrframe(table ? table.get() : dwarf_getcfi(dwarf_), place.address, &frame), "find a frame");
  checked(dwarf_frame_cfa(frame, &rule, &count), "find a CFA");
  place.frame_register = static_cast<std::uint8_t>(rule->number);
  place.frame_offset = static_cast<std::int32_t>(rule->number2);
  std::free(frame);
}

std::string FieldProgram::read(const std::string& function, const Texts& fields, const Texts& conditions) {
  const std::vector<FieldQuery> queries = parse_field_queries(fields, conditions);
  FunctionFields compiler(dwarf_, header_.e_machine, queries, elf_);
  FieldPlace place = find(function);
  const std::uint64_t start = place.address;
  if (!place.host) place.address = compiler.readable_from(*place.function, start);
  set_frame(place);
  const CompiledFields compiled = compiler.compile(place);
  if (!compiled.problems.empty()) return compiled.problems.front().cause + " | " + compiled.problems.front().hint;

  PtracedProgram program(path_, header_.e_entry);
  StepInterpreter steps(program);
  program.run_to(program.bias + start);
  const std::uint64_t landing = program.return_address();
  if (place.address != start) program.run_to(program.bias + place.address);
  if (!steps.run(compiled.entry)) return "dropped";
  if (!place.host) program.run_to(landing);
  if (!steps.run(compiled.exit)) return "dropped";

  std::string values;
  for (std::size_t i = 0; i < queries.size() && queries[i].allowed == 0; ++i) {
    const StepInterpreter::Value& value = steps.kept.at(i);
    values += (i == 0 ? "" : " | ") + reading_text(read_field(compiled.types[i], value.status, value.bits, value.text));
  }
  return values;
}

std::string FieldProgram::signature(const std::string& function) {
  return FunctionFields(dwarf_, header_.e_machine, {}).signature(*find(function).function, function);
}

}  // namespace waitscope::test
