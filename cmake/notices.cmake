# Gathers the notices of all that ends up in the program, from the Debian packages that it is built with. It is done
# while configuring, so that the linter finds the source file without a build.

# Each is PACKAGE|NAME|TERMS. The package tests hold this list against the link map.
set(waitscope_libraries
    "libc6-dev|GNU C Library|LGPL-2.1-or-later"
    "libstdc++6|libstdc++, libgcc|GPL-3.0-or-later with the GCC Runtime Library Exception"
    "libdw-dev|libelf, libdw|LGPL-3.0-or-later"
    "libiberty-dev|libiberty|LGPL-2.0-or-later, and GPL-2.0-or-later with a linking exception"
    "libtraceevent-dev|libtraceevent|LGPL-2.1"
    "libbpf-dev|libbpf|BSD-2-Clause"
    "libarchive-dev|libarchive|BSD-2-Clause"
    "libcapstone-dev|Capstone|BSD-3-Clause and NCSA"
    "libcap-dev|libcap|BSD-3-Clause"
    "libncurses-dev|ncurses|X11"
    "libzstd-dev|Zstandard|BSD-3-Clause"
    "liblzma-dev|liblzma|public domain"
    "libbz2-dev|libbzip2|bzip2-1.0.6"
    "liblz4-dev|LZ4|BSD-2-Clause"
    "libsodium-dev|libsodium|ISC"
    "zlib1g-dev|zlib|Zlib"
    "libfmt-dev|fmt|MIT"
    "libcli11-dev|CLI11|BSD-3-Clause"
    "nlohmann-json3-dev|JSON for Modern C++|MIT"
    "libprotozero-dev|protozero|BSD-2-Clause"
    "libutfcpp-dev|UTF8-CPP|BSL-1.0"
    "libboost1.81-dev|Boost|BSL-1.0")
# Its licence asks for no notice in machine code, and its file has 2 MB.
set(waitscope_libraries_without_text libboost1.81-dev)
# The copyright files only point to these.
set(waitscope_common_licenses LGPL-2 LGPL-2.1 LGPL-3 GPL-2 GPL-3 Apache-2.0)

# Adds a file to the caller's `texts`.
function(waitscope_quote_notice title path)
  if(EXISTS ${path})
    file(READ ${path} text)
  else()
    set(text "${path} was missing where this program was built. Add its text before passing the program on.\n")
  endif()
  set(texts "${texts}\n\n======== ${title} ========\n\n${text}" PARENT_SCOPE)
endfunction()

# Writes notices.txt in the build folder, and gives `target` the same text as license_notices().
function(waitscope_embed_notices target)
  list(TRANSFORM waitscope_libraries REPLACE "\\|.*" "" OUTPUT_VARIABLE packages)
  set(versions "")
  if(NOT CMAKE_SYSROOT)
    execute_process(COMMAND dpkg-query -W -f [[<${Package}>${source:Package}=${source:Version}\n]] ${packages}
                    OUTPUT_VARIABLE versions ERROR_QUIET)
  endif()
  foreach(library IN LISTS waitscope_libraries)
    string(REPLACE "|" ";" fields "${library}")
    list(POP_FRONT fields package name terms)
    string(REPLACE "+" "\\+" pattern "<${package}>")
    set(source "version unknown")
    if(versions MATCHES "${pattern}([^\n]+)")
      set(source "${CMAKE_MATCH_1}")
    endif()
    string(APPEND summary "  ${name}: ${terms} (${source})\n")
    if(NOT package IN_LIST waitscope_libraries_without_text)
      waitscope_quote_notice("${name}" ${CMAKE_SYSROOT}/usr/share/doc/${package}/copyright)
    endif()
  endforeach()
  foreach(name IN LISTS waitscope_common_licenses)
    waitscope_quote_notice(${name} /usr/share/common-licenses/${name})
  endforeach()

  file(READ ${PROJECT_SOURCE_DIR}/LICENSE license)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/LICENSE)
  configure_file(${PROJECT_SOURCE_DIR}/packaging/notices.txt.in ${PROJECT_BINARY_DIR}/notices.txt @ONLY)
  file(READ ${PROJECT_BINARY_DIR}/notices.txt notices)
  file(CONFIGURE OUTPUT license_notices.cpp @ONLY CONTENT [[
#include "cli/license_notices.hpp"

std::string_view waitscope::license_notices() { return R"waitscope(@notices@)waitscope"; }
]])
  target_sources(${target} PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/license_notices.cpp)
endfunction()
