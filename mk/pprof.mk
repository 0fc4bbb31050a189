# SPDX-License-Identifier: GPL-2.0
# The encoder for --format pprof.

PROTOC_C ?= protoc-c

GENERATED_HEADERS += $(BUILD)/gen/pprof.pb-c.h
GENERATED_OBJECTS += $(BUILD)/gen/pprof.pb-c.o

$(BUILD)/gen/%.pb-c.c $(BUILD)/gen/%.pb-c.h: tools/output/%.proto | libraries
	@mkdir -p $(@D)
	@echo "  PROTOC  $<"
	$(Q)$(PROTOC_C) --proto_path=$(<D) --c_out=$(@D) $<

$(BUILD)/gen/%.pb-c.o: $(BUILD)/gen/%.pb-c.c
	$(Q)$(CC) $(TOOL_CPPFLAGS) $(TOOL_CFLAGS) -c -o $@ $<
