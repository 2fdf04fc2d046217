add_library(txtriage_command_line STATIC native/command_line.cc)

add_executable(txtriage-ticker native/ticker.cc)
target_link_libraries(txtriage-ticker PRIVATE txtriage_command_line txtriage_session)
install(TARGETS txtriage-ticker)

if(TARGET txtriage_workloads)
add_library(txtriage_load_setup STATIC native/load_setup.cc)
target_link_libraries(txtriage_load_setup PUBLIC txtriage_load_generator txtriage_workloads)

add_executable(txtriage-load native/load.cc)
target_link_libraries(txtriage-load PRIVATE txtriage_client txtriage_command_line txtriage_load_setup)

add_library(txtriage_load MODULE native/load_port.cc)
target_link_libraries(txtriage_load PRIVATE txtriage_load_setup)

# These only join hot parts, and nlohmann's templates take long to optimise.
set_source_files_properties(native/load.cc native/load_port.cc PROPERTIES COMPILE_OPTIONS -O1)

install(TARGETS txtriage-load)
install(TARGETS txtriage_load LIBRARY DESTINATION lib)
endif()
