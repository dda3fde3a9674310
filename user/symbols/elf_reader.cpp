#include "symbols/elf_reader.hpp"

#include <malloc.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include <algorithm>
#include <cerrno>
#include <csignal>
#include <cstring>
#include <unordered_map>

#include "model/stack.hpp"
#include "symbols/confinement.hpp"
#include "symbols/elf_file.hpp"

namespace waitscope {
namespace {

constexpr std::size_t max_answer_bytes = std::max({max_frame_text_bytes, sizeof(TableRow), sizeof(ElfSummary)});
/// For a file system that does not answer. Work that does not end meets the limit on CPU time first.
constexpr int answer_timeout_ms = 20'000;
constexpr int reap_timeout_ms = 1000;

/// A message with room for one descriptor.
struct Envelope {
  Envelope(void* bytes, std::size_t size) : body{bytes, size} {}

  iovec body;
  alignas(cmsghdr) char control[CMSG_SPACE(sizeof(int))]{};
  msghdr message{.msg_iov = &body, .msg_iovlen = 1, .msg_control = control, .msg_controllen = sizeof control};
};

template <typename Fact>
std::string fact_bytes(const std::optional<Fact>& fact) {
  return fact ? std::string(reinterpret_cast<const char*>(&*fact), sizeof(Fact)) : std::string();
}

template <typename Fact>
std::optional<Fact> fact_from(const std::string& bytes) {
  if (bytes.size() != sizeof(Fact)) return {};
  Fact fact;
  std::memcpy(&fact, bytes.data(), sizeof fact);
  return fact;
}

bool readable_within(const Fd& fd, int timeout_ms) {
  pollfd watched{.fd = fd.get(), .events = POLLIN};
  return TEMP_FAILURE_RETRY(poll(&watched, 1, timeout_ms)) > 0;
}

}  // namespace

/// Comes with the file's descriptor, so that the child may forget a file, or be replaced, at any time.
struct ElfReader::Request {
  std::uint64_t key = 0;
  std::uint64_t address = 0;
  Question question = Question::close;
};

void ElfReader::serve(int socket) const noexcept {
  prctl(PR_SET_NAME, "waitscope-elf");
  if (!confine_process(socket)) _exit(1);
  // What it shares with its parent and has no use for would stay here after the parent has freed it.
  malloc_trim(0);
  const std::size_t max_parsed_files = appetite_ == Appetite::small ? 4 : 256;
  std::unordered_map<std::uint64_t, ElfFile> files;
  for (;;) {
    Request request;
    Envelope envelope(&request, sizeof request);
    if (TEMP_FAILURE_RETRY(recvmsg(socket, &envelope.message, 0)) != sizeof request) _exit(0);
    renew_cpu_allowance();
    int fd = -1;
    if (const cmsghdr* rights = CMSG_FIRSTHDR(&envelope.message)) std::memcpy(&fd, CMSG_DATA(rights), sizeof fd);
    if (request.question == Question::close) {
      files.erase(request.key);
      if (files.empty()) malloc_trim(0);
      continue;
    }
    if (files.size() >= max_parsed_files && !files.contains(request.key)) files.erase(files.begin());
    ElfFile& file = files.try_emplace(request.key, Fd(fd), appetite_).first->second;

    std::string answer = "=";  // an empty message would read as the end of the stream
    if (request.question == Question::summary) answer += fact_bytes(file.summary());
    if (request.question == Question::crc) answer += fact_bytes(std::optional(file.crc()));
    if (request.question == Question::name) answer += file.name_at(request.address);
    if (request.question == Question::variable) answer += file.variable_at(request.address);
    if (request.question == Question::row) answer += fact_bytes(file.row_at(request.address));
    if (TEMP_FAILURE_RETRY(send(socket, answer.data(), answer.size(), MSG_NOSIGNAL)) < 0) _exit(0);
  }
}

// Forked at once, while there is little memory to share.
ElfReader::ElfReader(Appetite appetite) : appetite_(appetite) { start(); }

ElfReader::~ElfReader() { stop(); }

bool ElfReader::start() {
  const auto failed = [&] {
    start_error_ = errno;
    return false;
  };
  int ends[2];
  if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) != 0) return failed();
  Fd ours(ends[0]);
  const Fd theirs(ends[1]);
  const pid_t pid = fork();
  if (pid < 0) return failed();
  if (pid == 0) serve(theirs.get());
  child_ = Fd(static_cast<int>(syscall(SYS_pidfd_open, pid, 0)));
  child_pid_ = pid;
  socket_ = std::move(ours);
  child_is_fresh_ = true;
  return true;
}

