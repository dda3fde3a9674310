#include "support/prometheus.hpp"

#include <fmt/format.h>

#include <cctype>
#include <ctime>
#include <fstream>
#include <limits>
#include <nlohmann/json.hpp>
#include <stdexcept>

#include "support/kernel.hpp"
#include "support/served.hpp"

namespace waitscope::test {
namespace {

using nlohmann::json;

/// From 3.9, that setting replaces the flag. Releases before 3.8 refuse it.
bool knows_native_setting() {
  const std::string version =
      run_program({prometheus_program(PrometheusRelease::three, "prometheus"), "--version"}).out;
  const std::string before_minor = "version 3.";
  return std::stoi(version.substr(version.find(before_minor) + before_minor.size())) >= 8;
}

/// Writes the configuration, for which JSON will do, as it is YAML.
Args prometheus_command(const ScratchDir& folder, PrometheusRelease release, Histograms histograms,
                        const std::map<std::string, std::string>& targets) {
  json job = {{"job_name", "waitscope"}, {"honor_labels", true}};
  for (const auto& [instance, address] : targets) {
    const Labels labels{
        {"instance", instance}, {"namespace", "ops"}, {"pod", "agent-" + instance}, {"container", "agent"}};
    job["static_configs"].push_back({{"targets", {address}}, {"labels", labels}});
  }
  if (release == PrometheusRelease::three && histograms == Histograms::native && knows_native_setting())
    job["scrape_native_histograms"] = true;
  const json config = {{"global", {{"scrape_interval", "1s"}, {"evaluation_interval", "500ms"}}},
                       {"rule_files", {source_dir() / "packaging/prometheus/alerts.yml"}},
                       {"scrape_configs", json::array({job})}};
  std::ofstream(folder / "prometheus.yml") << config;
  Args command = {prometheus_program(release, "prometheus"), "--config.file", folder / "prometheus.yml",
                  "--storage.tsdb.path", folder / "data"};
  command.emplace_back("--web.listen-address=127.0.0.1:0");
  if (histograms == Histograms::native) command.emplace_back("--enable-feature=native-histograms");
  return command;
}

std::string percent_encoded(const std::string& text) {
  std::string encoded;
  for (const char letter : text) {
    const auto byte = static_cast<unsigned char>(letter);
    encoded += std::isalnum(byte) != 0 ? std::string(1, letter) : fmt::format("%{:02X}", byte);
  }
  return encoded;
}

json ask_prometheus(std::uint16_t port, const std::string& route, const Labels& parameters = {}) {
  std::string target = "/api/v1/" + route + "?";
  for (const auto& [name, value] : parameters) target += percent_encoded(name) + "=" + percent_encoded(value) + "&";
  const HttpReply reply = http_get(port, target);
  if (reply.status != 200)
    throw std::runtime_error("Prometheus refuses " + json(parameters).dump() + ": " + reply.body);
  const json answer = json::parse(reply.body);
  if (answer.contains("warnings")) throw std::runtime_error("Prometheus warns: " + reply.body);
  return answer.at("data");
}

std::vector<ScrapedSeries> series_in(const json& data) {
  std::vector<ScrapedSeries> found;
  for (const json& result : data.at("result")) {
    ScrapedSeries& series = found.emplace_back(result.at("metric").get<Labels>());
    const auto take = [&](const json& point) {
      const json& number = point.at(1).is_object() ? point.at(1).at("count") : point.at(1);
      series.values.push_back(std::stod(number.get<std::string>()));
    };
    for (const auto& [key, content] : result.items()) {
      if (key == "value" || key == "histogram") take(content);
      if (key != "values" && key != "histograms") continue;
      for (const json& point : content) take(point);
    }
  }
  return found;
}

void collect_queries(const json& node, std::string title, std::vector<DashboardQuery>& queries) {
  if (!node.is_structured()) return;
  if (node.is_object()) title = node.value("title", node.value("name", title));
  if (node.contains("expr")) queries.push_back({title, node.at("expr"), node.value("instant", false)});
  for (const json& child : node) collect_queries(child, title, queries);
}

}  // namespace

std::string prometheus_program(PrometheusRelease release, const std::string& name) {
  if (release == PrometheusRelease::two) return name;
  const Outcome fetched = run_program({source_dir() / "scripts/prometheus3"});
  if (fetched.status != 0) throw std::runtime_error(fetched.err);
  return fetched.out.substr(0, fetched.out.find('\n')) + "/" + name;
}

Prometheus::Prometheus(PrometheusRelease release, Histograms histograms,
                       const std::map<std::string, std::string>& targets)
    : start_unix_s_(std::time(nullptr)), child_(prometheus_command(folder_, release, histograms, targets)) {
  const std::string listening = "msg=\"Listening on\"";
  const std::string before_port = "address=127.0.0.1:";
  std::string log;
  await("Prometheus to start", [&] {
    log = child_.errors_so_far();
    if (child_.has_exited()) throw std::runtime_error("Prometheus ended: " + child_.errors_so_far());
    return log.find(listening) != std::string::npos && log.find("Server is ready") != std::string::npos;
  });
  port_ = static_cast<std::uint16_t>(
      std::stoi(log.substr(log.find(before_port, log.find(listening)) + before_port.size())));
}

std::vector<ScrapedSeries> Prometheus::query(const std::string& expression) const {
  return series_in(ask_prometheus(port_, "query", {{"query", expression}}));
}

std::vector<ScrapedSeries> Prometheus::query_history(const std::string& expression) const {
  return series_in(ask_prometheus(port_, "query_range",
                                  {{"query", expression},
                                   {"start", std::to_string(start_unix_s_)},
                                   {"end", std::to_string(std::time(nullptr))},
                                   {"step", "1"}}));
}

double Prometheus::value(const std::string& expression) const {
  const std::vector<ScrapedSeries> answer = query(expression);
  if (answer.size() > 1) throw std::runtime_error("several series answer " + expression);
  return answer.empty() ? std::numeric_limits<double>::quiet_NaN() : answer[0].values.at(0);
}

std::vector<std::string> Prometheus::label_values(const std::string& selector, const std::string& label) const {
  return ask_prometheus(port_, "label/" + label + "/values", {{"match[]", selector}});
}

std::vector<FiringAlert> Prometheus::firing() const {
  std::vector<FiringAlert> alerts;
  const json data = ask_prometheus(port_, "alerts");
  for (const json& alert : data.at("alerts")) {
    if (alert.at("state") == "firing") alerts.push_back({alert.at("labels"), alert.at("annotations")});
  }
  return alerts;
}

std::vector<std::string> Prometheus::rule_errors() const {
  std::vector<std::string> errors;
  const json data = ask_prometheus(port_, "rules");
  for (const json& group : data.at("groups")) {
    for (const json& rule : group.at("rules")) {
      if (rule.at("health") != "ok") errors.push_back(rule.at("name").dump() + ": " + rule.value("lastError", ""));
    }
  }
  return errors;
}

Dashboard read_dashboard(const std::filesystem::path& file) {
  const json document = json::parse(read_text(file));
  Dashboard dashboard;
  collect_queries(document, "", dashboard.queries);
  for (const json& variable : document.at("templating").at("list")) {
    if (variable.at("type") != "query") continue;
    const std::string call = "label_values(";
    const std::string query = variable.at("query");
    if (!query.starts_with(call)) throw std::runtime_error("cannot run a variable's query: " + query);
    const std::size_t comma = query.rfind(", ");
    dashboard.variables.push_back({variable.at("name"), query.substr(call.size(), comma - call.size()),
                                   query.substr(comma + 2, query.size() - comma - 3)});
  }
  return dashboard;
}

}  // namespace waitscope::test
