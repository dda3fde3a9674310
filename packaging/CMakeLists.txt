# What `cmake --install` puts in place, and CPack in the .deb.
set(share share/waitscope)
set(doc share/doc/waitscope)
set(CMAKE_INSTALL_DEFAULT_DIRECTORY_PERMISSIONS
    OWNER_READ OWNER_WRITE OWNER_EXECUTE GROUP_READ GROUP_EXECUTE WORLD_READ WORLD_EXECUTE)

install(TARGETS waitscope RUNTIME DESTINATION bin)
install(PROGRAMS ${PROJECT_SOURCE_DIR}/scripts/trace.sh DESTINATION ${share}/scripts)
install(FILES ${PROJECT_SOURCE_DIR}/scripts/lib/common.sh DESTINATION ${share}/scripts/lib)
install(FILES prometheus/alerts.yml prometheus/prometheus.yml DESTINATION ${share}/prometheus)
install(FILES waitscope.sysusers DESTINATION lib/sysusers.d RENAME waitscope.conf)
install(FILES grafana/waitscope.json DESTINATION ${share}/grafana)
install(FILES ${PROJECT_SOURCE_DIR}/README.md ${PROJECT_SOURCE_DIR}/CHANGELOG.md DESTINATION ${doc})
install(DIRECTORY ${PROJECT_SOURCE_DIR}/docs DESTINATION ${doc})
install(FILES ${PROJECT_BINARY_DIR}/notices.txt DESTINATION ${doc} RENAME copyright)
install(CODE "set(program \"${CMAKE_CROSSCOMPILING_EMULATOR}\" \"$<TARGET_FILE:waitscope>\")")
install(SCRIPT install.cmake)

set(CPACK_GENERATOR DEB)
set(CPACK_SOURCE_GENERATOR "")
set(CPACK_PACKAGE_CONTACT "The waitscope authors <authors@waitscope.invalid>")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "tracer that says why a thread waited")
set(CPACK_DEBIAN_PACKAGE_DESCRIPTION
    "waitscope follows threads through the scheduler and their syscalls with eBPF.
It says how long they waited and for whom: live, from a recording, or as
Prometheus metrics. It needs no compiler, headers or libraries.")
set(CPACK_DEBIAN_PACKAGE_SECTION admin)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_COMPRESSION_TYPE xz)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "aarch64|arm64")
  set(CPACK_DEBIAN_PACKAGE_ARCHITECTURE arm64)
endif()
if(NOT WAITSCOPE_STATIC)
  set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
endif()
set(CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA conffiles postinst prerm postrm)
list(TRANSFORM CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA PREPEND ${CMAKE_CURRENT_SOURCE_DIR}/deb/)
set(CPACK_DEBIAN_PACKAGE_CONTROL_STRICT_PERMISSION ON)
set(CPACK_STRIP_FILES ON)
# install.cmake must see the prefix that the files will have, not that of the staging folder.
set(CPACK_SET_DESTDIR ON)
set(CPACK_INSTALL_PREFIX /usr)
include(CPack)
