# The runtime of translated programs. A user's own program is compiled against it on load, so it
# and its headers are installed.
add_library(txtriage_pipeline STATIC pipeline/pipeline.cc pipeline/table.cc)
set_target_properties(txtriage_pipeline PROPERTIES ARCHIVE_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
file(GLOB headers RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} CONFIGURE_DEPENDS pipeline/*.h)
foreach(header IN LISTS headers)
  configure_file(${header} ${PROJECT_BINARY_DIR}/include/fastswitch/${header} COPYONLY)
endforeach()
install(FILES ${headers} DESTINATION include/fastswitch/pipeline)

# Our own program, translated from p4c's output. It defines make_pipeline().
# -S keeps an installed txtriage from standing in for the translator of this tree.
set(program_json ${PROJECT_SOURCE_DIR}/p4src/compiled/v1model/txtriage.json)
file(GLOB translator CONFIGURE_DEPENDS txtriage_fastswitch/translator/*.py)
add_custom_command(
  OUTPUT program.cc
  COMMAND Python::Interpreter -B -S -m txtriage_fastswitch.translator ${program_json}
          ${CMAKE_CURRENT_BINARY_DIR}/program.cc
  WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR}
  DEPENDS ${program_json} ${translator}
  COMMENT "Translating the P4 program to C++")
add_library(txtriage_program STATIC ${CMAKE_CURRENT_BINARY_DIR}/program.cc)
target_link_libraries(txtriage_program PUBLIC txtriage_pipeline)
target_compile_options(txtriage_program PRIVATE $<$<CXX_COMPILER_ID:Clang>:-Wno-parentheses-equality>)

add_library(txtriage_switch MODULE runtime/capture.cc runtime/exports.cc runtime/interface_port.cc
                                   runtime/library_port.cc runtime/moderated_port.cc
                                   runtime/switch.cc runtime/threaded_port.cc)
target_link_libraries(txtriage_switch PRIVATE txtriage_program Threads::Threads ${CMAKE_DL_LIBS})

install(TARGETS txtriage_pipeline txtriage_switch DESTINATION lib)

txtriage_test(table_test SOURCES tests/table_test.cc LIBRARIES txtriage_pipeline)
txtriage_test(threaded_port_test SOURCES tests/threaded_port_test.cc runtime/threaded_port.cc
  LIBRARIES Threads::Threads)
txtriage_test(moderated_port_test SOURCES tests/moderated_port_test.cc runtime/moderated_port.cc)
