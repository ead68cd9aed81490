assay_add_plugin(faults plugins/cube.cpp plugins/faults.cu plugins/features.cpp plugins/reductions.cpp)
assay_add_plugin(other_version plugins/other_version.cpp)
install(TARGETS faults other_version LIBRARY DESTINATION lib COMPONENT tests EXCLUDE_FROM_ALL)
