# All of this tests the product, and is not installed.
if(NOT TXTRIAGE_TESTS AND NOT TXTRIAGE_FUZZ)
  return()
endif()

add_library(txtriage_simulation STATIC
  fuzz/components.cc fuzz/parsers.cc fuzz/traffic.cc
  simulator/checker.cc simulator/client_host.cc simulator/controller.cc simulator/server_host.cc
  simulator/simulated_nic.cc simulator/storm.cc simulator/world.cc)
target_link_libraries(txtriage_simulation
  PUBLIC txtriage_audit txtriage_program txtriage_server_core txtriage_session txtriage_workloads)
# It spends its time in the product's code, so it is compiled the quick way.
set_target_properties(txtriage_simulation PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
target_compile_options(txtriage_simulation PUBLIC -O1)

add_executable(txtriage-simulator simulator/main.cc)
target_link_libraries(txtriage-simulator PRIVATE txtriage_command_line txtriage_simulation)

if(TXTRIAGE_FUZZ)
  # What every fuzzer links.
  add_library(txtriage_fuzzing OBJECT fuzz/libfuzzer/large_blocks.cc)
  target_sources(txtriage_fuzzing INTERFACE fuzz/libfuzzer/defaults.cc)
  target_compile_options(txtriage_fuzzing
    PRIVATE -fno-sanitize=fuzzer-no-link -Wno-unused-command-line-argument)
  target_link_options(txtriage_fuzzing INTERFACE
    -fsanitize=fuzzer LINKER:--wrap=_Znwm,--wrap=_Znam,--wrap=_ZdlPv,--wrap=_ZdaPv)

  foreach(target parsers pipeline server session)
    txtriage_fuzzer(fuzz_${target} SOURCES fuzz/libfuzzer/entry.cc LIBRARIES txtriage_simulation)
    target_compile_definitions(fuzz_${target} PRIVATE FUZZ_TARGET=${target})
  endforeach()
  target_compile_definitions(fuzz_parsers PRIVATE FUZZ_PARSERS)
endif()

txtriage_test(simulation_test
  SOURCES fuzz/tests/property_test.cc simulator/tests/exactly_once_test.cc
          simulator/tests/storm_test.cc
  LIBRARIES txtriage_simulation)
