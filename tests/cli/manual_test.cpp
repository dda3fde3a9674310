#include "support/manual.hpp"

#include <gmock/gmock.h>

#include <cctype>
#include <map>
#include <set>

#include "base/text.hpp"
#include "cli/dispatch.hpp"
#include "support/paths.hpp"
#include "usage/help.hpp"

namespace waitscope::test {
namespace {

/// Both spellings of every flag of the program.
std::set<std::string> real_flags() {
  std::set<std::string> flags;
  const auto add = [&](const std::vector<Flag>& more) {
    for (const Flag& flag : more) {
      flags.insert("--" + std::string(flag.name));
      if (flag.letter != 0) flags.insert({'-', flag.letter});
    }
  };
  add(program_flags());
  for (const Command& command : all_commands()) add(flags_of(command));
  return flags;
}

/// The flags in those code spans of the reference pages that start with a flag or with our name.
std::set<std::string> documented_flags() {
  const std::set<std::string> reference{"commands", "doctor", "flight", "serve"};
  std::set<std::string> flags;
  for (const ManualPage& page : manual_pages()) {
    if (!reference.contains(page.path.stem())) continue;
    for (const PageLine& line : page.lines) {
      for (const std::string& span : code_spans(line.text)) {
        if (!span.starts_with('-') && !span.starts_with("waitscope ")) continue;
        for (const std::string_view word : split(span, " ")) {
          if (word == "--") break;
          if (word.starts_with('-') && word != "-") flags.emplace(word);
        }
      }
    }
  }
  return flags;
}

/// As GitHub makes them.
std::set<std::string> anchors_of(const ManualPage& page) {
  std::set<std::string> anchors;
  for (const PageLine& line : page.lines) {
    if (line.block != 0 || !line.text.starts_with('#')) continue;
    std::string anchor;
    for (const char letter : line.text.substr(line.text.find(' ') + 1)) {
      const auto code = static_cast<unsigned char>(letter);
      if (std::isalnum(code) != 0 || letter == '_') anchor += static_cast<char>(std::tolower(code));
      if (letter == ' ' || letter == '-') anchor += '-';
    }
    anchors.insert(anchor);
  }
  return anchors;
}

std::vector<std::string> relative_links(const PageLine& line) {
  std::vector<std::string> links;
  for (std::size_t at = 0; line.block == 0 && (at = line.text.find("](", at)) != std::string::npos;) {
    at += 2;
    std::string link = line.text.substr(at, line.text.find(')', at) - at);
    if (!link.starts_with("https://")) links.push_back(std::move(link));
  }
  return links;
}

TEST(Manual, NamesEveryFlagAndNoOther) { EXPECT_THAT(documented_flags(), testing::ContainerEq(real_flags())); }

TEST(Manual, LinksLeadToAFileAndAHeading) {
  const std::vector<ManualPage> pages = manual_pages();
  std::map<std::filesystem::path, std::set<std::string>> anchors;
  for (const ManualPage& page : pages) anchors[page.path] = anchors_of(page);
  for (const ManualPage& page : pages) {
    for (const PageLine& line : page.lines) {
      for (const std::string& link : relative_links(line)) {
        const std::size_t hash = link.find('#');
        const auto file = hash == 0 ? page.path : (page.path.parent_path() / link.substr(0, hash)).lexically_normal();
        EXPECT_TRUE(exists(source_dir() / file) &&
                    (hash == std::string::npos || anchors[file].contains(link.substr(hash + 1))))
            << page.place(line) << ": " << link;
      }
    }
  }
}

TEST(Manual, TheReadmeListsEveryPageAndCommand) {
  const std::vector<ManualPage> pages = manual_pages();
  std::string tables;
  for (const PageLine& line : pages.front().lines) {
    if (line.text.starts_with('|')) tables += line.text;
  }
  const auto is_listed = [&](const std::string& text) { return tables.find(text) != std::string::npos; };
  for (const ManualPage& page : pages) {
    EXPECT_TRUE(page.path == "README.md" || is_listed("](" + page.path.string() + ")")) << page.path;
  }
  for (const Command& command : all_commands()) {
    EXPECT_TRUE(is_listed("waitscope " + std::string(command.name))) << command.name;
    EXPECT_FALSE(command.examples.empty()) << command.name << " --help has no example";
  }
}

}  // namespace
}  // namespace waitscope::test
