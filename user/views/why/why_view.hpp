#pragma once

#include <cstddef>
#include <string>

#include "model/explanation.hpp"
#include "views/json_writer.hpp"
#include "views/terminal_style.hpp"
#include "views/text_layout.hpp"

namespace waitscope {

// Each output of `why`. A `top` of 0 leaves the number of lines to the view.
std::string why_text(const Explanation& explanation, std::size_t top, const TerminalStyle& style);
std::string why_json(const Explanation& explanation);
std::string why_csv(const Explanation& explanation);
std::string why_page(const Explanation& explanation);

// The parts that reports share.
/// The critical path, these findings, the table of stalls, and the verdict on the rest of the time.
TextLines explanation_lines(const Explanation& explanation, const Findings& findings, std::size_t top,
                            std::size_t width);
void write_explained_rows(JsonWriter& json, const Explanation& explanation);
void write_critical_path(JsonWriter& json, const Explanation& explanation);
// These write the members that page/why.js reads.
void write_page_findings(JsonWriter& json, const Findings& findings);
void write_page_explanation(JsonWriter& json, const Explanation& explanation);

}  // namespace waitscope
