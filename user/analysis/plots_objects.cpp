#include "analysis/plots_objects.hpp"

#include <algorithm>
#include <tuple>

#include "analysis/plots.hpp"

namespace waitscope {
namespace {

void cut_plot_text(std::string& text) {
  if (text.size() > PlotLimits::function_text_bytes) text.replace(PlotLimits::function_text_bytes, text.npos, "..");
}

}  // namespace

void ObjectLogs::add(std::int32_t pid, PlotThread thread, const FunctionCall& call) {
  const auto [found, is_new] = entries_.try_emplace({pid, call.object});
  Entry& entry = found->second;
  PlotObject& object = entry.object;
  if (is_new) object = {.pid = pid, .address = call.object, .may_lack_earlier = has_dropped_};
  if (call.ns() > object.slowest_ns) {
    object.slowest_ns = call.ns();
    entry.slowest_number = object.total;
  }
  FunctionCall& kept = object.calls.emplace_back(PlotObject::Entry{object.total++, thread, call}).call;
  cut_plot_text(kept.function);
  for (CallField& field : kept.fields) cut_plot_text(field.value.text);
  entry.last_use = ++uses_;
  ++held_calls_;
  if (object.calls.size() >= 2 * calls_each_) trim(entry);
  if (held_calls_ > 8 * max_objects_ * calls_each_) drop_the_stale();
}

/// Half of what stays ends with the slowest call, and so holds what that called. The rest are the latest.
void ObjectLogs::trim(Entry& entry) {
  std::vector<PlotObject::Entry>& calls = entry.object.calls;
  if (calls.size() <= calls_each_) return;
  held_calls_ -= calls.size() - calls_each_;
  const auto slowest = std::ranges::find(calls, entry.slowest_number, &PlotObject::Entry::number) - calls.begin();
  const auto wanted = static_cast<std::ptrdiff_t>(calls_each_);
  const std::ptrdiff_t first = std::clamp(slowest + 1 - wanted / 2, std::ptrdiff_t{0}, std::ssize(calls) - wanted);
  calls.erase(calls.begin(), calls.begin() + first);
  calls.erase(calls.begin() + wanted / 2, calls.end() - (wanted - wanted / 2));
}

std::vector<ObjectLogs::Entry*> ObjectLogs::ranked() {
  std::vector<Entry*> all;
  all.reserve(entries_.size());
  for (auto& [key, entry] : entries_) all.push_back(&entry);
  std::ranges::sort(all, [](const Entry* a, const Entry* b) {
    return std::tie(a->object.slowest_ns, a->object.total, a->last_use) >
           std::tie(b->object.slowest_ns, b->object.total, b->last_use);
  });
  return all;
}

/// It leaves less than two thirds of the calls that may be held.
void ObjectLogs::drop_the_stale() {
  std::vector<Entry*> all = ranked();
  for (std::size_t place = 0; place < all.size(); ++place) all[place]->is_kept = place < max_objects_;
  std::ranges::sort(all, [](const Entry* a, const Entry* b) { return a->last_use > b->last_use; });
  held_calls_ = 0;
  for (Entry* entry : all) {
    entry->is_kept |= held_calls_ < 3 * max_objects_ * calls_each_;
    if (entry->is_kept) held_calls_ += entry->object.calls.size();
  }
  std::erase_if(entries_, [](const auto& keyed) { return !keyed.second.is_kept; });
  has_dropped_ = true;
}

void ObjectLogs::finish(Plots& plots) {
  plots.has_more_objects = has_dropped_ || entries_.size() > max_objects_;
  for (Entry* entry : ranked()) {
    if (plots.objects.size() == max_objects_) break;
    trim(*entry);
    plots.objects.push_back(std::move(entry->object));
  }
}

}  // namespace waitscope
