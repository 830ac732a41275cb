# A user's project with the static library, which install.sh builds against the installed package.
cmake_minimum_required(VERSION 3.10)
project(client C)

find_package(ndmove REQUIRED COMPONENTS static)

add_executable(tour "${EXAMPLES}/tour.c")
target_link_libraries(tour PRIVATE ndmove::static)
