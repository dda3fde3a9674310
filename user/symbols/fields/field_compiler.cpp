#include "symbols/fields/field_compiler.hpp"

#include <fmt/format.h>

#include "base/error.hpp"
#include "base/nearest.hpp"
#include "symbols/fields/field_condition.hpp"
#include "symbols/fields/field_walk.hpp"

namespace waitscope {
namespace {

constexpr std::size_t max_names_in_hint = 40;
constexpr std::size_t steps_of_a_failure = 2;

struct OneFieldSteps {
  FieldSteps entry;
  FieldSteps exit;
  FieldType type;
};

/// What is bound to fail needs no other steps.
FieldSteps ended_with(FieldSteps steps, const FieldSteps& ending) {
  if (const field_step* failure = find_failing_step(steps)) return {*failure, ending.back()};
  steps.insert(steps.end(), ending.begin(), ending.end());
  return steps;
}

OneFieldSteps compile_one_field(TypeView& types, const FieldQuery& field, const FieldRootFinder& find_root,
                                bool marks_object) {
  const FieldPath path = parse_field_path(field.expression);
  FieldWalk::Value value = FieldWalk(types, find_root(path, field.at_exit), field.at_exit, marks_object)
                               .read(path, compares_with_null(field));
  const FieldSteps ending = field.allowed == 0 ? FieldSteps{make_step(STEP_KEEP)} : condition_steps(field, value);
  OneFieldSteps compiled{.type = std::move(value.type)};
  if (!value.saving.empty()) compiled.entry = ended_with(std::move(value.saving), {make_step(STEP_SAVE)});
  (value.at_exit ? compiled.exit : compiled.entry) = ended_with(std::move(value.steps), ending);
  return compiled;
}

/// It would drop every call without a word.
void note_hopeless_condition(const FieldQuery& field, std::size_t index, const OneFieldSteps& one,
                             std::vector<FieldProblem>& problems) {
  const field_step* failure =
      find_failing_step(one.entry) != nullptr ? find_failing_step(one.entry) : find_failing_step(one.exit);
  if (field.allowed == 0 || failure == nullptr) return;
  const FieldReading reading = read_field({}, static_cast<field_status>(failure->size), 0, {});
  problems.push_back(
      {static_cast<std::uint32_t>(index),
       fmt::format("no call can pass the test of {}, which is always {}", field.label, reading_text(reading)),
       "test another value, or a build with -O0"});
}

void append_field_steps(FieldSteps& all, const FieldSteps& steps, std::size_t field) {
  for (field_step step : steps) {
    step.field = static_cast<std::uint8_t>(field);
    all.push_back(step);
  }
}

}  // namespace

CompiledFields compile_fields(TypeView& types, const std::vector<FieldQuery>& fields,
                              const FieldRootFinder& find_root) {
  CompiledFields all{.types = std::vector<FieldType>(fields.size())};
  std::size_t fields_left = fields.size();
  // A condition that does not hold ends the site's work.
  for (const bool conditions : {true, false}) {
    for (std::size_t index = 0; index < fields.size(); ++index) {
      const FieldQuery& field = fields[index];
      if ((field.allowed != 0) != conditions) continue;
      const std::size_t room = MAX_FIELD_STEPS - 1 - steps_of_a_failure * --fields_left;
      OneFieldSteps one;
      try {
        one = compile_one_field(types, field, find_root,
                                std::ranges::count(all.entry, STEP_OBJECT, &field_step::op) == 0);
        if (all.entry.size() + one.entry.size() > room || all.exit.size() + one.exit.size() > room) {
          throw Error(fmt::format("with {}, the fields take more than the {} steps that a probe has", field.expression,
                                  MAX_FIELD_STEPS - 1),
                      "read fewer fields, or ones that are behind fewer pointers");
        }
        note_hopeless_condition(field, index, one, all.problems);
      } catch (const Error& error) {
        all.problems.push_back({static_cast<std::uint32_t>(index), error.what(), error.hint()});
        one = {.entry = {failing_step(FIELD_NOT_HERE), make_step(conditions ? STEP_REQUIRE : STEP_KEEP)}};
      }
      append_field_steps(all.entry, one.entry, index);
      append_field_steps(all.exit, one.exit, index);
      all.types[index] = std::move(one.type);
    }
  }
  return all;
}

std::optional<std::size_t> find_parameter(const std::vector<TypeMember>& parameters, const FieldPath& path) {
  const auto named = std::ranges::find(parameters, path.root, &TypeMember::name);
  if (named != parameters.end()) return named - parameters.begin();
  const std::optional<std::uint32_t> position = path.argument();
  if (position && *position < parameters.size()) return *position;
  return std::nullopt;
}

std::string names_hint(std::string_view typed, const std::vector<std::string>& names, std::string_view intro) {
  if (names.empty()) return "it holds nothing that can be read";
  std::string list(intro);
  for (std::size_t i = 0; i < std::min(names.size(), max_names_in_hint); ++i) list += (i == 0 ? " " : ", ") + names[i];
  if (names.size() > max_names_in_hint) list += fmt::format(" and {} more", names.size() - max_names_in_hint);
  return typed.empty() ? list : suggest(typed, names, list);
}

std::string parameters_hint(std::string_view typed, const std::vector<TypeMember>& parameters) {
  if (parameters.empty()) return "it takes no arguments";
  std::vector<std::string> names;
  for (const TypeMember& parameter : parameters) {
    names.push_back(parameter.name.empty() ? fmt::format("arg{}", names.size()) : parameter.name);
  }
  return names_hint(typed, names, "its arguments are");
}

}  // namespace waitscope
