#include "serve/flight_verdict.hpp"

#include <fmt/format.h>

#include "analysis/explain_recorded.hpp"
#include "analysis/findings_problem.hpp"
#include "base/units.hpp"

namespace waitscope {

std::string describe_long_wait(const LongWait& wait, const OwnerTable& owners) {
  Grouping by{{GroupKey::thread}};
  if (wait.task.cgroup != "/") by.keys.push_back(GroupKey::cgroup);
  const std::string subject = subject_name(make_key(by, wait.task, std::nullopt), {.owners = owners});
  const std::string length = format_duration(wait.ns());
  constexpr std::string_view verb = "waited ";
  const std::string_view phrase = entry_of(wait.reason).phrase;
  if (phrase.starts_with(verb)) return fmt::format("{} {}{} {}.", subject, verb, length, phrase.substr(verb.size()));
  return fmt::format("{} {} for {}.", subject, phrase, length);
}

std::string flight_verdict(const std::function<void(EventSink&)>& play, const std::optional<LongWait>& wait) {
  Timeline timeline;
  const Explanation explanation = explain_recorded(timeline, {}, play);
  const Findings& findings = explanation.findings;
  std::string verdict =
      findings.list.empty() ? fmt::to_string(fmt::join(findings.summary, " ")) : findings.list.front().whole_text();
  const bool is_cut = wait && wait->start_ns < timeline.header().start_ns;
  if (!wait || (findings.leads_with_incident && !is_cut)) return verdict;
  return fmt::format("{} The recording has {}. {}", describe_long_wait(*wait, explanation.owners),
                     findings.leads_with_incident ? "only the end of that" : "nothing of that", verdict);
}

}  // namespace waitscope
