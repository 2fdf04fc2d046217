add_library(txtriage_wire STATIC
  address.cc connection_messages.cc crc32c.cc frame.cc messages.cc udp_socket.cc)

add_library(txtriage_command_line STATIC command_line.cc)

add_library(txtriage_management STATIC management.cc)
target_link_libraries(txtriage_management PUBLIC nlohmann_json::nlohmann_json Threads::Threads)
# Nothing here is hot, and nlohmann's templates take long to optimise.
target_compile_options(txtriage_management PRIVATE -O1)

txtriage_test(wire_test
  SOURCES tests/vectors_test.cc LIBRARIES txtriage_wire nlohmann_json::nlohmann_json
  OPTIONS -O0 DEFINITIONS VECTORS_PATH="${CMAKE_CURRENT_SOURCE_DIR}/vectors.json")
