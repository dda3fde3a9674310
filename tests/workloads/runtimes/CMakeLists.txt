# Programs whose stacks take more than symbols and .eh_frame.
set(here ${CMAKE_CURRENT_SOURCE_DIR})
set(go ${CMAKE_COMMAND} -E env)
set(compiler ${CMAKE_C_COMPILER})
if(CMAKE_CROSSCOMPILING)
  list(APPEND go GOARCH=arm64)
  string(APPEND compiler " --target=${CMAKE_C_COMPILER_TARGET} --sysroot=${CMAKE_SYSROOT} -fuse-ld=lld -Qunused-arguments")
endif()
list(APPEND go CC=${compiler})
add_custom_command(OUTPUT go_stripped DEPENDS reader.go VERBATIM
                   COMMAND ${go} CGO_ENABLED=0 go build -o go_stripped "-ldflags=-s -w" ${here}/reader.go)
add_custom_command(OUTPUT go_with_c DEPENDS cgo_reader.go VERBATIM
                   COMMAND ${go} CGO_ENABLED=1 go build -o go_with_c ${here}/cgo_reader.go)
# An external linker leaves no section for its table of functions.
add_custom_command(
  OUTPUT go_with_c_stripped_pie DEPENDS cgo_reader.go VERBATIM
  COMMAND ${go} CGO_ENABLED=1 go build -o go_with_c_stripped_pie -buildmode=pie "-ldflags=-s -w" ${here}/cgo_reader.go)
add_custom_command(OUTPUT Nap.class DEPENDS Nap.java COMMAND javac -d . ${here}/Nap.java)
add_custom_target(runtime_programs DEPENDS go_stripped go_with_c go_with_c_stripped_pie Nap.class)
add_dependencies(live_test runtime_programs)
