#include "symbols/symbols.hpp"

#include <dlfcn.h>
#include <elf.h>
#include <execinfo.h>
#include <fcntl.h>
#include <gmock/gmock.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <ucontext.h>

#include <csignal>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <random>
#include <set>
#include <thread>

#include "base/file_io.hpp"
#include "host/machine.hpp"
#include "support/child.hpp"
#include "support/fixture_tree.hpp"
#include "support/paths.hpp"
#include "symbols/code_map.hpp"
#include "symbols/confinement.hpp"
#include "symbols/jit_names.hpp"
#include "symbols/late_names.hpp"
#include "symbols/module.hpp"

namespace waitscope::test {
namespace {

using testing::AllOf;
using testing::Contains;
using testing::ElementsAre;

std::filesystem::path specimen_path(const std::string& name) { return build_dir() / "tests/symbols/specimens" / name; }

std::string specimen_bytes(const std::string& name) { return read_small_file(specimen_path(name)).value(); }

std::uint64_t as_address(const void* pointer) { return reinterpret_cast<std::uint64_t>(pointer); }

/// Later than anything that has happened, so that a lookup sees all of it, with or without perf events.
std::uint64_t from_now_on() {
  timespec now{};
  clock_gettime(CLOCK_MONOTONIC, &now);
  return static_cast<std::uint64_t>((now.tv_sec + 2) * 1'000'000'000 - monotonic_offset_ns());
}

/// What a probe would take of this thread, and what the compiler's own unwinder makes of it.
struct OwnSample {
  Registers registers;
  std::vector<std::byte> stack = std::vector<std::byte>(1 << 20);
  std::vector<void*> judged = std::vector<void*>(256);

  __attribute__((noinline)) static void take(void* target, void* /*caller*/ = nullptr) {
    auto& sample = *static_cast<OwnSample*>(target);
    ucontext_t context;
    getcontext(&context);
#if defined(__aarch64__)
    sample.registers.pc = context.uc_mcontext.pc;
    sample.registers.set(Registers::sp, context.uc_mcontext.sp);
    for (unsigned i = 19; i <= 30; ++i) sample.registers.set(i, context.uc_mcontext.regs[i]);
#else
    const auto value = [&](int index) { return static_cast<std::uint64_t>(context.uc_mcontext.gregs[index]); };
    sample.registers.pc = value(REG_RIP);
    sample.registers.set(Registers::sp, value(REG_RSP));
    sample.registers.set(Registers::fp, value(REG_RBP));
    sample.registers.set(3, value(REG_RBX));
#endif
    const Fd memory(open("/proc/self/mem", O_RDONLY | O_CLOEXEC));
    const auto sp = static_cast<off_t>(sample.registers.values[Registers::sp]);
    sample.stack.resize(static_cast<std::size_t>(pread(memory.get(), sample.stack.data(), sample.stack.size(), sp)));
    sample.judged.resize(static_cast<std::size_t>(backtrace(sample.judged.data(), 256)));
  }
};

class OwnStack : public testing::Test {
 protected:
  void sample_under(const std::filesystem::path& library) {
    library_.reset(dlopen(library.c_str(), RTLD_NOW));
    ASSERT_TRUE(library_) << dlerror();
    using Outer = void (*)(void (*)(void*, void*), void*);
    reinterpret_cast<Outer>(dlsym(library_.get(), "specimen_outer"))(OwnSample::take, &sample_);
  }
  Unwound unwind() { return symbols_.unwind(getpid(), from_now_on(), sample_.registers, sample_.stack); }
  Frame frame(CodeAddress address) { return symbols_.user_frame(getpid(), from_now_on(), address); }
  std::vector<std::string> names() {
    std::vector<std::string> names;
    for (const CodeAddress& address : unwind().addresses) names.push_back(frame(address).name);
    return names;
  }
  /// The specimen's three, innermost first.
  std::vector<std::string> specimen_names() {
    auto all = names();
    all.resize(4);
    return {all.begin() + 1, all.end()};
  }
  void expect_as_judged() {
    const Unwound unwound = unwind();
    EXPECT_EQ(unwound.cut, StackCut::none);
    // The two were taken at different places in the innermost function, and a sanitizer adds a frame to the judge's.
    ASSERT_GT(unwound.addresses.size(), 3U);
    ASSERT_LE(unwound.addresses.size(), sample_.judged.size());
    EXPECT_LE(sample_.judged.size(), unwound.addresses.size() + 1);
    for (std::size_t i = 1; i < unwound.addresses.size(); ++i) {
      EXPECT_EQ(unwound.addresses[unwound.addresses.size() - i].pc,
                as_address(sample_.judged[sample_.judged.size() - i]))
          << i;
    }
  }

  static constexpr std::array whole{"inner", "ns::Type::method", "specimen_outer"};
  ScratchDir folder_;
  Symbols symbols_{Symbols::Follow::watched_and_descendants};
  std::unique_ptr<void, int (*)(void*)> library_{nullptr, dlclose};
  OwnSample sample_;
};

TEST_F(OwnStack, UnwindsALibraryLoadedLaterAsTheCompilersUnwinderDoes) {
  symbols_.watch(getpid());
  sample_under(specimen_path("plain.so"));
  expect_as_judged();
  EXPECT_THAT(specimen_names(), testing::ElementsAreArray(whole));
  EXPECT_THAT(names(), Contains("main"));
}

TEST_F(OwnStack, NamesTheVariableThatHoldsAnAddress) {
  const auto name = [&](const void* address) {
    return symbols_.data_name(getpid(), from_now_on(), as_address(address));
  };
  for (const char* library : {"plain.so", "stripped.so"}) {
    sample_under(specimen_path(library));
    const char* locks = reinterpret_cast<char* (*)()>(dlsym(library_.get(), "specimen_locks"))();
    EXPECT_EQ(name(locks), "ns::locks") << library;
    EXPECT_EQ(name(locks + 0xffff0), "ns::locks+0xffff0") << library;
    EXPECT_EQ(name(dlsym(library_.get(), "specimen_counter")), "specimen_counter") << library;
    EXPECT_EQ(name(dlsym(library_.get(), "specimen_outer")), "") << library;
  }
  EXPECT_EQ(name(stdout), "_IO_2_1_stdout_");
  EXPECT_EQ(name(sample_.stack.data()), "");
  EXPECT_EQ(name(__builtin_frame_address(0)), "");
  EXPECT_EQ(name(nullptr), "");
  EXPECT_EQ(symbols_.data_name(INT32_MAX, from_now_on(), as_address(stdout)), "");
}

TEST_F(OwnStack, AThreadsStackIsWhole) {
  std::thread([&] { sample_under(specimen_path("plain.so")); }).join();
  expect_as_judged();
}

TEST_F(OwnStack, CrossesASignalHandler) {
  static OwnSample* target = nullptr;
  target = &sample_;
  OwnSample::take(&sample_);  // so that the handler loads and allocates as little as it can
  sample_ = {};
  const auto before = signal(SIGUSR1, [](int) { OwnSample::take(target); });
  raise(SIGUSR1);
  signal(SIGUSR1, before);
  expect_as_judged();
  EXPECT_THAT(names(), AllOf(Contains("raise"), Contains("main")));
}

TEST_F(OwnStack, UsesDebugFrame) {
  sample_under(specimen_path("debug_frame.so"));
  EXPECT_THAT(specimen_names(), testing::ElementsAreArray(whole));
  EXPECT_EQ(unwind().cut, StackCut::none);
}

TEST_F(OwnStack, FollowsFramePointersWhereThereIsNoTable) {
  sample_under(specimen_path("frame_pointers.so"));
  EXPECT_THAT(specimen_names(), testing::ElementsAreArray(whole));
  EXPECT_EQ(unwind().cut, StackCut::none);
}

TEST_F(OwnStack, IsCutWithNeitherTablesNorFramePointers) {
  sample_under(specimen_path("no_tables.so"));
  const std::uint64_t saved_fp = sample_.registers.values[Registers::fp] - sample_.registers.values[Registers::sp];
  std::memset(&sample_.stack.at(saved_fp), 0, 8);  // as if the library had put the register to other use
  EXPECT_THAT(names(), ElementsAre(testing::_, "inner"));
  EXPECT_EQ(unwind().cut, StackCut::no_unwind_table);
}

TEST_F(OwnStack, SaysWhyItIsCut) {
  sample_under(specimen_path("plain.so"));
  EXPECT_EQ(symbols_.unwind(INT32_MAX, from_now_on(), sample_.registers, sample_.stack).cut, StackCut::unreadable);
  sample_.stack.resize(64);
  EXPECT_EQ(unwind().cut, StackCut::too_deep);
  sample_.stack.clear();
  EXPECT_EQ(unwind().cut, StackCut::unreadable);
}

TEST_F(OwnStack, SimpleRulesLeadToTheSameCallers) {
  sample_under(specimen_path("plain.so"));
  std::uint64_t sp = sample_.registers.values[Registers::sp];
  std::uint64_t fp = sample_.registers.values[Registers::fp];
  StackCopy stack{sp, sample_.stack};
  const auto plus = [](std::uint64_t base, std::int64_t offset) { return base + static_cast<std::uint64_t>(offset); };
  std::vector<CodeAddress> walked{{sample_.registers.pc, false}};
  for (;;) {
    const SimpleRule rule = symbols_.simple_rule(getpid(), from_now_on(), walked.back());
    if (rule.kind == SimpleRule::Kind::outermost) break;
    ASSERT_THAT(rule.kind, testing::AnyOf(SimpleRule::Kind::from_sp, SimpleRule::Kind::from_fp));
    sp = plus(rule.kind == SimpleRule::Kind::from_sp ? sp : fp, rule.cfa_offset);
    if (rule.fp_saved) fp = stack.word_at(plus(sp, rule.fp_offset)).value();
    walked.push_back({code_address(stack.word_at(plus(sp, rule.return_offset)).value()), true});
  }
  EXPECT_EQ(walked, unwind().addresses);
}

TEST_F(OwnStack, IsWholeAtTheLoadersFirstInstruction) {
  const std::uint64_t loader = getauxval(AT_BASE);
  sample_.registers.pc = loader + reinterpret_cast<const Elf64_Ehdr*>(loader)->e_entry;
  sample_.registers.set(Registers::sp, 0);
#ifdef __aarch64__
  sample_.registers.set(Registers::link, 0);  // as exec leaves it
#endif
  sample_.stack.clear();
  EXPECT_EQ(unwind().cut, StackCut::none);
}

TEST_F(OwnStack, ADamagedStackEnds) {
  sample_under(specimen_path("plain.so"));
  const std::vector<CodeAddress> real = unwind().addresses;
  const std::uint64_t time_ns = from_now_on();
  const std::uint64_t sp = sample_.registers.values[Registers::sp];
  std::mt19937_64 random(1);
  for (int round = 0; round < 200; ++round) {
    std::vector<std::uint64_t> words(2048);
    for (auto& word : words) word = random() % 2 ? real[random() % real.size()].pc : sp + random() % 2048 * 8;
    const Unwound unwound = symbols_.unwind(getpid(), time_ns, sample_.registers, std::as_bytes(std::span(words)));
    ASSERT_LE(unwound.addresses.size(), max_stack_frames);
    for (const CodeAddress& address : unwound.addresses) ASSERT_TRUE(symbols_.is_code(getpid(), time_ns, address.pc));
  }
}

TEST_F(OwnStack, UsesTheSymbolsInGnuDebugdata) {
  sample_under(specimen_path("embedded.so"));
  EXPECT_THAT(specimen_names(), testing::ElementsAreArray(whole));
}

#ifdef __x86_64__
TEST_F(OwnStack, CrossesTheStubOfPythonsPerfMode) {
  // As in CPython 3.12: sub $8, %rsp; call *%rcx; add $8, %rsp; ret
  const auto code = std::to_array<unsigned char>({0x48, 0x83, 0xec, 8, 0xff, 0xd1, 0x48, 0x83, 0xc4, 8, 0xc3});
  void* stub = mmap(nullptr, code.size(), PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  std::ranges::copy(code, static_cast<unsigned char*>(stub));
  const std::string map = "/tmp/perf-" + std::to_string(getpid()) + ".map";
  std::ofstream(map) << std::hex << as_address(stub) << " b py::inner:a.py\n";
  library_.reset(dlopen(specimen_path("plain.so").c_str(), RTLD_NOW));
  using Stub = void (*)(void (*)(void*, void*), void*, void*, void*);
  [&](Stub call) __attribute__((no_sanitize("function"))) {
    call(OwnSample::take, &sample_, nullptr, dlsym(library_.get(), "specimen_outer"));
  }(reinterpret_cast<Stub>(stub));
  const std::vector<std::string> all = names();
  EXPECT_EQ(unwind().cut, StackCut::none);
  std::filesystem::remove(map);
  munmap(stub, code.size());
  EXPECT_EQ(all.at(4), "py::inner:a.py");
  // The frame pointer leads past the stub's caller.
  EXPECT_THAT(all.at(5), testing::HasSubstr("operator()"));
}
#endif

TEST_F(OwnStack, FindsADebugFileByItsLink) {
  sample_under(specimen_path("stripped_without_id.so"));
  EXPECT_THAT(specimen_names(), testing::ElementsAreArray(whole));
}

TEST_F(OwnStack, AnotherBuildsDebugFileLeavesTheModuleAndOffset) {
  for (const std::string name : {"stripped", "stripped_without_id"}) {
    std::filesystem::copy_file(specimen_path(name + ".so"), folder_ / (name + ".so"));
    std::filesystem::copy_file(specimen_path("debug_frame.so"), folder_ / (name + ".debug"));
    sample_ = {};
    sample_under(folder_ / (name + ".so"));
    EXPECT_THAT(specimen_names(), ElementsAre("", "", "specimen_outer"));
    const CodeAddress inner = unwind().addresses.at(1);
    Dl_info loaded{};
    dladdr(reinterpret_cast<void*>(inner.pc), &loaded);
    EXPECT_EQ(frame(inner), (Frame{.module = std::filesystem::canonical(folder_ / (name + ".so")),
                                   .offset = inner.pc - as_address(loaded.dli_fbase)}));
  }
}

TEST_F(OwnStack, KeepsTheNamesOfADeletedLibrary) {
  std::filesystem::copy_file(specimen_path("plain.so"), folder_ / "gone.so");
  sample_under(folder_ / "gone.so");
  symbols_.watch(getpid());
  std::filesystem::remove(folder_ / "gone.so");
  EXPECT_THAT(specimen_names(), testing::ElementsAreArray(whole));
}

TEST_F(OwnStack, NamesTheCLibraryAndTheVdso) {
  void* libc = dlopen("libc.so.6", RTLD_NOW | RTLD_NOLOAD);
  for (const char* name : {"clock_nanosleep", "read", "poll", "pthread_cond_wait"}) {
    EXPECT_EQ(frame({as_address(dlsym(libc, name))}).name, name);
  }
  EXPECT_NE(frame({as_address(dlsym(libc, "read")), true}).name, "read") << "a call just before it returns here";

  void* vdso = dlopen("linux-vdso.so.1", RTLD_NOW | RTLD_NOLOAD);
  void* function = dlsym(vdso, "__vdso_clock_getres");
  const Frame found = frame({as_address(function != nullptr ? function : dlsym(vdso, "__kernel_clock_getres"))});
  EXPECT_THAT(found.name, testing::EndsWith("clock_getres"));
  EXPECT_EQ(found.module, "[vdso]");
  EXPECT_EQ(frame({0x10}), (Frame{.offset = 0x10}));
}

class AskedStack : public OwnStack {
 protected:
  std::vector<std::string> asked_names(std::uint64_t space) {
    const std::uint64_t time_ns = from_now_on();
    asked_.note_space(getpid(), time_ns, space);
    std::vector<std::string> names;
    for (const CodeAddress& address : asked_.unwind(getpid(), time_ns, sample_.registers, sample_.stack).addresses) {
      names.push_back(asked_.user_frame(getpid(), time_ns, address).name);
    }
    asked_.close_files();
    return names;
  }
  static std::ptrdiff_t open_descriptors() {
    return std::distance(std::filesystem::directory_iterator("/proc/self/fd"), {});
  }

  std::uint64_t executed_ns_ = 0;
  Symbols asked_{[this](pid_t /*pid*/) { return executed_ns_; }};
};

TEST_F(AskedStack, HasTheNamesOfAFollowedOneAndLeavesNothingOpen) {
  std::uint64_t space = 0;
  for (const char* library : {"plain.so", "stripped.so", "frame_pointers.so", "embedded.so"}) {
    sample_ = {};
    sample_under(specimen_path(library));
    const std::vector<std::string> followed = names();
    const std::ptrdiff_t before = open_descriptors();
    EXPECT_THAT(followed, AllOf(Contains("inner"), Contains("main")));
    EXPECT_EQ(asked_names(++space), followed) << library;
    EXPECT_EQ(open_descriptors(), before);
  }
  EXPECT_EQ(asked_.data_name(getpid(), from_now_on(), as_address(stdout)), "_IO_2_1_stdout_");
}

TEST_F(AskedStack, HasNoNamesIfAnotherProgramHasBegunSince) {
  sample_under(specimen_path("plain.so"));
  EXPECT_TRUE(asked_.is_settled(getpid(), from_now_on()));
  executed_ns_ = UINT64_MAX;
  EXPECT_THAT(asked_names(1), ElementsAre(""));
  EXPECT_FALSE(asked_.is_settled(getpid(), from_now_on()));
}

TEST(ConfinedProcess, CanNeitherOpenNorSignal) {
  const auto pid = static_cast<pid_t>(checked(fork(), "fork"));
  if (pid == 0) {
    const pid_t own = getpid();
    _exit(confine_process(STDERR_FILENO) && open("/dev/null", O_RDONLY | O_CLOEXEC) < 0 && kill(own, 0) < 0 ? 0 : 1);
  }
  int status = 0;
  checked(waitpid(pid, &status, 0), "waitpid");
  EXPECT_EQ(status, 0);
}

/// Files that are never loaded, so that they can be anything.
class ElfOnDisk : public testing::Test {
 protected:
  std::unique_ptr<Module> module_of(const std::string& bytes) {
    path_ = "/file" + std::to_string(++files_);
    tree_.add_file(path_.substr(1), bytes);
    auto root = std::make_shared<const Fd>(open(tree_.at("").c_str(), O_PATH | O_CLOEXEC));
    auto module = std::make_unique<Module>(shared_, path_, stamp_of(open_regular_in(*root, path_)).inode);
    module->hold({.root = {.held = root}});
    return module;
  }
  std::uint64_t offset_of(std::string_view name, const std::string& bytes = specimen_bytes("plain.so")) {
    const auto module = module_of(bytes);
    for (std::uint64_t offset = 0; offset < bytes.size(); ++offset) {
      if (module->name_at(offset).starts_with(name)) return offset;
    }
    throw std::runtime_error("the specimen has no " + std::string(name));
  }
  std::string name_of_symbol(const std::string& symbol) {
    std::string bytes = specimen_bytes("plain.so");
    for (std::size_t at = 0; (at = bytes.find("long_name_0", at)) != std::string::npos;) {
      bytes.replace(at, symbol.size() + 1, symbol.c_str(), symbol.size() + 1);
    }
    return module_of(bytes)->name_at(offset_of("long_name_0"));
  }

  FixtureTree tree_;
  Module::Shared shared_{ElfReader(Appetite::large)};
  ElfReader& reader_ = shared_.reader;
  int files_ = 0;
  std::string path_;
};

TEST_F(ElfOnDisk, FindsADebugFileByBuildIdInTheProcesssRoot) {
  const std::uint64_t inner = offset_of("inner");
  ElfHandle file{open_regular(specimen_path("stripped.so"))};
  const std::string id = reader_.summary(file).value().build_id.data();
  EXPECT_EQ(module_of(specimen_bytes("stripped.so"))->name_at(inner), "");
  tree_.add_file("usr/lib/debug/.build-id/" + id.substr(0, 2) + "/" + id.substr(2) + ".debug",
                 specimen_bytes("stripped.debug"));
  EXPECT_EQ(module_of(specimen_bytes("stripped.so"))->name_at(inner), "inner");
}

TEST_F(ElfOnDisk, NamesAreTheSameWithoutAnIndex) {
  ElfReader frugal(Appetite::small);
  ElfHandle indexed{open_regular(specimen_path("plain.so"))};
  ElfHandle searched{open_regular(specimen_path("plain.so"))};
  const ElfSummary::Segment code = reader_.summary(indexed).value().code[0];
  std::set<std::string> names;
  for (std::uint64_t address = code.address; address < code.address + code.size; address += 4) {
    ASSERT_EQ(frugal.name_at(searched, address), *names.insert(reader_.name_at(indexed, address)).first) << address;
  }
  EXPECT_THAT(names, Contains("inner"));
}

TEST_F(ElfOnDisk, DamagedEmbeddedSymbolsLeaveTheExportedOnes) {
  std::string bytes = specimen_bytes("embedded.so");
  const std::uint64_t inner = offset_of("inner", bytes);
  const std::uint64_t outer = offset_of("specimen_outer", bytes);
  bytes.at(bytes.find("7zXZ") + 100) ^= 1;
  EXPECT_EQ(module_of(bytes)->name_at(inner), "");
  EXPECT_EQ(module_of(bytes)->name_at(outer), "specimen_outer");
}

TEST_F(ElfOnDisk, Demangles) {
  EXPECT_EQ(name_of_symbol("_ZNSt6vectorIiSaIiEE9push_backERKi"), "std::vector<int, std::allocator<int> >::push_back");
  EXPECT_EQ(name_of_symbol("_ZN3std6thread5sleep17h0123456789abcdefE"), "std::thread::sleep");
  EXPECT_EQ(name_of_symbol("_Znot_mangled"), "_Znot_mangled");
  EXPECT_EQ(name_of_symbol("i"), "i");
  EXPECT_EQ(name_of_symbol("wait@@LIB_1"), "wait");
}

/// Template arguments, each of which is twice as long as the one before.
std::string doubling_arguments() {
  const auto reference = [](int number) {
    return std::string("S") + "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ"[number] + "_";
  };
  std::string arguments = "1pIiiE";
  for (int i = 1; i < 36; ++i) arguments += "S0_I" + reference(i) + reference(i) + "E";
  return arguments;
}

TEST_F(ElfOnDisk, CutsANameThatExpandsWithoutEnd) {
  const std::string name = name_of_symbol("_Z1fI" + doubling_arguments() + "Evv");
  EXPECT_EQ(name.size(), max_frame_text_bytes);
  EXPECT_THAT(name, testing::StartsWith("f<p<int, int>, p<p<int, int>, p<int, int> >"));
}

TEST_F(ElfOnDisk, ANameThatTakesForEverCostsOnlyItsFile) {
  // The search for a pack to expand visits every reference, and prints nothing meanwhile.
  EXPECT_EQ(name_of_symbol("_Z1fIDpFv" + doubling_arguments() + "EEvv"), "");
  EXPECT_EQ(name_of_symbol("sound"), "sound");
}

TEST_F(ElfOnDisk, AFileThatIsCutOrRewrittenWhileOpenGivesNoNames) {
  const std::uint64_t inner = offset_of("inner");
  const auto module = module_of(specimen_bytes("plain.so"));
  ElfHandle file{open_regular(tree_.at(path_.substr(1)))};
  ASSERT_EQ(module->name_at(inner), "inner");
  ASSERT_EQ(reader_.name_at(file, module->address_of(inner)), "inner");
  std::filesystem::resize_file(tree_.at(path_.substr(1)), 10);
  EXPECT_EQ(module->name_at(inner + 1), "");
  EXPECT_EQ(reader_.name_at(file, module->address_of(inner)), "") << "the reader has it mapped, and dies of SIGBUS";
  EXPECT_EQ(module_of(specimen_bytes("plain.so"))->name_at(inner), "inner");
}

TEST_F(ElfOnDisk, AHugeCountOfSectionsCostsOnlyItsFile) {
  const std::uint64_t inner = offset_of("inner");
  std::string bytes = specimen_bytes("plain.so");
  auto& header = *reinterpret_cast<Elf64_Ehdr*>(bytes.data());
  header.e_shnum = 0;  // which means that the first section has the count
  reinterpret_cast<Elf64_Shdr*>(&bytes[header.e_shoff])->sh_size = 1 << 27;
  tree_.add_file("huge", bytes);
  std::filesystem::resize_file(tree_.at("huge"), std::uint64_t{9} << 30);
  ElfHandle file{open_regular(tree_.at("huge"))};
  EXPECT_EQ(reader_.name_at(file, inner), "");
  EXPECT_EQ(module_of(specimen_bytes("plain.so"))->name_at(inner), "inner");
}

TEST_F(ElfOnDisk, DamageCostsOnlyTheFile) {
  const std::uint64_t inner = offset_of("inner");
  std::mt19937_64 random(1);
  int named = 0;
  constexpr int rounds = 300;
  for (int round = 0; round < rounds; ++round) {
    std::string bytes = specimen_bytes(round % 2 ? "plain.so" : "debug_frame.so");
    for (int changes = 1 + round % 60; changes > 0;) {
      // Most of the file is padding.
      const std::size_t at = random() % (bytes.size() - 8);
      if (bytes.find_first_not_of('\0', at) > at + 8) continue;
      bytes[at] = static_cast<char>(random() % 4 ? random() : 0xff);
      --changes;
    }
    if (round % 10 == 0) bytes.resize(random() % bytes.size());
    const auto module = module_of(bytes);
    named += module->name_at(inner) == "inner" ? 1 : 0;
    for (std::uint64_t offset = inner - 64; offset < inner + 64; offset += 16) {
      ASSERT_LE(module->name_at(offset).size(), max_frame_text_bytes);
      Registers registers;
      registers.set(Registers::sp, 0);
      StackCopy stack{0, std::as_bytes(std::span(bytes))};
      module->rule_at(offset, true).caller(registers, stack);
    }
  }
  EXPECT_THAT(named, AllOf(testing::Gt(rounds / 10), testing::Lt(rounds * 9 / 10))) << "the damage is of both kinds";
  EXPECT_EQ(module_of(specimen_bytes("plain.so"))->name_at(inner), "inner");
}

class JitMap : public testing::Test {
 protected:
  JitNames names() { return {{.held = root_}, "/perf.map", getuid()}; }

  static constexpr std::size_t room = 1 << 20;
  FixtureTree tree_;
  std::shared_ptr<const Fd> root_ = std::make_shared<const Fd>(open(tree_.at("").c_str(), O_PATH | O_CLOEXEC));
};

TEST_F(JitMap, FollowsTheFileAsItGrows) {
  JitNames jit = names();
  EXPECT_FALSE(jit.refresh(room));
  tree_.add_file("perf.map", "1000 20 JS:*f app.js:1\n0x2000 0x10 g\nnonsense\nffffffffffffffff 2 wraps\n3000 10 ha");
  EXPECT_TRUE(jit.refresh(room));
  EXPECT_EQ(jit.name_at(0x101f), "JS:*f app.js:1");
  EXPECT_EQ(jit.name_at(0x1020), "");
  EXPECT_EQ(jit.name_at(0x2000), "g");
  EXPECT_EQ(jit.name_at(0x3000), "");
  tree_.add_file("perf.map", "lf\n1010 8 newer\n");
  EXPECT_TRUE(jit.refresh(room));
  EXPECT_EQ(jit.name_at(0x3000), "half");
  EXPECT_EQ(jit.name_at(0x1010), "newer");
  EXPECT_EQ(jit.name_at(0x1000), "");
  EXPECT_FALSE(jit.refresh(room));
}

TEST_F(JitMap, FollowsAFileThatIsWrittenAnew) {
  JitNames jit = names();
  const auto name_after = [&](const std::string& lines) {
    std::ofstream(tree_.at("perf.map")) << "100 8 head\n" << lines;
    await("the map to be read", [&] { return jit.refresh(room); });
    await("it to settle", [&] { return !jit.refresh(room); });
    return std::string(jit.name_at(0x1000));
  };
  EXPECT_EQ(name_after("1000 8 First.run\n2000 8 tail\n"), "First.run");
  EXPECT_EQ(name_after("1000 8 Other.run\n2000 8 tail\n"), "Other.run");
  EXPECT_TRUE(jit.take_outdated());
  EXPECT_EQ(name_after("1000 8 Other.run\n2000 8 less\n"), "Other.run");
  EXPECT_FALSE(jit.take_outdated());
  std::ofstream(tree_.at("perf.map")) << "100 8 head\n1000 8 Third.run\n2000 8 less\n3000 8 more\n";
  await("a longer map to be read", [&] { return jit.refresh(room) && jit.name_at(0x1000) == "Third.run"; });
}

TEST_F(JitMap, AnAddressGetsTheFirstNameThatIsListedAfterItsLookup) {
  const auto jit = std::make_shared<JitNames>(names());
  LateNames late;
  for (const std::uint64_t address : {0x1010U, 0x2000U, 0x3000U}) late.await(7, jit, address, address - 1);
  late.await(8, nullptr, 0x2000, 0x1fff);
  EXPECT_FALSE(late.collect());
  for (const char* lines : {"1000 10 first\n1010 10 next\n1ff0 20 shared\n", "1000 10 second\n"}) {
    tree_.add_file("perf.map", lines);
    jit->refresh(room);
    EXPECT_EQ(late.collect(), lines[8] == 'f');
    EXPECT_EQ(late.name_at(0x1010), "first");
  }
  EXPECT_EQ(late.name_at(0x2000), "") << "two processes have code there";
  EXPECT_EQ(late.name_at(0x3000), "");
  EXPECT_EQ(late.process_at(0x3000), 7);
}

TEST_F(JitMap, ReadsNoLinkOrFifo) {
  tree_.add_file("secret", "1000 20 secret\n");
  std::filesystem::create_symlink("secret", tree_.at("perf.map"));
  EXPECT_FALSE(names().refresh(room));
  std::filesystem::remove(tree_.at("perf.map"));
  ASSERT_EQ(mkfifo(tree_.at("perf.map").c_str(), 0600), 0);
  EXPECT_FALSE(names().refresh(room));

  const FixtureTree outside;
  outside.add_file("perf.map", "1000 20 secret\n");
  std::filesystem::create_symlink(outside.at(""), tree_.at("tmp"));
  EXPECT_FALSE(JitNames({.held = root_}, "/tmp/perf.map", getuid()).refresh(room));
}

TEST_F(JitMap, DamageStaysWithinItsRoom) {
  std::mt19937_64 random(1);
  for (int round = 0; round < 50; ++round) {
    std::string text;
    for (int line = 1; line <= 200; ++line) text += std::to_string(line) + "00 80 function\n";
    for (int change = 0; change < round * 4; ++change) text[random() % text.size()] = "0f \n\0x\xff-"[random() % 8];
    text.insert(random() % text.size(), random() % 20'000, 'f');
    std::filesystem::remove(tree_.at("perf.map"));
    tree_.add_file("perf.map", text + "\n1 fffffffffffffffe " + std::string(10'000, 'n') + "\n");
    JitNames jit = names();
    jit.refresh(8000);
    ASSERT_LE(jit.bytes(), 8000U);
    ASSERT_EQ(jit.name_at(1 + random() % 0x20000), std::string(max_frame_text_bytes, 'n'));
  }
}

TEST(CodeMapOverTime, AnswersAsOfTheTimeAsked) {
  Module::Shared shared{ElfReader(Appetite::large)};
  const auto first = std::make_shared<Module>(shared, "first", 1);
  const auto second = std::make_shared<Module>(shared, "second", 2);
  CodeMap code;
  EXPECT_TRUE(code.add({0x1000, 0x5000, 0x1000, first}, 10));
  EXPECT_FALSE(code.add({0x2000, 0x3000, 0x1000, first}, 15));
  EXPECT_TRUE(code.add({0x2000, 0x3000, 0x2000, second}, 20));
  EXPECT_EQ(code.find(0x2000, 19)->module, first);
  EXPECT_EQ(code.find(0x2000, 20)->module, second);
  EXPECT_EQ(code.find(0x1fff, 20)->module, first);
  EXPECT_EQ(code.find(0x3000, 20)->bias, 0x1000U);
  EXPECT_EQ(code.find(0x5000, 20), nullptr);
  code.forget_before(21);
  EXPECT_EQ(code.size(), 3U);
}

}  // namespace
}  // namespace waitscope::test
