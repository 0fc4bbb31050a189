# SPDX-License-Identifier: GPL-2.0
# The BPF programs, which target/bpf.c embeds.

CLANG ?= clang

BPF_ARCH := $(if $(findstring aarch64,$(shell $(CC) -dumpmachine)),arm64,x86)
BPF_CFLAGS = -target bpf -mcpu=v3 -O2 -g -fdebug-compilation-dir=. -std=gnu11 \
	-D__TARGET_ARCH_$(BPF_ARCH) -Iinclude \
	-idirafter /usr/include/$(shell cc -print-multiarch) \
	$(filter-out -Wmissing-prototypes -Wshadow,$(WARNINGS))

$(BUILD)/gen/hooks.bpf.o: bpf/hooks.bpf.c $(wildcard bpf/*.h include/*/*.h) mk/bpf.mk | libraries
	@mkdir -p $(@D)
	@echo "  BPF     $<"
	$(Q)$(CLANG) $(BPF_CFLAGS) -c -o $@ $<

$(BUILD)/tools/target/bpf.o: $(BUILD)/gen/hooks.bpf.o
$(BUILD)/tools/target/bpf.o: TOOL_CFLAGS += -Wa,-I$(BUILD)/gen
