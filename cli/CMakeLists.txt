# The main() files that join the native parts.
include(native/load.cmake)

add_executable(netsilo native/netsilo.cc native/netsilo_local.cc)
target_link_libraries(netsilo PRIVATE txtriage_service txtriage_workloads)
set_source_files_properties(native/netsilo.cc PROPERTIES COMPILE_OPTIONS -O0)
install(TARGETS netsilo)
