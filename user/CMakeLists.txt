# All of the product as one file, which scripts/lint parses. Two classes of one name are an error there, whereas the
# linker would silently mix their members.
add_library(whole_product OBJECT EXCLUDE_FROM_ALL)

# One library per folder. What each may use is stated here and nowhere else.
function(waitscope_library folder)
  cmake_parse_arguments(arg "" "" "USES;PRIVATE" ${ARGN})
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${folder}/*.cpp)
  list(FILTER sources EXCLUDE REGEX "/main\\.cpp$")
  add_library(waitscope_${folder} STATIC ${sources})
  target_include_directories(waitscope_${folder} PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
  target_compile_definitions(waitscope_${folder} PUBLIC WAITSCOPE_VERSION="${PROJECT_VERSION}")
  target_link_libraries(waitscope_${folder} PUBLIC ${arg_USES} PRIVATE ${arg_PRIVATE})
  target_sources(whole_product PRIVATE ${sources})
  target_link_libraries(whole_product PRIVATE waitscope_${folder} ${arg_PRIVATE})
endfunction()

waitscope_library(base USES Threads::Threads PRIVATE PkgConfig::libsodium PkgConfig::zlib utf8cpp)
waitscope_library(usage USES waitscope_base)
waitscope_library(abi USES waitscope_base waitscope_rules)
waitscope_library(model USES waitscope_abi)
waitscope_library(host USES waitscope_model)
waitscope_library(symbols USES waitscope_host
                  PRIVATE x86_decoder PkgConfig::libdw ${LIBIBERTY_STATIC} PkgConfig::libelf PkgConfig::liblzma
                  PkgConfig::zlib)
waitscope_library(timeline USES waitscope_model)
waitscope_library(views USES waitscope_model PRIVATE PkgConfig::ncursesw)
include(views/html/page.cmake)
waitscope_embed_pages(waitscope_views)
include(views/top/spare_terminal.cmake)
waitscope_embed_spare_terminal(waitscope_views)
waitscope_library(formats USES waitscope_timeline PRIVATE PkgConfig::libtraceevent
                  PkgConfig::libarchive PkgConfig::libzstd PkgConfig::zlib utf8cpp)
waitscope_library(analysis USES waitscope_timeline)
waitscope_library(capture USES waitscope_symbols waitscope_timeline PRIVATE probes_skeleton preemption_skeleton)
# See capture/module_types.cpp.
target_link_options(waitscope_capture INTERFACE -Wl,--wrap=bpf_btf_get_next_id,--undefined=__wrap_bpf_btf_get_next_id)
waitscope_library(serve USES waitscope_analysis waitscope_formats waitscope_views PRIVATE PkgConfig::libcap)
waitscope_library(cli USES waitscope_analysis waitscope_capture waitscope_formats waitscope_serve waitscope_usage
                  waitscope_views)
include(${PROJECT_SOURCE_DIR}/cmake/notices.cmake)
waitscope_embed_notices(waitscope_cli)

# They do little work for each event, and the program has a limit on its size.
foreach(folder cli host serve symbols usage views)
  target_compile_options(waitscope_${folder} PRIVATE $<$<CONFIG:Release>:-Os>)
endforeach()

if(WAITSCOPE_SANITIZE)
  # The coverage that guides tests/fuzz. In other programs the sanitizers' runtime takes its calls and does nothing.
  target_compile_options(waitscope_formats PRIVATE -fsanitize=fuzzer-no-link)
  target_compile_options(waitscope_timeline PRIVATE -fsanitize=fuzzer-no-link)
endif()

add_executable(waitscope cli/main.cpp)
target_link_libraries(waitscope PRIVATE waitscope_cli)
set_target_properties(waitscope PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
if(WAITSCOPE_STATIC)
  target_link_options(waitscope PRIVATE -static-pie -Wl,-z,relro,-z,now,-z,pack-relative-relocs)
  # The map shows the tests which libraries are inside.
  target_link_options(waitscope PRIVATE -Wl,-Map=${PROJECT_BINARY_DIR}/waitscope.map)
  # glibc warns of each function that would load shared libraries. The one left is the dlopen of libtraceevent's
  # plugins, which we never ask for.
  target_link_options(waitscope PRIVATE -Wl,--fatal-warnings,--wrap=dlopen,--defsym=__wrap_dlopen=abort)
endif()

# With CLI11 in it, one check of clang-tidy takes half as long again over the whole product.
get_target_property(whole_sources whole_product SOURCES)
list(FILTER whole_sources EXCLUDE REGEX /usage/arguments.cpp$)
set_target_properties(whole_product PROPERTIES SOURCES "${whole_sources}")
