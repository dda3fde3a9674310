cmake_minimum_required(VERSION 3.25)
project(waitscope VERSION 0.1.0 LANGUAGES C CXX)

option(WAITSCOPE_TESTS "Build the tests, where their libraries are installed" ON)
option(WAITSCOPE_SANITIZE "Build with ASan and UBSan" OFF)
include(CMakeDependentOption)
cmake_dependent_option(WAITSCOPE_STATIC "Link every library into the program" ON "NOT WAITSCOPE_SANITIZE" OFF)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_FLAGS_RELEASE "-O2 -DNDEBUG")
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
# Parsing system headers once a library, not once a file, makes a first build much quicker.
option(CMAKE_UNITY_BUILD "Compile each library as one file" ON)
set(CMAKE_UNITY_BUILD_BATCH_SIZE 0)

find_program(CCACHE ccache)
if(CCACHE)
  set(CMAKE_CXX_COMPILER_LAUNCHER ${CCACHE})
endif()

add_compile_options(-Wall -Wextra -Wconversion -Wno-missing-field-initializers -ffunction-sections -fdata-sections)
add_link_options(-Wl,--gc-sections -Wl,--as-needed)
if(WAITSCOPE_SANITIZE)
  add_compile_options(-fsanitize=address,undefined -fno-sanitize-recover=all -g1 -D_GLIBCXX_ASSERTIONS)
  # This check opens a pipe, which the confined reader of ELF files may not, and then takes every object for invalid.
  add_compile_options(-fno-sanitize=vptr)
  add_link_options(-fsanitize=address,undefined)
endif()

include(cmake/libraries.cmake)

add_subdirectory(bpf)
add_subdirectory(user)
add_subdirectory(packaging)
add_subdirectory(tests/bench EXCLUDE_FROM_ALL)
add_subdirectory(tests/soak EXCLUDE_FROM_ALL)

if(WAITSCOPE_TESTS)
  find_package(GTest CONFIG)
  if(GTest_FOUND)
    enable_testing()
    add_subdirectory(tests)
  endif()
endif()
