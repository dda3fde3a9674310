// What the tests of other tools' files share.
#pragma once

#include <gmock/gmock.h>

#include <fstream>
#include <nlohmann/json.hpp>
#include <sstream>

#include "support/child.hpp"
#include "support/paths.hpp"
#include "support/tracer.hpp"

namespace waitscope::test {

class OtherToolsFiles : public testing::Test {
 protected:
  /// The bytes of one of tests/formats/samples, all of which recorded tests/workloads/marked_lock.c.
  static std::string sample_bytes(const std::string& name) {
    return run_program({"zstd", "-dc", source_dir() / "tests/formats/samples" / (name + ".zst")}).out;
  }
  std::string saved(const std::string& bytes, const std::string& name = "trace") const {
    std::ofstream(folder / name) << bytes;
    return folder / name;
  }
  std::string sample(const std::string& name) const {
    return saved(sample_bytes(name), std::filesystem::path(name).filename());
  }

  static Outcome succeeded(const Args& words) {
    Outcome outcome = run_program(waitscope_command(words));
    EXPECT_EQ(outcome.status, 0) << outcome.err;
    return outcome;
  }
  static std::string refusal(const Args& words) {
    const Outcome outcome = run_program(waitscope_command(words));
    EXPECT_EQ(outcome.status, 1) << outcome.out;
    return outcome.err;
  }
  static nlohmann::json json_of(const Args& words) {
    return nlohmann::json::parse(succeeded(words + Args{"-f", "json"}).out);
  }
  static nlohmann::json rows_of(const Args& words) { return json_of(words).at("rows"); }
  std::string converted(const std::string& path, const std::string& ending, const Args& flags = {}) const {
    const std::string copy = folder / ("copy" + ending);
    succeeded(Args{"convert", path, "-o", copy} + flags);
    return copy;
  }

  /// The words of each line.
  static std::vector<std::vector<std::string>> words_of(const std::string& text) {
    std::vector<std::vector<std::string>> lines;
    std::istringstream stream(text);
    for (std::string line; std::getline(stream, line);) {
      std::istringstream words(line);
      lines.emplace_back(std::istream_iterator<std::string>(words), std::istream_iterator<std::string>());
    }
    return lines;
  }

  ScratchDir folder;
};

}  // namespace waitscope::test
