#include "analysis/why/stall_words.hpp"

#include <fmt/format.h>

#include "analysis/findings_problem.hpp"
#include "analysis/platform_remedies.hpp"
#include "base/text.hpp"
#include "base/units.hpp"
#include "model/function_rows.hpp"

namespace waitscope {
namespace {

std::string short_name_of(const ChainLink& link) { return terminal_safe(link.comm); }

/// "worker (tid 12 of app)", "redis-server (pid 800)".
std::string name_with_id(const ChainLink& link) {
  const std::string name = short_name_of(link);
  const std::string program = link.program != link.comm && !link.program.empty() ? terminal_safe(link.program) : "";
  if (link.tid && link.tid != link.pid)
    return fmt::format("{} (tid {}{})", name, *link.tid, program.empty() ? "" : " of " + program);
  if (!program.empty()) return fmt::format("{} (in {})", name, program);
  return link.pid && !name.starts_with("pid ") ? fmt::format("{} (pid {})", name, *link.pid) : name;
}

/// With its container or service, unless that is the one of the link before.
std::string full_name_of(const ChainLink& link, const ChainLink* before, const OwnerTable& owners) {
  if (link.is_rival) return culprit_name({link.comm, link.cgroup, link.pid}, owners);
  return name_with_id(link) + in_new_home(link, before, owners);
}

std::string in_code(const ChainLink& link) {
  const std::string code = link.stack ? code_text(*link.stack) : "";
  return code.empty() ? "" : ", in " + code;
}

/// "redis-server (127.0.0.1:6379)".
std::string peer_name_of(const ChainLink& link, const ChainLink* next, const OwnerTable& owners) {
  const std::string address = terminal_safe(link.on.name);
  if (next == nullptr) return address.empty() ? "a peer" : address;
  return address.empty()
             ? full_name_of(*next, &link, owners)
             : fmt::format("{} ({}){}", terminal_safe(next->program), address, in_new_home(*next, &link, owners));
}

/// What follows a thread's name. `amount` is as " 2.9 s", or empty.
std::string predicate_of(const ChainLink& link, const ChainLink* next, const std::string& amount,
                         const OwnerTable& owners) {
  const std::string kind = terminal_safe(link.on.kind);
  const std::string name = terminal_safe(link.on.name);
  const std::string spent = amount.empty() ? "" : " for" + amount;
  const auto with_next = [&](std::string_view before, std::string_view after = "") {
    return next != nullptr ? fmt::format("{}{}{}", before, full_name_of(*next, &link, owners), after) : "";
  };
  const auto aside = [](const std::string& text) { return text.empty() ? "" : " (" + text + ")"; };
  const std::string on = terminal_safe(obstacle_text(link.reason, {link.on.kind, link.on.name, link.on.device}));
  switch (link.reason) {
    case Reason::lock:
      return fmt::format("waited{} for a lock{}{}", amount, aside(on), with_next(", held by "));
    case Reason::peer:
      return fmt::format("waited{} {} {}", amount, link.on.kind == "connection" ? "to connect to" : "for replies from",
                         peer_name_of(link, next, owners));
    case Reason::backpressure:
      return fmt::format("waited{} to write to {}{}", amount, on.empty() ? "a full pipe or socket" : on,
                         with_next(", which ", " reads"));
    case Reason::disk:
      return fmt::format("waited{} for the disk{}", amount, aside(on));
    case Reason::memory:
      return fmt::format("waited{} for memory{}{}", amount, aside(kind),
                         name.empty() ? "" : " in " + cgroup_name_in_text(link.on.name, owners));
    case Reason::stopped:
      if (owners.is_contained(link.on.name))
        return fmt::format("was frozen{} with {}", spent, cgroup_name_in_text(link.on.name, owners));
      if (!name.empty()) return fmt::format("was frozen{} with the cgroup {}", spent, name);
      return fmt::format("was stopped{}{}{}", spent, aside(kind), with_next(" by "));
    case Reason::interrupts:
      return fmt::format("lost{} to interrupts{}", amount.empty() ? " its CPU" : amount, aside(on));
    case Reason::throttled:
      return fmt::format("was throttled{} by the CPU quota{}", spent,
                         name.empty() ? "" : " on " + cgroup_name_in_text(link.on.name, owners));
    case Reason::own:
    case Reason::sibling:
    case Reason::other:
      return fmt::format("waited{} for a CPU{}", amount, with_next(", which ", " held"));
    case Reason::child:
      return fmt::format("waited{} for {}{}", amount,
                         kind.empty() || kind == "vfork" ? "its child" : "its " + kind + ", led by", with_next(" "));
    case Reason::no_work:
      if (next != nullptr) return with_next(fmt::format("waited{} for ", amount));
      if (link.is_unsure && amount.empty()) return "was asleep";
      return amount.empty() ? "had no work" : fmt::format("waited{} to be woken{}", amount, aside(on));
    case Reason::unexplained:
      return amount.empty() && kind.empty()
                 ? "was not seen"
                 : fmt::format("was held up{}, for a reason that is not known{}", spent, aside(kind));
    default:
      return fmt::format("{}{}", entry_of(link.reason).phrase, spent);
  }
}

std::string step_sentence(const ChainLink& link, const ChainLink* next, const ChainLink& before,
                          const OwnerTable& owners) {
  const std::uint64_t before_ns = before.ns;
  if (link.is_rival) {
    if (link.reason != Reason::disk) return "";
    return fmt::format("{} made {} of the load on {}.", full_name_of(link, &before, owners),
                       format_percent(link.ns, before_ns), terminal_safe(link.on.device));
  }
  // The sentence before has said where it runs, which is worth repeating only if no id tells the two apart.
  const std::string name = link.comm != before.comm ? short_name_of(link)
                           : link.pid || link.tid   ? name_with_id(link)
                                                    : full_name_of(link, &before, owners);
  const bool shows_code = link.reason == Reason::running || link.reason == Reason::timer;
  const bool ends_in_clause =
      next != nullptr && link.reason != Reason::peer && link.reason != Reason::disk && is_stall(link.reason);
  return fmt::format("{} {}{} for {} of that{}.", name, predicate_of(link, next, "", owners), ends_in_clause ? "," : "",
                     format_percent(std::min(link.ns, before_ns), before_ns), shows_code ? in_code(link) : "");
}

/// For the last link that was itself held up, or that was at work. `waiter` is the last one before it that was stalled.
std::string remedy_for_link(const ChainLink& link, const ChainLink* rival, const ChainLink& waiter,
                            const StallCase& stalls, const OwnerTable& owners) {
  const Reason waited = waiter.reason;
  const std::string& waited_on = waiter.on.kind;
  const auto told_apart = [&](const ChainLink& one, const ChainLink& other) {
    return short_name_of(one) + (one.comm == other.comm ? in_new_home(one, &other, owners) : "");
  };
  const std::string name = told_apart(link, stalls.victim);
  const std::string code = link.stack ? code_text(*link.stack) : "";
  const std::string function = code.substr(0, code.find(" < "));
  const std::string rivals_cgroup = rival != nullptr ? rival->cgroup.value_or("") : "";
  const auto is_rivals_program = [&](const ChainLink& one) {
    return rival->program == one.program && owners.home_of(rivals_cgroup) == owners.home_of(one.cgroup.value_or(""));
  };
  const bool is_own = rival != nullptr && (is_rivals_program(link) || is_rivals_program(stalls.victim));
  const std::string other = rival != nullptr ? told_apart(*rival, link) : "";
  // Only inside a call is a victim held up by its own sleep.
  if (&link == &stalls.victim && link.reason == Reason::timer) return "shorten that sleep, or move it out of the call.";
  if (&link == &stalls.victim && link.reason == Reason::no_work)
    return "find what is meant to end that wait, and why it is late.";
  switch (link.reason) {
    case Reason::running:
      if (waited_on == "JVM safepoint") return "shorten the JVM's pauses; -Xlog:safepoint,gc tells what each was for.";
      if (waited_on == "Python GIL") return fmt::format("move the work of {} to another process.", name);
      if (waited == Reason::lock)
        return fmt::format("have {} do less while it holds the lock{}.", name,
                           function.empty() ? "" : ": see " + function);
      if (waited == Reason::peer && !function.empty())
        return fmt::format("find who sends {} the work behind {}.", terminal_safe(link.program), function);
      return fmt::format("make {} quicker; `waitscope stacks --state running` shows where its time goes.", name);
    case Reason::timer:
      return fmt::format("find why {} sleeps {}.", name,
                         waited == Reason::lock ? "while it holds the lock" : "while others wait for it");
    case Reason::no_work:
      if (link.is_unsure)
        return fmt::format("find what {} sleeps for, with a live `waitscope why` or a trace with stacks.", name);
      if (waited == Reason::lock)
        return fmt::format("find why {} keeps the lock while it is idle, as in an open transaction.", name);
      if (waited == Reason::peer) {
        return fmt::format("find why {} does not answer{}.", name,
                           stalls.may_be_long_poll() ? ", unless it is meant to wait for an event" : "");
      }
      return fmt::format("find why {} is idle while others wait for it.", name);
    case Reason::lock:
      if (link.on.kind == "Java monitor") return "see who holds it, and any deadlock, with jstack.";
      if (link.on.kind == "Python lock") return "see who holds it, and any deadlock, with py-spy dump.";
      return link.on.kind.starts_with("PostgreSQL") ? "ask the server who holds it, with pg_blocking_pids()."
                                                    : "trace until it is released, which shows who held it.";
    case Reason::disk:
      if (!link.on.limit.empty()) return "raise that limit, or do less I/O.";
      if (rival != nullptr && !is_own) {
        const std::string settings = io_limit_settings(rivals_cgroup, owners);
        return fmt::format("limit the I/O of {}, by {}, or move it to another disk.", other,
                           settings.empty() ? "its cgroup" : settings);
      }
      return "read, write or sync less often, or use a faster disk.";
    case Reason::memory:
      return link.on.limit.empty() ? "free memory on the machine, or use less."
                                   : "raise that limit, or use less memory.";
    case Reason::peer:
      return link.on.kind == "connection"
                 ? "check that the peer can be reached, and that it accepts connections in time."
                 : "look at the peer, or at the network on the way: it is not on this machine, or not seen.";
    case Reason::backpressure:
      return "make the reader quicker, or write less.";
    case Reason::stopped:
      if (rival != nullptr && link.on.kind != "ptrace") return fmt::format("find why {} stops it.", other);
      if (!link.on.name.empty()) return "thaw that cgroup, and find who froze it.";
      return link.on.kind == "ptrace"
                 ? "detach the debugger or tracer."
                 : fmt::format("resume it with kill -CONT{}.", link.pid ? fmt::format(" {}", *link.pid) : "");
    case Reason::interrupts:
      return "move it to another CPU, or steer the interrupts away with smp_affinity or rps_cpus.";
    case Reason::steal:
      return "move it to a quieter host, or to dedicated virtual CPUs.";
    case Reason::sibling:
    case Reason::other:
      if (rival == nullptr || is_own) return "allow it more CPUs.";
      if (std::string remedy = platform_remedy_against(rivals_cgroup, link.cgroup.value_or(""), owners);
          !remedy.empty())
        return remedy;
      return fmt::format("keep {} off the CPUs of {}, or give it a lower priority.", other, name);
    case Reason::child:
    case Reason::unexplained:
      return fmt::format("see where {} waits with `waitscope stacks`.", name);
    default:
      return std::string(entry_of(static_cast<Cause>(link.reason)).remedy);
  }
}

std::string extent_of(const StallCase& stalls, std::uint64_t duration_ns) {
  const Reason reason = stalls.victim.reason;
  const std::uint64_t count = stalls.histogram.count();
  if (reason == Reason::interrupts || reason == Reason::steal) {
    return stalls.is_one_thread
               ? fmt::format(", {} of {}", format_percent(stalls.victim.ns, duration_ns), format_duration(duration_ns))
               : " in " + format_duration(duration_ns);
  }
  if (ends_in_deadlock(stalls.chain)) return "";
  if (count == 1) return stalls.under_way > 0 ? "" : ", in one stall";
  return fmt::format(", in {} of up to {}", counted(count, "stall"),
                     format_duration(stalls.histogram.max_ns().value_or(0)));
}

/// One that the end of the run merely cut is no news.
std::string still_text(const StallCase& stalls) {
  if (stalls.under_way == 0 || stalls.histogram.count() > 2 * stalls.under_way) return "";
  if (stalls.victim.reason == Reason::lock) return " The lock is still held.";
  return stalls.victim.reason == Reason::stopped ? " It still is." : " It is still waiting.";
}

}  // namespace

Finding describe_stalls(const StallCase& stalls, const Snapshot& waits) {
  const OwnerTable& owners = waits.owners;
  const ChainLink& victim = stalls.victim;
  const Chain& chain = stalls.chain;
  const auto link_at = [&](std::size_t index) { return index < chain.size() ? &chain[index] : nullptr; };
  Finding finding{.reason = victim.reason, .ns = victim.ns, .chain = chain};
  finding.set_obstacle(victim.reason, victim.on);
  finding.text = fmt::format(
      "{} {}{}.{}", full_name_of(victim, nullptr, owners),
      predicate_of(
          victim, link_at(0),
          " " + format_duration(ends_in_deadlock(stalls.chain) ? stalls.histogram.max_ns().value_or(0) : victim.ns),
          owners),
      extent_of(stalls, waits.duration_ns), still_text(stalls));
  if (!stalls.program.function.empty()) {
    const std::string function = brief_function_name(stalls.program.function);
    finding.text.insert(0, fmt::format("In {}, ", function));
    const std::string code = victim.stack ? code_text(*victim.stack) : "";
    const bool is_news = !code.empty() && !code.starts_with(function + " <") && code != function;
    if (is_news && !is_wait_for_cpu(victim.reason)) finding.steps.push_back("That was in " + code + ".");
  }
  const ChainLink* last = &victim;
  const ChainLink* rival = nullptr;
  const ChainLink* waiter = &victim;
  for (std::size_t index = 0; index < chain.size(); ++index) {
    const ChainLink& link = chain[index];
    if (ends_in_deadlock(stalls.chain)) {
      if (index + 1 < chain.size())
        finding.steps.push_back(
            fmt::format("{} {}.", short_name_of(link), predicate_of(link, link_at(index + 1), "", owners)));
      continue;
    }
    if (std::string step = step_sentence(link, link_at(index + 1), *last, owners); !step.empty())
      finding.steps.push_back(std::move(step));
    if (link.is_rival) {
      rival = &link;
    } else {
      if (is_stall(last->reason)) waiter = last;
      last = &link;
    }
  }
  const std::string setting = platform_remedy_for_limit(*last, owners, waits.cpu_count);
  finding.remedy = setting.empty() ? remedy_for_link(*last, rival, *waiter, stalls, owners) : setting;
  if (!last->on.limit.empty() && last->reason != Reason::stopped) {
    const bool is_said_better =
        (owners.is_contained(last->on.limit_file) || owners.is_contained(obstacles_cgroup(last->reason, last->on))) &&
        !setting.empty();
    finding.limit =
        terminal_safe(last->on.limit) +
        (last->on.limit_file.empty() || is_said_better ? "." : " (" + terminal_safe(last->on.limit_file) + ").");
  }
  if (ends_in_deadlock(stalls.chain)) {
    std::vector<std::string> names;
    for (const ChainLink& link : chain) names.push_back(short_name_of(link));
    finding.steps.push_back(
        fmt::format("This is a deadlock: {} < {}.", short_name_of(victim), fmt::join(names, " < ")));
    const bool is_of_locks =
        std::ranges::all_of(chain, [](const ChainLink& link) { return link.reason == Reason::lock; });
    finding.remedy = fmt::format("restart it, since none of them can go on; then {}.",
                                 is_of_locks ? "have them all take their locks in one order"
                                             : "have one of them serve the other while it waits");
  } else if (stalls.may_be_long_poll()) {
    finding.steps.emplace_back("As the peer had no work, this may be a long poll.");
  }
  if (victim.reason == Reason::peer && victim.on.kind == "reply" && chain.empty() &&
      stalls.under_way >= stalls.histogram.count()) {
    finding.steps.emplace_back("No reply came during the run, so it may also be a long poll, or expect none.");
  }
  return finding;
}

}  // namespace waitscope
