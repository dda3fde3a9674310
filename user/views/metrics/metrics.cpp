#include "views/metrics/metrics.hpp"

#include <array>
#include <map>
#include <optional>

#include "views/metrics/call_series.hpp"
#include "views/metrics/stall_series.hpp"
#include "views/metrics/wait_series.hpp"

namespace waitscope {
namespace {

struct RecordingFamily {
  std::string_view name;
  std::string_view help;
};

/// In the order of RecordingOutcome.
constexpr auto recording_families = std::to_array<RecordingFamily>({
    {"flight_recordings_total", "Flight recordings that were saved."},
    {"flight_recordings_failed_total", "Flight recordings that could not be saved."},
    {"flight_recordings_skipped_total", "Triggers that the rate limit held back."},
});

constexpr std::size_t host_text_bytes = 8192;  // for the headings, and the series of the whole host

}  // namespace

struct Metrics::State {
  explicit State(const MetricsOptions& options) : waits(options), stalls(options, waits) {}

  WaitSeries waits;
  StallSeries stalls;
  CallSeries calls;
  std::optional<const TableKind*> counts_losses;
  Losses lost;
  std::map<std::string, bool> features;
  std::map<std::string, std::array<std::uint64_t, recording_families.size()>> recordings;
};

Metrics::Metrics(const MetricsOptions& options) : state_(std::make_unique<State>(options)) {}

Metrics::~Metrics() = default;

void Metrics::add(const Snapshot& interval) {
  if (!state_->counts_losses) state_->counts_losses = interval.kind;
  if (state_->counts_losses == interval.kind) state_->lost += interval.lost;
  if (interval.kind->has_causes) {
    state_->waits.add(interval);
    state_->stalls.describe_culprits();
  } else {
    state_->calls.add(interval);
  }
}

void Metrics::add(const StallTotals& interval) {
  state_->stalls.add(interval);
  state_->stalls.describe_culprits();
}

void Metrics::set_feature(std::string_view name, bool available) { state_->features[std::string(name)] = available; }

void Metrics::expect_trigger(std::string_view trigger) { count_recording(trigger, RecordingOutcome::saved, 0); }

void Metrics::count_recording(std::string_view trigger, RecordingOutcome outcome, std::uint64_t count) {
  state_->recordings[std::string(trigger)].at(static_cast<std::size_t>(outcome)) += count;
}

std::string Metrics::render(MetricsFormat format) const {
  const auto out = make_exposition(
      format, state_->waits.text_bytes() + state_->stalls.text_bytes() + state_->calls.text_bytes() + host_text_bytes);
  state_->waits.write(*out);
  state_->stalls.write(*out);
  state_->calls.write(*out);

  out->family("lost_total", MetricType::counter, "What the tracer missed, by reason.");
  for (std::size_t reason = 0; reason < loss_names.size(); ++reason) {
    out->value({{"reason", loss_names[reason]}}, static_cast<double>(state_->lost.counts[reason]));
  }
  out->family("feature_available", MetricType::gauge, "Whether a feature works on this host.");
  for (const auto& [name, available] : state_->features) out->value({{"feature", name}}, available ? 1 : 0);
  for (std::size_t outcome = 0; outcome < recording_families.size(); ++outcome) {
    out->family(recording_families[outcome].name, MetricType::counter, recording_families[outcome].help);
    for (const auto& [trigger, counts] : state_->recordings) {
      out->value({{"trigger", trigger}}, static_cast<double>(counts[outcome]));
    }
  }
  out->family("build_info", MetricType::gauge, "The version of waitscope.");
  out->value({{"version", WAITSCOPE_VERSION}}, 1);
  return out->finish();
}

}  // namespace waitscope
