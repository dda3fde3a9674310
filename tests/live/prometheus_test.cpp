// A real Prometheus scrapes several `serve` processes as hosts, and judges the metrics, the alerts and the dashboard.
#include "support/prometheus.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <netinet/in.h>
#include <sys/socket.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cmath>
#include <memory>
#include <thread>

#include "bpf/rules/buckets.h"
#include "support/kernel.hpp"
#include "support/served.hpp"
#include "support/snapshot_builder.hpp"
#include "support/tracer.hpp"
#include "views/metrics/metrics.hpp"

namespace waitscope::test {
namespace {

using testing::HasSubstr;
using testing::IsEmpty;

/// A host whose figures no kernel could be made to give. `advance` runs before each answer.
class MadeUpHost {
 public:
  explicit MadeUpHost(std::function<void(Metrics&)> advance)
      : advance_(std::move(advance)),
        listener_(static_cast<int>(checked(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0), "socket"))) {
    address_.sin_family = AF_INET;
    address_.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
    socklen_t size = sizeof address_;
    checked(bind(listener_.get(), reinterpret_cast<sockaddr*>(&address_), size), "bind");
    checked(getsockname(listener_.get(), reinterpret_cast<sockaddr*>(&address_), &size), "getsockname");
    checked(listen(listener_.get(), 16), "listen");
    server_ = std::jthread([this] {
      while (const Fd client{accept4(listener_.get(), nullptr, nullptr, SOCK_CLOEXEC)}) answer(client);
    });
  }
  ~MadeUpHost() { shutdown(listener_.get(), SHUT_RDWR); }
  MadeUpHost(const MadeUpHost&) = delete;
  MadeUpHost& operator=(const MadeUpHost&) = delete;

  std::string address() const { return fmt::format("127.0.0.1:{}", ntohs(address_.sin_port)); }

 private:
  void answer(const Fd& client) {
    std::string request;
    for (char byte = 0; !request.ends_with("\r\n\r\n"); request += byte) {
      if (recv(client.get(), &byte, 1, 0) != 1) return;
    }
    advance_(metrics_);
    const auto format = request.find("protobuf") == std::string::npos ? MetricsFormat::text : MetricsFormat::protobuf;
    const std::string reply =
        fmt::format("HTTP/1.0 200 OK\r\nContent-Type: {}\r\n\r\n{}", content_type(format), metrics_.render(format));
    send(client.get(), reply.data(), reply.size(), MSG_NOSIGNAL);
  }

