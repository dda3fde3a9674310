#include "host/owners.hpp"

#include <dirent.h>
#include <fcntl.h>
#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <climits>
#include <filesystem>
#include <map>

#include "base/file_io.hpp"
#include "base/json_strings.hpp"
#include "base/text.hpp"
#include "base/units.hpp"
#include "host/untrusted_file.hpp"
#include "host/user.hpp"
#include "model/cgroup_name.hpp"
#include "model/scope.hpp"

namespace waitscope {
namespace {

/// No folder is looked at more often, and no missing name looked for.
constexpr std::uint64_t look_again_ns = 200'000'000;
constexpr std::size_t max_listed_names = 4096;
constexpr std::size_t answers_per_generation = 1024;
constexpr std::size_t max_engine_users = 32;
constexpr std::int64_t max_engine_file_bytes = 4 << 20;

/// A machine's root, or the part of it that is one mount.
class NodeRoot {
 public:
  explicit NodeRoot(std::string path) : path_(std::move(path)) {}

  /// The mount that a user's home is on, to which their links are then confined. Null unless it is a local file system:
  /// any call on NFS, FUSE or autofs can block for ever, even the one that asks for its type.
  std::optional<NodeRoot> around_home(const std::string& home, std::string_view mountinfo) const {
    constexpr auto local_types = std::to_array<std::string_view>(
        {"ext2", "ext3", "ext4", "xfs", "btrfs", "zfs", "f2fs", "bcachefs", "tmpfs", "overlay"});
    if (!home.starts_with('/')) return std::nullopt;
    const std::string top = std::filesystem::path(path_ + "/").lexically_normal();
    const std::string folder = top + home.substr(1);
    std::string point;
    bool is_local = false;
    for (const std::string_view line : split(mountinfo, "\n")) {
      const std::vector<std::string_view> fields = split(line, " ");
      const auto dash = std::ranges::find(fields, "-");
      if (dash - fields.begin() < 5 || fields.end() - dash < 2) continue;
      if (fields[4].size() < point.size() || !in_subtree(std::string(fields[4]), folder)) continue;
      point = fields[4];
      is_local = std::ranges::count(local_types, dash[1]) > 0;
    }
    if (!is_local) return std::nullopt;
    NodeRoot part = *this;
    part.mount_ = point.size() <= top.size() ? "" : point.substr(top.size() - 1);
    return part;
  }

  /// Links are followed as on that machine.
  Fd locate(const std::string& path) const {
    if (!mount_) return locate_anywhere(path);
    if (!in_subtree(*mount_, path)) return {};
    const Fd mount = locate_anywhere(mount_->empty() ? "/" : *mount_);
    return mount ? locate_on_mount(mount, path.substr(mount_->size())) : Fd();
  }

 private:
  /// Our own root needs no openat2, which systemd's RestrictSUIDSGID= forbids.
  Fd locate_anywhere(const std::string& path) const {
    if (path_ == "/") return Fd(open(path.c_str(), O_PATH | O_CLOEXEC));
    const Fd root(open(path_.c_str(), O_PATH | O_CLOEXEC));
    return root ? locate_in(root, path) : Fd();
  }

  std::string path_;
  std::optional<std::string> mount_;  // from the root; "" for the root's own
};

std::string path_to(const Fd& place) { return fmt::format("/proc/self/fd/{}", place.get()); }

/// Tells when a file or folder is worth reading again.
class ChangeWatch {
 public:
  /// Null if it is not.
  std::optional<Fd> changed(const NodeRoot& root, const std::string& path, std::uint64_t now_ns) {
    if (now_ns < next_ns_) return std::nullopt;
    next_ns_ = now_ns + look_again_ns;
    Fd place = root.locate(path);
    const FileStamp stamp = stamp_of(place);
    // Files' times go by the tick, so a change just after a reading may leave them as they were.
    const bool was_fresh = std::exchange(is_fresh_, std::exchange(stamp_, stamp) != stamp);
    if (!is_fresh_ && !was_fresh) return std::nullopt;
    next_ns_ = now_ns + 2 * look_again_ns;
    return place;
  }

 private:
  std::uint64_t next_ns_ = 0;
  FileStamp stamp_;
  bool is_fresh_ = false;
};

/// A folder of the kubelet's, whose entries are named TEXT, a separator, an id and a suffix.
class KubeletFolder {
 public:
  KubeletFolder(const char* path, char separator, std::string_view suffix)
      : path_(path), separator_(separator), suffix_(suffix) {}

  /// The parts of the entry's TEXT. Kubernetes allows no underscore within a name.
  std::vector<std::string_view> find(const NodeRoot& root, std::string_view id, std::uint64_t now_ns) {
    if (const auto place = watch_.changed(root, path_, now_ns)) list(*place);
    // The kubelet cuts a long name short, at the cost of the id.
    const auto after = texts_.upper_bound(id);
    if (after == texts_.begin() || !id.starts_with(std::prev(after)->first)) return {};
    return split(std::prev(after)->second, "_");
  }

 private:
  static constexpr std::size_t least_id_digits = 4;

