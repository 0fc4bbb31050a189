# SPDX-License-Identifier: GPL-2.0
# The code for recordings and for --format pprof.

PROTOC_C ?= protoc-c

PROTOS := pprof recording
GENERATED_HEADERS += $(PROTOS:%=$(BUILD)/gen/%.pb-c.h)
GENERATED_OBJECTS += $(PROTOS:%=$(BUILD)/gen/%.pb-c.o)

vpath %.proto tools/output tools/store

$(BUILD)/gen/%.pb-c.c $(BUILD)/gen/%.pb-c.h: %.proto | libraries
	@mkdir -p $(@D)
	@echo "  PROTOC  $<"
	$(Q)$(PROTOC_C) --proto_path=$(<D) --c_out=$(@D) $<

$(BUILD)/gen/%.pb-c.o: $(BUILD)/gen/%.pb-c.c
	$(Q)$(CC) $(TOOL_CPPFLAGS) $(TOOL_CFLAGS) -c -o $@ $<
