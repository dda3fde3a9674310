#include "views/table_view.hpp"

#include "views/csv_view.hpp"
#include "views/json_view.hpp"
#include "views/text_view.hpp"

namespace waitscope {

std::unique_ptr<TableView> make_table_view(TableFormat format, const Snapshot& settings, const ViewOptions& options) {
  if (format == TableFormat::json) return make_json_view(settings, options.sort);
  if (format == TableFormat::csv) return make_csv_view(settings, options);
  return make_text_view(settings, options);
}

}  // namespace waitscope