bool ElfReader::stop() {
  socket_ = Fd();
  if (!child_) return false;
  syscall(SYS_pidfd_send_signal, child_.get(), SIGKILL, nullptr, 0);
  readable_within(child_, reap_timeout_ms);
  siginfo_t ended{};
  waitid(P_PIDFD, static_cast<id_t>(child_.get()), &ended, WEXITED | WNOHANG);
  child_ = Fd();
  return ended.si_code == CLD_KILLED && ended.si_status == SIGPROF;
}

std::optional<std::string> ElfReader::exchange(const Request& request, int fd) {
  Request copy = request;
  Envelope envelope(&copy, sizeof copy);
  cmsghdr* rights = CMSG_FIRSTHDR(&envelope.message);
  rights->cmsg_len = CMSG_LEN(sizeof fd);
  rights->cmsg_level = SOL_SOCKET;
  rights->cmsg_type = SCM_RIGHTS;
  std::memcpy(CMSG_DATA(rights), &fd, sizeof fd);
  if (sendmsg(socket_.get(), &envelope.message, MSG_NOSIGNAL | MSG_DONTWAIT) < 0) return {};
  // We wait for the child, so it needs whatever priority we have taken.
  setpriority(PRIO_PROCESS, static_cast<id_t>(child_pid_), getpriority(PRIO_PROCESS, 0));
  if (!readable_within(socket_, answer_timeout_ms)) return {};
  char answer[1 + max_answer_bytes];
  const ssize_t size = recv(socket_.get(), answer, sizeof answer, MSG_DONTWAIT);
  if (size <= 0) return {};
  return std::string(answer + 1, answer + size);
}

std::string ElfReader::ask(Question question, ElfHandle& file, std::uint64_t address) {
  const auto kind = static_cast<std::uint8_t>(1U << static_cast<unsigned>(question));
  if (!file.fd) return {};
  if (file.key == 0) file.key = ++last_key_;
  while ((file.ruinous & kind) == 0 && (socket_ || start())) {
    const bool alone = std::exchange(child_is_fresh_, false);
    if (auto answer = exchange({file.key, address, question}, file.fd.get())) return *answer;
    const bool out_of_time = stop();
    // Otherwise it may be other files that filled or damaged the child's memory.
    if (alone || out_of_time) file.ruinous |= kind;
  }
  return {};
}

std::optional<ElfSummary> ElfReader::summary(ElfHandle& file) {
  auto summary = fact_from<ElfSummary>(ask(Question::summary, file, 0));
  if (summary) summary->build_id.back() = summary->debug_link.back() = '\0';
  return summary;
}

std::optional<std::uint32_t> ElfReader::crc(ElfHandle& file) {
  return fact_from<std::uint32_t>(ask(Question::crc, file, 0));
}

std::string ElfReader::name_at(ElfHandle& file, std::uint64_t address) { return ask(Question::name, file, address); }

std::string ElfReader::variable_at(ElfHandle& file, std::uint64_t address) {
  return ask(Question::variable, file, address);
}

std::optional<TableRow> ElfReader::row_at(ElfHandle& file, std::uint64_t address) {
  auto row = fact_from<TableRow>(ask(Question::row, file, address));
  return row && row->step_count <= row->steps.size() ? row : std::nullopt;
}

void ElfReader::close(ElfHandle& file) {
  const Request request{.key = std::exchange(file.key, 0)};
  file.fd = Fd();
  if (request.key == 0 || !socket_) return;
  // A child that cannot be told is replaced, which closes its files too.
  if (send(socket_.get(), &request, sizeof request, MSG_NOSIGNAL | MSG_DONTWAIT) < 0) stop();
}

}  // namespace waitscope
