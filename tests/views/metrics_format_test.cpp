#include <cmath>
#include <protozero/pbf_reader.hpp>

#include "base/error.hpp"
#include "views/metrics/roll_up.hpp"
#include "views/metrics_reading.hpp"

namespace waitscope::test {
namespace {

using namespace std::chrono_literals;

struct NativeHistogram {
  std::uint64_t count = 0;
  double sum = 0;
  int schema = 0;
  double zero_threshold = 0;
  std::uint64_t zero_count = 0;
  std::size_t classic_buckets = 0;
  std::map<int, std::int64_t> buckets;
};

protozero::pbf_reader first_message(protozero::pbf_reader parent, protozero::pbf_tag_type field) {
  return parent.next(field) ? parent.get_message() : protozero::pbf_reader();
}

/// The first series of the first family.
NativeHistogram first_native_histogram(const Metrics& metrics) {
  const std::string bytes = metrics.render(MetricsFormat::protobuf);
  const char* at = bytes.data();
  const std::uint64_t size = protozero::decode_varint(&at, at + bytes.size());
  protozero::pbf_reader message = first_message(first_message({at, size}, 4), 7);
  NativeHistogram read;
  std::vector<int> indices;
  while (message.next()) {
    switch (message.tag()) {
      case 1:
        read.count = message.get_uint64();
        break;
      case 2:
        read.sum = message.get_double();
        break;
      case 3:
        ++read.classic_buckets, message.skip();
        break;
      case 5:
        read.schema = message.get_sint32();
        break;
      case 6:
        read.zero_threshold = message.get_double();
        break;
      case 7:
        read.zero_count = message.get_uint64();
        break;
      case 12: {
        protozero::pbf_reader span = message.get_message();
        int index = (indices.empty() ? 0 : indices.back() + 1) + (span.next(1) ? span.get_sint32() : 0);
        for (std::uint32_t left = span.next(2) ? span.get_uint32() : 0; left > 0; --left) indices.push_back(index++);
        break;
      }
      default:
        for (std::int64_t count = 0; const std::int64_t delta : message.get_packed_sint64()) {
          const int index = indices.at(read.buckets.size());
          read.buckets[index] = count += delta;
        }
    }
  }
  return read;
}

TEST(MetricsFormat, NegotiatesByQuality) {
  const std::string protobuf = "application/vnd.google.protobuf;proto=io.prometheus.client.MetricFamily";
  const std::string delimited = protobuf + ";encoding=delimited";
  for (const std::string& header : {delimited + ",application/openmetrics-text;q=0.8,text/plain;q=0.5,*/*;q=0.1",
                                    "text/plain;q=0.3, " + delimited + " ; Q=0.7", delimited + ",*/*",
                                    std::string(content_type(MetricsFormat::protobuf))}) {
    EXPECT_EQ(negotiate(header), MetricsFormat::protobuf) << header;
  }
  for (const std::string& header :
       {std::string(), std::string("*/*"), std::string(",;,;q="), delimited + ";q=0", delimited + ";q=nan",
        protobuf + ";encoding=text", delimited + ";q=0.2,text/plain;q=0.5"}) {
    EXPECT_EQ(negotiate(header), MetricsFormat::text) << header;
  }
}

TEST(MetricsFormat, GivesPrometheus3ProtobufOnlyWhenItWantsNativeHistograms) {
  const std::string texts =
      "application/openmetrics-text;version=1.0.0;escaping=allow-utf-8;q=0.5,"
      "text/plain;version=1.0.0;escaping=allow-utf-8;q=0.3,text/plain;version=0.0.4;q=0.2,*/*;q=0.1";
  EXPECT_EQ(negotiate(texts), MetricsFormat::text);
  EXPECT_EQ(
      negotiate("application/vnd.google.protobuf;proto=io.prometheus.client.MetricFamily;encoding=delimited;q=0.6," +
                texts),
      MetricsFormat::protobuf);
}

TEST(MetricsFormat, AClassicBucketHoldsAValueOnItsBoundAndNotOneAbove) {
  for (const TableKind* kind : {&wait_table, &call_table}) {
    const auto buckets_of = [&](std::uint64_t ns) {
      Metrics metrics;
      Snapshot interval{.kind = kind};
      interval.row({}).histogram.add(ns);
      metrics.add(interval);
      std::map<double, double> buckets;
      for (const auto& [name, count] : scrape(metrics)) {
        if (const std::size_t at = name.find("le=\""); at != std::string::npos)
          buckets[std::stod(name.substr(at + 4))] = count;
      }
      return buckets;
    };
    std::map<double, double> bounds = buckets_of(UINT64_MAX);
    ASSERT_EQ(bounds.size(), 15U);
    EXPECT_EQ(bounds.extract(HUGE_VAL).mapped(), 1);
    for (const auto& [bound, count] : bounds) {
      EXPECT_EQ(bound, std::ldexp(1.0, std::ilogb(bound))) << "it reads back as a power of two";
      const auto ns = static_cast<std::uint64_t>(bound * 1e9);
      EXPECT_EQ(buckets_of(ns).at(bound), 1) << bound;
      EXPECT_EQ(buckets_of(ns + 1).at(bound), 0) << bound;
    }
  }
}

TEST(MetricsFormat, ANativeBucketHoldsAValueOnItsBoundAndNotOneAbove) {
  for (const int step : {1, 2, 7}) {
    Snapshot interval = interval_of(1s);
    Histogram& histogram = interval.row({.cgroup = "/a"}).histogram;
    std::map<int, std::int64_t> expected;
    for (int index = 80; index > -192; index -= step) {
      const auto ns = static_cast<std::uint64_t>(1e9L * std::exp2(static_cast<long double>(index) / 8));
      for (int left = 2 + (index & 3); left > 0; --left, ++expected[index]) histogram.add(ns);
      histogram.add(ns + 1);
      ++expected[index + 1];
    }
    histogram.add(0);
    histogram.add(59);
    Metrics metrics;
    metrics.add(interval);

    const NativeHistogram read = first_native_histogram(metrics);
    EXPECT_EQ(read.schema, 3);
    EXPECT_EQ(read.buckets, expected);
    EXPECT_EQ(read.zero_count, 2U);
    EXPECT_EQ(read.count, histogram.count());
    EXPECT_DOUBLE_EQ(read.sum, static_cast<double>(histogram.sum_ns()) / 1e9);
    EXPECT_EQ(read.classic_buckets, 14U);
  }
}

TEST(MetricsFormat, AnEmptyHistogramIsStillMarkedAsNative) {
  Snapshot interval = interval_of(1s);
  threads_in(interval, "/a").spends(STATE_ASLEEP, 1s);
  Metrics metrics;
  metrics.add(interval);
  EXPECT_EQ(first_native_histogram(metrics).zero_threshold, 0x1p-24);
}

TEST(MetricsFormat, OddNamesAreEscapedAndStayApart) {
  Snapshot interval = interval_of(1s);
  for (const char* path : {"/a\xff", "/a\xfe", "/a%FF", "/a\xef\xbf\xbd", "/q\"\\x2d\n\r", "/(overflow)", "/größe"}) {
    threads_in(interval, path).waits_for(1, 1ms, {.cgroup = path}, CAUSE_SIBLING);
  }
  Metrics metrics;
  metrics.add(interval);
  const Scrape series = scrape(metrics);
  for (const std::string label :
       {"/a%FF", "/a%FE", "/a%25FF", "/a\xef\xbf\xbd", R"(/q\"\\x2d%0A%0D)", "/(overflow)", "/größe"}) {
    EXPECT_EQ(series.at("runqueue_wait_seconds_count{cgroup=\"" + label + "\"}"), 1) << label;
  }
  const std::string text = metrics.render(MetricsFormat::text);
  EXPECT_EQ(valid_utf8(text), text);
}

TEST(MetricsRollUp, KeepsTheServiceUserOrContainer) {
  const std::string id(64, 'a');
  const std::string pod = "/kubepods/burstable/pod1a2b3c4d-0000-1111-2222-333344445555";
  const std::string pod_slice =
      "/kubepods.slice/kubepods-burstable.slice/kubepods-burstable-pod1a2b3c4d_0000_1111_2222_333344445555.slice";
  const std::vector<std::pair<std::string, std::string>> kept_and_cut{
      {"/", ""},
      {"/init.scope", ""},
      {"/system.slice/nginx.service", "/workers/x.scope"},
      {"/a.slice/a-b.slice/a-b-c.slice/a-b-c-d.slice/deep.service", "/x"},
      {"/user.slice/user-1000.slice", "/session-4.scope"},
      {"/user.slice/user-1000.slice", "/user@1000.service/app.slice/editor.service"},
      {"/user.slice/user-1000.slice/user@1000.service/user.slice/libpod-" + id + ".scope", "/container"},
      {"/system.slice/docker-" + id + ".scope", "/system.slice/cron.service"},
      {"/docker/" + id, "/docker/" + std::string(64, 'b')},
      {pod + "/" + id, "/x"},
      {pod_slice + "/cri-containerd-" + id + ".scope", "/x"},
      {pod_slice, "/crio-conmon-" + id + ".scope"},
      {"/docker/" + id + pod_slice + "/cri-containerd-" + id + ".scope", "/x"},
      {"/docker/" + id + pod_slice, "/crio-conmon-" + id + ".scope"},
      {"/slurm/uid_1000/job_7", "/step_0/task_1"}};
  for (const auto& [kept, cut] : kept_and_cut) EXPECT_EQ(rolled_up_label(kept + cut, parse_roll_up("service")), kept);
  EXPECT_EQ(rolled_up_label("", {}), "(unknown)");
}

TEST(MetricsRollUp, StartsAnewBelowTheTopOfOurNamespace) {
  const CgroupRollUp roll_up{.top = "/docker/" + std::string(64, 'a')};
  const std::string service = roll_up.top + "/system.slice/db.service";
  const std::string neighbour = "/docker/" + std::string(64, 'b');
  EXPECT_EQ(rolled_up_label(service + "/workers", roll_up), service);
  EXPECT_EQ(rolled_up_label(roll_up.top, roll_up), roll_up.top);
  EXPECT_EQ(rolled_up_label(neighbour + "/system.slice/db.service", roll_up), neighbour);
  Metrics metrics({.roll_up = roll_up});
  Snapshot interval = interval_of(std::chrono::seconds(1));
  threads_in(interval, service);
  metrics.add(interval);
  EXPECT_NE(metrics.render(MetricsFormat::text).find(R"(unit="db.service")"), std::string::npos);
}

TEST(MetricsRollUp, TakesADepthOrNone) {
  EXPECT_EQ(rolled_up_label("/a/b.service/c", parse_roll_up("none")), "/a/b.service/c");
  EXPECT_EQ(rolled_up_label("/a/b.service/c", parse_roll_up("1")), "/a");
  EXPECT_EQ(rolled_up_label("/a/b.service/c", parse_roll_up("0")), "/");
  const std::string part = "/" + std::string(250, 'x');
  EXPECT_EQ(rolled_up_label(part + part + part, parse_roll_up("none")), part + part);
  for (const char* text : {"", "-1", "2x", "pod"}) EXPECT_THROW(parse_roll_up(text), UsageError) << text;
}

}  // namespace
}  // namespace waitscope::test
