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

# For the planner of probes. What a compiler makes of these is what is under test, so each has a command of its own.
set(here ${CMAKE_CURRENT_SOURCE_DIR})
add_custom_target(site_specimens)
add_dependencies(symbols_test site_specimens)
function(site_specimen output source)
  add_custom_command(OUTPUT ${output} DEPENDS ${here}/${source} COMMAND ${ARGN} -o ${output} ${here}/${source} VERBATIM)
  target_sources(site_specimens PRIVATE ${output})
endfunction()

set(clang clang++-19 -w)
set(go ${CMAKE_COMMAND} -E env CGO_ENABLED=0)
if(CMAKE_CROSSCOMPILING)
  list(APPEND clang --target=${CMAKE_CXX_COMPILER_TARGET} --sysroot=${CMAKE_SYSROOT} -fuse-ld=lld-19)
  list(APPEND go GOARCH=arm64)
else()
  site_specimen(sites-gcc-O0 sites.cc g++ -O0 -gdwarf-5)
  site_specimen(sites-gcc-O2 sites.cc g++ -O2 -gdwarf-4 -gz -fcf-protection)
  site_specimen(sites-gcc-lto sites.cc g++ -O2 -gdwarf-5 -flto -fno-pie -no-pie)
  site_specimen(sites-gcc-plain sites.cc g++ -O2)
  site_specimen(by_hand_x86_64.so by_hand_x86_64.S gcc -shared -nostdlib -Wl,-Bsymbolic)
  # As distributions ship it: the debug information apart, and what several files have in common in a third.
  add_custom_command(
    OUTPUT sites-packaged sites-packaged.debug sites-common.debug DEPENDS sites-gcc-O2
    COMMAND objcopy --only-keep-debug --decompress-debug-sections sites-gcc-O2 sites-packaged.debug
    COMMAND ${CMAKE_COMMAND} -E copy sites-packaged.debug sites-twin.debug
    COMMAND dwz -m sites-common.debug sites-packaged.debug sites-twin.debug
    COMMAND objcopy --strip-all --add-gnu-debuglink=sites-packaged.debug sites-gcc-O2 sites-packaged)
  target_sources(site_specimens PRIVATE sites-packaged)
endif()
site_specimen(sites-clang-O0 sites.cc ${clang} -O0 -gdwarf-4)
site_specimen(sites-clang-O2 sites.cc ${clang} -O2 -gdwarf-5)
site_specimen(by_hand_aarch64.so by_hand_aarch64.S clang-19 --target=aarch64-linux-gnu -fuse-ld=lld-19 -shared -nostdlib)
site_specimen(sites-go sites.go ${go} go build)
site_specimen(sites-go-stripped sites.go ${go} go build "-ldflags=-s -w")
