// SPDX-License-Identifier: GPL-2.0
#include "symbols/elf_file.h"

#include <elfutils/libdwelf.h>
#include <string.h>
#include <sys/mman.h>
#include <zstd.h>

#include "base/arch.h"
#include "base/macros.h"

#ifndef ELFCOMPRESS_ZSTD
#define ELFCOMPRESS_ZSTD 2
#endif

#define SEGMENT_COUNT_MAX 256
#define CHUNK_SIZE 8192UL
/* For all notes together, and for the names of sections. */
#define METADATA_SIZE_MAX (16UL << 20)

struct build_id build_id_format(const uint8_t *bytes, size_t size)
{
	static const char digits[] = "0123456789abcdef";
	struct build_id id = {};

	for (size_t i = 0; size <= BUILD_ID_MAX && i < size; i++) {
		id.text[2 * i] = digits[bytes[i] >> 4];
		id.text[2 * i + 1] = digits[bytes[i] & 15];
	}
	return id;
}

bool build_id_matches(const char *recorded, const char *actual)
{
	size_t length = strlen(actual);

	return length && !strncmp(recorded, actual, length) &&
	       !recorded[length + strspn(recorded + length, "0")];
}

static bool is_present(const struct elf_file *file, uint64_t chunk)
{
	return file->present[chunk / 8] & BIT(chunk % 8);
}

static bool chunks_read(const struct elf_file *file, uint64_t first,
			uint64_t end)
{
	const struct target_file *source = &file->source;
	uint64_t offset = first * CHUNK_SIZE;
	size_t size = MIN(end * CHUNK_SIZE, file->size) - offset;
	char *to = (char *)file->image + offset;

	if (!source->files)
		return false;
	if (source->files->read(source, offset, to, size) != (ssize_t)size)
		return false;
	for (uint64_t chunk = first; chunk < end; chunk++)
		file->present[chunk / 8] |= BIT(chunk % 8);
	return true;
}

bool elf_file_load(const struct elf_file *file, uint64_t offset, uint64_t size)
{
	uint64_t end;

	if (!file->present || offset >= file->size)
		return true;
	end = (offset + MIN(size, file->size - offset) + CHUNK_SIZE - 1) /
	      CHUNK_SIZE;
	for (uint64_t chunk = offset / CHUNK_SIZE; chunk < end; chunk++) {
		uint64_t first = chunk;

		while (chunk < end && !is_present(file, chunk))
			chunk++;
		if (chunk > first && !chunks_read(file, first, chunk))
			return false;
	}
	return true;
}

bool elf_file_load_section(const struct elf_file *file, Elf_Scn *section)
{
	const Elf64_Shdr *header = elf64_getshdr(section);

	return header->sh_type == SHT_NOBITS ||
	       elf_file_load(file, header->sh_offset, header->sh_size);
}

void elf_file_read_at(const struct elf_file *file, uint64_t offset, void *to,
		      size_t size)
{
	memset(to, 0, size);
	if (offset < file->size && elf_file_load(file, offset, size))
		memcpy(to, (const char *)file->image + offset,
		       MIN(size, file->size - offset));
}

/* libelf allocates by the counts, and extended ones can be in the billions. */
static bool header_is_sound(const struct elf_file *file)
{
	Elf64_Ehdr header;

	elf_file_read_at(file, 0, &header, sizeof(header));
	return !memcmp(header.e_ident, ELFMAG, SELFMAG) &&
	       header.e_ident[EI_CLASS] == ELFCLASS64 &&
	       header.e_ident[EI_DATA] == ELFDATA2LSB &&
	       header.e_machine == ARCH_ELF_MACHINE &&
	       header.e_phnum <= SEGMENT_COUNT_MAX &&
	       (header.e_shnum || !header.e_shoff) &&
	       header.e_shstrndx != SHN_XINDEX &&
	       (header.e_phoff | header.e_shoff) % sizeof(uint64_t) == 0 &&
	       elf_file_load(file, header.e_phoff,
			     header.e_phnum * sizeof(Elf64_Phdr)) &&
	       elf_file_load(file, header.e_shoff,
			     header.e_shnum * sizeof(Elf64_Shdr));
}

