add_library(txtriage_wire STATIC address.cc connection_messages.cc crc32c.cc frame.cc messages.cc)

add_library(txtriage_command_line STATIC command_line.cc)

add_library(txtriage_management STATIC management.cc)
target_link_libraries(txtriage_management PUBLIC nlohmann_json::nlohmann_json Threads::Threads)
# Nothing here is hot, and nlohmann's templates take long to optimise.
target_compile_options(txtriage_management PRIVATE -O1)

if(TXTRIAGE_TESTS)
  txtriage_test(wire_test
    SOURCES tests/vectors_test.cc LIBRARIES txtriage_wire nlohmann_json::nlohmann_json)
  target_compile_definitions(wire_test
    PRIVATE VECTORS_PATH="${CMAKE_CURRENT_SOURCE_DIR}/vectors.json")
  target_compile_options(wire_test PRIVATE -O0)
endif()
