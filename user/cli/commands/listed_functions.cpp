#include "cli/commands/listed_functions.hpp"

#include <memory>

#include "cli/flags/scope_flags.hpp"
#include "cli/outputs/whole_outputs.hpp"
#include "cli/run/supervisor.hpp"
#include "host/targets.hpp"
#include "views/functions/function_list.hpp"

namespace waitscope {

void run_function_list(const Arguments& arguments, const TableOptions& tables) {
  if (arguments.has("read")) {
    throw UsageError("--list searches programs, not a recording", "leave it out: the table has all that was recorded");
  }
  const Scope scope = read_scope(arguments);
  const Targets checked(scope);

  struct ListOutput {
    TableFormat format;
    std::unique_ptr<OutputFile> file;
  };
  std::vector<ListOutput> outputs;
  outputs.reserve(tables.destinations.size());
  for (const auto& [path, format] : tables.destinations)
    outputs.push_back({format, std::make_unique<OutputFile>(path)});

  std::vector<ListedFile> files;
  for (auto& [path, plan] : list_functions(scope, tables.functions.query)) files.push_back({path, std::move(plan)});
  Supervisor::let_writes_fail();
  write_whole_outputs(outputs, [&](const ListOutput& output) {
    return function_list(files, output.format, terminal_style(output.file->fd()));
  });
}

}  // namespace waitscope
