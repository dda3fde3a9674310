#include "views/metrics/exposition.hpp"

#include <fmt/core.h>

#include <cmath>
#include <iterator>
#include <protozero/pbf_builder.hpp>
#include <vector>

namespace waitscope {
namespace {

constexpr std::string_view metric_prefix = "waitscope_";
constexpr int native_schema = 3;
constexpr int native_per_octave = 1 << native_schema;

/// Prometheus's number for a bucket. The top one becomes the bucket after 1,024 s.
int native_index(std::uint32_t bucket) { return static_cast<int>(bucket) - BUCKET_OF_ONE_SECOND; }

/// Calls `visit(bound in seconds, count up to and including it)` for each finite bound.
void for_classic_buckets(const Histogram& histogram, ClassicBounds bounds, auto visit) {
  auto bucket = histogram.buckets().begin();
  std::uint64_t count = 0;
  for (const int power : bounds) {
    for (; bucket != histogram.buckets().end() && native_index(bucket->index) <= power * native_per_octave; ++bucket) {
      count += bucket->count;
    }
    visit(std::ldexp(1.0, power), count);
  }
}

class TextExposition final : public Exposition {
 public:
  explicit TextExposition(std::size_t expected_bytes) { out_.reserve(expected_bytes); }

  void family(std::string_view name, MetricType type, std::string_view help) override {
    name_.assign(metric_prefix).append(name);
    const char* kind = type == MetricType::counter ? "counter" : type == MetricType::gauge ? "gauge" : "histogram";
    heading_ = fmt::format("# HELP {0} {1}\n# TYPE {0} {2}\n", name_, help, kind);
  }

  void value(MetricLabels labels, double value) override {
    begin_series(labels);
    line("", value);
  }

  void histogram(MetricLabels labels, const HistogramTotal& total, ClassicBounds bounds) override {
    begin_series(labels);
    const auto bucket = [&](auto bound, std::uint64_t count) {
      out_.append(name_).append("_bucket{").append(labels_).append(labels_.empty() ? "" : ",");
      fmt::format_to(std::back_inserter(out_), "le=\"{}\"}} {}\n", bound, count);
    };
    for_classic_buckets(total.histogram, bounds, bucket);
    bucket("+Inf", total.histogram.count());
    line("_sum", to_seconds(total.sum_ns));
    line("_count", total.histogram.count());
  }

  std::string finish() override { return std::move(out_); }

 private:
  void begin_series(MetricLabels labels) {
    out_ += heading_;
    heading_.clear();
    labels_.clear();
    for (const auto& [name, value] : labels) {
      labels_.append(labels_.empty() ? "" : ",").append(name).append("=\"");
      for (const char byte : value) {
        if (byte == '\\' || byte == '"' || byte == '\n') labels_ += '\\';
        labels_ += byte == '\n' ? 'n' : byte;
      }
      labels_ += '"';
    }
  }

  void line(std::string_view suffix, auto value) {
    out_.append(name_).append(suffix);
    if (!labels_.empty()) out_.append("{").append(labels_).append("}");
    fmt::format_to(std::back_inserter(out_), " {}\n", value);
  }

