#include "host/owner_watch.hpp"

#include "model/cgroup_name.hpp"

namespace waitscope {
namespace {

constexpr std::uint64_t owner_poll_interval_ns = 100'000'000;
/// A pause container never gets a name.
constexpr std::uint64_t owner_patience_ns = 30'000'000'000;
constexpr std::uint64_t owner_unused_ns = 60'000'000'000;

}  // namespace

void OwnerWatch::mention(const std::string& path) {
  if (path.size() < shortest_owned_path) return;
  auto found = watched_.find(path);
  const bool is_new = found == watched_.end();
  if (is_new) {
    // Their names stay, and the next mention brings a cgroup back.
    if (watched_.size() >= OwnerTable::max_entries) watched_.clear();
    found = watched_.emplace(path, Watched{.first_ns = now_ns_, .lacks_name = true}).first;
  }
  Watched& watched = found->second;
  watched.mentioned_ns = now_ns_;
  if (!is_new && now_ns_ - watched.told_ns < owner_retold_ns) return;
  watched.told_ns = now_ns_;
  OwnerTable line;
  line.copy_line(table_, path);
  for (const OwnerTable::Entry& known : line.entries()) news_.push_back(*known);
  // Docker and Podman can rename a container.
  ask(path, watched);
}

void OwnerWatch::ask(const std::string& path, Watched& watched) {
  const std::string_view pod = top_cgroup_with(path, &CgroupName::pod_uid);
  const std::string_view container = top_cgroup_with(path, &CgroupName::container_id);
  const bool has_container = container.size() > pod.size();
  if (pod.empty() && !has_container) watched.lacks_name = false;
  const std::optional<Owner> owner = pod.empty() && !has_container ? std::nullopt : find_(path, now_ns_);
  if (!owner) return;
  const auto learn = [&](const OwnedCgroup& named) {
    if (table_.add(named)) news_.push_back(named);
  };
  if (!pod.empty() && !owner->pod.empty()) learn({std::string(pod), {owner->pod_namespace, owner->pod}});
  if (has_container && !owner->container.empty()) learn({std::string(container), *owner});
  if (!has_container || !owner->container.empty()) watched.lacks_name = false;
}

void OwnerWatch::poll(std::uint64_t now_ns, bool is_last) {
  now_ns_ = now_ns;
  if (!is_last && now_ns - polled_ns_ < owner_poll_interval_ns) return;
  polled_ns_ = now_ns;
  if (table_.entries().size() >= OwnerTable::max_entries) forget_unused();
  for (auto& [path, watched] : watched_) {
    if (watched.lacks_name && (is_last || now_ns - watched.first_ns < owner_patience_ns)) ask(path, watched);
  }
}

void OwnerWatch::forget_unused() {
  const auto is_unused = [&](const auto& entry) { return now_ns_ - entry.second.mentioned_ns >= owner_unused_ns; };
  if (std::erase_if(watched_, is_unused) == 0) return;
  OwnerTable used;
  for (const auto& [path, watched] : watched_) used.copy_line(table_, path);
  table_ = std::move(used);
}

}  // namespace waitscope
