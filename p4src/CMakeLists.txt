# The compiled P4 is committed, so building only copies it.
file(GLOB_RECURSE compiled RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/compiled CONFIGURE_DEPENDS compiled/*)
foreach(name IN LISTS compiled)
  configure_file(compiled/${name} ${PROJECT_BINARY_DIR}/p4/${name} COPYONLY)
endforeach()
install(DIRECTORY compiled/ DESTINATION p4)
