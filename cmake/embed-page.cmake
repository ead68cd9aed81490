# Sets ASSAY_PAGE to a source file that holds the HTML export's files, so that the program needs none beside it.

set(definitions "")
foreach(name index.html style.css elements.js charts.js history.js tuning.js sections.js)
  set(file ${PROJECT_SOURCE_DIR}/harness/export/page/${name})
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${file})
  file(READ ${file} contents)
  string(MAKE_C_IDENTIFIER ${name} identifier)
  string(APPEND definitions "const char* const assay::page::${identifier} = R\"page(${contents})page\";\n")
endforeach()
set(ASSAY_PAGE ${CMAKE_CURRENT_BINARY_DIR}/page.cpp)
file(CONFIGURE OUTPUT ${ASSAY_PAGE} CONTENT "#include \"harness/export/page.hpp\"\n@definitions@" @ONLY)
