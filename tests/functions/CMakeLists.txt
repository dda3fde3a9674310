# The programs whose functions the live tests probe. What a compiler makes of them is what is under test, so each has a
# command of its own, which no build type, sanitizer or launcher changes.
set(clang clang++-19)
set(gcc g++)
set(compilers clang gcc)
set(go ${CMAKE_COMMAND} -E env CGO_ENABLED=0)
if(CMAKE_CROSSCOMPILING)
  set(compilers clang)
  list(APPEND go GOARCH=arm64)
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
probed_program(tasks tasks.cpp ${clang} -O2 -g)
probed_program(plugin.so plugin.cpp ${clang} -O2 -g -shared -fPIC)
probed_program(sender sender.cpp ${clang} -O2)
probed_program(fragile fragile.cpp ${clang} -O2 -g)

foreach(compiler ${compilers})
  foreach(level O0 O2)
    foreach(dwarf 4 5)
      foreach(name values shapes)
        probed_program(${name}-${compiler}-${level}-${dwarf} ${name}.cpp ${${compiler}} -${level} -gdwarf-${dwarf})
      endforeach()
    endforeach()
  endforeach()
endforeach()

add_custom_command(
  OUTPUT stripped stripped.debug bare DEPENDS values-clang-O2-5
  COMMAND llvm-objcopy-19 --only-keep-debug --compress-debug-sections values-clang-O2-5 stripped.debug
  COMMAND llvm-objcopy-19 --strip-all --add-gnu-debuglink=stripped.debug values-clang-O2-5 stripped
  COMMAND llvm-objcopy-19 --strip-debug values-clang-O2-5 bare)
add_custom_command(
  OUTPUT gopher gopher-stripped DEPENDS ${programs}/gopher.go
  COMMAND ${go} go build -o gopher ${programs}/gopher.go
  COMMAND ${go} go build -o gopher-stripped "-ldflags=-s -w" ${programs}/gopher.go VERBATIM)
target_sources(function_programs PRIVATE stripped gopher)

include(fields.cmake)
