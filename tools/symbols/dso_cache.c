// SPDX-License-Identifier: GPL-2.0
#include "symbols/dso_cache.h"

#include <inttypes.h>
#include <limits.h>
#include <sys/auxv.h>
#include <sys/sysmacros.h>
#include <utlist.h>

#include "base/duration.h"
#include "symbols/words.h"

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
	uint64_t mapped_ns;
	/* Pooled. The build id is the record's, and may be NULL. */
	const char *path;
	const char *build_id;
};

void dso_cache_deinit(struct dso_cache *dso_cache)
{
	hash_clear(dso_cache->binaries, binary_destroy);
}

void dso_cache_hold(struct dso_cache *dso_cache, struct binary *binary)
{
	if (!binary || binary->users++ || !binary->prev)
		return;
	DL_DELETE(dso_cache->idle, binary);
	binary->prev = NULL;
	dso_cache->idle_count--;
}

static void dso_cache_remove(struct dso_cache *dso_cache, struct binary *binary)
{
	HASH_DEL(dso_cache->binaries, binary);
	binary_destroy(binary);
}

void dso_cache_put(struct dso_cache *dso_cache, struct binary *binary)
{
	if (!binary || --binary->users)
		return;
	if (!binary->loaded) {
		dso_cache_remove(dso_cache, binary);
		return;
	}

	/* An open file would keep a container's file system alive. */
	elf_file_release(binary->parts[PART_MAIN]);
	DL_APPEND(dso_cache->idle, binary);
	if (++dso_cache->idle_count > IDLE_MAX) {
		binary = dso_cache->idle;
		dso_cache_hold(dso_cache, binary);
		dso_cache_remove(dso_cache, binary);
	}
}

/* Takes over the file. */
static int dso_cache_add(struct dso_cache *dso_cache,
			 const struct binary_key *key, struct elf_file *file,
			 struct binary **binary)
{
	*binary = binary_create(key, file);
	if (!*binary)
		return -ENOMEM;
	if (!hash_add(dso_cache->binaries, key, *binary))
		return 0;
	binary_destroy(take_pointer(*binary));
	return -ENOMEM;
}

static int place_open(const struct dso_cache *dso_cache,
		      const struct request *request, enum place place,
		      struct target_file *file)
{
	struct target_files *files = dso_cache->context->files->ops->files;
	const char *id = request->build_id, *home = getenv("HOME");
	const struct mmap_record *mapping = request->mapping;
	bool live = dso_cache->context->live;
	char path[PATH_MAX];
	struct target_path where = { .kind = TARGET_FILE_BINARY,
				     .device = makedev(mapping->major,
						       mapping->minor),
				     .path = path };

	if (place == PLACE_OWN_ROOT || (place == PLACE_TARGET_ROOT && live)) {
		where.pid = place == PLACE_OWN_ROOT ? 0 : request->pid;
		where.path = request->path;
	} else if (place == PLACE_MAPPING && live) {
		snprintf(path, sizeof(path),
			 "/proc/%d/map_files/%" PRIx64 "-%" PRIx64,
			 request->pid, mapping->start,
			 mapping->start + mapping->length);
	} else if (place == PLACE_PROGRAM && live) {
		snprintf(path, sizeof(path), "/proc/%d/exe", request->pid);
	} else if (place == PLACE_PERF_CACHE && !live && id && home) {
		snprintf(path, sizeof(path), "%s/.debug/.build-id/%.2s/%s/elf",
			 home, id, id + 2);
	} else {
		return -ENOENT;
	}
	return files->open(files, &where, file);
}

static void key_describe(struct binary_key *key, const struct target_stat *stat)
{
	key->size = stat->size;
	key->modified_ns = stat->modified_ns;
	key->owner = stat->owner;
	key->device = key->build_id ? 0 : stat->device;
	key->inode = key->build_id ? 0 : stat->inode;
}

/*
 * Device numbers cannot be compared, as overlayfs and btrfs each report two.
 * overlayfs may also add high bits to an inode number, or report that of the file
 * that it copied up. Then only the file opened through the mapping itself is trusted,
 * unless another mapping has replaced it.
 */
static bool is_mapped_file(const struct request *request, enum place place,
			   const struct target_file *file)
{
	const struct target_stat *stat = &file->stat;
	uint64_t inode = request->mapping->inode;
	/* What the process still holds may have been renamed or deleted. */
	uint64_t written_ns = place == PLACE_MAPPING || place == PLACE_PROGRAM ?
				      stat->recent_ns :
				      stat->changed_ns;

	/* Written since it was mapped: the inode has been used again. */
	if (request->mapped_ns && written_ns > request->mapped_ns)
		return false;
	return place == PLACE_MAPPING || !inode ||
	       (uint32_t)inode == (uint32_t)stat->inode;
}

static struct binary *find_by_inode(const struct dso_cache *dso_cache,
				    const struct request *request,
				    const struct target_stat *stat)
{
	for (struct binary *binary = dso_cache->binaries; binary;
	     binary = binary->hh.next)
		if (binary->key.path == request->path &&
		    binary->inode == stat->inode &&
		    binary->device == stat->device &&
		    binary->key.modified_ns == stat->modified_ns &&
		    binary->key.size == stat->size)
			return binary;
	return NULL;
}

