#include "model/cut_calls.hpp"

#include <algorithm>
#include <utility>

namespace waitscope {

void CutCalls::add(const CutCall& call) {
  count += call.threads;
  blocked_ns += call.blocked_ns;
  asleep_ns += call.asleep_ns;
  rank(call);
  rank_by_blocking(call);
}

CutCalls& CutCalls::operator+=(const CutCalls& other) {
  count += other.count;
  blocked_ns += other.blocked_ns;
  asleep_ns += other.asleep_ns;
  for (const CutCall& call : other.longest) rank(call);
  if (other.most_blocked) rank_by_blocking(*other.most_blocked);
  return *this;
}

void CutCalls::rank(CutCall call) {
  const auto alike = std::ranges::find_if(longest, [&](const CutCall& other) {
    return other.call == call.call && other.function == call.function && other.task.comm == call.task.comm;
  });
  if (alike != longest.end()) {
    call.threads = alike->threads += call.threads;
    if (alike->ns >= call.ns) return;
    longest.erase(alike);
  }
  const auto shorter = std::ranges::find_if(longest, [&](const CutCall& other) { return other.ns < call.ns; });
  longest.insert(shorter, std::move(call));
  if (longest.size() > max_listed) longest.pop_back();
}

void CutCalls::rank_by_blocking(const CutCall& call) {
  // One that has gone on to sleep is not stuck any more, and must not hide one that is.
  const auto gravity = [](const CutCall& each) { return std::pair(!each.is_asleep, each.blocked_ns); };
  if (call.blocked_ns > 0 && (!most_blocked || gravity(call) > gravity(*most_blocked))) most_blocked = call;
}

}  // namespace waitscope
