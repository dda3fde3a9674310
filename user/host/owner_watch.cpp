#include "host/owner_watch.hpp"

#include "model/cgroup_name.hpp"

namespace waitscope {
namespace {

constexpr std::uint64_t owner_poll_interval_ns = 100'000'000;
/// A pause container never gets a name, so asking slows down, and ends.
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
    found = watched_
                .emplace(path, Watched{.first_ns = now_ns_,
                                       .pod_bytes = top_cgroup_with(path, &CgroupName::pod_uid).size(),
                                       .container_bytes = top_cgroup_with(path, &CgroupName::container_id).size()})
                .first;
  }
  Watched& watched = found->second;
  watched.mentioned_ns = now_ns_;
  if (!is_new && now_ns_ - watched.told_ns < owner_retold_ns) return;
  watched.told_ns = now_ns_;
  OwnerTable line;
  line.copy_line(table_, path);
  for (const OwnerTable::Entry& known : line.entries()) news_.push_back(*known);
  if (is_new || watched.lacks_name) ask(path, watched);
  if (is_new && watched.lacks_name) awaited_.push_back(path);
}

void OwnerWatch::ask(const std::string& path, Watched& watched) {
  const bool has_container = watched.container_bytes > watched.pod_bytes;
  if (watched.pod_bytes == 0 && !has_container) return;
  watched.asked_ns = now_ns_;
  const Owner owner = find_(path, now_ns_).value_or(Owner());
  const auto learn = [&](const OwnedCgroup& named) {
    if (table_.add(named)) news_.push_back(named);
  };
  if (watched.pod_bytes > 0 && !owner.pod.empty()) {
    learn({path.substr(0, watched.pod_bytes), {owner.pod_namespace, owner.pod}});
  }
  if (has_container && !owner.container.empty()) learn({path.substr(0, watched.container_bytes), owner});
  watched.lacks_name = (has_container ? owner.container : owner.pod).empty();
}

void OwnerWatch::poll(std::uint64_t now_ns, bool is_last) {
  now_ns_ = now_ns;
  if (!is_last && now_ns - polled_ns_ < owner_poll_interval_ns) return;
  polled_ns_ = now_ns;
  if (table_.entries().size() >= OwnerTable::max_entries) forget_unused();
  if (is_last) {
    for (auto& [path, watched] : watched_) {
      if (watched.lacks_name) ask(path, watched);
    }
  }
  std::erase_if(awaited_, [&](const std::string& path) {
    const auto found = watched_.find(path);
    if (found == watched_.end()) return true;
    Watched& watched = found->second;
    const std::uint64_t age_ns = now_ns - watched.first_ns;
    if (age_ns >= owner_patience_ns) return true;
    if (watched.lacks_name && !is_last && now_ns - watched.asked_ns >= age_ns / 2) ask(path, watched);
    return !watched.lacks_name;
  });
}

void OwnerWatch::forget_unused() {
  const auto is_unused = [&](const auto& entry) { return now_ns_ - entry.second.mentioned_ns >= owner_unused_ns; };
  if (std::erase_if(watched_, is_unused) == 0) return;
  OwnerTable used;
  for (const auto& [path, watched] : watched_) used.copy_line(table_, path);
  table_ = std::move(used);
}

}  // namespace waitscope
