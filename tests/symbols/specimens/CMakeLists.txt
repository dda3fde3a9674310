# One small source, built in each of the ways that the tests of names and unwinding need. Never sanitized.
set_directory_properties(PROPERTIES COMPILE_OPTIONS "-O2;-fomit-frame-pointer;-Wall;-Wextra;-Wconversion"
                                    LINK_OPTIONS -Wl,--build-id)

foreach(kind plain debug_frame frame_pointers no_tables stripped stripped_without_id embedded)
  add_library(specimen_${kind} MODULE specimen.c)
  set_target_properties(specimen_${kind} PROPERTIES PREFIX "" OUTPUT_NAME ${kind})
  add_dependencies(symbols_test specimen_${kind})
endforeach()

set(no_tables -fno-asynchronous-unwind-tables -fno-unwind-tables)
target_compile_options(specimen_debug_frame PRIVATE ${no_tables} -g)
target_compile_options(specimen_frame_pointers PRIVATE ${no_tables} -g0 -fno-omit-frame-pointer)
target_compile_options(specimen_no_tables PRIVATE ${no_tables} -g0)
target_link_options(specimen_stripped_without_id PRIVATE -Wl,--build-id=none)
foreach(kind stripped stripped_without_id)
  add_custom_command(
    TARGET specimen_${kind} POST_BUILD
    COMMAND ${CMAKE_OBJCOPY} --only-keep-debug ${kind}.so ${kind}.debug
    COMMAND ${CMAKE_OBJCOPY} --strip-all --add-gnu-debuglink=${kind}.debug ${kind}.so)
endforeach()
# As RPM distributions ship their files.
add_custom_command(
  TARGET specimen_embedded POST_BUILD
  COMMAND ${CMAKE_OBJCOPY} --only-keep-debug embedded.so embedded.symbols
  COMMAND xz --force embedded.symbols
  COMMAND ${CMAKE_OBJCOPY} --strip-all embedded.so
  COMMAND ${CMAKE_OBJCOPY} --add-section .gnu_debugdata=embedded.symbols.xz embedded.so)

add_executable(specimen specimen.c main.c)
target_compile_options(specimen PRIVATE -fPIE)
target_link_options(specimen PRIVATE -static-pie)
add_dependencies(live_test specimen)
