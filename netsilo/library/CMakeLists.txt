# The server for other people's engines: find_package(txtriage-server) gives txtriage::server.
add_library(txtriage_server SHARED polled_worker.cc server_library.cc)
target_link_libraries(txtriage_server PRIVATE txtriage_service)
target_include_directories(txtriage_server INTERFACE
  $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}> $<INSTALL_INTERFACE:include>)
target_link_options(txtriage_server PRIVATE
  LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
set_target_properties(txtriage_server PROPERTIES SOVERSION 0 EXPORT_NAME server UNITY_BUILD ON)

include(CMakePackageConfigHelpers)
write_basic_package_version_file(txtriage-server-config-version.cmake
  COMPATIBILITY SameMinorVersion)
configure_file(txtriage-server.pc.in txtriage-server.pc @ONLY)

set(CMAKE_INSTALL_DEFAULT_COMPONENT_NAME server-library)
install(TARGETS txtriage_server EXPORT txtriage-server LIBRARY DESTINATION lib)
install(DIRECTORY txtriage DESTINATION include)
install(EXPORT txtriage-server NAMESPACE txtriage:: FILE txtriage-server-config.cmake
  DESTINATION lib/cmake/txtriage-server)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/txtriage-server-config-version.cmake
  DESTINATION lib/cmake/txtriage-server)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/txtriage-server.pc DESTINATION lib/pkgconfig)
