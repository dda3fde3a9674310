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
#include <memory>
#include <unordered_map>
#include <vector>

#include "base/error.hpp"
#include "model/stack.hpp"
#include "symbols/confinement.hpp"
#include "symbols/elf_file.hpp"
#include "symbols/functions/planner.hpp"

namespace waitscope {
namespace {

constexpr std::size_t max_answer_bytes = std::max({max_frame_text_bytes, sizeof(TableRow), sizeof(ElfSummary)});
/// For a file system that does not answer. Work that does not end meets the limit on CPU time first.
constexpr int answer_timeout_ms = 20'000;
constexpr int plan_timeout_ms = 120'000;
constexpr std::size_t max_query_bytes = 128 << 10;
constexpr std::size_t max_plan_bytes = 64 << 20;
constexpr int reap_timeout_ms = 1000;

/// A message in two parts, with room for the descriptors of a file and its debug files.
struct Envelope {
  Envelope(iovec head, iovec text) : parts{head, text} {}

  iovec parts[2];
  alignas(cmsghdr) char control[CMSG_SPACE(3 * sizeof(int))]{};
  msghdr message{.msg_iov = parts, .msg_iovlen = 2, .msg_control = control, .msg_controllen = sizeof control};
};

/// Each part starts with whether another follows. An empty message would read as the end of the stream.
bool send_answer(int socket, std::string_view answer) {
  do {
    const std::string part =
        (answer.size() > max_answer_bytes ? "+" : "=") + std::string(answer.substr(0, max_answer_bytes));
    if (TEMP_FAILURE_RETRY(send(socket, part.data(), part.size(), MSG_NOSIGNAL)) < 0) return false;
    answer.remove_prefix(part.size() - 1);
  } while (!answer.empty());
  return true;
}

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
  bool has_debug_file = false;  // its descriptor follows the file's, and that of dwz's file comes last
};

void ElfReader::serve(int socket) const noexcept {
  prctl(PR_SET_NAME, "waitscope-elf");
  if (!confine_process(socket)) _exit(1);
  // What it shares with its parent and has no use for would stay here after the parent has freed it.
  malloc_trim(0);
  const std::size_t max_parsed_files = appetite_ == Appetite::small ? 4 : 256;
  std::unordered_map<std::uint64_t, ElfFile> files;
  const auto text = std::make_unique_for_overwrite<char[]>(max_query_bytes);
  for (;;) {
    Request request;
    Envelope envelope({&request, sizeof request}, {text.get(), max_query_bytes});
    const ssize_t size = TEMP_FAILURE_RETRY(recvmsg(socket, &envelope.message, 0));
    if (size < ssize_t{sizeof request}) _exit(0);
    renew_allowance(request.question == Question::plan ? ConfinedTask::search : ConfinedTask::look_up);
    int fds[] = {-1, -1, -1};
    if (const cmsghdr* rights = CMSG_FIRSTHDR(&envelope.message)) {
      std::memcpy(fds, CMSG_DATA(rights), rights->cmsg_len - CMSG_LEN(0));
    }
    if (request.question == Question::close) {
      files.erase(request.key);
      if (files.empty()) malloc_trim(0);
      continue;
    }

    std::string answer;
    if (request.question == Question::plan || request.question == Question::landing) {
      // These are not kept, since their debug information is unpacked in memory.
      if (!request.has_debug_file) std::swap(fds[1], fds[2]);
      ElfFile code(Fd{fds[0]}, Appetite::large);
      ElfFile debug(Fd{fds[1]}, Appetite::large);
      ElfFile shared(Fd{fds[2]}, Appetite::large);
      const CodeFiles all{code, fds[1] >= 0 ? &debug : nullptr, fds[2] >= 0 ? &shared : nullptr};
      const std::string_view query(text.get(), static_cast<std::size_t>(size) - sizeof request);
      if (request.question == Question::plan) answer = encode_file_plan(plan_file(all, decode_plan_request(query)));
      if (request.question == Question::landing && is_landing_in(all, request.address)) answer = "yes";
    } else {
      if (files.size() >= max_parsed_files && !files.contains(request.key)) files.erase(files.begin());
      ElfFile& file = files.try_emplace(request.key, Fd(fds[0]), appetite_).first->second;
      if (request.question == Question::summary) answer = fact_bytes(file.summary());
      if (request.question == Question::crc) answer = fact_bytes(std::optional(file.crc()));
      if (request.question == Question::name) answer = file.name_at(request.address);
      if (request.question == Question::variable) answer = file.variable_at(request.address);
      if (request.question == Question::row) answer = fact_bytes(file.row_at(request.address));
    }
    if (!send_answer(socket, answer)) _exit(0);
    if (request.question == Question::plan) malloc_trim(0);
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

std::optional<std::string> ElfReader::exchange(const Request& request, int fd, const DebugFiles& debug_files,
                                               std::string_view text) {
  Request copy = request;
  copy.has_debug_file = debug_files.own >= 0;
  Envelope envelope({&copy, sizeof copy}, {const_cast<char*>(text.data()), text.size()});
  std::vector<int> fds{fd, debug_files.own, debug_files.shared};
  std::erase(fds, -1);
  const std::size_t fd_bytes = fds.size() * sizeof fd;
  cmsghdr* rights = CMSG_FIRSTHDR(&envelope.message);
  rights->cmsg_len = CMSG_LEN(fd_bytes);
  rights->cmsg_level = SOL_SOCKET;
  rights->cmsg_type = SCM_RIGHTS;
  std::memcpy(CMSG_DATA(rights), fds.data(), fd_bytes);
  envelope.message.msg_controllen = CMSG_SPACE(fd_bytes);
  if (sendmsg(socket_.get(), &envelope.message, MSG_NOSIGNAL | MSG_DONTWAIT) < 0) return {};
  // We wait for the child, so it needs whatever priority we have taken.
  setpriority(PRIO_PROCESS, static_cast<id_t>(child_pid_), getpriority(PRIO_PROCESS, 0));

  const bool is_plan = request.question == Question::plan;
  std::string answer;
  while (readable_within(socket_, is_plan && answer.empty() ? plan_timeout_ms : answer_timeout_ms)) {
    char part[1 + max_answer_bytes];
    const ssize_t size = recv(socket_.get(), part, sizeof part, MSG_DONTWAIT);
    if (size <= 0) break;
    answer.append(part + 1, part + size);
    if (part[0] == '=') return answer;
    if (!is_plan || size != sizeof part || answer.size() > max_plan_bytes) break;
  }
  return {};
}

std::string ElfReader::ask(Question question, ElfHandle& file, std::uint64_t address, const DebugFiles& debug_files,
                           std::string_view text) {
  const auto kind = static_cast<std::uint8_t>(1U << static_cast<unsigned>(question));
  if (!file.fd) return {};
  if (file.key == 0) file.key = ++last_key_;
  while ((file.ruinous & kind) == 0 && (socket_ || start())) {
    const bool alone = std::exchange(child_is_fresh_, false);
    if (auto answer = exchange({file.key, address, question}, file.fd.get(), debug_files, text)) return *answer;
    const bool out_of_time = stop();
    // Otherwise it may be other files that filled or damaged the child's memory.
    if (alone || out_of_time) file.ruinous |= kind;
  }
  return {};
}

std::optional<ElfSummary> ElfReader::summary(ElfHandle& file) {
  auto summary = fact_from<ElfSummary>(ask(Question::summary, file, 0));
  if (!summary) return {};
  summary->build_id.back() = summary->debug_link.back() = summary->interpreter.back() = '\0';
  summary->shared_debug_path.back() = summary->shared_debug_id.back() = '\0';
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

FilePlan ElfReader::plan(ElfHandle& file, const DebugFiles& debug_files, const FunctionQuery& query, bool lists_only) {
  const std::string request = encode_plan_request({query, lists_only});
  if (request.size() > max_query_bytes) return {.trouble = "the targets and fields are too long together"};
  auto plan = decode_file_plan(ask(Question::plan, file, 0, debug_files, request), query);
  if (plan) return std::move(*plan);
  if (!socket_ && start_error_ != 0)
    return {.trouble = "no process could be started to read it: " + errno_text(start_error_)};
  return {.trouble = "it is damaged, or reading it takes over 45 s or 4 GB"};
}

bool ElfReader::is_landing(ElfHandle& file, const DebugFiles& debug_files, std::uint64_t offset) {
  return !ask(Question::landing, file, offset, debug_files).empty();
}

void ElfReader::close(ElfHandle& file) {
  const Request request{.key = std::exchange(file.key, 0)};
  file.fd = Fd();
  if (request.key == 0 || !socket_) return;
  // A child that cannot be told is replaced, which closes its files too.
  if (send(socket_.get(), &request, sizeof request, MSG_NOSIGNAL | MSG_DONTWAIT) < 0) stop();
}

}  // namespace waitscope
