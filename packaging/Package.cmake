# CPack's settings. scripts/package runs it.

set(CPACK_GENERATOR DEB TGZ)
set(CPACK_PACKAGE_CONTACT "The Tactus project")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "makes training jobs that share a network take turns")
set(CPACK_PACKAGE_DESCRIPTION
"An NCCL plugin reports each job's collectives, a central scheduler paces
those that would collide, and a simulator replays recordings and traces.")
set(CPACK_PACKAGE_FILE_NAME tactus-${PROJECT_VERSION}-linux-${CMAKE_SYSTEM_PROCESSOR})
set(CPACK_STRIP_FILES ON)
set(CPACK_VERBATIM_VARIABLES ON)
set(CPACK_PROJECT_CONFIG_FILE ${CMAKE_CURRENT_SOURCE_DIR}/EachGenerator.cmake)

# One package of everything but the GPU workload, which would make it depend on CUDA.
get_cmake_property(CPACK_COMPONENTS_ALL COMPONENTS)
list(REMOVE_ITEM CPACK_COMPONENTS_ALL gpu)
set(CPACK_COMPONENTS_GROUPING ALL_COMPONENTS_IN_ONE)
set(CPACK_ARCHIVE_COMPONENT_INSTALL ON)
set(CPACK_DEB_COMPONENT_INSTALL ON)

set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION net)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
# For the testbed, and for the demo's summary.
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS "iproute2, jq")
set(CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA debian/postinst debian/prerm debian/postrm debian/triggers)
list(TRANSFORM CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA PREPEND ${CMAKE_CURRENT_SOURCE_DIR}/)
set(CPACK_DEBIAN_PACKAGE_CONTROL_STRICT_PERMISSION ON)

install(PROGRAMS tarball/install DESTINATION . COMPONENT tarball EXCLUDE_FROM_ALL)
install(FILES ../LICENSE RENAME copyright TYPE DOC COMPONENT debian EXCLUDE_FROM_ALL)

include(CPack)
