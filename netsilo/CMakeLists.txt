# The protocol, on any clock, transport and database. It starts no thread and opens no socket.
add_library(txtriage_server_core STATIC
  server/connections.cc server/database_worker.cc server/fair_queue.cc server/handshake.cc
  server/intake.cc server/outbox.cc server/receipts.cc server/responses.cc server/scheduler.cc
  server/send_buffer.cc server/server.cc server/worker.cc)
target_link_libraries(txtriage_server_core PUBLIC txtriage_plumbing txtriage_wire Threads::Threads)
# One translation unit inlines a request's way across files, and parses the headers once.
set_target_properties(txtriage_server_core PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)

# The optional transports are built where their libraries are found.
find_package(PkgConfig)
add_library(txtriage_transport STATIC
  transport/socket_transport.cc transport/transports.cc transport/udp_port.cc)
target_link_libraries(txtriage_transport PUBLIC txtriage_plumbing txtriage_wire)

# optional_transport(NAME pkg-config-module sources...) defines TXTRIAGE_HAS_NAME if it is built.
function(optional_transport name module)
  option(TXTRIAGE_${name} "Build the transport that needs ${module}, if that is found" ON)
  if(TXTRIAGE_${name} AND PKG_CONFIG_FOUND)
    pkg_check_modules(${name} QUIET IMPORTED_TARGET ${module})
  endif()
  if(TXTRIAGE_${name} AND ${name}_FOUND)
    string(TOLOWER txtriage_${name}_transport target)
    add_library(${target} OBJECT ${ARGN})
    set_target_properties(${target} PROPERTIES UNITY_BUILD ON)
    target_link_libraries(${target} PRIVATE PkgConfig::${name})
    target_link_libraries(txtriage_transport PRIVATE ${target})
    target_compile_definitions(txtriage_transport PRIVATE TXTRIAGE_HAS_${name})
  endif()
endfunction()

optional_transport(URING liburing>=2.3 transport/uring_transport.cc)
optional_transport(DPDK libdpdk>=22.11 transport/dpdk/device.cc transport/dpdk/dpdk_transport.cc)
optional_transport(RDMA libibverbs>=1.11 transport/rdma/connector.cc transport/rdma/device.cc
  transport/rdma/queue_pair.cc transport/rdma/rdma_transport.cc)

# What makes a process of the core: flags and the management operations.
add_library(txtriage_service STATIC
  management/operations.cc management/steering_probes.cc service/server_flags.cc)
target_link_libraries(txtriage_service
  PUBLIC txtriage_server_core txtriage_transport txtriage_management txtriage_command_line)
target_compile_options(txtriage_service PRIVATE -O1)
set_target_properties(txtriage_service txtriage_transport PROPERTIES UNITY_BUILD ON)

# What only a whole program may do: start threads, handle signals and end the process.
add_library(txtriage_database_service STATIC
  service/crash_watch.cc service/database_service.cc service/worker_threads.cc)
target_link_libraries(txtriage_database_service PUBLIC txtriage_service)
target_compile_options(txtriage_database_service PRIVATE -O1)
set_target_properties(txtriage_database_service PROPERTIES UNITY_BUILD ON)

add_subdirectory(library)

if(TXTRIAGE_TESTS)
  add_library(faulty_workload MODULE tests/faulty_workload.cc)
  target_link_libraries(faulty_workload PRIVATE txtriage_engine)
endif()

txtriage_test(server_test
  SOURCES tests/batching_test.cc tests/bundles_test.cc tests/connections_test.cc
    tests/exactly_once_test.cc tests/fairness_test.cc
  LIBRARIES txtriage_server_core OPTIONS -O0)
