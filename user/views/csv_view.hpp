#pragma once

#include <memory>

#include "views/csv_line.hpp"
#include "views/table_view.hpp"

namespace waitscope {

/// A header, then a line per row and snapshot, or per slow span.
std::unique_ptr<TableView> make_csv_view(const Snapshot& settings, const ViewOptions& options);

void add_key_cells(CsvLine& line, const RowKey& key, const Grouping& by);
/// `cgroup_name`, if the key has a cgroup. It comes last, so that no other column depends on it.
void add_name_cell(CsvLine& line, const RowKey& key, const Grouping& by, const OwnerTable& owners);

}  // namespace waitscope
