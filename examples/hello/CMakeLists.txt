cmake_minimum_required(VERSION 3.10)
project(primes CXX)
add_executable(primes primes.cpp)
