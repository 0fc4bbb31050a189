// SPDX-License-Identifier: GPL-2.0
#include "stack/catalog.h"

#include <limits.h>
#include <sys/auxv.h>
#include <sys/stat.h>
#include <utlist.h>

#include "base/duration.h"
#include "stack/words.h"

/* Enough for the compiler, the linker and their libraries to be read once. */
#define IDLE_MAX 64
#define DELETED " (deleted)"

/* Where a mapping's file may be, in the order of trying. */
enum place {
	PLACE_TARGET_ROOT,
	PLACE_MAPPING,
	PLACE_PROGRAM,
	PLACE_OWN_ROOT,
	PLACE_PERF_CACHE,
	PLACE_COUNT,
};

struct request {
	int32_t pid;
	const struct mmap_record *mapping;
	/* Pooled. The build id is the record's, and may be NULL. */
	const char *path;
	const char *build_id;
};

void catalog_deinit(struct catalog *catalog)
{
	hash_clear(catalog->binaries, binary_destroy);
}

void catalog_hold(struct catalog *catalog, struct binary *binary)
{
	if (!binary || binary->users++ || !binary->prev)
		return;
	DL_DELETE(catalog->idle, binary);
	binary->prev = NULL;
	catalog->idle_count--;
}

static void catalog_remove(struct catalog *catalog, struct binary *binary)
{
	HASH_DEL(catalog->binaries, binary);
	binary_destroy(binary);
}

void catalog_put(struct catalog *catalog, struct binary *binary)
{
	if (!binary || --binary->users)
		return;
	if (!binary->loaded) {
		catalog_remove(catalog, binary);
		return;
	}

	/* An open file would keep its file system from being unmounted. */
	elf_file_release(binary->parts[PART_MAIN]);
	DL_APPEND(catalog->idle, binary);
	if (++catalog->idle_count > IDLE_MAX) {
		binary = catalog->idle;
		catalog_hold(catalog, binary);
		catalog_remove(catalog, binary);
	}
}

/* Takes over the file. */
static int catalog_add(struct catalog *catalog, const struct binary_key *key,
		       struct elf_file *file, struct binary **binary)
{
	*binary = binary_create(key, file);
	if (!*binary)
		return -ENOMEM;
	if (!hash_add(catalog->binaries, key, *binary))
		return 0;
	binary_destroy(take_pointer(*binary));
	return -ENOMEM;
}

static int place_open(const struct catalog *catalog,
		      const struct request *request, enum place place)
{
	struct stack_files *files = catalog->context->files;
	const char *id = request->build_id, *home = getenv("HOME");
	uint64_t start = request->mapping->start;
	bool live = catalog->context->live;
	char path[PATH_MAX];

	if (place == PLACE_TARGET_ROOT && live)
		return files->open(files, request->pid, request->path);
	if (place == PLACE_MAPPING && live)
		return files->open_mapped(request->pid, start,
					  start + request->mapping->length);
	if (place == PLACE_PROGRAM && live)
		return files->open_program(request->pid);
	if (place == PLACE_OWN_ROOT)
		return files->open(files, 0, request->path);
	if (place != PLACE_PERF_CACHE || live || !id || !home)
		return -ENOENT;
	snprintf(path, sizeof(path), "%s/.debug/.build-id/%.2s/%s/elf", home,
		 id, id + 2);
	return files->open(files, 0, path);
}

static void key_describe(struct binary_key *key, const struct stat *status)
{
	key->size = status->st_size;
	key->modified_ns =
		status->st_mtim.tv_sec * NS_PER_S + status->st_mtim.tv_nsec;
	key->owner = status->st_uid;
	key->device = key->build_id ? 0 : status->st_dev;
	key->inode = key->build_id ? 0 : status->st_ino;
}

/*
 * Devices are no guide, as overlayfs and btrfs each report two. overlayfs may
 * also add high bits to an inode, or report the one that it copied from.
 */
static bool inode_matches(const struct request *request, enum place place,
			  const struct stat *status)
{
	return place == PLACE_MAPPING || !request->mapping->inode ||
	       (uint32_t)request->mapping->inode == (uint32_t)status->st_ino;
}