  void list(const Fd& place) {
    texts_.clear();
    const std::unique_ptr<DIR, int (*)(DIR*)> folder(opendir(path_to(place).c_str()), closedir);
    if (!folder) return;
    while (const dirent* entry = readdir(folder.get())) {
      std::string_view name = entry->d_name;
      if (!name.ends_with(suffix_) || texts_.size() >= max_listed_names) continue;
      name.remove_suffix(suffix_.size());
      const std::size_t at = name.rfind(separator_);
      if (at < name.size() && name.size() - at > least_id_digits)
        texts_.emplace(name.substr(at + 1), name.substr(0, at));
    }
  }

  const char* path_;
  char separator_;
  std::string_view suffix_;
  ChangeWatch watch_;
  std::map<std::string, std::string, std::less<>> texts_;  // by id
};

/// What Docker and Podman keep for root, or for one user without root, who can make the files as costly as they like.
class EngineFiles {
 public:
  /// `home` is empty for root's.
  EngineFiles(NodeRoot root, const std::string& home)
      : root_(std::move(root)),
        docker_config_(home.empty() ? "/etc/docker/daemon.json" : home + "/.config/docker/daemon.json"),
        data_(home.empty() ? "/var/lib" : home + "/.local/share") {}

  std::string name_of(const std::string& id, std::uint64_t now_ns) {
    paid_until_ns_ = std::max(paid_until_ns_, now_ns);
    std::string name = may_read(now_ns) ? docker_name(id, now_ns) : "";
    if (name.empty()) name = podman_name(id, now_ns);
    return name;
  }

 private:
  struct PodmanList {
    std::string path;
    ChangeWatch watch;
    std::map<std::string, std::string> names;  // by id
  };

  /// Reading is paid for in time, up to a minute ahead.
  bool may_read(std::uint64_t now_ns) const { return paid_until_ns_ - now_ns <= 60'000'000'000; }

  /// Returns whether the file was whole.
  bool read_json(const Fd& place, const JsonStringVisitor& visit) {
    constexpr std::uint64_t ns_per_byte = 5000;  // some 200 times what parsing takes
    if (!place) return false;
    const Fd file = open_regular(path_to(place));
    const std::int64_t size = stamp_of(file).size;
    if (!file || size > max_engine_file_bytes) return false;
    std::string text(static_cast<std::size_t>(size), 0);
    paid_until_ns_ += text.size() * ns_per_byte;
    return read(file.get(), text.data(), text.size()) == size && visit_json_strings(text, visit);
  }

  std::string top_string(const Fd& place, std::string_view wanted) {
    std::string found;
    const bool is_whole = read_json(place, [&](std::size_t depth, std::string_view key, const std::string& value) {
      if (depth == 1 && key == wanted && value.size() <= NAME_MAX) found = value;
    });
    return is_whole ? found : "";
  }

  std::string docker_name(const std::string& id, std::uint64_t now_ns) {
    if (const auto place = docker_watch_.changed(root_, docker_config_, now_ns)) {
      docker_root_ = top_string(*place, "data-root");
    }
    const std::string folder = docker_root_.empty() ? data_ + "/docker" : docker_root_;
    const std::string name =
        top_string(root_.locate(fmt::format("{}/containers/{}/config.v2.json", folder, id)), "Name");
    return name.substr(name.starts_with('/') ? 1 : 0);
  }

  std::string podman_name(const std::string& id, std::uint64_t now_ns) {
    if (podman_lists_.empty()) {
      // Containers that were started with --rm are the volatile ones.
      for (const char* driver : {"overlay", "vfs", "btrfs", "zfs"}) {
        for (const char* kind : {"", "volatile-"}) {
          podman_lists_.push_back(
              {.path = fmt::format("{}/containers/storage/{}-containers/{}containers.json", data_, driver, kind)});
        }
      }
    }
    for (PodmanList& list : podman_lists_) {
      const auto place = may_read(now_ns) ? list.watch.changed(root_, list.path, now_ns) : std::nullopt;
      if (place) read_podman_list(*place, list.names);
      if (const auto found = list.names.find(id); found != list.names.end()) return found->second;
    }
    return "";
  }

  /// [{"id": ID, "names": [NAME], ...}, ...]
  void read_podman_list(const Fd& place, std::map<std::string, std::string>& names) {
    names.clear();
    std::string id;
    read_json(place, [&](std::size_t depth, std::string_view key, const std::string& value) {
      if (value.size() > NAME_MAX || names.size() >= max_listed_names) return;
      if (depth == 2 && key == "id") id = value;
      if (depth == 3 && key == "names") names.try_emplace(id, value);
    });
  }

  NodeRoot root_;
  std::string docker_config_;
  std::string data_;
  std::uint64_t paid_until_ns_ = 0;
  ChangeWatch docker_watch_;
  std::string docker_root_;  // if it is not the usual one
  std::vector<PodmanList> podman_lists_;
};

/// The uid in "/user.slice/user-UID.slice/...", below which systemd keeps all of that user's cgroups; or empty.
std::string slice_user(std::string_view path) {
  constexpr std::string_view prefix = "/user.slice/user-";
  if (!path.starts_with(prefix)) return "";
  path.remove_prefix(prefix.size());
  const std::string_view uid = path.substr(0, path.find('.'));
  return to_number(uid) ? std::string(uid) : "";
}

/// All that is kept under one root.
class NodeFiles {
 public:
  NodeFiles(const std::string& root, std::string mountinfo) : root_(root), mountinfo_(std::move(mountinfo)) {}