/* The libraries read these whole without being asked. */
static bool metadata_is_small(const struct elf_file *file)
{
	Elf_Scn *section = NULL;
	uint64_t total = 0;

	for (size_t i = 0; i < file->segment_count; i++)
		if (file->segments[i].p_type == PT_NOTE)
			total += MIN(file->segments[i].p_filesz, UINT32_MAX);

	while ((section = elf_nextscn(file->elf, section))) {
		const Elf64_Shdr *header = elf64_getshdr(section);

		if (!header)
			return false;
		if (header->sh_type != SHT_NOTE &&
		    elf_ndxscn(section) != file->header->e_shstrndx)
			continue;
		if (header->sh_flags & SHF_COMPRESSED)
			return false;
		total += MIN(header->sh_size, UINT32_MAX);
	}
	return total <= METADATA_SIZE_MAX;
}

static bool notes_load(const struct elf_file *file)
{
	Elf_Scn *section = NULL;

	for (size_t i = 0; i < file->segment_count; i++) {
		const Elf64_Phdr *segment = &file->segments[i];

		if (segment->p_type == PT_NOTE &&
		    !elf_file_load(file, segment->p_offset, segment->p_filesz))
			return false;
	}
	while ((section = elf_nextscn(file->elf, section)))
		if (elf64_getshdr(section)->sh_type == SHT_NOTE &&
		    !elf_file_load_section(file, section))
			return false;
	return true;
}

static bool elf_file_parse(struct elf_file *file)
{
	const void *id;
	ssize_t id_size;

	if (!header_is_sound(file) || elf_version(EV_CURRENT) == EV_NONE)
		return false;
	file->elf = elf_memory(file->image, file->size);
	file->header = elf64_getehdr(file->elf);
	if (!file->header)
		return false;
	file->segments = elf64_getphdr(file->elf);
	if (file->segments && elf_getphdrnum(file->elf, &file->segment_count))
		return false;
	if (!metadata_is_small(file) || !notes_load(file))
		return false;

	file->section_names = elf_file_strings(file, file->header->e_shstrndx);
	id_size = dwelf_elf_gnu_build_id(file->elf, &id);
	if (id_size > 0)
		file->build_id = build_id_format(id, id_size);
	return true;
}

struct elf_file *elf_file_open(struct target_file *source)
{
	__cleanup(elf_file_closep) struct elf_file *file =
		source->files ? calloc(1, sizeof(*file)) : NULL;
	void *image;

	if (!file) {
		target_file_close(source);
		return NULL;
	}
	file->size = source->stat.size;
	file->source = target_file_take(source);
	image = mmap(NULL, file->size, PROT_READ | PROT_WRITE,
		     MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
	if (image == MAP_FAILED)
		return NULL;
	file->present = calloc(file->size / CHUNK_SIZE / 8 + 1, 1);
	if (!file->present) {
		munmap(image, file->size);
		return NULL;
	}
	/* Only what is read should take memory. */
	madvise(image, file->size, MADV_NOHUGEPAGE);
	file->image = image;
	return elf_file_parse(file) ? take_pointer(file) : NULL;
}

struct elf_file *elf_file_from_image(void *image, size_t size)
{
	__cleanup(elf_file_closep) struct elf_file *file =
		image ? calloc(1, sizeof(*file)) : NULL;

