// Finds a user without the C library's getpwnam, which in a static program would load the machine's own NSS modules
// and, with them, a second C library. The machine's getent can ask a directory service in our place.
#include <fcntl.h>
#include <grp.h>
#include <pwd.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdio>
#include <memory>
#include <optional>

#include "base/error.hpp"
#include "base/fd.hpp"
#include "base/file_io.hpp"
#include "base/text.hpp"
#include "base/units.hpp"
#include "host/user.hpp"

namespace waitscope {
namespace {

/// Empty if it knows no such key, or the machine has no getent.
std::string ask_getent(std::string program, std::string database, std::string key) {
  std::array<int, 2> ends{};
  if (key.starts_with('-') || pipe2(ends.data(), O_CLOEXEC) != 0) return "";
  const Fd answer(ends[0]);
  pid_t pid = 0;
  {
    const Fd output(ends[1]);
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, output.get(), STDOUT_FILENO);
    posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, "/dev/null", O_WRONLY, 0);
    const std::array<char*, 4> words{program.data(), database.data(), key.data(), nullptr};
    const int failure = posix_spawn(&pid, program.c_str(), &actions, nullptr, words.data(), environ);
    posix_spawn_file_actions_destroy(&actions);
    if (failure != 0) return "";
  }
  std::string text;
  std::array<char, 4096> piece{};
  for (ssize_t size = 0; (size = read(answer.get(), piece.data(), piece.size())) > 0;) {
    text.append(piece.data(), static_cast<std::size_t>(size));
  }
  waitpid(pid, nullptr, 0);
  return text;
}

/// The lines outlive the stream.
auto account_stream(std::string& lines) {
  std::unique_ptr<FILE, int (*)(FILE*)> stream(fmemopen(lines.data(), lines.size(), "r"), fclose);
  if (!stream) throw std::bad_alloc();
  return stream;
}

/// NIS's "+" and "-" lines parse as id 0, and to setresuid the highest id means "stay as you are".
bool is_real_entry(const char* name, uid_t id) { return *name != '+' && *name != '-' && id != UINT32_MAX; }

std::optional<uid_t> to_account_id(std::string_view text) {
  const auto number = to_number(text);
  return number && *number < UINT32_MAX ? std::optional(static_cast<uid_t>(*number)) : std::nullopt;
}

std::optional<User> pick_account(std::string lines, const std::string& typed) {
  const auto wanted_uid = to_account_id(typed);
  for (const auto stream = account_stream(lines); const passwd* entry = fgetpwent(stream.get());) {
    if (!is_real_entry(entry->pw_name, std::max(entry->pw_uid, entry->pw_gid))) continue;
    if (wanted_uid ? entry->pw_uid == wanted_uid : entry->pw_name == typed) {
      return User{entry->pw_name, entry->pw_dir, entry->pw_uid, entry->pw_gid};
    }
  }
  return std::nullopt;
}

std::vector<gid_t> groups_of(const User& user, const AccountSources& sources) {
  std::vector<gid_t> groups{user.gid};
  const auto add = [&](std::optional<gid_t> gid) {
    if (gid && std::ranges::find(groups, *gid) == groups.end()) groups.push_back(*gid);
  };
  // The answer is the name, then the gids.
  const std::string answer = ask_getent(sources.getent, "initgroups", user.name);
  if (answer.starts_with(user.name)) {
    for (const std::string_view word : split(std::string_view(answer).substr(user.name.size()), " \n"))
      add(to_account_id(word));
    return groups;
  }
  std::string lines = read_small_file(sources.group).value_or("");
  for (const auto stream = account_stream(lines); const group* entry = fgetgrent(stream.get());) {
    for (char* const* member = entry->gr_mem; *member != nullptr; ++member) {
      if (*member == user.name && is_real_entry(entry->gr_name, entry->gr_gid)) add(entry->gr_gid);
    }
  }
  return groups;
}

}  // namespace

std::string home_of(const std::string& uid, const std::string& passwd) {
  return pick_account(read_small_file(passwd).value_or(""), uid).value_or(User{}).home;
}

User find_user(const std::string& typed, const AccountSources& sources) {
  auto user = pick_account(read_small_file(sources.passwd).value_or(""), typed);
  if (!user) {
    // A directory may answer with another spelling of the name.
    const std::string line = ask_getent(sources.getent, "passwd", typed);
    const bool is_number = to_number(typed).has_value();
    user = pick_account(line, is_number ? typed : line.substr(0, line.find(':')));
  }
  if (user) {
    user->groups = groups_of(*user, sources);
    return *user;
  }
  if (const auto uid = to_account_id(typed)) return {.uid = *uid, .gid = *uid};
  throw Error("no user '" + typed + "'", "give --run-as a name that `getent passwd` lists, or a uid");
}

}  // namespace waitscope
