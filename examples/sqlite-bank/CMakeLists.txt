cmake_minimum_required(VERSION 3.22)
project(sqlite-bank C)

find_package(txtriage-server 0.1 REQUIRED)
find_package(SQLite3 REQUIRED)

add_executable(sqlite-bank bank.c)
target_link_libraries(sqlite-bank PRIVATE txtriage::server SQLite::SQLite3)
