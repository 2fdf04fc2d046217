# The protocol, with no I/O or clock.
add_library(txtriage_session STATIC
  core/frame.cc core/retry_policy.cc core/session_connections.cc core/session_requests.cc
  core/session_timers.cc faults/faults.cc)
target_link_libraries(txtriage_session PUBLIC txtriage_wire)

add_library(txtriage_client STATIC
  client.cc sockets/request_queue.cc sockets/socket_link.cc sockets/steering.cc sockets/udp.cc)
target_link_libraries(txtriage_client PUBLIC txtriage_session)

add_library(txtriage_load_generator STATIC
  load/driver.cc load/errands.cc load/memory_link.cc load/service.cc)
target_link_libraries(txtriage_load_generator PUBLIC txtriage_session txtriage_management)
# Nothing in the service is hot, and nlohmann's templates take long to optimise.
set_source_files_properties(load/service.cc PROPERTIES COMPILE_OPTIONS -O1)
