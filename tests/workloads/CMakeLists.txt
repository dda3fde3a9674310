# Static, so that no loader adds calls of its own and an exec is quick. Never sanitized, for the same reasons.
set_directory_properties(PROPERTIES COMPILE_OPTIONS "-O1;-Wall;-Wextra;-Wconversion" LINK_OPTIONS -static)

add_executable(workload calls.cpp main.cpp step.cpp tasks.cpp waits.cpp)
target_link_libraries(workload PRIVATE Threads::Threads)
set(workloads workload)

# These two are built as a distribution's programs are: optimized, position-independent and with the shared C library.
foreach(kind framed frameless)
  add_executable(nested_${kind} nested.c)
  set_target_properties(nested_${kind} PROPERTIES LINK_OPTIONS "")
  target_compile_options(nested_${kind} PRIVATE -O2 -fno-optimize-sibling-calls)
  target_link_libraries(nested_${kind} PRIVATE Threads::Threads)
  list(APPEND workloads nested_${kind})
endforeach()
target_compile_options(nested_framed PRIVATE -fno-omit-frame-pointer)
target_compile_options(nested_frameless PRIVATE -fomit-frame-pointer)

# The programs of tests/stalls. Runtimes' waits are known by the frames of their shared libraries.
file(GLOB actor_sources CONFIGURE_DEPENDS actor/*.cpp)
add_executable(actor ${actor_sources})
set_target_properties(actor PROPERTIES LINK_OPTIONS "")
target_link_libraries(actor PRIVATE Threads::Threads)
set(programs ${PROJECT_SOURCE_DIR}/tests/stalls/programs)
add_custom_command(OUTPUT Scenes.class DEPENDS ${programs}/Scenes.java COMMAND javac -d . ${programs}/Scenes.java)
add_custom_command(OUTPUT go_server DEPENDS ${programs}/server.go
                   COMMAND ${CMAKE_COMMAND} -E env CGO_ENABLED=0 go build -o go_server ${programs}/server.go)
add_custom_target(scene_programs DEPENDS Scenes.class go_server)
list(APPEND workloads actor scene_programs)

add_subdirectory(runtimes)

# perf walks only frame pointers.
add_executable(marked_lock marked_lock.c)
target_compile_options(marked_lock PRIVATE -O0)
target_link_libraries(marked_lock PRIVATE Threads::Threads)
list(APPEND workloads marked_lock)

add_executable(branching branching.c)
target_compile_options(branching PRIVATE -O0)
list(APPEND workloads branching)

set(as_32_bit -m32)
if(CMAKE_SYSTEM_PROCESSOR STREQUAL aarch64)
  set(as_32_bit --target=armv7a-linux-gnueabihf)
  # Later distributions sign every return address that is saved.
  target_compile_options(nested_framed PRIVATE -mbranch-protection=standard)
endif()
add_executable(workload32 workload32.c)
target_compile_options(workload32 PRIVATE ${as_32_bit} -ffreestanding -fno-pic -fno-stack-protector)
target_link_options(workload32 PRIVATE ${as_32_bit} -nostdlib)
list(APPEND workloads workload32)

add_dependencies(live_test ${workloads} waitscope)