  /// /var/log/pods/NAMESPACE_POD_UID
  std::optional<Owner> pod(const std::string& uid, std::uint64_t now_ns) {
    const auto parts = pods_.find(root_, uid, now_ns);
    if (parts.size() != 2) return std::nullopt;
    return Owner{std::string(parts[0]), std::string(parts[1]), ""};
  }

  /// /var/log/containers/POD_NAMESPACE_CONTAINER-ID.log
  std::optional<Owner> pod_container(const std::string& id, std::uint64_t now_ns) {
    const auto parts = links_.find(root_, id, now_ns);
    if (parts.size() != 3) return std::nullopt;
    return Owner{std::string(parts[1]), std::string(parts[0]), std::string(parts[2])};
  }

  std::optional<Owner> lone_container(const std::string& id, const std::string& uid, std::uint64_t now_ns) {
    std::string name = engines_.name_of(id, now_ns);
    if (name.empty() && !uid.empty()) {
      if (!users_.contains(uid)) {
        if (users_.size() >= max_engine_users) users_.erase(users_.begin());
        const std::string home = home_of(uid, path_to(root_.locate("/etc/passwd")));
        const auto mount = root_.around_home(home, read_small_file(mountinfo_).value_or(""));
        users_[uid] = mount ? std::make_unique<EngineFiles>(*mount, home) : nullptr;
      }
      if (const auto& files = users_[uid]) name = files->name_of(id, now_ns);
    }
    if (name.empty()) return std::nullopt;
    return Owner{.container = name};
  }

 private:
  NodeRoot root_;
  std::string mountinfo_;  // its path
  KubeletFolder pods_{"/var/log/pods", '_', ""};
  KubeletFolder links_{"/var/log/containers", '-', ".log"};
  EngineFiles engines_{root_, ""};
  std::map<std::string, std::unique_ptr<EngineFiles>> users_;  // by uid; null without a local home
};

}  // namespace

class Owners::State {
 public:
  State(const std::vector<std::string>& roots, const std::string& mountinfo) {
    for (const std::string& root : roots) nodes_.emplace_back(root, mountinfo);
  }

  std::optional<Owner> find(std::string_view path, std::uint64_t now_ns) {
    const CgroupName name = name_cgroup(path);
    const std::string& id = name.container_id;
    const bool is_in_pod = !name.pod_uid.empty();
    std::optional<Owner> container;
    if (!id.empty()) {
      container = look_up(id, now_ns, [&](NodeFiles& node) {
        return is_in_pod ? node.pod_container(id, now_ns) : node.lone_container(id, slice_user(path), now_ns);
      });
    }
    if (!is_in_pod) return container;
    if (!container)
      return look_up(name.pod_uid, now_ns, [&](NodeFiles& node) { return node.pod(name.pod_uid, now_ns); });
    // Only root may be able to list the pods' folders.
    answer_for(name.pod_uid).owner = Owner{container->pod_namespace, container->pod, ""};
    return container;
  }

 private:
  struct Answer {
    std::optional<Owner> owner;  // it outlasts the files
    std::uint64_t retry_ns = 0;
  };

  /// Those that nobody asks for during a whole generation are forgotten.
  Answer& answer_for(const std::string& id) {
    if (const auto found = answers_.find(id); found != answers_.end()) return found->second;
    auto old = old_answers_.extract(id);
    if (answers_.size() >= answers_per_generation) old_answers_ = std::exchange(answers_, {});
    return old ? answers_.insert(std::move(old)).position->second : answers_[id];
  }

  std::optional<Owner> look_up(const std::string& id, std::uint64_t now_ns,
                               const std::function<std::optional<Owner>(NodeFiles&)>& search) {
    Answer& answer = answer_for(id);
    if (answer.owner || now_ns < answer.retry_ns) return answer.owner;
    answer.retry_ns = now_ns + look_again_ns;
    for (NodeFiles& node : nodes_) {
      if (!answer.owner) answer.owner = search(node);
    }
    return answer.owner;
  }

  std::vector<NodeFiles> nodes_;
  std::map<std::string, Answer> answers_;  // by a container's id or a pod's uid
  std::map<std::string, Answer> old_answers_;
};

Owners::Owners(const std::vector<std::string>& roots, const std::string& mountinfo)
    : state_(std::make_unique<State>(roots, mountinfo)) {}
Owners::~Owners() = default;

std::optional<Owner> Owners::find(std::string_view cgroup_path, std::uint64_t now_ns) {
  return state_->find(cgroup_path, now_ns);
}

}  // namespace waitscope
