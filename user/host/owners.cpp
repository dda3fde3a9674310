#include "host/owners.hpp"

#include <dirent.h>
#include <fcntl.h>
#include <fmt/core.h>

#include <algorithm>
#include <climits>
#include <map>

#include "base/text.hpp"
#include "base/units.hpp"
#include "host/json_strings.hpp"
#include "host/untrusted_file.hpp"
#include "host/user.hpp"
#include "model/cgroup_name.hpp"

namespace waitscope {
namespace {

/// No folder is looked at more often, and no missing name looked for.
constexpr std::uint64_t look_again_ns = 200'000'000;
constexpr std::size_t max_listed_names = 4096;
constexpr std::size_t answers_per_generation = 1024;
constexpr std::size_t max_engine_users = 32;
constexpr std::int64_t max_engine_file_bytes = 4 << 20;

/// A machine's root.
class NodeRoot {
 public:
  explicit NodeRoot(std::string path) : path_(std::move(path)) {}

  /// Links are followed as on that machine. Our own root needs no openat2, which systemd's RestrictSUIDSGID= forbids.
  Fd locate(const std::string& path) const {
    if (path_ == "/") return Fd(open(path.c_str(), O_PATH | O_CLOEXEC));
    const Fd root(open(path_.c_str(), O_PATH | O_CLOEXEC));
    return root ? locate_in(root, path) : Fd();
  }

 private:
  std::string path_;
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
  explicit EngineFiles(const std::string& home)
      : docker_config_(home.empty() ? "/etc/docker/daemon.json" : home + "/.config/docker/daemon.json"),
        data_(home.empty() ? "/var/lib" : home + "/.local/share") {}

  std::string name_of(const NodeRoot& root, const std::string& id, std::uint64_t now_ns) {
    // Reading is paid for in time, up to a minute ahead.
    constexpr std::uint64_t credit_ns = 60'000'000'000;
    paid_until_ns_ = std::max(paid_until_ns_, now_ns);
    if (paid_until_ns_ - now_ns > credit_ns) return "";
    std::string name = docker_name(root, id, now_ns);
    if (name.empty()) name = podman_name(root, id, now_ns);
    return name;
  }

 private:
  struct PodmanList {
    std::string path;
    ChangeWatch watch;
    std::map<std::string, std::string> names;  // by id
  };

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

  std::string docker_name(const NodeRoot& root, const std::string& id, std::uint64_t now_ns) {
    if (const auto place = docker_watch_.changed(root, docker_config_, now_ns)) {
      docker_root_ = top_string(*place, "data-root");
    }
    const std::string folder = docker_root_.empty() ? data_ + "/docker" : docker_root_;
    const std::string name =
        top_string(root.locate(fmt::format("{}/containers/{}/config.v2.json", folder, id)), "Name");
    return name.substr(name.starts_with('/') ? 1 : 0);
  }

  std::string podman_name(const NodeRoot& root, const std::string& id, std::uint64_t now_ns) {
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
      if (const auto place = list.watch.changed(root, list.path, now_ns)) read_podman_list(*place, list.names);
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
  explicit NodeFiles(const std::string& root) : root_(root) {}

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
    std::string name = engines_.name_of(root_, id, now_ns);
    if (name.empty() && !uid.empty()) {
      if (!users_.contains(uid)) {
        if (users_.size() >= max_engine_users) users_.erase(users_.begin());
        const std::string home = home_of(uid, path_to(root_.locate("/etc/passwd")));
        users_[uid] = home.empty() ? nullptr : std::make_unique<EngineFiles>(home);
      }
      if (const auto& files = users_[uid]) name = files->name_of(root_, id, now_ns);
    }
    if (name.empty()) return std::nullopt;
    return Owner{.container = name};
  }

 private:
  NodeRoot root_;
  KubeletFolder pods_{"/var/log/pods", '_', ""};
  KubeletFolder links_{"/var/log/containers", '-', ".log"};
  EngineFiles engines_{""};
  std::map<std::string, std::unique_ptr<EngineFiles>> users_;  // by uid; null without a home
};

}  // namespace

class Owners::State {
 public:
  explicit State(const std::vector<std::string>& roots) : nodes_(roots.begin(), roots.end()) {}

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

Owners::Owners(const std::vector<std::string>& roots) : state_(std::make_unique<State>(roots)) {}
Owners::~Owners() = default;

std::optional<Owner> Owners::find(std::string_view cgroup_path, std::uint64_t now_ns) {
  return state_->find(cgroup_path, now_ns);
}

}  // namespace waitscope