  std::function<void(Metrics&)> advance_;
  Metrics metrics_;
  Fd listener_;
  sockaddr_in address_{};
  std::jthread server_;
};

constexpr std::uint32_t first_bound = BUCKET_OF_ONE_SECOND - 17 * 8;
constexpr std::uint32_t last_bound = BUCKET_OF_ONE_SECOND + 2 * 8;

/// Adds, once, a wait on each bound from 2^-17 s to 4 s, and one a nanosecond above.
std::function<void(Metrics&)> waits_on_bounds() {
  Snapshot interval = ten_seconds();
  interval.by = {{GroupKey::cgroup}};
  for (std::uint32_t bucket = first_bound; bucket <= last_bound; ++bucket) {
    const std::chrono::nanoseconds bound(bucket_bound_ns(bucket));
    RowBuilder(interval.row({.cgroup = "/on"})).waits(1, bound, CAUSE_IDLE);
    RowBuilder(interval.row({.cgroup = "/above"})).waits(1, bound + std::chrono::nanoseconds(1), CAUSE_IDLE);
  }
  return [interval, is_added = false](Metrics& metrics) mutable {
    if (!std::exchange(is_added, true)) metrics.add(interval);
  };
}

/// A pod that stalls for every reason that has an alert, and long-polls.
void add_pods(Metrics& metrics, bool stall) {
  const std::string web = "/kubepods/pod11111111-0000-1111-2222-333344445555/" + std::string(64, 'a');
  const std::string db = "/kubepods/pod22222222-0000-1111-2222-333344445555/" + std::string(64, 'b');
  Snapshot waits{.by = {{GroupKey::cgroup}}, .duration_ns = 250'000'000};
  waits.owners.add({web, {"shop", "web-0", "app"}});
  waits.owners.add({db, {"data", "db-0", "postgres"}});
  for (const std::string& cgroup : {web, db}) waits.row({.cgroup = cgroup});
  metrics.add(waits);
  if (!stall) return;
  StallTotals stalls;
  for (const std::string_view reason : {"lock", "disk", "peer", "backpressure"})
    stalls.entries[{web, reason}].blame_ns[db] = 2'000'000'000;
  for (const std::string_view reason : {"memory", "stopped", "interrupts", "steal", "long_poll"})
    stalls.entries[{web, reason}].oldest_ns = 1'000'000;
  for (auto& [key, entry] : stalls.entries) entry.ended.add(2'000'000'000);
  metrics.add(stalls);
}

/// A `serve` that sees one tree of cgroups.
struct FleetHost {
  explicit FleetHost(const Args& args = {}) : served(Args{"--cgroup", top.path()} + args) {}

  ScratchCgroup top;
  Served served;
};

/// A victim, asleep so far, that gets next to nothing while its neighbour wants the CPU.
struct Neighbours {
  explicit Neighbours(const ScratchCgroup& top) : api(top, "api.service"), backup(top, "backup.service") {
    api.set_weight(1);
    backup.set_weight(10'000);
  }

  /// Returns once the victim has waited for 200 ms on end, and run again.
  void stall() {
    victim.start();
    await("the victim to run", [&] { return (SchedStat::of(victim.pid()) - asleep).running_ns > 5 * ms; });
    hog.start();
    // Weights do not rule out an early turn, which starts the wait anew.
    SchedStat stalled;
    await("200 ms without a turn", [&] {
      stalled = SchedStat::of(victim.pid());
      std::this_thread::sleep_for(std::chrono::milliseconds(200));
      return SchedStat::of(victim.pid()).running_ns == stalled.running_ns;
    });
    hog.process().signal(SIGKILL);
    await("the stall to end", [&] { return SchedStat::of(victim.pid()).waits > stalled.waits; });
    victim.process().signal(SIGKILL);
  }

  ScratchCgroup api;
  ScratchCgroup backup;
  Workload victim{"spin", {.name = "api", .cpu = last_cpu(), .cgroup = &api}};
  Workload hog{"spin 20000", {.name = "nightly-backup", .cpu = last_cpu(), .cgroup = &backup}};
  SchedStat asleep = SchedStat::of(victim.pid());
};

struct Fleet {
  Fleet() {
    for (const Prometheus* prometheus : all) {
      await("every host to be scraped", [&] { return prometheus->value("sum(up)") == 6; });
    }
  }

  ScratchDir west_flights;
  ScratchDir north_flights;
  FleetHost east;
  FleetHost west{{"--syscalls", "--flight-dir", west_flights.path(), "--trigger", "150ms"}};
  FleetHost north{{"--flight-dir", north_flights.path(), "--trigger", "150ms"}};
  Neighbours north_neighbours{north.top};  // older than the first scrape, as a service would be
  MadeUpHost bounds{waits_on_bounds()};
  std::atomic<bool> pods_stall = false;
  MadeUpHost pods{[this](Metrics& metrics) { add_pods(metrics, pods_stall); }};
  FleetHost south;
  std::map<std::string, std::string> targets = {{"east", east.served.address()},   {"west", west.served.address()},
                                                {"north", north.served.address()}, {"south", south.served.address()},
                                                {"pods", pods.address()},          {"bounds", bounds.address()}};
  Prometheus classic{PrometheusRelease::two, Histograms::classic, targets};
  Prometheus native{PrometheusRelease::two, Histograms::native, targets};
  Prometheus classic3{PrometheusRelease::three, Histograms::classic, targets};
  Prometheus native3{PrometheusRelease::three, Histograms::native, targets};
  std::array<const Prometheus*, 4> all = {&classic, &native, &classic3, &native3};
};

/// Prometheus takes seconds to start scraping, so the tests share a fleet. Each has cgroups of its own.
class HostFleet : public testing::Test {
 protected:
  void SetUp() override {
    if (!fleet) fleet = std::make_unique<Fleet>();
  }
  static void TearDownTestSuite() { fleet.reset(); }

  static inline std::unique_ptr<Fleet> fleet;
};

std::filesystem::path prometheus_file(const std::string& name) { return source_dir() / "packaging/prometheus" / name; }

TEST(HostPromtool, AcceptsTheSampleAndPassesTheCasesOfTheRules) {
  for (const Args& args :
       {Args{"check", "config", "--lint-fatal", prometheus_file("prometheus.yml")},
        Args{"test", "rules", prometheus_file("alerts_test.yml"), prometheus_file("stalls_test.yml")}}) {
    for (const PrometheusRelease release : {PrometheusRelease::two, PrometheusRelease::three}) {
      const Outcome outcome = run_program(Args{prometheus_program(release, "promtool")} + args);
      EXPECT_EQ(outcome.status, 0) << outcome.out << outcome.err;
    }
  }
}

void expect_bounds_to_hold(const Prometheus& text, const Prometheus& native) {
  const std::vector<ScrapedSeries> classic =
      text.query(R"(waitscope_runqueue_wait_seconds_bucket{instance="bounds", cgroup=~"/on|/above", le!="+Inf"})");
  EXPECT_GE(classic.size(), 20U);
  for (const ScrapedSeries& series : classic) {
    const double bucket = BUCKET_OF_ONE_SECOND + 8 * std::log2(std::stod(series.labels.at("le")));
    const double below = bucket - first_bound;
    EXPECT_DOUBLE_EQ(series.values.at(0), series.labels.at("cgroup") == "/on" ? below + 1 : below)
        << testing::PrintToString(series.labels);
  }

  for (std::uint32_t bucket = first_bound; bucket <= last_bound; ++bucket) {
    const double bound = std::exp2((static_cast<double>(bucket) - BUCKET_OF_ONE_SECOND) / 8);
    const auto count_up_to_bound = [&](const std::string& cgroup) {
      const std::string waits = fmt::format(R"(waitscope_runqueue_wait_seconds{{cgroup="{}"}})", cgroup);
      return native.value(fmt::format("histogram_count({0}) * histogram_fraction(0, {1}, {0})", waits, bound));
    };
    EXPECT_NEAR(count_up_to_bound("/on"), bucket - first_bound + 1, 1e-6) << bound;
    EXPECT_NEAR(count_up_to_bound("/above"), bucket - first_bound, 1e-6) << bound;
  }
}

TEST_F(HostFleet, AValueOnABoundCountsInThatBound) {
  expect_bounds_to_hold(fleet->classic, fleet->native);
  expect_bounds_to_hold(fleet->classic3, fleet->native3);
}

/// The upper bound, in seconds, of the bucket that holds a quantile.
double bound_at(const ReportRow& row, double quantile) {
  std::map<std::int64_t, std::int64_t> counts;
  for (const ReportBucket& bucket : row.buckets) counts[bucket.bound_ns.value()] += bucket.count;
  std::int64_t seen = 0;
  for (const auto& [bound_ns, count] : counts) {
    seen += count;
    if (static_cast<double>(seen) >= quantile * static_cast<double>(row.count))
      return static_cast<double>(bound_ns) / 1e9;
  }
  throw std::runtime_error("the buckets hold too few waits");
}

TEST_F(HostFleet, QuantilesOverTwoHostsAgreeWithOurOwn) {
  const ScratchCgroup few(fleet->east.top, "crowd.service");
  const ScratchCgroup many(fleet->west.top, "crowd.service");
  Workload short_waits("crowd 2 900", {.cpu = last_cpu(), .cgroup = &few});
  Workload long_waits("crowd 7 900", {.cpu = last_cpu(), .cgroup = &many});
  const std::string scope = R"({cgroup=~".*/crowd.service"})";
  const auto waits = [&](const std::string& suffix) { return "waitscope_runqueue_wait_seconds" + suffix + scope; };
  Tracer tracer({"sched", "--by", "none", "--cgroup", few.path(), "--cgroup", many.path()});
  short_waits.run();
  long_waits.run();
  const ReportRow ours = tracer.stop().summary.total();
  ASSERT_GT(ours.count, 100);

  // `serve` also saw the workloads move in, and each tracer reads the clock for itself. So a few waits differ, and
  // one may fall into the next bucket.
  const double count = static_cast<double>(ours.count);
  const double rank_slack = 0.03;
  const double bucket_width = std::exp2(1.0 / 8);
  const double ended_s = std::ceil(fleet->native.value("vector(time())"));
  for (const Prometheus* prometheus : fleet->all) {
    await("fresh scrapes", [&] { return prometheus->value("min(timestamp(up) and up == 1)") > ended_s + 1; });
  }
  await("both hosts' waits", [&] {
    return fleet->native.value("count(" + waits("") + ")") == 2 &&
           fleet->classic.value("count(" + waits("_count") + ")") == 2;
  });
  const std::string native = "sum(" + waits("") + ")";
  const std::string classic = "sum by (le) (" + waits("_bucket") + ")";
  EXPECT_NEAR(fleet->native.value("histogram_count(" + native + ")"), count, 0.02 * count);
  EXPECT_NEAR(fleet->classic.value("sum(" + waits("_count") + ")"), count, 0.02 * count);
  EXPECT_NEAR(fleet->native.value("histogram_sum(" + native + ")") * 1e9 / static_cast<double>(ours.sum_ns), 1, 0.01);
  EXPECT_NEAR(fleet->classic.value("sum(" + waits("_sum") + ")") * 1e9 / static_cast<double>(ours.sum_ns), 1, 0.01);

  std::set<double> classic_bounds = {0};
  for (const ScrapedSeries& series : fleet->classic.query(classic))
    classic_bounds.insert(std::stod(series.labels.at("le")));
  for (const double quantile : {0.25, 0.5, 0.75, 0.9}) {
    SCOPED_TRACE(quantile);
    const double least = bound_at(ours, quantile - rank_slack) / bucket_width / bucket_width;
    const double most = bound_at(ours, quantile + rank_slack) * bucket_width;
    EXPECT_THAT(fleet->native.value(fmt::format("histogram_quantile({}, {})", quantile, native)),
                testing::AllOf(testing::Ge(least), testing::Le(most)));
    EXPECT_THAT(fleet->classic.value(fmt::format("histogram_quantile({}, {})", quantile, classic)),
                testing::AllOf(testing::Ge(*std::prev(classic_bounds.upper_bound(least))),
                               testing::Le(*classic_bounds.lower_bound(most))));
  }
}

std::vector<std::filesystem::path> recordings_in(const ScratchDir& folder) {
  std::vector<std::filesystem::path> files;
  for (const auto& entry : std::filesystem::directory_iterator(folder.path())) {
    if (entry.path().extension() == ".wscope") files.push_back(entry.path());
  }
  return files;
}

std::vector<FiringAlert> alerts_on(const Prometheus& prometheus, const std::string& host) {
  std::vector<FiringAlert> alerts = prometheus.firing();
  std::erase_if(alerts, [&](const FiringAlert& alert) { return alert.labels.at("instance") != host; });
  return alerts;
}

TEST_F(HostFleet, OneStallFiresTheAlertAndLeavesARecordingThatNamesTheNeighbour) {
  Neighbours& neighbours = fleet->north_neighbours;
  const auto alerts_of = [](const Prometheus* prometheus) { return alerts_on(*prometheus, "north"); };
  for (const Prometheus* prometheus : fleet->all) {
    await("the rules to see the victim", [&] {
      return !prometheus->query(R"(waitscope:long_waits:total{instance="north", cgroup=~".*/api.service"})").empty();
    });
    EXPECT_EQ(alerts_of(prometheus).size(), 0U);
  }

  neighbours.stall();

  for (const Prometheus* prometheus : fleet->all) {
    await("the alert", [&] { return !alerts_of(prometheus).empty(); });
    const std::vector<FiringAlert> alerts = alerts_of(prometheus);
    ASSERT_EQ(alerts.size(), 1U);
    EXPECT_EQ(alerts[0].labels.at("alertname"), "WaitscopeNoisyNeighbour");
    EXPECT_EQ(alerts[0].labels.at("cgroup"), neighbours.api.path());
    EXPECT_EQ(alerts[0].labels.at("culprit_cgroup"), neighbours.backup.path());
    EXPECT_THAT(alerts[0].annotations.at("summary"), testing::StartsWith("backup.service stalled api.service"));
    EXPECT_FALSE(alerts[0].labels.contains("pod")) << "that of the target is not the victim's";
    EXPECT_THAT(prometheus->rule_errors(), IsEmpty());
  }
  await("the recording to be counted",
        [] { return fleet->native.value(R"(sum(waitscope_flight_recordings_total{instance="north"}))") > 0; });
  const std::vector<std::filesystem::path> files = recordings_in(fleet->north_flights);
  ASSERT_EQ(files.size(), 1U);
  const Outcome report = run_program(waitscope_command({"report", files[0], "-f", "json"}));
  ASSERT_EQ(report.status, 0) << report.err;
  const std::vector<ReportFinding> findings = parse_report(report.out.substr(0, report.out.find('\n'))).findings;
  ASSERT_FALSE(findings.empty()) << report.out;
  EXPECT_EQ(findings[0].cause, "other");
  EXPECT_THAT(findings[0].text, HasSubstr("nightly-backup"));
}

TEST_F(HostFleet, EachReasonHasAnAlertThatNamesThePods) {
  fleet->pods_stall = true;
  for (const Prometheus* prometheus : fleet->all) {
    await("the alerts", [&] { return alerts_on(*prometheus, "pods").size() >= 8; });
    std::map<std::string, std::string> culprits;
    for (FiringAlert& alert : alerts_on(*prometheus, "pods")) {
      EXPECT_THAT(alert.labels,
                  testing::IsSupersetOf(Labels{{"namespace", "shop"}, {"pod", "web-0"}, {"container", "app"}}));
      EXPECT_THAT(alert.annotations.at("summary"), testing::StartsWith("shop/web-0/app on pods was stalled"));
      EXPECT_THAT(alert.annotations.at("remedy"), HasSubstr("`waitscope why --pod shop/web-0`"));
      culprits[alert.labels.at("reason")] = alert.labels["culprit"];
    }
    const std::string db = "data/db-0/postgres";
    EXPECT_EQ(culprits, (Labels{{"lock", db},
                                {"disk", db},
                                {"peer", db},
                                {"backpressure", db},
                                {"memory", ""},
                                {"stopped", ""},
                                {"interrupts", ""},
                                {"steal", ""}}));
    EXPECT_THAT(prometheus->rule_errors(), IsEmpty());
  }
}

/// A program that starts in a service of its own.
struct FleetService {
  FleetService(const std::string& name, const ScratchCgroup& top, const Args& command)
      : cgroup(top, name + ".service"), child(command, [this] { cgroup.add(0); }) {}

  void await_ready() const {
    await("a service to be ready", [&] { return child.errors_so_far().starts_with("ready"); });
  }

  ScratchCgroup cgroup;
  Child child;
};

TEST_F(HostFleet, RealStallsFireWhileTheyLastAndOnceTheyHaveEnded) {
  const ScratchDir folder;
  const ScratchCgroup& top = fleet->south.top;
  const std::string actor = build_dir() / "tests/workloads/actor";
  const std::string store_address = "unix:" + (folder / "store").string();
  const FleetService holder("holder", top, {actor, "holder", "hold-flock-past", folder / "lock", folder / "cue", "0"});
  const FleetService store("store", top, {actor, "store", "answer", store_address, "asleep", "900000"});
  const FleetService paused("paused", top, {actor, "paused", "event-loop"});
  for (const FleetService* service : {&holder, &store, &paused}) service->await_ready();
  const FleetService waiter("waiter", top, {"flock", folder / "lock", "true"});
  // A request over a Unix socket shows only if it wakes the server, which must first have gone to sleep.
  const FleetService client("client", top, {actor, "client", "ask-slowly", store_address});
  const FleetService admin("admin", top,
                           {"sh", "-c", fmt::format("kill -STOP {}; exec sleep 900", paused.child.pid())});

  const auto expect_alerts = [](const std::string& name, const std::string& verb) {
    const std::set<std::string> expected{
        "waiter.service on south " + verb + ": waiting for a lock, behind holder.service",
        "client.service on south " + verb + ": waiting for a reply, behind store.service",
        "paused.service on south " + verb + ": stopped or frozen by admin.service"};
    for (const Prometheus* prometheus : fleet->all) {
      std::set<std::string> summaries;
      const auto has_all = [&] {
        summaries.clear();
        for (const FiringAlert& alert : alerts_on(*prometheus, "south")) {
          if (alert.labels.at("alertname") == name) summaries.insert(alert.annotations.at("summary"));
        }
        return std::ranges::includes(summaries, expected);
      };
      ASSERT_NO_THROW(await(name, has_all)) << testing::PrintToString(summaries);
      for (const std::string& summary : summaries) {
        EXPECT_THAT(summary, testing::Not(testing::ContainsRegex("^(holder|store|admin)"))) << "they only sleep";
      }
    }
  };
  ASSERT_NO_FATAL_FAILURE(expect_alerts("WaitscopeStuck", "is stuck"));
  holder.child.signal(SIGKILL);
  store.child.signal(SIGKILL);
  paused.child.signal(SIGCONT);
  expect_alerts("WaitscopeStalled", "was stalled for over 1 s");
}

/// What Grafana would send with every host and cgroup chosen.
std::vector<DashboardQuery> filled_queries(const Dashboard& dashboard, const Prometheus& prometheus) {
  // A name comes before any that it starts with.
  std::vector<std::pair<std::string, std::string>> values = {
      {"$__rate_interval_ms", "4000"}, {"$__rate_interval", "4s"}, {"$__range", "1m"}};
  const auto filled = [&](std::string text) {
    for (const auto& [name, value] : values) {
      for (std::size_t at = 0; (at = text.find(name)) != std::string::npos;) text.replace(at, name.size(), value);
    }
    return text;
  };
  for (const DashboardVariable& variable : dashboard.variables) {
    const std::vector<std::string> choices = prometheus.label_values(filled(variable.selector), variable.label);
    EXPECT_GE(choices.size(), 2U) << variable.name;
    values.emplace_back("$" + variable.name, fmt::format("({})", fmt::join(choices, "|")));
  }
  std::vector<DashboardQuery> queries = dashboard.queries;
  for (DashboardQuery& query : queries) query.expression = filled(query.expression);
  return queries;
}

bool shows_data(const DashboardQuery& query, const Prometheus& prometheus) {
  // Nothing need have gone wrong with the tracer itself.
  const bool may_be_zero = testing::Value(query.expression, testing::ContainsRegex("_(lost|failed|skipped)_total"));
  const auto is_data = [&](double value) { return std::isfinite(value) && (value > 0 || may_be_zero); };
  return std::ranges::any_of(
      query.instant ? prometheus.query(query.expression) : prometheus.query_history(query.expression),
      [&](const ScrapedSeries& series) { return std::ranges::any_of(series.values, is_data); });
}

TEST_F(HostFleet, EveryQueryOfTheDashboardShowsDataAndPromtoolFindsNoFault) {
  const Dashboard dashboard = read_dashboard(source_dir() / "packaging/grafana/waitscope.json");
  ASSERT_EQ(dashboard.variables.size(), 2U);
  ASSERT_GE(dashboard.queries.size(), 20U);

  fleet->pods_stall = true;
  Neighbours neighbours(fleet->west.top);
  const ScratchCgroup limited(fleet->west.top, "limited.service");
  limited.set_quota(5'000, 100'000);
  Workload throttled("spin", {.cpu = first_cpu(), .cgroup = &limited});
  throttled.start();
  neighbours.stall();
  // These go on, as a rate needs a series that grows after its first scrape.
  const ScratchCgroup jobs(fleet->west.top, "jobs.service");
  std::string steps = "nap 1 1";
  for (int round = 0; round < 600; ++round) steps += " + errors 1 + vfork 20 + nap 10 10000";
  Workload job(steps, {.cpu = first_cpu(), .cgroup = &jobs});
  job.start();

  for (const Prometheus* prometheus : fleet->all) {
    await("the newest cgroup", [&] { return !prometheus->query(R"({cgroup=~".*/jobs.service"} offset 1s)").empty(); });
    std::vector<DashboardQuery> blank = filled_queries(dashboard, *prometheus);
    for (int tries = 0; tries < 150 && !blank.empty(); ++tries) {
      if (tries > 0) std::this_thread::sleep_for(std::chrono::milliseconds(200));
      std::erase_if(blank, [&](const DashboardQuery& query) { return shows_data(query, *prometheus); });
    }
    for (const DashboardQuery& query : blank) ADD_FAILURE() << query.title << " is blank: " << query.expression;
  }

  // By now this host has a series of every metric.
  Child promtool({"promtool", "check", "metrics"});
  promtool.write_line(fleet->west.served.metrics());
  promtool.close_input();
  const Outcome outcome = promtool.wait();
  EXPECT_EQ(outcome.status, 0);
  EXPECT_EQ(outcome.out + outcome.err, "");
}

}  // namespace
}  // namespace waitscope::test
