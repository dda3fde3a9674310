#include "bench/servers.hpp"

#include <fmt/core.h>
#include <netinet/in.h>
#include <sys/socket.h>

#include <cstdlib>

#include "base/error.hpp"
#include "bench/report.hpp"

namespace waitscope::bench {
namespace {

constexpr std::string_view kPostgresPrograms = "/usr/lib/postgresql/15/bin/";

std::string free_loopback_port() {
  const Fd listener(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0));
  sockaddr_in address{.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
  auto* generic = reinterpret_cast<sockaddr*>(&address);
  socklen_t size = sizeof address;
  if (bind(listener.get(), generic, size) != 0 || getsockname(listener.get(), generic, &size) != 0) {
    throw errno_error("cannot find a free port", errno, "bring the loopback interface up");
  }
  return std::to_string(ntohs(address.sin_port));
}

/// Runs a client, and returns the nanoseconds per request by the rate that it prints after `label`.
double time_client(const Command& command, std::string_view label) {
  Process client(command.front(), command, Cpus::others);
  client.finish();
  const std::string output = client.output();
  const auto at = output.find(label);
  const double per_second = at == std::string::npos ? 0 : std::strtod(output.c_str() + at + label.size(), nullptr);
  if (per_second <= 0) client.fail("gave no rate");
  return 1e9 / per_second;
}

/// PostgreSQL refuses to run as root. A change of user clears the signal that ends a child with its parent.
Command as_nobody(const std::filesystem::path& program, const Command& arguments) {
  Command command{"setpriv", "--reuid=nobody", "--regid=nogroup", "--clear-groups", "--pdeathsig=QUIT"};
  command.push_back(kPostgresPrograms / program);
  command.insert(command.end(), arguments.begin(), arguments.end());
  return command;
}

}  // namespace

Redis::Redis()
    : port_(free_loopback_port()),
      server_("redis-server", {"redis-server", "--bind", "127.0.0.1", "--port", port_, "--save", ""}, Cpus::measured) {
  server_.await("listen", [this] { return server_.output().find("Ready to accept") != std::string::npos; });
}

double Redis::burst(int requests) const {
  return time_client(
      {"redis-benchmark", "-h", "127.0.0.1", "-p", port_, "-t", "get", "-n", std::to_string(requests), "--csv"},
      R"("GET",")");
}

Postgres::Postgres(const std::string& program) : port_(free_loopback_port()) {
  const std::string data = folder_.path();
  Process("chown", {"chown", "nobody", data}, Cpus::all).finish();
  Process("initdb", as_nobody("initdb", {"--no-sync", "--no-locale", "--auth=trust", "--username=postgres", data}),
          Cpus::all)
      .finish();
  // Where it is may be closed to other users.
  const std::filesystem::path server = program.empty() ? "postgres" : folder_ / "postgres";
  if (!program.empty()) std::filesystem::copy_file(program, server);
  server_.emplace("postgres", as_nobody(server, {"-D", data, "-h", "127.0.0.1", "-p", port_, "-k", "", "-F"}),
                  Cpus::measured);
  server_->await("listen", [this] { return server_->output().find("ready to accept") != std::string::npos; });
  Process("pgbench", pgbench({"--initialize"}), Cpus::others).finish();
}

// Killed, it would leave its shared memory behind.
Postgres::~Postgres() {
  try {
    server_->interrupt(false);
  } catch (const Error& error) {
    fmt::print(stderr, "bench: {}\n", error.what());
  }
}

Command Postgres::pgbench(const Command& arguments) const {
  Command command{fmt::format("{}pgbench", kPostgresPrograms), "-h", "127.0.0.1", "-p", port_, "-U", "postgres"};
  command.insert(command.end(), arguments.begin(), arguments.end());
  command.emplace_back("postgres");
  return command;
}

double Postgres::burst() const { return time_client(pgbench({"-S", "-n", "-c", "4", "-t", "1500"}), "tps = "); }

void print_throughput(std::string_view title, const std::vector<Cost>& costs, std::optional<double> limit_percent) {
  if (costs.empty()) return;
  print_heading(title, "per second", "lost");
  for (const Cost& cost : costs) {
    const double traced_ns = cost.bare_ns + cost.median_ns;
    const double lost_percent = 100 * cost.median_ns / traced_ns;
    print_row(cost.label, fmt::format("{:.0f}", 1e9 / traced_ns), fmt::format("{:.1f}%", lost_percent),
              limit_percent && cost.tool == "waitscope" ? verdict(lost_percent, *limit_percent, "%") : "");
  }
}

}  // namespace waitscope::bench
