# What scripts/bench runs. Unlike the tests, it is optimised.
waitscope_probes(floor floor/floor.bpf.c)
add_executable(bench_floor floor/main.cpp)
target_link_libraries(bench_floor PRIVATE floor_skeleton)

# Its first instructions are what is measured, so no build type changes them.
add_custom_command(OUTPUT bench_callee DEPENDS callee/main.cpp
                   COMMAND clang++-19 -O2 -g -o bench_callee ${CMAKE_CURRENT_SOURCE_DIR}/callee/main.cpp)
add_custom_target(callee DEPENDS bench_callee)

# The soak uses this too. It takes only parts of tests/support that need no test library.
set(shared footprint.cpp process.cpp)
add_library(bench_support STATIC ${shared} ../support/child.cpp ../support/paths.cpp ../support/served.cpp)
target_include_directories(bench_support PUBLIC ${PROJECT_SOURCE_DIR}/tests)
# These programs lie a folder deeper than the tests do.
file(RELATIVE_PATH source_from_build ${PROJECT_BINARY_DIR}/tests ${PROJECT_SOURCE_DIR})
target_compile_definitions(bench_support PRIVATE SOURCE_FROM_BUILD="${source_from_build}")
target_link_libraries(bench_support PUBLIC waitscope_base)

file(GLOB sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *.cpp sections/*.cpp)
list(REMOVE_ITEM sources ${shared})
add_executable(bench ${sources})
target_link_libraries(bench PRIVATE bench_support)
add_dependencies(bench bench_floor callee)
