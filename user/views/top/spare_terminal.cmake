# Gives `target` "spare_terminal.hpp": a terminal's description, in the form that curses takes in $TERMINFO. That of
# `screen` asks for little more than a VT100 with colours, which every emulator is.
function(waitscope_embed_spare_terminal target)
  set(type screen)
  find_program(INFOCMP infocmp REQUIRED)
  execute_process(COMMAND ${INFOCMP} -0 -q -Q1 ${type} OUTPUT_VARIABLE description OUTPUT_STRIP_TRAILING_WHITESPACE
                  COMMAND_ERROR_IS_FATAL ANY)
  file(CONFIGURE OUTPUT top/spare_terminal.hpp @ONLY CONTENT [[
#pragma once

constexpr const char* spare_terminal_type = "@type@";
constexpr const char* spare_terminfo = "@description@";
]])
  target_include_directories(${target} SYSTEM PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/top)
  target_include_directories(whole_product SYSTEM PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/top)
endfunction()
