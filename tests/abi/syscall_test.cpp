#include "abi/syscall.hpp"

#include <gmock/gmock.h>
#include <sys/syscall.h>

#include <filesystem>
#include <fstream>
#include <map>
#include <set>
#include <sstream>

#include "abi/syscall_table.hpp"
#include "abi/unnumbered_calls.hpp"
#include "base/error.hpp"
#include "base/text.hpp"

namespace waitscope {
namespace {

using testing::Contains;
using testing::HasSubstr;
using testing::IsSupersetOf;
using testing::Not;

/// The names and numbers in a header's lines of the form `#define PREFIXname number`.
std::map<std::string, std::int32_t> numbers_defined_in(const std::filesystem::path& header, std::string_view prefix) {
  std::map<std::string, std::int32_t> numbers;
  std::ifstream file(header);
  for (std::string line; std::getline(file, line);) {
    std::istringstream words(line);
    std::string directive;
    std::string name;
    std::int32_t number = 0;
    if (words >> directive >> name >> number && directive == "#define" && name.starts_with(prefix)) {
      numbers[name.substr(prefix.size())] = number;
    }
  }
  return numbers;
}

void expect_table_agrees(Abi abi, const std::map<std::string, std::int32_t>& numbers) {
  ASSERT_GT(numbers.size(), 250U);
  for (const auto& [name, number] : numbers) {
    // Headers newer than the table go past its end.
    if (number >= std::ssize(syscall_table(abi))) continue;
    EXPECT_EQ(syscall_name({abi, number}), name);
    EXPECT_EQ(find_syscall(abi, name), (Syscall{abi, number})) << name;
  }
}

std::vector<std::string> names_selected_by(const std::string& word, Abi abi = Abi::x86_64) {
  std::vector<std::string> names;
  for (const Syscall call : select_syscalls({word})) {
    if (call.abi == abi) names.push_back(syscall_name(call));
  }
  return names;
}

std::string hint_for_syscall(const std::string& word) {
  try {
    select_syscalls({"read", word});
  } catch (const UsageError& error) {
    EXPECT_THAT(error.what(), HasSubstr("'" + word + "'"));
    return error.hint();
  }
  return "it was accepted";
}

#ifdef __x86_64__
TEST(SyscallTable, AgreesWithTheSystemsX86Headers) {
  std::filesystem::path folder = "/usr/include/x86_64-linux-gnu/asm";
  if (!exists(folder)) folder = "/usr/include/asm";
  expect_table_agrees(Abi::x86_64, numbers_defined_in(folder / "unistd_64.h", "__NR_"));
  expect_table_agrees(Abi::i386, numbers_defined_in(folder / "unistd_32.h", "__NR_"));
}
#endif

TEST(SyscallTable, AgreesWithTheSystemsGenericHeader) {
  auto numbers = numbers_defined_in("/usr/include/asm-generic/unistd.h", "__NR_");
  // The header also holds markers, and calls that only other architectures have.
  std::erase_if(numbers, [](const auto& entry) {
    return entry.first == "syscalls" || entry.first == "arch_specific_syscall" || entry.first == "sync_file_range2" ||
           (entry.second >= 403 && entry.second < 424);
  });
  expect_table_agrees(Abi::arm64, numbers);
  EXPECT_EQ(syscall_name({Abi::arm64, 79}), "newfstatat");
  EXPECT_EQ(syscall_name({Abi::arm64, 222}), "mmap");
}

TEST(SyscallTable, KnowsCallsNewerThanTheHeaders) {
  for (const Abi abi : {Abi::x86_64, Abi::i386, Abi::arm64}) {
    EXPECT_EQ(syscall_name({abi, 451}), "cachestat");
    EXPECT_EQ(syscall_name({abi, 462}), "mseal");
    EXPECT_EQ(syscall_name({abi, 471}), "rseq_slice_yield");
  }
  EXPECT_EQ(syscall_name({Abi::x86_64, 335}), "uretprobe");
  EXPECT_EQ(syscall_name({native_abi(), SYS_getppid}), "getppid");
}

TEST(SyscallTable, EveryNumberHasANameThatLeadsBackToIt) {
  for (const Abi abi : {Abi::x86_64, Abi::i386, Abi::arm64, Abi::arm}) {
    for (std::int32_t number = -2; number < 600; ++number) {
      EXPECT_EQ(find_syscall(abi, syscall_name({abi, number})), (Syscall{abi, number}));
    }
  }
  EXPECT_EQ(syscall_name({Abi::x86_64, 400}), "syscall_400");
  EXPECT_EQ(syscall_name({Abi::arm, 3}), "syscall_3");
  for (const char* name : {"", "syscall_", "syscall_1x", "syscall_99999999999", "read*"}) {
    EXPECT_FALSE(find_syscall(Abi::x86_64, name)) << name;
  }
}

TEST(SelectSyscalls, ANameSelectsItsNumberInEachAbi) {
  const std::vector<Syscall> expected{{Abi::x86_64, 0}, {Abi::i386, 3}, {Abi::arm64, 63}};
  EXPECT_EQ(select_syscalls({"read", "read"}), expected);
  EXPECT_EQ(select_syscalls({"socketcall"}), (std::vector<Syscall>{{Abi::i386, 102}}));
}

TEST(SelectSyscalls, ANumberDoesNotSelectAnotherAbisCall) {
  EXPECT_THAT(select_syscalls({"syscall_1"}), Contains(Syscall{native_abi(), 1}));
  EXPECT_THAT(names_selected_by("syscall_1", Abi::i386), testing::IsEmpty());
}

TEST(SelectSyscalls, ClassesHoldWhatTheyPromise) {
  EXPECT_THAT(names_selected_by("%file"), IsSupersetOf({"openat", "statx", "execve", "unlink"}));
  EXPECT_THAT(names_selected_by("%file"), Not(Contains("read")));
  EXPECT_THAT(names_selected_by("%desc"), IsSupersetOf({"read", "epoll_wait", "pwritev2", "io_uring_enter"}));
  EXPECT_THAT(names_selected_by("%net", Abi::i386), IsSupersetOf({"socketcall", "recvmmsg_time64"}));
  EXPECT_THAT(names_selected_by("%ipc"), testing::SizeIs(12));
}

TEST(SelectSyscalls, EveryMemberOfAClassIsARealCall) {
  std::set<std::string_view> names(known_unnumbered_names().begin(), known_unnumbered_names().end());
  for (const Abi abi : {Abi::x86_64, Abi::i386, Abi::arm64})
    names.insert(syscall_table(abi).begin(), syscall_table(abi).end());
  for (const SyscallClass& known : syscall_classes()) {
    for (const std::string_view member : split(known.members, " ")) {
      const std::string_view stem = member.substr(0, member.find('*'));
      const auto next = names.lower_bound(stem);
      EXPECT_TRUE(next != names.end() && (member == stem ? *next == stem : next->starts_with(stem))) << member;
    }
  }
}

TEST(SelectSyscalls, ATypoGetsTheNearestName) {
  EXPECT_THAT(hint_for_syscall("opnat"), HasSubstr("openat"));
  EXPECT_THAT(hint_for_syscall("%fiel"), HasSubstr("%file"));
  EXPECT_THAT(hint_for_syscall("net"), HasSubstr("%net"));
  EXPECT_THAT(hint_for_syscall("%zzzzzzzzzz"), HasSubstr("%memory"));
  EXPECT_THAT(hint_for_syscall("zzzzzzzzzzzz"), HasSubstr("syscall_NUMBER"));
}

TEST(ErrnoName, AgreesWithTheSystemsHeaders) {
  auto codes = numbers_defined_in("/usr/include/asm-generic/errno.h", "E");
  codes.merge(numbers_defined_in("/usr/include/asm-generic/errno-base.h", "E"));
  ASSERT_GT(codes.size(), 120U);
  for (const auto& [name, code] : codes) EXPECT_EQ(errno_name(static_cast<std::uint32_t>(code)), "E" + name);
}

TEST(ErrnoName, NamesTheKernelsOwnCodesAndNumbersTheRest) {
  EXPECT_EQ(errno_name(512), "ERESTARTSYS");
  EXPECT_EQ(errno_name(516), "ERESTART_RESTARTBLOCK");
  EXPECT_EQ(errno_name(524), "ENOTSUPP");
  EXPECT_EQ(errno_name(41), "errno_41");
  EXPECT_EQ(errno_name(4095), "errno_4095");
}

}  // namespace
}  // namespace waitscope
