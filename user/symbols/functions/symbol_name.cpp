#include "symbols/functions/symbol_name.hpp"

#include <algorithm>
#include <array>
#include <cctype>
#include <utility>

#include "base/nearest.hpp"
#include "model/function_target.hpp"
#include "symbols/demangle.hpp"

namespace waitscope {
namespace {

constexpr std::size_t max_nearest_candidates = 20'000;
constexpr std::string_view abbreviated_words = "std allocator basic_string basic_istream basic_ostream basic_iostream";

bool is_word_letter(char letter) { return std::isalnum(static_cast<unsigned char>(letter)) != 0 || letter == '_'; }

std::vector<std::string_view> unmangled_words(std::string_view pattern) {
  std::vector<std::string_view> words;
  pattern = pattern.substr(0, std::min(pattern.find_first_of("<[{"), pattern.find("operator")));
  // The demangler has phrases of its own, such as `(anonymous namespace)` and `virtual thunk to`.
  if (const std::size_t space = pattern.rfind(' '); space != std::string_view::npos) {
    pattern.remove_prefix(std::min(pattern.find("::", space), pattern.size()));
  }
  for (auto at = pattern.begin(); (at = std::find_if(at, pattern.end(), is_word_letter)) != pattern.end();) {
    const std::string_view word(at, std::find_if_not(at, pattern.end(), is_word_letter));
    if (abbreviated_words.find(word) == std::string_view::npos) words.push_back(word);
    at += word.size();
  }
  return words;
}

/// The same for `const char *` as for `char const*`, which is how the demangler writes it.
std::string normal_parameters(std::string_view parameters) {
  std::string text;
  bool owes_const = false;
  int depth = 0;
  for (std::size_t at = 0; at < parameters.size(); ++at) {
    const char letter = parameters[at];
    if (depth == 0 && (text.ends_with('(') || text.ends_with(',')) && parameters.substr(at).starts_with("const ")) {
      owes_const = true;
      at += 5;
      continue;
    }
    depth += (letter == '<' ? 1 : 0) - (letter == '>' ? 1 : 0);
    if (depth == 0 && std::string_view("*&,)").find(letter) != std::string_view::npos &&
        std::exchange(owes_const, false)) {
      text += "const";
    }
    if (letter != ' ') text += letter;
  }
  return text.starts_with("(void)") ? text.erase(1, 4) : text;
}

bool takes_parameters(std::string_view stem, std::string_view typed) {
  const std::string whole = demangle_with_parameters(std::string(stem));
  // Qualifiers count only if they are typed.
  return normal_parameters(split_parameters(whole).parameters).starts_with(normal_parameters(typed));
}

std::string_view last_name_in(std::string_view name) {
  const std::size_t mark = name.find_last_of(":./");
  return mark == std::string_view::npos ? name : name.substr(mark + 1);
}

}  // namespace

SymbolName::SymbolName(std::string_view symbol) : stem(symbol) {
  // Go has dots in its names, so most suffixes count only with their number.
  constexpr auto reshaping = std::to_array<std::string_view>({"isra", "constprop", "part", "specialized", "argprom"});
  constexpr auto renaming =
      std::to_array<std::string_view>({"llvm", "lto_priv", "__uniq", "localalias", "cold", "__part"});
  for (;;) {
    std::string_view rest = stem;
    const std::size_t number = rest.find_last_not_of("0123456789");
    const bool is_numbered = number + 1 < rest.size() && number != std::string_view::npos && rest[number] == '.';
    if (is_numbered) rest = rest.substr(0, number);
    const std::size_t dot = rest.rfind('.');
    if (dot == std::string_view::npos || dot == 0) return;
    const std::string_view suffix = rest.substr(dot + 1);
    const bool reshapes = is_numbered && std::ranges::count(reshaping, suffix) != 0;
    if (!reshapes && !(is_numbered && std::ranges::count(renaming, suffix) != 0) && suffix != "cold" &&
        suffix != "localalias" && suffix != "abi0") {
      return;
    }
    stem = rest.substr(0, dot);
    if (suffix == "cold" || suffix == "__part") hot = stem;
    is_part |= suffix == "part";
    is_reshaped |= reshapes;
  }
}

NameMatcher::NameMatcher(const std::vector<FunctionTarget>& targets) {
  for (std::uint32_t index = 0; index < targets.size(); ++index) {
    if (targets[index].kind != FunctionTarget::Kind::user) continue;
    const auto [name, parameters] = split_parameters(targets[index].pattern);
    patterns_.push_back({&targets[index], index, parameters, unmangled_words(name)});
  }
}

std::optional<NameMatch> NameMatcher::match(std::string_view symbol) {
  if (symbol.empty()) return {};
  std::optional<NameMatch> first;
  std::string name;
  for (Pattern& pattern : patterns_) {
    const auto is_in_symbol = [&](std::string_view word) { return symbol.find(word) != std::string_view::npos; };
    if (!std::ranges::all_of(pattern.words, is_in_symbol)) continue;
    const std::string_view stem = SymbolName(symbol).stem;
    if (name.empty()) name = demangle(std::string(stem));
    const std::string& typed = pattern.target->pattern;
    if (names_function(*pattern.target, name)) {
      if (!pattern.parameters.empty() && !takes_parameters(stem, pattern.parameters)) continue;
      if (!first) first = {pattern.index, name};
    } else if (typed == stem || typed == symbol) {
      if (!first) first = {pattern.index, typed, typed != stem};
    } else {
      continue;
    }
    pattern.has_matched = true;
  }
  return first;
}

std::vector<std::string_view> NameMatcher::words() const {
  std::vector<std::string_view> last_words;
  for (const Pattern& pattern : patterns_) {
    // The last word is the function's own, and so the rarest.
    last_words.push_back(pattern.words.empty() ? std::string_view() : pattern.words.back());
  }
  return last_words;
}

std::vector<std::string> NameMatcher::nearest(const std::vector<std::string_view>& symbols) const {
  std::vector<std::string> nearest;
  for (const Pattern& pattern : patterns_) {
    if (pattern.has_matched || pattern.words.empty()) continue;
    // One slip leaves an end of the word whole.
    const std::string_view word = pattern.words.back();
    const std::size_t end_size = std::max<std::size_t>((word.size() - 1) / 2, 1);
    const std::string_view typed = split_parameters(pattern.target->pattern).name;
    std::vector<std::string> names;
    std::vector<std::string> last_names;
    for (const std::string_view symbol : symbols) {
      if (symbol.find(word.substr(0, end_size)) == std::string_view::npos &&
          symbol.find(word.substr(word.size() - end_size)) == std::string_view::npos) {
        continue;
      }
      const std::string stem(SymbolName(symbol).stem);
      const std::string name = demangle(stem);
      // Only the parameters were wrong.
      if (!pattern.parameters.empty() && names_function(*pattern.target, name)) {
        const std::string overload = name + std::string(split_parameters(demangle_with_parameters(stem)).parameters);
        if (std::ranges::count(nearest, overload) == 0) nearest.push_back(overload);
      }
      names.push_back(bare_function_name(name));
      last_names.emplace_back(last_name_in(names.back()));
      if (names.size() == max_nearest_candidates) break;
    }
    if (!nearest.empty() && !pattern.parameters.empty()) continue;
    std::vector<std::string> found;
    if (typed != last_name_in(typed)) found = nearest_names(typed, names);
    if (found.empty()) {
      const std::vector<std::string> ends = nearest_names(word, last_names);
      for (std::size_t i = 0; i < names.size() && found.size() < 3; ++i) {
        if (std::ranges::count(ends, last_names[i]) != 0 && std::ranges::count(found, names[i]) == 0)
          found.push_back(names[i]);
      }
    }
    nearest.insert(nearest.end(), found.begin(), found.end());
  }
  return nearest;
}

}  // namespace waitscope
