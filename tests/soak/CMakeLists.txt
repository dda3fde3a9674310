# What scripts/soak runs.
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(soak_driver ${sources})
target_link_libraries(soak_driver PRIVATE bench_support PkgConfig::zlib)
add_dependencies(soak_driver actor)
# Beside the test programs, from where tests/support finds the product.
set_target_properties(soak_driver PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
