add_library(txtriage_wire STATIC connection_messages.cc crc32c.cc messages.cc)

txtriage_test(wire_test
  SOURCES tests/vectors_test.cc LIBRARIES txtriage_wire nlohmann_json::nlohmann_json
  OPTIONS -O0 DEFINITIONS VECTORS_PATH="${CMAKE_CURRENT_SOURCE_DIR}/vectors.json")
