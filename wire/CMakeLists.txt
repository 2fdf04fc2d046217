add_library(txtriage_wire STATIC address.cc connection_messages.cc crc32c.cc messages.cc)

add_library(txtriage_management STATIC management.cc)
target_link_libraries(txtriage_management PUBLIC nlohmann_json::nlohmann_json Threads::Threads)
# Nothing here is hot, and nlohmann's templates take long to optimise.
target_compile_options(txtriage_management PRIVATE -O1)
