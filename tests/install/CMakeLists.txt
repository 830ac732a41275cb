# A user's project, which install.sh builds against the installed package.
cmake_minimum_required(VERSION 3.10)
project(client C CXX)

find_package(ndmove ${WANTED} REQUIRED)

add_executable(tour tour.c)
target_link_libraries(tour PRIVATE ndmove::ndmove)

add_executable(client client.cc)
target_link_libraries(client PRIVATE ndmove::ndmove)
