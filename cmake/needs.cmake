# Collects what the build lacks, so that one message can name it all.

# assay_need(<variable that is true if it is here> <name> <conda-forge's packages> <Debian's packages>)
macro(assay_need found name conda debian)
  if(NOT ${found})
    list(APPEND ASSAY_MISSING "${name}")
    string(APPEND ASSAY_MISSING_FROM_CONDA " ${conda}")
    string(APPEND ASSAY_MISSING_FROM_DEBIAN " ${debian}")
  endif()
endmacro()

function(assay_stop_if_missing)
  if(ASSAY_MISSING)
    list(JOIN ASSAY_MISSING ", " names)
    message(FATAL_ERROR "Assay can't be built without: ${names}. Versions are the oldest that work.\n"
                        "Without root, in the active conda environment:\n"
                        "  conda install -c conda-forge${ASSAY_MISSING_FROM_CONDA}\n"
                        "On Debian or Ubuntu:\n"
                        "  sudo apt-get install${ASSAY_MISSING_FROM_DEBIAN}\n")
  endif()
endfunction()
