// Real servers on the measured CPU and on loopback, with clients on the other CPUs.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "bench/rounds.hpp"
#include "support/paths.hpp"

namespace waitscope::bench {

class Redis {
 public:
  Redis();

  pid_t pid() const { return server_.pid(); }
  /// Nanoseconds per GET, with 50 clients at once.
  double burst(int requests) const;

 private:
  std::string port_;
  Process server_;
};

/// With pgbench's tables at scale 1.
class Postgres {
 public:
  /// With a `program`, that is the server in place of Debian's.
  explicit Postgres(const std::string& program = "");
  ~Postgres();
  Postgres(const Postgres&) = delete;
  Postgres& operator=(const Postgres&) = delete;

  /// The postmaster's. Each session is a new child of it.
  pid_t pid() const { return server_->pid(); }
  /// Nanoseconds per transaction of `pgbench -S`, with 4 clients at once.
  double burst() const;

 private:
  Command pgbench(const Command& arguments) const;

  test::ScratchDir folder_;
  std::string port_;
  std::optional<Process> server_;
};

/// A row for each contender. With `limit_percent`, waitscope's says whether it loses no more.
void print_throughput(std::string_view title, const std::vector<Cost>& costs, std::optional<double> limit_percent = {});

}  // namespace waitscope::bench
