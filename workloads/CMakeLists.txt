add_library(txtriage_workloads STATIC
  json_options.cc seed_arguments.cc workload.cc
  ledger/ledger.cc
  synthetic/synthetic.cc
  ycsb/keys.cc ycsb/settings.cc ycsb/ycsb.cc)
target_link_libraries(txtriage_workloads
  PUBLIC txtriage_engine PRIVATE nlohmann_json::nlohmann_json ${CMAKE_DL_LIBS})

add_executable(txtriage-workload describe.cc)
target_link_libraries(txtriage-workload PRIVATE txtriage_workloads)

install(TARGETS txtriage-workload RUNTIME DESTINATION bin)
install(FILES definition.h random.h DESTINATION include/workloads)
install(FILES ../client-lib/load/generator.h DESTINATION include/client-lib/load)
