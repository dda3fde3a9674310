# Headers that the probes and user space both include, as "bpf/NAME.h".
add_library(waitscope_rules INTERFACE)
target_include_directories(waitscope_rules INTERFACE ${PROJECT_SOURCE_DIR})

find_program(BPF_CLANG NAMES clang-19 clang REQUIRED)
find_program(BPFTOOL bpftool HINTS /usr/sbin REQUIRED)

if(CMAKE_SYSTEM_PROCESSOR MATCHES "aarch64|arm64")
  set(bpf_arch arm64)
else()
  set(bpf_arch x86)
endif()
# The compiler leaves implicit padding unwritten, and verifiers before Linux 5.15.163 refuse to pass that to a function.
set(BPF_FLAGS -target bpf -mcpu=v3 -O2 -g -Wall -Wextra -Wconversion -Wpadded -Werror -D__TARGET_ARCH_${bpf_arch}
    -I${PROJECT_SOURCE_DIR} CACHE INTERNAL "How probes are compiled")

# Compiles SOURCE for the BPF target. Linking to NAME_skeleton gives <NAME.skel.h>, with the object inside.
function(waitscope_probes name source)
  set(folder ${CMAKE_CURRENT_BINARY_DIR})
  add_custom_command(
    OUTPUT ${folder}/${name}.skel.h
    COMMAND ${BPF_CLANG} ${BPF_FLAGS} -MD -MF ${name}.d -MT ${folder}/${name}.skel.h
            -c ${CMAKE_CURRENT_SOURCE_DIR}/${source} -o ${name}.debug.o
    COMMAND ${BPFTOOL} gen object ${name}.o ${name}.debug.o
    COMMAND ${BPFTOOL} gen skeleton ${name}.o name ${name}_bpf > ${name}.skel.h
    DEPENDS ${source}
    DEPFILE ${folder}/${name}.d)
  add_library(${name}_skeleton INTERFACE ${folder}/${name}.skel.h)
  target_include_directories(${name}_skeleton SYSTEM INTERFACE ${folder})
  target_link_libraries(${name}_skeleton INTERFACE PkgConfig::libbpf)
endfunction()

# The skeleton names the types of the probes' variables, and leaves it to us to declare them.
file(GLOB includes CONFIGURE_DEPENDS *_records.h)
list(TRANSFORM includes REPLACE "^.*/(.*)$" "#include \"bpf/\\1\"")
list(JOIN includes "\n" includes)
file(CONFIGURE OUTPUT probes.records.h CONTENT "${includes}\n")

waitscope_probes(probes probes.bpf.c)
waitscope_probes(preemption preemption.bpf.c)
