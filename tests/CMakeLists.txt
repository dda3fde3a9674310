# Tests spend their time compiling, not running.
add_compile_options(-O0)

# Each builds the tests with that label, and the programs that they run.
add_custom_target(unit_tests)
add_custom_target(live_tests)
add_dependencies(unit_tests waitscope)
add_dependencies(live_tests waitscope)

file(GLOB support_sources CONFIGURE_DEPENDS support/*.cpp)
add_library(test_support STATIC ${support_sources})
target_include_directories(test_support PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
file(RELATIVE_PATH source_from_build ${PROJECT_BINARY_DIR} ${PROJECT_SOURCE_DIR})
target_compile_definitions(test_support PRIVATE SOURCE_FROM_BUILD="${source_from_build}")
target_link_libraries(test_support PUBLIC waitscope_base GTest::gmock_main rapidcheck)
target_link_libraries(test_support PUBLIC waitscope_model PRIVATE waitscope_formats PkgConfig::libarchive traceevent)

# All of them as one file, which scripts/lint parses.
add_library(whole_tests OBJECT EXCLUDE_FROM_ALL ${support_sources})
target_compile_definitions(whole_tests PRIVATE SOURCE_FROM_BUILD="${source_from_build}")

# Every header as one file, so that the build refuses two classes of one name in different libraries.
file(GLOB_RECURSE headers CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR}/user ${PROJECT_SOURCE_DIR}/user/*.hpp)
list(TRANSFORM headers REPLACE ".+" "#include \"\\0\"\n")
string(JOIN "" includes ${headers})
file(CONFIGURE OUTPUT all_headers.cpp CONTENT "${includes}")
add_library(all_headers OBJECT ${CMAKE_CURRENT_BINARY_DIR}/all_headers.cpp)
get_target_property(product_uses whole_product LINK_LIBRARIES)
target_link_libraries(all_headers PRIVATE ${product_uses})
add_dependencies(unit_tests all_headers)

# tests/FOLDER/*.cpp becomes FOLDER_test.
function(waitscope_test folder)
  cmake_parse_arguments(arg "" "LABEL" "USES" ${ARGN})
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${folder}/*.cpp)
  add_executable(${folder}_test ${sources})
  target_link_libraries(${folder}_test PRIVATE test_support ${arg_USES})
  target_sources(whole_tests PRIVATE ${sources})
  target_link_libraries(whole_tests PRIVATE test_support ${arg_USES})
  add_dependencies(${arg_LABEL}_tests ${folder}_test)
  add_test(NAME ${folder} COMMAND ${folder}_test)
  set_tests_properties(${folder} PROPERTIES LABELS ${arg_LABEL} ENVIRONMENT RC_PARAMS=seed=1)
endfunction()

foreach(folder base abi model host symbols timeline analysis views serve)
  waitscope_test(${folder} LABEL unit USES waitscope_${folder})
endforeach()
waitscope_test(formats LABEL unit USES waitscope_formats waitscope_analysis PkgConfig::libarchive PkgConfig::libzstd
               PkgConfig::zlib kshark)
waitscope_test(cli LABEL unit USES waitscope_cli PkgConfig::zlib)
waitscope_test(live LABEL live USES waitscope_capture waitscope_serve PkgConfig::libarchive)
waitscope_test(manual LABEL live)

add_subdirectory(functions)
add_subdirectory(symbols/specimens)
add_subdirectory(workloads)

if(WAITSCOPE_SANITIZE)
  add_subdirectory(fuzz)
endif()
