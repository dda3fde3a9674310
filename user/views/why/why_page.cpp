#include <algorithm>
#include <span>
#include <utility>

#include "base/text.hpp"
#include "base/units.hpp"
#include "model/blind_spots.hpp"
#include "model/function_rows.hpp"
#include "views/html/page_source.hpp"
#include "views/json_view.hpp"
#include "views/summary_text.hpp"
#include "views/why/why_calls.hpp"
#include "views/why/why_lists.hpp"
#include "views/why/why_view.hpp"

namespace waitscope {
namespace {

constexpr std::size_t max_why_page_lines = 100;
constexpr std::size_t max_why_page_frames = 32;
constexpr std::size_t max_why_page_text = 200;

std::string why_page_text(std::string_view bytes) { return cut_to_width(terminal_safe(bytes), max_why_page_text); }

/// The innermost, first.
void write_page_frames(JsonWriter& json, const StackRef& stack) {
  std::vector<std::string> labels;
  if (stack) {
    for (auto frame = stack->frames.rbegin(); frame != stack->frames.rend() && labels.size() < max_why_page_frames;
         ++frame) {
      labels.push_back(why_page_text(frame_label(*frame)));
    }
  }
  write_sentences(json.key("frames"), labels);
}

void write_page_link(JsonWriter& json, const ChainLink& link, const OwnerTable& owners) {
  json.key("reason").value(entry_of(link.reason).key);
  json.key("on").value(why_page_text(obstacle_label(link.reason, link.on, owners)));
  json.key("ns").value(link.ns);
  write_page_frames(json, link.stack);
}

/// `first` is the victim's own part.
void write_page_chain(JsonWriter& json, const std::string& name, const ChainLink& first, const Chain& chain,
                      const OwnerTable& owners) {
  json.key("name").value(cut_to_width(name, max_why_page_text));
  write_page_link(json, first, owners);
  json.key("chain").array([&] {
    for (const ChainLink* before = nullptr; const ChainLink& link : chain) {
      json.object([&] {
        json.key("name").value(why_page_text(link.comm) + in_new_home(link, std::exchange(before, &link), owners));
        json.key("id").value(link.tid ? link.tid : link.pid);
        write_page_link(json, link, owners);
      });
    }
  });
}

/// An array of the first objects, and beside it their full number.
void write_page_list(JsonWriter& json, const std::string& name, const auto& items, const auto& write_members) {
  json.key(name + "_count").value(items.size());
  json.key(name).array([&] {
    for (const auto& item : std::span(items).first(std::min(items.size(), max_why_page_lines))) {
      json.object([&] { write_members(item); });
    }
  });
}

void write_page_calls(JsonWriter& json, const JudgedCalls& calls, const Explanation& explanation) {
  json.key("name").value(cut_to_width(brief_function_name(calls.function), max_why_page_text));
  json.key("count").value(call_count_text(calls));
  json.key("max_ns").value(calls.histogram.max_ns());
  json.key("judged_ns").value(calls.judged_ns());
  json.key("spent_on").value(call_reasons_text(calls));
  write_sentences(json.key("sentences"), calls.sentences);
  json.key("groups").array([&] {
    for (const auto& [name, group] : {std::pair("typical", &calls.typical), std::pair("slowest", &calls.slowest)}) {
      if (group->count == 0) continue;
      json.object([&] {
        json.key("name").value(std::string_view(name));
        json.key("ns").value(group->ns);
        json.key("reasons_ns").object([&] {
          write_figures(json, reason_figures(group->reasons_ns, explanation.facts));
        });
      });
    }
  });
  write_page_list(json, "longest", calls.longest, [&](const ExplainedCall& explained) {
    const CallPart part = explained.parts.empty() ? CallPart() : explained.parts.front();
    write_page_chain(json, terminal_safe(explained.task.comm),
                     {.reason = part.reason, .on = part.on, .ns = part.ns, .stack = part.stack}, part.chain,
                     explanation.owners);
    json.key("behind").value(chain_text(part.chain, explanation.owners));
    json.key("start_ns").value(explained.call.start_ns);
    json.key("call_ns").value(explained.call.ns());
    json.key("fields").value(cut_to_width(call_fields_text(explained.call.fields), max_why_page_text));
  });
}

}  // namespace

void write_page_findings(JsonWriter& json, const Findings& findings) {
  write_sentences(json.key("summary"), findings.sentences());
  json.key("findings").array([&] {
    for (const Finding& finding : findings.list) {
      json.object([&] {
        json.key("text").value(finding.text);
        write_sentences(json.key("steps"), finding.steps);
        json.key("limit").value(finding.limit);
        json.key("remedy").value(finding.remedy);
        json.key("ruled_out").value(finding.ruled_out);
      });
    }
  });
}

void write_page_explanation(JsonWriter& json, const Explanation& explanation) {
  json.key("path_heading").value(path_heading(explanation));
  json.key("path_ns").value(path_ns(explanation));
  write_page_list(json, "path", path_shares(explanation), [&](const PathShare& share) {
    const PathStep& step = *share.longest;
    // A page is sent on, and arguments may hold secrets.
    const std::string program = terminal_safe(step.command.substr(0, step.command.find(' ')));
    write_page_chain(json, program, {.reason = step.reason, .on = step.on, .ns = share.ns, .stack = step.stack},
                     step.chain, explanation.owners);
    json.key("behind").value(chain_text(step.chain, explanation.owners));
  });
  write_page_list(json, "stalls", ranked_stalls(explanation), [&](const RowStalls& listed) {
    const Stalls& stalls = *listed.stalls;
    write_page_chain(json, threads_text(listed.row->key, explanation),
                     {.reason = stalls.reason, .on = stalls.on, .ns = stalls.histogram.sum_ns(), .stack = stalls.stack},
                     stalls.chain, explanation.owners);
    json.key("behind").value(behind_text(stalls, explanation.owners));
    json.key("count").value(stalls.histogram.count());
    json.key("max_ns").value(stalls.histogram.max_ns());
    json.key("under_way").value(stalls.under_way);
  });
  json.key("other_time").value(other_time_text(explanation, true));
  write_page_list(json, "rows", explanation.rows, [&](const ExplainedRow& row) {
    json.key("name").value(threads_text(row.key, explanation));
    json.key("stalled_ns").value(row.stalled_ns());
    json.key("reasons_ns").object([&] { write_figures(json, reason_figures(row.reasons_ns, explanation.facts)); });
  });
}

std::string why_page(const Explanation& explanation) {
  std::vector<std::string> notes = blind_spots(explanation.facts, &wait_table);
  notes.push_back(losses_text(explanation.lost));
  std::string data;
  JsonWriter json(data);
  json.object([&] {
    json.key("version").value(WAITSCOPE_VERSION);
    json.key("ended").value(explanation.end_unix_ns ? format_iso_time(*explanation.end_unix_ns) : "");
    json.key("duration_ns").value(explanation.duration_ns);
    write_sentences(json.key("notes"), notes);
    write_page_findings(json, explanation.findings);
    json.key("explanation").object([&] { write_page_explanation(json, explanation); });
    write_page_list(json, "functions",
                    explanation.calls ? std::span(*explanation.calls) : std::span<const JudgedCalls>(),
                    [&](const JudgedCalls& calls) { write_page_calls(json, calls, explanation); });
  });
  return page_with_data(why_page_source(), data);
}

}  // namespace waitscope
