#include "cli/flags/function_flags.hpp"

#include "base/error.hpp"
#include "cli/run/diagnostics.hpp"

namespace waitscope {

FlagGroup function_flags() {
  return {"Functions",
          {{0, "field", "EXPR", "read this of each call, such as order->id or retval; add @exit or @both for the exit"},
           {0, "where", "TEST", "keep only the calls for which this holds, such as 'order->id == 7'"},
           {0, "force", "", "probe even very many functions, or ones so hot that it slows their program"}}};
}

FunctionOptions read_function_options(const Arguments& arguments, const std::vector<std::string>& targets) {
  FunctionOptions options{.insists = arguments.has("force"),
                          .on_note = [](const std::string& note) { print_notes({note}); }};
  for (const std::string& typed : targets) options.query.targets.push_back(parse_function_target(typed));
  options.query.fields = parse_field_queries(arguments.all("field"), arguments.all("where"));
  if (targets.empty() && !options.query.fields.empty()) {
    throw UsageError("--field and --where need a function",
                     "name one, as with `why --in NAME` or `record -e function:NAME`");
  }
  return options;
}

}  // namespace waitscope