/* Gives -ENOENT unless the file that was mapped is there. */
static int candidate_adopt(struct catalog *catalog,
			   const struct request *request, enum place place,
			   struct binary **binary)
{
	struct binary_key key = { request->path, request->build_id, .size = 0 };
	__cleanup(elf_file_closep) struct elf_file *file = NULL;
	__cleanup(closep) int fd = place_open(catalog, request, place);
	struct stat status;

	if (fd < 0 || fstat(fd, &status) ||
	    (!key.build_id && !inode_matches(request, place, &status)))
		return -ENOENT;

	key_describe(&key, &status);
	*binary = hash_find(catalog->binaries, key);
	if (!*binary) {
		file = elf_file_open(take_fd(&fd));
		if (!file ||
		    (key.build_id &&
		     !build_id_matches(key.build_id, file->build_id.text)))
			return -ENOENT;
		if (file->build_id.text[0]) {
			key.build_id = pool_string(catalog->context->pool,
						   file->build_id.text);
			if (!key.build_id)
				return -ENOMEM;
		}
		key_describe(&key, &status);
		*binary = hash_find(catalog->binaries, key);
		if (!*binary)
			return catalog_add(catalog, &key, take_pointer(file),
					   binary);
	}
	if ((*binary)->parts[PART_MAIN]->fd < 0)
		(*binary)->parts[PART_MAIN]->fd =
			take_fd(file ? &file->fd : &fd);
	return 0;
}

/* Every 64-bit process on this kernel has the one that we have. */
static struct elf_file *vdso_open(const char *build_id)
{
	const Elf64_Ehdr *header = (const void *)getauxval(AT_SYSINFO_EHDR);
	struct elf_file *file;
	size_t size;
	void *image;

	if (!header)
		return NULL;
	size = header->e_shoff + header->e_shnum * sizeof(Elf64_Shdr);
	image = malloc(size);
	file = elf_file_from_image(image ? memcpy(image, header, size) : NULL,
				   size);
	if (!file || !build_id ||
	    build_id_matches(build_id, file->build_id.text))
		return file;
	elf_file_close(file);
	return NULL;
}

/* For what has no file to open: another process may have brought the build. */
static int fileless_get(struct catalog *catalog, const struct request *request,
			struct binary **binary)
{
	struct binary_key key = { request->path, request->build_id, .size = 0 };
	bool vdso = !strcmp(request->path, "[vdso]");

	*binary = hash_find(catalog->binaries, key);
	for (struct binary *other = catalog->binaries;
	     other && key.build_id && !*binary; other = other->hh.next)
		if (other->key.build_id == key.build_id &&
		    other->key.path == key.path)
			*binary = other;
	if (*binary)
		return 0;
	return catalog_add(catalog, &key, vdso ? vdso_open(key.build_id) : NULL,
			   binary);
}

static int binary_find(struct catalog *catalog, const struct request *request,
		       struct binary **binary)
{
	for (enum place place = 0;
	     request->path[0] == '/' && place < PLACE_COUNT; place++) {
		int error = candidate_adopt(catalog, request, place, binary);

		if (error != -ENOENT)
			return error;
	}
	/* It is no program, so it is a compiler's second view of its code. */
	if (starts_with(request->path, "/memfd:"))
		return 0;
	return fileless_get(catalog, request, binary);
}

static bool is_anonymous(const char *path)
{
	static const char *const names[] = {
		"//anon", "[anon",	    "[heap]",	 "[stack",
		"/SYSV",  "/anon_hugepage", "/dev/zero", NULL,
	};

	return !*path || starts_with_any(path, names);
}

int catalog_get(struct catalog *catalog, int32_t pid,
		const struct mmap_record *mapping, struct binary **binary)
{
	struct build_id id =
		build_id_format(mapping->build_id, mapping->build_id_size);
	struct request request = { .pid = pid, .mapping = mapping };
	struct pool *pool = catalog->context->pool;
	size_t length = strlen(mapping->path);
	int error;

	*binary = NULL;
	if (is_anonymous(mapping->path))
		return 0;
	if (length > strlen(DELETED) &&
	    !strcmp(mapping->path + length - strlen(DELETED), DELETED))
		length -= strlen(DELETED);
	request.path = pool_string_n(pool, mapping->path, length);
	request.build_id = id.text[0] ? pool_string(pool, id.text) : NULL;
	if (!request.path || (id.text[0] && !request.build_id))
		return -ENOMEM;

	error = binary_find(catalog, &request, binary);
	if (!error)
		catalog_hold(catalog, *binary);
	return error;
}
