// Counts the primes below a bound with the sieve of Eratosthenes, and writes the count to a file.
#include <cstdlib>
#include <fstream>
#include <iostream>
#include <vector>

int main(int argc, char **argv) {
  if (argc != 3) {
    std::cerr << "usage: primes BOUND FILE\n";
    return 2;
  }
  const std::size_t bound = std::strtoul(argv[1], nullptr, 10);
  std::vector<bool> composite(bound);
  std::size_t count = 0;
  for (std::size_t n = 2; n < bound; ++n) {
    if (composite[n]) continue;
    ++count;
    for (std::size_t multiple = n * n; multiple < bound; multiple += n) composite[multiple] = true;
  }
  std::ofstream(argv[2]) << count << " primes below " << bound << "\n";
  std::cout << "Found " << count << " primes; wrote " << argv[2] << "\n";
}
