# The programs whose functions the live tests probe. What a compiler makes of them is what is under test, so each has a
# command of its own, which no build type, sanitizer or launcher changes.
set(clang clang++-19)
if(CMAKE_CROSSCOMPILING)
  list(APPEND clang --target=${CMAKE_CXX_COMPILER_TARGET} --sysroot=${CMAKE_SYSROOT} -fuse-ld=lld-19)
endif()
set(programs ${CMAKE_CURRENT_SOURCE_DIR}/programs)
file(GLOB program_headers CONFIGURE_DEPENDS programs/*.hpp)
add_custom_target(function_programs)
add_dependencies(live_tests function_programs)

# probed_program(OUTPUT SOURCE COMMAND...)
function(probed_program output source)
  add_custom_command(OUTPUT ${output} DEPENDS ${programs}/${source} ${program_headers}
                     COMMAND ${ARGN} -std=c++20 -Wall -Wextra -Wconversion -Werror -pthread -o ${output} ${programs}/${source})
  target_sources(function_programs PRIVATE ${output})
endfunction()

probed_program(shop shop.cpp ${clang} -O2 -g)
