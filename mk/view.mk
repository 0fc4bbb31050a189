# SPDX-License-Identifier: GPL-2.0

# The assembler reads these, so the compiler's list of dependencies lacks them.
$(BUILD)/tools/output/html.o: $(wildcard tools/output/page/*)

# For the tests of the reports.
$(BUILD)/feed: $(BUILD)/tests/feed/feed.o $(BUILD)/libsleepprof.a
	$(Q)$(CC) $(TOOL_CFLAGS) $(LDFLAGS) -o $@ $^ $(TOOL_LIBS)

-include $(wildcard $(BUILD)/tests/feed/*.d)
