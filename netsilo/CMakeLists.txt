# The protocol, on any clock, transport and database. It starts no thread and opens no socket.
add_library(txtriage_server_core STATIC
  server/address_check.cc server/assemblies.cc server/connection_limits.cc
  server/connections.cc server/database_worker.cc server/fair_queue.cc server/handshake.cc
  server/hot_cache.cc server/hot_filler.cc server/published_roster.cc
  server/intake.cc server/outbox.cc server/receipts.cc server/responses.cc server/scheduler.cc
  server/pass_office.cc server/sealed_door.cc server/seals.cc
  server/send_buffer.cc server/server.cc server/worker.cc)
target_link_libraries(txtriage_server_core
  PUBLIC txtriage_plumbing txtriage_sealing txtriage_wire Threads::Threads)
find_package(OpenSSL 3 REQUIRED)
target_link_libraries(txtriage_server_core PRIVATE OpenSSL::Crypto)
# One translation unit inlines a request's way across files, and parses the headers once.
set_target_properties(txtriage_server_core PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)

add_library(txtriage_transport STATIC
  transport/interface.cc transport/socket_transport.cc transport/transports.cc transport/udp_port.cc)
target_link_libraries(txtriage_transport PUBLIC txtriage_plumbing txtriage_wire)
include(transport/optional_transports.cmake)

# Who may connect: the users' file and their passwords.
add_library(txtriage_access STATIC
  access/doorkeeper.cc access/password_hash.cc access/users.cc access/users_file.cc
  access/watched_files.cc)
target_link_libraries(txtriage_access PUBLIC txtriage_server_core PRIVATE OpenSSL::Crypto)
target_compile_options(txtriage_access PRIVATE -O0)
set_target_properties(txtriage_access PROPERTIES UNITY_BUILD ON)

# What makes a process of the core: flags and the management operations.
add_library(txtriage_service STATIC
  management/operations.cc management/replica_report.cc management/rosters.cc
  management/steering_probes.cc service/access_flags.cc service/hot_reads.cc service/server_flags.cc
  service/replica_flags.cc
  service/sealing_flags.cc service/sealing_service.cc service/tls_listener.cc)
target_link_libraries(txtriage_service
  PUBLIC txtriage_server_core txtriage_transport txtriage_management txtriage_command_line
    txtriage_access txtriage_replication)
find_package(PkgConfig)
if(PKG_CONFIG_FOUND)
  unset(PROMETHEUS_FOUND CACHE)
  pkg_check_modules(PROMETHEUS QUIET IMPORTED_TARGET prometheus-cpp-pull prometheus-cpp-core)
endif()
if(PROMETHEUS_FOUND)
  target_sources(txtriage_service PRIVATE management/metrics.cc)
  target_link_libraries(txtriage_service PRIVATE PkgConfig::PROMETHEUS)
else()
  message(STATUS "Leaving out --metrics: install pkgconf and prometheus-cpp-dev")
  target_sources(txtriage_service PRIVATE management/no_metrics.cc)
endif()
target_compile_options(txtriage_service PRIVATE -O1)
set_target_properties(txtriage_service txtriage_transport PROPERTIES UNITY_BUILD ON)

# What only a whole program may do: start threads, handle signals and end the process.
add_library(txtriage_database_service STATIC
  service/crash_watch.cc service/database_service.cc service/replica_service.cc
  service/held_accepts.cc service/restart.cc service/worker_threads.cc)
target_link_libraries(txtriage_database_service PUBLIC txtriage_service txtriage_peers)
target_compile_options(txtriage_database_service PRIVATE -O1)
set_target_properties(txtriage_database_service PROPERTIES UNITY_BUILD ON)

add_subdirectory(dump)
add_subdirectory(library)
add_subdirectory(replication)
add_subdirectory(replication/peers)

txtriage_test(access_test SOURCES tests/access_test.cc LIBRARIES txtriage_server_core OPTIONS -O0)
txtriage_test(server_test
  SOURCES tests/batching_test.cc tests/bundles_test.cc tests/connections_test.cc
    tests/documents_test.cc tests/exactly_once_test.cc tests/fairness_test.cc
    tests/hot_cache_test.cc tests/pieces_test.cc
  LIBRARIES txtriage_server_core OPTIONS -O0)
txtriage_test(sealing_test SOURCES tests/sealed_connects_test.cc tests/sealing_test.cc
  LIBRARIES txtriage_server_core txtriage_session OPTIONS -O0)
if(TXTRIAGE_TESTS)
  add_library(stand_in_cards MODULE tests/stand_in_cards.cc)
  add_library(faulty_workload MODULE tests/faulty_workload.cc)
  target_link_libraries(faulty_workload PRIVATE txtriage_engine)
  add_executable(unchecked_netsilo tests/linearizability/unchecked_netsilo.cc)
  target_link_libraries(unchecked_netsilo PRIVATE txtriage_database_service txtriage_workloads)
  target_compile_options(unchecked_netsilo PRIVATE -O0)
  set_target_properties(unchecked_netsilo PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
  install(TARGETS faulty_workload stand_in_cards unchecked_netsilo DESTINATION lib)
endif()