/* Reads the file's header, and so its build id. Takes over the source. */
static int candidate_identify(struct dso_cache *dso_cache,
			      const struct request *request,
			      struct target_file *source,
			      struct binary **binary)
{
	struct binary_key key = { request->path, request->build_id, .size = 0 };
	__cleanup(elf_file_closep) struct elf_file *file =
		elf_file_open(source);

	if (!file || (key.build_id &&
		      !build_id_matches(key.build_id, file->build_id.text)))
		return -ENOENT;
	if (file->build_id.text[0]) {
		key.build_id = pool_string(dso_cache->context->pool,
					   file->build_id.text);
		if (!key.build_id)
			return -ENOMEM;
	}
	key_describe(&key, &file->source.stat);
	*source = target_file_take(&file->source);
	*binary = hash_find(dso_cache->binaries, key);
	if (!*binary &&
	    dso_cache_add(dso_cache, &key, take_pointer(file), binary))
		return -ENOMEM;
	(*binary)->device = source->stat.device;
	(*binary)->inode = source->stat.inode;
	return 0;
}

/* Gives -ENOENT unless the file that was mapped is there, or -ETIMEDOUT. */
static int candidate_adopt(struct dso_cache *dso_cache,
			   const struct request *request, enum place place,
			   struct binary **binary)
{
	__cleanup(target_file_close) struct target_file source = {};
	int error = place_open(dso_cache, request, place, &source);
	struct target_file *own;

	/* The file server failed and has its own note, so do not blame the file. */
	if (error == -ECHILD)
		notes_withdraw(&dso_cache->context->notes, NOTE_FILE_MISSING);
	if (error)
		return error == -ETIMEDOUT || error == -ENOMEM ? error :
								 -ENOENT;
	if (!request->build_id && !is_mapped_file(request, place, &source))
		return -ENOENT;
	*binary = request->build_id ?
			  NULL :
			  find_by_inode(dso_cache, request, &source.stat);
	error = *binary ?
			0 :
			candidate_identify(dso_cache, request, &source, binary);
	if (error)
		return error;

	own = &(*binary)->parts[PART_MAIN]->source;
	if (!target_file_is_held(own)) {
		target_file_close(own);
		*own = target_file_take(&source);
		if (dso_cache->context->live)
			own->files->keep(own);
	}
	return 0;
}

/* Every 64-bit process on this kernel has the same vDSO as ours. */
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

/* While some process maps a file, no other file can get its inode. */
static bool is_still_mapped(const struct binary *binary,
			    const struct request *request)
{
	const struct mmap_record *mapping = request->mapping;

	return binary->users && mapping->inode &&
	       binary->inode == mapping->inode &&
	       binary->device == makedev(mapping->major, mapping->minor);
}

/* For a mapping with no file to open. Another process may have mapped the same build id. */
static int fileless_get(struct dso_cache *dso_cache,
			const struct request *request, struct binary **binary)
{
	struct binary_key key = { request->path, request->build_id, .size = 0 };
	bool vdso = !strcmp(request->path, "[vdso]");

	*binary = hash_find(dso_cache->binaries, key);
	for (struct binary *other = dso_cache->binaries; other && !*binary;
	     other = other->hh.next)
		if (other->key.path == key.path &&
		    (key.build_id ? other->key.build_id == key.build_id :
				    is_still_mapped(other, request)))
			*binary = other;
	if (*binary)
		return 0;
	return dso_cache_add(dso_cache, &key,
			     vdso ? vdso_open(key.build_id) : NULL, binary);
}

static int binary_find(struct dso_cache *dso_cache,
		       const struct request *request, struct binary **binary)
{
	int error = -ENOENT;

	for (enum place place = 0;
	     request->path[0] == '/' && place < PLACE_COUNT && error == -ENOENT;
	     place++)
		error = candidate_adopt(dso_cache, request, place, binary);
	if (error != -ENOENT && error != -ETIMEDOUT)
		return error;
	/*
	 * A memfd that is not an ELF file is a JIT's second mapping of its generated
	 * code.
	 */
	if (starts_with(request->path, "/memfd:"))
		return 0;
	if (fileless_get(dso_cache, request, binary))
		return -ENOMEM;
	(*binary)->timed_out = error == -ETIMEDOUT;
	return 0;
}

static bool is_anonymous(const char *path)
{
	static const char *const names[] = {
		"//anon", "[anon",	    "[heap]",	 "[stack",
		"/SYSV",  "/anon_hugepage", "/dev/zero", NULL,
	};

	return !*path || starts_with_any(path, names);
}

int dso_cache_get(struct dso_cache *dso_cache, int32_t pid,
		  const struct mmap_record *mapping, uint64_t mapped_ns,
		  struct binary **binary)
{
	struct build_id id =
		build_id_format(mapping->build_id, mapping->build_id_size);
	struct request request = { .pid = pid,
				   .mapping = mapping,
				   .mapped_ns = mapped_ns };
	struct pool *pool = dso_cache->context->pool;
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

	error = binary_find(dso_cache, &request, binary);
	if (!error)
		dso_cache_hold(dso_cache, *binary);
	return error;
}