	if (!file) {
		free(image);
		return NULL;
	}
	file->image = image;
	file->size = size;
	return elf_file_parse(file) ? take_pointer(file) : NULL;
}

void elf_file_close(struct elf_file *file)
{
	elf_end(file->elf);
	array_for_each(bytes, &file->inflated)
		free(*bytes);
	array_deinit(&file->inflated);
	target_file_close(&file->source);
	if (file->present)
		munmap(file->image, file->size);
	else
		free(file->image);
	free(file->present);
	free(file);
}

void elf_file_release(struct elf_file *file)
{
	target_file_close(&file->source);
}

const char *elf_file_section_name(const struct elf_file *file, Elf_Scn *section)
{
	const Elf_Data *names = file->section_names;
	uint32_t offset = elf64_getshdr(section)->sh_name;

	if (!names || offset >= names->d_size)
		return "";
	return (const char *)names->d_buf + offset;
}

Elf_Scn *elf_file_section(const struct elf_file *file, const char *name)
{
	Elf_Scn *section = NULL;

	while ((section = elf_nextscn(file->elf, section)))
		if (elf64_getshdr(section)->sh_type != SHT_NOBITS &&
		    !strcmp(elf_file_section_name(file, section), name))
			break;
	return section;
}

Elf_Data *elf_section_data(const struct elf_file *file, Elf_Scn *section)
{
	const Elf64_Shdr *header = elf64_getshdr(section);
	Elf_Data *data;

	if (!header || header->sh_size > SECTION_SIZE_MAX ||
	    header->sh_flags & SHF_COMPRESSED ||
	    !elf_file_load_section(file, section))
		return NULL;
	data = elf_getdata(section, NULL);
	return data && data->d_buf && data->d_size ? data : NULL;
}

bool elf_section_replace(Elf_Scn *section, const void *bytes, size_t size)
{
	Elf_Data *views[] = { elf_rawdata(section, NULL),
			      elf_getdata(section, NULL) };

	if (!views[0] || !views[1])
		return false;
	for (size_t i = 0; i < ARRAY_SIZE(views); i++) {
		views[i]->d_buf = (void *)bytes;
		views[i]->d_size = size;
		views[i]->d_type = ELF_T_BYTE;
	}
	elf64_getshdr(section)->sh_flags &= ~SHF_COMPRESSED;
	return true;
}

/* libelf knows zstd only from 0.189 on, and only if it was built with it. */
bool elf_file_inflate_section(struct elf_file *file, Elf_Scn *section)
{
	const Elf_Data *packed;
	Elf64_Chdr header;
	void *bytes;

	if (!(elf64_getshdr(section)->sh_flags & SHF_COMPRESSED))
		return true;
	packed = elf_rawdata(section, NULL);
	if (!packed || !packed->d_buf || packed->d_size < sizeof(header))
		return false;
	memcpy(&header, packed->d_buf, sizeof(header));
	if (header.ch_type != ELFCOMPRESS_ZSTD)
		return elf_compress(section, 0, 0) >= 0;

	bytes = malloc(header.ch_size);
	if (!bytes || array_push(&file->inflated, bytes)) {
		free(bytes);
		return false;
	}
	return ZSTD_decompress(bytes, header.ch_size,
			       (const char *)packed->d_buf + sizeof(header),
			       packed->d_size - sizeof(header)) ==
		       header.ch_size &&
	       elf_section_replace(section, bytes, header.ch_size);
}

const Elf_Data *elf_file_strings(const struct elf_file *file, size_t index)
{
	Elf_Scn *section = elf_getscn(file->elf, index);
	const Elf_Data *data = elf_section_data(file, section);

	if (!data || elf64_getshdr(section)->sh_type != SHT_STRTAB ||
	    ((const char *)data->d_buf)[data->d_size - 1])
		return NULL;
	return data;
}

/*
 * lld packs segments, so that a page of the file may belong to several, each
 * linked at another distance. Only the executable one can be meant.
 */
bool elf_file_code_address(const struct elf_file *file, uint64_t offset,
			   uint64_t *address)
{
	for (size_t i = 0; i < file->segment_count; i++) {
		const Elf64_Phdr *segment = &file->segments[i];

		if (segment->p_type == PT_LOAD && segment->p_flags & PF_X &&
		    offset < segment->p_offset + segment->p_filesz) {
			*address =
				offset - segment->p_offset + segment->p_vaddr;
			return true;
		}
	}
	return false;
}

const Elf64_Phdr *elf_file_segment_at(const struct elf_file *file,
				      uint64_t address)
{
	for (size_t i = 0; i < file->segment_count; i++) {
		const Elf64_Phdr *segment = &file->segments[i];

		if (segment->p_type == PT_LOAD &&
		    address - segment->p_vaddr < segment->p_memsz)
			return segment;
	}
	return NULL;
}

void elf_file_read(const struct elf_file *file, uint64_t address, void *to,
		   size_t size)
{
	const Elf64_Phdr *segment = elf_file_segment_at(file, address);

	elf_file_read_at(file,
			 segment ? address - segment->p_vaddr +
					   segment->p_offset :
				   UINT64_MAX,
			 to, size);
}
