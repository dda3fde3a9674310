# Puts a page's styles and scripts into its HTML, and that into a source file that defines `function`. It is done while
# configuring, so that the linter finds the file without a build; a change to any of them configures again.
function(waitscope_embed_page target function)
  cmake_parse_arguments(arg "" "TITLE;AS_TEXT" "STYLES;SCRIPTS" ${ARGN})
  set(template ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/page/page.html)
  foreach(part STYLES SCRIPTS)
    set(${part} "")
    foreach(path ${arg_${part}})
      file(READ ${path} text)
      string(APPEND ${part} "${text}\n")
    endforeach()
  endforeach()
  file(READ ${template} page)
  string(CONFIGURE "${page}" page @ONLY)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${template} ${arg_STYLES} ${arg_SCRIPTS})
  file(CONFIGURE OUTPUT ${function}.cpp @ONLY CONTENT [[
#include "views/html/page_source.hpp"

std::string_view waitscope::@function@() { return R"waitscope(@page@)waitscope"; }
]])
  target_sources(${target} PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/${function}.cpp)
endfunction()

function(waitscope_embed_pages target)
  set(report ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/page)
  set(flame ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/../stacks/page)
  set(scripts data format dom theme colors plot why summary heat lanes timeline scatter calls wakers tracepoints
              objects functions main)
  list(TRANSFORM scripts REPLACE ".+" "${report}/\\0.js")
  waitscope_embed_page(${target} page_source TITLE report AS_TEXT "report FILE"
                       STYLES ${report}/page.css SCRIPTS ${scripts})
  waitscope_embed_page(${target} flame_page_source TITLE "flame graph" AS_TEXT stacks
                       STYLES ${report}/page.css ${flame}/flame.css
                       SCRIPTS ${report}/format.js ${report}/dom.js ${report}/theme.js
                               ${flame}/tree.js ${flame}/flame.js ${flame}/main.js)
  waitscope_embed_page(${target} why_page_source TITLE explanation AS_TEXT why STYLES ${report}/page.css
                       SCRIPTS ${report}/format.js ${report}/dom.js ${report}/why.js
                               ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/../why/page/main.js)
endfunction()
