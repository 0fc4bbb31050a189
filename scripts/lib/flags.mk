# SPDX-License-Identifier: GPL-2.0
# Read after the Makefile: tells scripts/lint how the tool is compiled.
.PHONY: flags
flags: $(GENERATED_HEADERS)
	$(info FLAGS $(TOOL_CPPFLAGS) $(TOOL_CFLAGS))
