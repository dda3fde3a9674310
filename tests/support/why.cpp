#include "support/why.hpp"

#include <gtest/gtest.h>
#include <unistd.h>

#include <sstream>
#include <stdexcept>

#include "support/kernel.hpp"
#include "support/paths.hpp"

namespace waitscope::test {

std::int64_t WhyAnswer::ns_in(const std::vector<std::string>& reasons) const {
  std::int64_t ns = 0;
  for (const WhyRow& row : rows) {
    for (const std::string& reason : reasons) ns += row.reasons_ns.contains(reason) ? row.reasons_ns.at(reason) : 0;
  }
  return ns;
}

std::int64_t WhyAnswer::stalled_ns() const {
  std::int64_t ns = 0;
  for (const WhyRow& row : rows) ns += sum_of(row.reasons_ns);
  return ns - ns_in({"running", "timer", "no_work", "child"});
}

void expect_all_time_explained(const WhyAnswer& answer) {
  EXPECT_FALSE(answer.rows.empty());
  for (const WhyRow& row : answer.rows) {
    EXPECT_GT(sum_of(row.time_ns), 0);
    EXPECT_EQ(sum_of(row.reasons_ns), sum_of(row.time_ns));
  }
  // A healthy program stalls for a few microseconds, of which any share means nothing.
  const std::int64_t trifle_ns = answer.duration_ns / 200;
  // Some kernels keep a few switches from every probe. What that hides has no state either, and has a limit of its own.
  std::int64_t unseen_ns = 0;
  for (const WhyRow& row : answer.rows) unseen_ns += row.time_ns.at("unknown");
  EXPECT_LT(unseen_ns, answer.duration_ns / 20);
  EXPECT_LT(answer.ns_in({"unexplained"}) - unseen_ns, std::max(answer.stalled_ns() / 20, trifle_ns));
}

std::string SceneRun::filled(std::string text) const {
  for (const auto& [name, value] : told) {
    const std::string mark = '{' + name + '}';
    if (const std::size_t at = text.find(mark); at != std::string::npos) text.replace(at, mark.size(), value);
  }
  return text;
}

SceneRun run_scene(const Args& scene, const Args& why_args) {
  const ScratchDir folder;
  const Args run{"env", "WAITSCOPE_TEST_BUILD=" + build_dir().string(), source_dir() / "tests/stalls/run"};
  // Each line that a slow scene prints renews the patience of whoever reads it.
  const Outcome outcome =
      run_program(run + scene + Args{"--", "--top", "all", "-f", "json", "-o", folder / "why.json"} + why_args,
                  [] { dup2(STDOUT_FILENO, STDERR_FILENO); });
  if (outcome.status != 0) {
    throw std::runtime_error("the scene ended with status " + std::to_string(outcome.status) + ":\n" + outcome.out);
  }
  SceneRun result{.answer = parse_why(read_text(folder / "why.json"))};
  std::istringstream lines(outcome.out);
  for (std::string line; std::getline(lines, line);) {
    const std::size_t equals = line.find('=');
    if (equals != std::string::npos) result.told[line.substr(0, equals)] = line.substr(equals + 1);
  }
  return result;
}

}  // namespace waitscope::test
