#include "abi/call_text.hpp"

#include <gtest/gtest.h>

#include <algorithm>
#include <cerrno>

#include "abi/call_signature.hpp"
#include "abi/syscall_table.hpp"

namespace waitscope {
namespace {

constexpr std::uint64_t at_cwd = 0xffffff9c;

CallView call_named(std::string_view name, std::array<std::uint64_t, 6> args, std::optional<std::int64_t> result,
                    const CallDetail* detail = nullptr, Abi abi = Abi::x86_64) {
  return {find_syscall(abi, name).value_or(Syscall{abi, -1}), args, detail, result};
}

std::string whole_text(const CallView& call) {
  std::string text;
  append_call(text, call);
  return text;
}

TEST(CallText, ShowsPathsAndDescriptors) {
  const CallDetail file{{{0, ArgText::Kind::descriptor, false, "/data/log"}}};
  EXPECT_EQ(whole_text(call_named("fdatasync", {7}, 0, &file)), "fdatasync(7</data/log>) = 0");
  EXPECT_EQ(whole_text(call_named("read", {7, 0x1000, 64}, {}, &file)), "read(7</data/log>, 0x1000, 64)");
  const CallDetail path{{{1, ArgText::Kind::path, false, "/x"}}};
  EXPECT_EQ(whole_text(call_named("openat", {at_cwd, 1, 0x80000, 77}, -ENOENT, &path)),
            "openat(AT_FDCWD, \"/x\", 0x80000) = -1 ENOENT");
  const CallDetail opened{{{1, ArgText::Kind::path, true, "x"}, {6, ArgText::Kind::descriptor, false, "/tmp/x"}}};
  const CallView created = call_named("openat", {at_cwd, 1, 0x41, 0644}, 3, &opened);
  EXPECT_EQ(whole_text(created), "openat(AT_FDCWD, \"x\"..., 0x41, 0644) = 3</tmp/x>");
  EXPECT_EQ(main_file(created), "/tmp/x");
  EXPECT_EQ(arg_name(created, 1), "path");
}

TEST(CallText, AnEmptyPathStandsForItsDescriptor) {
  const CallDetail detail{{{0, ArgText::Kind::descriptor, false, "/etc"}, {1, ArgText::Kind::path, false, ""}}};
  EXPECT_EQ(main_file(call_named("newfstatat", {3}, 0, &detail)), "/etc");
  EXPECT_EQ(main_file(call_named("getpid", {}, 1)), "");
}

TEST(CallText, FollowsTheAbi) {
  EXPECT_EQ(whole_text(call_named("lseek", {3, 0xffffffff, 1}, 0, nullptr, Abi::i386)), "lseek(3, -1, 1) = 0");
  EXPECT_EQ(whole_text(call_named("lseek", {3, 0xffffffff, 1}, 0)), "lseek(3, 4294967295, 1) = 0");
  EXPECT_EQ(whole_text(call_named("mmap", {0x10}, -0x10000, nullptr, Abi::i386)), "mmap(0x10) = 0xffff0000");
  EXPECT_EQ(arg_name(call_named("clone", {}, 0), 3), "child_tid");
  EXPECT_EQ(arg_name(call_named("clone", {}, 0, nullptr, Abi::arm64), 3), "tls");
  EXPECT_EQ(arg_name(call_named("futex_time64", {}, 0, nullptr, Abi::i386), 1), "op");
  EXPECT_EQ(whole_text(call_named("syscall_999", {1, 2}, -ENOSYS)), "syscall_999(0x1, 0x2, ?, ?, ?, ?) = -1 ENOSYS");
  EXPECT_EQ(whole_text(call_named("ioctl", {3, 0xae80}, 0)), "ioctl(3, 0xae80, ?) = 0");
}

TEST(CallText, WrittenArgumentsReplaceTheNumbers) {
  const CallDetail detail{.written_args = "3, \"\", 8"};
  EXPECT_EQ(whole_text(call_named("read", {}, -512, &detail)), "read(3, \"\", 8) = ? ERESTARTSYS");
}

TEST(CallText, ASignalShowsAsEintrOrARestartCode) {
  for (const std::int64_t result : {-EINTR, -512, -513, -514, -516}) EXPECT_TRUE(was_interrupted(result)) << result;
  for (const std::int64_t result : {0, EINTR, 512, -EAGAIN, -515}) EXPECT_FALSE(was_interrupted(result)) << result;
}

TEST(CallText, NoSignatureHasMoreTextsThanTheProbesCarry) {
  for (const Abi abi : {Abi::x86_64, Abi::i386, Abi::arm64}) {
    for (std::int32_t number = 0; number < std::ssize(syscall_table(abi)); ++number) {
      const auto& parameters = signature_of({abi, number}).parameters;
      EXPECT_LE(std::ranges::count(parameters, ArgKind::descriptor, &Parameter::kind), 2) << number;
      EXPECT_LE(std::ranges::count(parameters, ArgKind::path, &Parameter::kind), 2) << number;
    }
  }
}

}  // namespace
}  // namespace waitscope
