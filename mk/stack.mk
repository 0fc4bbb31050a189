# SPDX-License-Identifier: GPL-2.0
# MiniDebugInfo is compressed with xz. libdw needs the library for the same.

PACKAGES += liblzma
PACKAGE_LIBS += $(shell $(PKG_CONFIG) --libs liblzma 2>/dev/null)
