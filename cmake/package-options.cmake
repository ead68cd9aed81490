# CPack reads this once for each kind of package.

# An archive can't ask for its dependencies as a .deb does.
if(CPACK_GENERATOR STREQUAL TGZ)
  list(SUBLIST CPACK_INSTALL_CMAKE_PROJECTS 0 2 build_and_project)
  list(APPEND CPACK_INSTALL_CMAKE_PROJECTS ${build_and_project} dependencies /)
endif()

if(CPACK_ASSAY_THIS_MACHINE)
  message(WARNING "This build is only for the machine that made it. `./dev package` makes packages for every GPU")
endif()
