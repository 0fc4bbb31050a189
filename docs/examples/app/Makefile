# SPDX-License-Identifier: GPL-2.0
# The slow build and the slow test run of docs/walkthroughs.md.
app: cart.o orders.o search.o users.o
	$(CXX) -o $@ $^

cart.cc orders.cc users.cc:
	echo 'int $(basename $@)() { return 0; }' >$@

search.cc:
	printf '#include <regex>\nint main() { std::regex("a+"); }\n' >$@
