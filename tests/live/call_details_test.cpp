// A call's arguments, paths and descriptors, in a recording and in slow spans.
#include <arpa/inet.h>
#include <fcntl.h>
#include <fmt/format.h>
#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <sys/mount.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>

#include "abi/call_text.hpp"
#include "analysis/aggregator.hpp"
#include "capture/capture.hpp"
#include "support/child.hpp"
#include "support/kernel.hpp"
#include "support/paths.hpp"
#include "timeline/timeline.hpp"

namespace waitscope::test {
namespace {

Fd checked_fd(long result) { return Fd(static_cast<int>(checked(result, "open a descriptor"))); }

/// The descriptor as /proc names it.
std::string shown_by_proc(const Fd& fd) {
  return fmt::format("{}<{}>", fd.get(),
                     std::filesystem::read_symlink(fmt::format("/proc/self/fd/{}", fd.get())).string());
}

std::uint64_t inode_behind(const Fd& fd) {
  struct stat status{};
  checked(fstat(fd.get(), &status), "fstat");
  return status.st_ino;
}

sockaddr_in local_address_of(const Fd& fd) {
  sockaddr_in address{};
  socklen_t bytes = sizeof(address);
  checked(getsockname(fd.get(), reinterpret_cast<sockaddr*>(&address), &bytes), "getsockname");
  return address;
}

/// Everything is opened before tracing begins, and inherited by the process that makes the calls.
class CallScenario {
 public:
  CallScenario() {
    write_text(folder_ + "/name", folder_ + "/untouched");
    untouched_ = mmap(nullptr, 4096, PROT_READ, MAP_PRIVATE, open_file("name").get(), 0);
    std::filesystem::create_directories(deep_folder_);
    std::filesystem::create_directory(folder_ + "/mounted");
    files_.push_back(open_file("early"));
    files_.push_back(open_file("a \"b\"\n\x1b\xff>"));
    files_.push_back(open_file("gone"));
    std::filesystem::remove(folder_ + "/gone");
    files_.push_back(checked_fd(open(deep_folder_.c_str(), O_RDONLY)));
    files_.push_back(checked_fd(open("/", O_RDONLY)));
    files_.push_back(checked_fd(open("/proc/version", O_RDONLY)));
    files_.push_back(checked_fd(eventfd(0, 0)));
    files_.push_back(checked_fd(memfd_create("scratch", 0)));
    std::array<int, 2> ends{};
    checked(pipe(ends.data()), "pipe");
    for (const int end : ends) files_.emplace_back(end);
    checked(socketpair(AF_UNIX, SOCK_STREAM, 0, ends.data()), "socketpair");
    near_ = Fd(ends[0]);
    far_ = Fd(ends[1]);
    const sockaddr_in any_port{.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    checked(bind(server_.get(), reinterpret_cast<const sockaddr*>(&any_port), sizeof(any_port)), "bind");
    checked(listen(server_.get(), 1), "listen");
  }

  [[noreturn]] void make_calls() const {
    for (const Fd& file : files_) syscall(SYS_flock, file.get(), 8);
    use_one_number_for_several_files();
    use_sockets();
    syscall(SYS_chdir, deep_folder_.c_str());
    syscall(SYS_chdir, "");
    syscall(SYS_unlinkat, AT_FDCWD, untouched_, 0);
    syscall(SYS_write, files_.back().get(), "SECRET", 6);
    be_interrupted();
#ifdef __x86_64__
    long fdatasync_i386 = 148;
    asm volatile("int $0x80" : "+a"(fdatasync_i386) : "b"(files_[0].get()) : "r8", "r9", "r10", "r11", "memory");
#endif
    enter_private_mounts();
    mount("none", (folder_ + "/mounted").c_str(), "tmpfs", 0, nullptr);
    syscall(SYS_dup3, open_file("mounted/inside").get(), 901, 0);
    execl("/bin/false", "false", nullptr);
    _exit(2);
  }

  /// Each is part of some call's text.
  std::vector<std::string> expected() const {
    const std::string early = shown_by_proc(files_[0]);
    const std::string connection =
        fmt::format("TCP:[127.0.0.1:{}->127.0.0.1:{}]", ntohs(local_address_of(client_).sin_port),
                    ntohs(local_address_of(server_).sin_port));
    std::vector<std::string> parts{
        fmt::format("dup3({}, 900, 0) = 900<{}/early>", early, folder_),
        fmt::format("close(900<{}/early>) = 0", folder_),
        "fsync(900) = -1 EBADF",
        fmt::format("openat(AT_FDCWD, \"{}/second\", 0x42, 0600) = ", folder_),
        fmt::format("fsync(900<{}/second>) = 0", folder_),
        fmt::format("fsync(900<{}/renamed>) = 0", folder_),
        fmt::format("shutdown({}<UNIX-STREAM:[{}->{}]>, 1) = 0", near_.get(), inode_behind(near_), inode_behind(far_)),
        fmt::format("listen({}<UNIX-STREAM:[{},{}/socket]>, 1) = 0", named_.get(), inode_behind(named_), folder_),
        fmt::format("fsync({}<TCP:[{}]>) = -1 EINVAL", client_.get(), inode_behind(client_)),
        fmt::format("connect({}<{}>, ", client_.get(), connection),
        fmt::format("fsync({}<{}>) = -1 EINVAL", client_.get(), connection),
        fmt::format("chdir(\"{}\") = 0", deep_folder_),
        "chdir(\"\") = -1 ENOENT",
        fmt::format("unlinkat(AT_FDCWD, \"{}/untouched\", 0) = -1 ENOENT", folder_),
        fmt::format("write({}, 0x", shown_by_proc(files_.back())),
        ") = ? ERESTARTNOHAND",
        fmt::format(" = 901<{}/mounted/inside>", folder_),
        "execve(\"/bin/false\", 0x"};
    for (const Fd& file : files_) parts.push_back(fmt::format("flock({}, 0x8) = ", shown_by_proc(file)));
    if (native_abi() == Abi::x86_64) parts.push_back(fmt::format("fdatasync({}) = 0", early));
    return parts;
  }

 private:
  Fd open_file(const std::string& name) const {
    return checked_fd(open((folder_ + "/" + name).c_str(), O_RDWR | O_CREAT, 0600));
  }

  void use_one_number_for_several_files() const {
    syscall(SYS_dup3, files_[0].get(), 900, 0);
    close(900);
    fsync(900);
    syscall(SYS_dup3, open_file("second").get(), 900, 0);
    fsync(900);
    std::filesystem::rename(folder_ + "/second", folder_ + "/renamed");
    fsync(900);
  }

  void use_sockets() const {
    shutdown(near_.get(), SHUT_WR);
    sockaddr_un name{.sun_family = AF_UNIX};
    (folder_ + "/socket").copy(name.sun_path, sizeof(name.sun_path) - 1);
    checked(bind(named_.get(), reinterpret_cast<const sockaddr*>(&name), sizeof(name)), "bind");
    listen(named_.get(), 1);
    fsync(client_.get());
    const sockaddr_in server = local_address_of(server_);
    checked(connect(client_.get(), reinterpret_cast<const sockaddr*>(&server), sizeof(server)), "connect");
    fsync(client_.get());
  }

  static void be_interrupted() {
    sigset_t signals{};
    sigaddset(&signals, SIGURG);
    sigprocmask(SIG_BLOCK, &signals, nullptr);
    checked(std::signal(SIGURG, [](int) {}) == SIG_ERR ? -1 : raise(SIGURG), "raise");
    sigemptyset(&signals);
    sigsuspend(&signals);
  }

  ScratchDir scratch_;
  std::string folder_ = std::filesystem::canonical(scratch_.path());
  std::string deep_folder_ = fmt::format("{}/{}", folder_, fmt::join(std::vector(15, std::string(250, 'd')), "/"));
  void* untouched_ = nullptr;
  std::vector<Fd> files_;
  Fd near_;
  Fd far_;
  Fd named_ = checked_fd(socket(AF_UNIX, SOCK_STREAM, 0));
  Fd server_ = checked_fd(socket(AF_INET, SOCK_STREAM, 0));
  Fd client_ = checked_fd(socket(AF_INET, SOCK_STREAM, 0));
};

std::function<void(const SlowSpan&)> append_calls_to(std::string& lines) {
  return [&lines](const SlowSpan& span) {
    append_call(lines, {span.call, span.args.value_or(CallView().args), &span.detail, span.result});
    lines += '\n';
  };
}

TEST(CallDetails, NameEachKindOfFileInRecordingsAndSlowSpans) {
  const CallScenario scenario;
  const pid_t pid = static_cast<pid_t>(checked(fork(), "fork"));
  if (pid == 0) {
    if (raise(SIGSTOP) == 0) [&]() noexcept { scenario.make_calls(); }();
    _exit(2);
  }
  int status = 0;
  waitpid(pid, &status, WUNTRACED);

  std::string recorded;
  std::string slow;
  const Grouping by_call{{GroupKey::syscall}};
  Aggregator calls({.kind = &call_table, .by = by_call, .slower_ns = 0, .on_slow = append_calls_to(recorded)});
  Timeline timeline;
  timeline.add_observer(calls);
  Capture capture({.scope = {.pids = {pid}}, .syscalls_by = by_call, .slower_ns = 0, .record_syscalls = true});
  capture.start(&timeline, append_calls_to(slow));
  kill(pid, SIGCONT);
  waitpid(pid, &status, 0);
  capture.stop();

  ASSERT_EQ(status, 1 << 8) << "it did not get as far as /bin/false";
  for (const std::string& lines : {recorded, slow}) {
    for (const std::string& part : scenario.expected()) EXPECT_THAT(lines, testing::HasSubstr(part));
    EXPECT_THAT(lines, testing::Not(testing::HasSubstr("SECRET")));
  }
}

}  // namespace
}  // namespace waitscope::test
