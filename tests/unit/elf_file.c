// SPDX-License-Identifier: GPL-2.0
/* Reading a file by the addresses that it was linked for. */
#include <stdlib.h>

#include "base/arch.h"
#include "suite.h"
#include "symbols/elf_file.h"

#define LINKED 0x10000

struct image {
	Elf64_Ehdr header;
	Elf64_Phdr segment;
	uint8_t code[200];
};

/* A function can be the last of its segment, and shorter than what is read of it. */
START_TEST(read_is_from_the_segment_of_its_first_byte)
{
	struct image *image = malloc(sizeof(*image));
	struct elf_file *file;
	uint8_t read[256];

	*image = (struct image){
		.header = { .e_ident = { ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3,
					 ELFCLASS64, ELFDATA2LSB, EV_CURRENT },
			    .e_machine = ARCH_ELF_MACHINE,
			    .e_phoff = offsetof(struct image, segment),
			    .e_phnum = 1 },
		.segment = { .p_type = PT_LOAD,
			     .p_offset = offsetof(struct image, code),
			     .p_vaddr = LINKED,
			     .p_filesz = sizeof(image->code),
			     .p_memsz = sizeof(image->code) },
	};
	for (size_t i = 0; i < sizeof(image->code); i++)
		image->code[i] = i + 1;
	file = elf_file_from_image(image, sizeof(*image));
	ck_assert_ptr_nonnull(file);

	for (size_t i = 0; i <= sizeof(image->code); i++) {
		elf_file_read(file, LINKED + i, read, sizeof(read));
		ck_assert_uint_eq(read[0], i < sizeof(image->code) ? i + 1 : 0);
	}
	elf_file_close(file);
}
END_TEST

static void add_tests(TCase *tests)
{
	tcase_add_test(tests, read_is_from_the_segment_of_its_first_byte);
}
