# Runs while installing: it makes the files that come from the program itself, or that depend on the prefix.
# `program` is the command line that starts it.
cmake_policy(VERSION 3.25)
list(REMOVE_ITEM program "")
set(prefix "${CMAKE_INSTALL_PREFIX}")
cmake_path(ABSOLUTE_PATH prefix)
if(prefix STREQUAL "/usr")
  set(etc /etc)
  set(zsh_folder vendor-completions)
else()
  set(etc "${prefix}/etc")
  set(zsh_folder site-functions)
endif()

# Outside the build folder, where `sudo cmake --install` would leave files of root's.
execute_process(COMMAND mktemp -d OUTPUT_VARIABLE staging OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)

# install_generated(FOLDER NAME WORD...): what `--generate WORD...` prints, compressed if NAME says so.
macro(install_generated folder name)
  set(filter cat)
  if("${name}" MATCHES "\\.gz$")
    set(filter gzip -9n)
  endif()
  execute_process(COMMAND ${program} --generate ${ARGN} COMMAND ${filter} OUTPUT_FILE "${staging}/${name}"
                  COMMAND_ERROR_IS_FATAL ANY)
  file(INSTALL DESTINATION "${prefix}/${folder}" TYPE FILE FILES "${staging}/${name}")
endmacro()

install_generated(share/bash-completion/completions waitscope bash)
install_generated(share/zsh/${zsh_folder} _waitscope zsh)
install_generated(share/man/man8 waitscope.8.gz man)
# Each page that the first one refers to.
execute_process(COMMAND ${program} --generate man OUTPUT_VARIABLE page COMMAND_ERROR_IS_FATAL ANY)
string(REGEX MATCHALL "\\.BR waitscope\\\\-[a-z]+" commands "${page}")
list(TRANSFORM commands REPLACE ".*-" "")
foreach(command IN LISTS commands)
  install_generated(share/man/man8 waitscope-${command}.8.gz man ${command})
endforeach()

file(READ "${CMAKE_CURRENT_LIST_DIR}/waitscope.service" unit)
string(REPLACE "/usr/bin/waitscope" "${prefix}/bin/waitscope" unit "${unit}")
string(REPLACE "/etc/waitscope.conf" "${etc}/waitscope.conf" unit "${unit}")
file(WRITE "${staging}/waitscope.service" "${unit}")
file(INSTALL DESTINATION "${prefix}/lib/systemd/system" TYPE FILE FILES "${staging}/waitscope.service")
file(REMOVE_RECURSE "${staging}")

if(NOT EXISTS "$ENV{DESTDIR}${etc}/waitscope.conf")
  file(INSTALL DESTINATION "${etc}" TYPE FILE FILES "${CMAKE_CURRENT_LIST_DIR}/waitscope.conf")
endif()

# The service's account, if this is an installation that this machine's systemd will find.
find_program(sysusers systemd-sysusers)
if(sysusers AND "$ENV{DESTDIR}" STREQUAL "" AND prefix MATCHES "^/usr(/local)?$")
  execute_process(COMMAND ${CMAKE_COMMAND} -E env SYSTEMD_NSS_DYNAMIC_BYPASS=1 ${sysusers} waitscope.conf)
endif()
