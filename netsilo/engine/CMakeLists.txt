add_library(txtriage_database INTERFACE)

find_path(XXHASH_INCLUDE_DIR xxhash.h REQUIRED)
find_library(XXHASH_LIBRARY xxhash REQUIRED)

add_library(txtriage_engine STATIC
  commit.cc contents.cc engine.cc failure_log.cc schema.cc transaction.cc
  log/checkpoint.cc log/directory.cc log/disk.cc log/format.cc log/frames.cc log/log.cc
  log/receipts.cc log/recovery.cc
  storage/available_memory.cc storage/epochs.cc storage/hash_index.cc storage/memory.cc
  storage/store.cc storage/tree.cc)
target_include_directories(txtriage_engine PRIVATE ${XXHASH_INCLUDE_DIR})
target_compile_definitions(txtriage_engine PRIVATE TXTRIAGE_VERSION="${PROJECT_VERSION}")
target_link_libraries(txtriage_engine
  PUBLIC txtriage_database Threads::Threads PRIVATE ${XXHASH_LIBRARY})

# Users link this into their workloads' shared libraries.
set_target_properties(txtriage_engine PROPERTIES ARCHIVE_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
install(TARGETS txtriage_engine ARCHIVE DESTINATION lib)
install(FILES contents.h engine.h failure_log.h procedure.h schema.h scramble.h transaction.h
  DESTINATION include/netsilo/engine)
install(DIRECTORY storage DESTINATION include/netsilo/engine FILES_MATCHING PATTERN "*.h")
install(FILES ../database/database.h DESTINATION include/netsilo/database)

txtriage_test(engine_test
  SOURCES tests/durability_test.cc tests/failure_test.cc tests/history.cc tests/kill_test.cc
    tests/rig.cc tests/serializability_test.cc tests/storage_test.cc tests/transaction_test.cc
  LIBRARIES txtriage_engine OPTIONS -Og)
txtriage_fuzzer(recovery_fuzzer SOURCES tests/recovery_fuzzer.cc tests/rig.cc
  LIBRARIES txtriage_engine)
