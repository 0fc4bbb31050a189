# SPDX-License-Identifier: GPL-2.0
# The tool with another target_ops in place of the live one, for the tests.

.PHONY: stand-ins
stand-ins: $(BUILD)/sleepprof-replay $(BUILD)/sleepprof-simulation

$(BUILD)/sleepprof-replay: $(patsubst %.c,$(BUILD)/%.o,$(wildcard tests/replay/*.c))
$(BUILD)/sleepprof-simulation: $(patsubst %.c,$(BUILD)/%.o,$(wildcard tests/simulation/*.c))
$(BUILD)/sleepprof-%: $(BUILD)/tools/main.o $(BUILD)/libsleepprof.a
	$(Q)$(CC) $(TOOL_CFLAGS) $(LDFLAGS) -o $@ $(filter %.o,$^) $(filter %.a,$^) \
		-Wl,--wrap=live_target_launch,--wrap=live_target_destroy $(TOOL_LIBS)
