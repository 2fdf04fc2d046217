add_library(txtriage_plumbing STATIC address.cc frame.cc trace.cc udp_socket.cc)
target_link_libraries(txtriage_plumbing PUBLIC txtriage_wire)

add_library(txtriage_command_line STATIC command_line.cc)

add_library(txtriage_management STATIC management.cc)
target_link_libraries(txtriage_management PUBLIC nlohmann_json::nlohmann_json Threads::Threads)
# Nothing here is hot, and nlohmann's templates take long to optimise.
target_compile_options(txtriage_management PRIVATE -O1)

# Users' ports of the embedded switch include it by this path.
install(FILES memory_port.h DESTINATION include/wire)