  std::string out_;
  std::string name_;
  std::string heading_;  // until the family's first series
  std::string labels_;
};

// The messages of the package io.prometheus.client.
enum class FamilyField : protozero::pbf_tag_type { name = 1, help = 2, type = 3, metric = 4 };
enum class MetricField : protozero::pbf_tag_type { label = 1, gauge = 2, counter = 3, histogram = 7 };
enum class LabelField : protozero::pbf_tag_type { name = 1, value = 2 };
enum class ValueField : protozero::pbf_tag_type { value = 1 };
enum class BucketField : protozero::pbf_tag_type { cumulative_count = 1, upper_bound = 2 };
enum class SpanField : protozero::pbf_tag_type { offset = 1, length = 2 };
enum class HistogramField : protozero::pbf_tag_type {
  sample_count = 1,
  sample_sum = 2,
  bucket = 3,
  schema = 5,
  zero_threshold = 6,
  zero_count = 7,
  positive_span = 12,
  positive_delta = 13,
};

void add_native_buckets(protozero::pbf_builder<HistogramField>& message, const Histogram& histogram) {
  // Our lowest bucket reaches down to 0, as the zero bucket does. Its threshold also marks an empty histogram as
  // native.
  std::span<const Histogram::Bucket> buckets = histogram.buckets();
  const bool has_lowest = !buckets.empty() && buckets.front().index == 0;
  message.add_sint32(HistogramField::schema, native_schema);
  message.add_double(HistogramField::zero_threshold, std::ldexp(1.0, native_index(0) / native_per_octave));
  message.add_uint64(HistogramField::zero_count, has_lowest ? buckets.front().count : 0);
  if (has_lowest) buckets = buckets.subspan(1);

  int next_index = 0;
  for (std::size_t first = 0, end = 0; first < buckets.size(); first = end) {
    for (++end; end < buckets.size() && buckets[end].index == buckets[end - 1].index + 1;) ++end;
    protozero::pbf_builder<SpanField> span(message, HistogramField::positive_span);
    span.add_sint32(SpanField::offset, native_index(buckets[first].index) - next_index);
    span.add_uint32(SpanField::length, static_cast<std::uint32_t>(end - first));
    next_index = native_index(buckets[end - 1].index) + 1;
  }
  std::vector<std::int64_t> deltas;
  std::uint64_t before = 0;
  for (const Histogram::Bucket& bucket : buckets) {
    deltas.push_back(static_cast<std::int64_t>(bucket.count - before));
    before = bucket.count;
  }
  message.add_packed_sint64(HistogramField::positive_delta, deltas.begin(), deltas.end());
}

class ProtobufExposition final : public Exposition {
 public:
  void family(std::string_view name, MetricType type, std::string_view help) override {
    end_family();
    type_ = type;
    protozero::pbf_builder<FamilyField> family(family_);
    family.add_string(FamilyField::name, std::string(metric_prefix).append(name));
    family.add_string(FamilyField::help, help.data(), help.size());
    family.add_enum(FamilyField::type, static_cast<std::int32_t>(type));
  }

  void value(MetricLabels labels, double value) override {
    add_series<ValueField>(labels, type_ == MetricType::gauge ? MetricField::gauge : MetricField::counter,
                           [&](auto& message) { message.add_double(ValueField::value, value); });
  }

  void histogram(MetricLabels labels, const HistogramTotal& total, ClassicBounds bounds) override {
    add_series<HistogramField>(labels, MetricField::histogram, [&](protozero::pbf_builder<HistogramField>& message) {
      message.add_uint64(HistogramField::sample_count, total.histogram.count());
      message.add_double(HistogramField::sample_sum, to_seconds(total.sum_ns));
      // For a scraper that speaks protobuf but has native histograms turned off.
      for_classic_buckets(total.histogram, bounds, [&](double bound, std::uint64_t count) {
        protozero::pbf_builder<BucketField> bucket(message, HistogramField::bucket);
        bucket.add_uint64(BucketField::cumulative_count, count);
        bucket.add_double(BucketField::upper_bound, bound);
      });
      add_native_buckets(message, total.histogram);
    });
  }

  std::string finish() override {
    end_family();
    return std::move(out_);
  }

 private:
  template <typename Field>
  void add_series(MetricLabels labels, MetricField kind, auto fill) {
    has_series_ = true;
    protozero::pbf_builder<FamilyField> family(family_);
    protozero::pbf_builder<MetricField> metric(family, FamilyField::metric);
    for (const auto& [name, value] : labels) {
      protozero::pbf_builder<LabelField> pair(metric, MetricField::label);
      pair.add_string(LabelField::name, name.data(), name.size());
      pair.add_string(LabelField::value, value.data(), value.size());
    }
    protozero::pbf_builder<Field> message(metric, kind);
    fill(message);
  }

  void end_family() {
    if (has_series_) {
      protozero::add_varint_to_buffer(&out_, family_.size());
      out_ += family_;
    }
    family_.clear();
    has_series_ = false;
  }

  std::string out_;
  std::string family_;
  MetricType type_ = MetricType::counter;
  bool has_series_ = false;
};

}  // namespace

std::unique_ptr<Exposition> make_exposition(MetricsFormat format, std::size_t expected_bytes) {
  if (format == MetricsFormat::protobuf) return std::make_unique<ProtobufExposition>();
  return std::make_unique<TextExposition>(expected_bytes);
}

}  // namespace waitscope
