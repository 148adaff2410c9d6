# What is installed beside the programs, and the two packages.

set(shared ${CMAKE_INSTALL_DATADIR}/tactus)

# The demo finds its scenarios from where it lies itself, so the build folder has the same shape.
file(RELATIVE_PATH shared_from_bin ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_DATADIR}/tactus)
configure_file(tactus-demo ${PROJECT_BINARY_DIR}/bin/tactus-demo @ONLY)
foreach(scenario demo.yaml demo-steering.yaml)
  configure_file(../traces/${scenario} ${PROJECT_BINARY_DIR}/bin/${shared_from_bin}/traces/${scenario}
                 COPYONLY)
endforeach()
install(PROGRAMS ${PROJECT_BINARY_DIR}/bin/tactus-demo TYPE BIN COMPONENT runtime)

set(manual ${PROJECT_BINARY_DIR}/share/man/man1/tactus.1)
add_custom_command(OUTPUT ${manual}
  COMMAND man/generate $<TARGET_FILE:tactus> man/tactus.1.in ${manual}
  DEPENDS tactus man/generate man/commands.awk man/tactus.1.in
  WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR}
  COMMENT "Writing the man page")
add_custom_target(manual ALL DEPENDS ${manual})

install(FILES ${manual} DESTINATION ${CMAKE_INSTALL_MANDIR}/man1 COMPONENT data)
install(FILES ../README.md ../CHANGELOG.md ../LICENSE TYPE DOC COMPONENT data)
install(DIRECTORY ../docs TYPE DOC COMPONENT data)
install(DIRECTORY ../traces grafana kubernetes prometheus slurm DESTINATION ${shared}
        USE_SOURCE_PERMISSIONS COMPONENT data)
# systemd looks in lib/ whatever the platform's library folder is called.
install(FILES systemd/tactus-agent.service systemd/tactus-scheduler.service
        DESTINATION lib/systemd/system COMPONENT data)
install(FILES systemd/sysusers.conf RENAME tactus.conf DESTINATION lib/sysusers.d COMPONENT data)

include(Package.cmake)

# Only for the bundle that scripts/gpu-check makes.
add_library(roomy-shm MODULE gpu-check/roomy_shm.c)
