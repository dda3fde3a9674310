#include "analysis/why/call_words.hpp"

#include <fmt/format.h>

#include <cmath>

#include "base/text.hpp"
#include "base/units.hpp"
#include "model/function_rows.hpp"

namespace waitscope {
namespace {

/// What follows "spent 46 ms more". If it ends in an aside, that has its comma.
std::string spent_phrase(const CallPart& part, const OwnerTable& owners) {
  const std::string behind =
      part.chain.empty() ? "" : terminal_safe(part.chain[0].comm) + owners.in_home(part.chain[0].cgroup.value_or(""));
  const std::string on = terminal_safe(obstacle_text(part.reason, {part.on.kind, part.on.name, part.on.device}));
  const auto around = [](std::string_view before, const std::string& text, std::string_view after = "") {
    return text.empty() ? "" : fmt::format("{}{}{}", before, text, after);
  };
  switch (part.reason) {
    case Reason::lock:
      return "behind a lock" + around(", held by ", behind, ",");
    case Reason::peer:
      return "waiting for " + (!behind.empty() ? behind + around(" (", on, ")") : "a peer" + around(" (", on, ")"));
    case Reason::backpressure:
      return "waiting for " + (behind.empty() ? "a reader" : behind + " to read");
    case Reason::disk:
      return "waiting for the disk" + around(" (", on, ")");
    case Reason::memory:
      return "waiting for memory";
    case Reason::stopped:
      return "stopped" + around(" by ", behind);
    case Reason::interrupts:
      return "on interrupts";
    case Reason::steal:
      return "waiting for the hypervisor";
    case Reason::throttled:
      return "throttled by a CPU quota";
    case Reason::child:
      return "waiting for a child" + around(", ", behind, ",");
    case Reason::running:
      return "running";
    case Reason::timer:
      return "asleep on a timer";
    case Reason::no_work:
      return behind.empty() ? "waiting to be woken" : "waiting for " + behind;
    case Reason::unexplained:
      return "for a reason that is not known" + around(" (", on, ")");
    default:
      return "waiting for a CPU" + around(", which ", behind, " held,");
  }
}

/// Where nobody else is behind it, the place in the code is what tells.
std::string place_phrase(const CallPart& part) {
  const bool is_own = part.chain.empty() && part.reason >= Reason::running;
  const std::string code = is_own && part.stack ? code_text(*part.stack) : "";
  return code.empty() ? "" : ", in " + code;
}

/// Most are a small part, which whole percents would call none.
std::string share_of_calls(std::uint64_t part, std::uint64_t whole) {
  const double percent = 100 * static_cast<double>(part) / static_cast<double>(whole);
  if (percent >= 0.95) return format_percent(part, whole);
  return fmt::format("{:.{}f}%", percent, static_cast<int>(-std::floor(std::log10(percent * 1.05))));
}

std::string telling_sentence(const TellingField& test, const JudgedCalls& calls) {
  const std::string_view bound = test.relation == ">=" ? " or more" : test.relation == "<=" ? " or less" : "";
  const bool has_all_others = test.others_sampled == calls.histogram.count() - calls.slowest.count;
  return fmt::format("{} was {}{} in {} of the {} slowest, and in {} of {} {}.", terminal_safe(test.field.label),
                     reading_text(test.field.value), bound,
                     test.slow == test.slow_sampled ? "all" : format_count(test.slow), format_count(test.slow_sampled),
                     test.others == 0 ? "none" : format_count(test.others), format_count(test.others_sampled),
                     has_all_others ? "others" : "others picked at random");
}

}  // namespace

std::vector<std::string> slowest_calls_sentences(const JudgedCalls& calls, const OwnerTable& owners) {
  if (calls.differences.empty()) return {};
  const CallGroup& slowest = calls.slowest;
  const bool is_one = slowest.count == 1;
  const std::string function = brief_function_name(calls.function);
  const std::string who =
      is_one ? fmt::format("The slowest call of {} ({})", function, format_duration(slowest.ns))
             : fmt::format("The slowest {} of {} ({}, {} each)", share_of_calls(slowest.count, calls.histogram.count()),
                           function, counted(slowest.count, "call"), format_duration(slowest.ns));
  std::vector<std::string> sentences;
  for (const CallPart& part : calls.differences) {
    std::string phrase = spent_phrase(part, owners);
    if (sentences.empty()) {
      sentences.push_back(fmt::format("{} spent {} more {} than the typical call of {}{}.", who,
                                      format_duration(part.ns), phrase, format_duration(calls.typical.ns),
                                      place_phrase(part)));
      continue;
    }
    if (phrase.ends_with(',')) phrase.pop_back();
    sentences.push_back(fmt::format("{} also spent {} more {}{}.", is_one ? "It" : "They", format_duration(part.ns),
                                    phrase, place_phrase(part)));
  }
  for (const TellingField& test : calls.fields) sentences.push_back(telling_sentence(test, calls));
  const std::string values = call_fields_text(calls.longest.front().call.fields);
  if (calls.fields.empty() && !values.empty()) {
    sentences.push_back(fmt::format("{} had {}.", is_one ? "It" : "The longest", values));
  }
  return sentences;
}

}  // namespace waitscope
