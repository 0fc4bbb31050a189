// SPDX-License-Identifier: GPL-2.0
#include "session/resolvers.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>

#include "base/macros.h"
#include "target/identity.h"
#include "runtime/runtimes.h"
#include "target/debuginfod.h"
#include "target/maps.h"
#include "target/perf_map_file.h"
#include "unwind/resolver.h"

#define REGION_CACHE_SIZE 64

struct naming {
	struct pool *pool;
	struct sink *sink;
	bool live;
	struct stack_files files;
	struct debug_server *server; /* NULL unless configured */
	struct resolver *resolver;
	struct identifier identifier;
	/* /proc/PID/maps is too slow to read for every sleep on a lock. */
	struct cached_region {
		int32_t pid;
		struct region region;
	} regions[REGION_CACHE_SIZE];
	unsigned int regions_added;
};

static char *fetch(struct stack_files *files, const char *build_id,
		   const char *object)
{
	struct naming *naming = container_of(files, struct naming, files);

	return debug_server_fetch(naming->server, build_id, object);
}

static struct perf_map_place *locate(struct stack_files *files, int32_t pid)
{
	struct naming *naming = container_of(files, struct naming, files);

	return perf_map_locate(files->ops, pid, naming->live);
}

/* Most targets have our C library, and are in it when a storm begins. */
static int preload(void *context, const struct proc_mapping *own)
{
	struct naming *naming = context;
	struct mmap_record mapping = { .path = own->path, .inode = own->inode };

	if (!strstr(own->path, "/libc.so") && !strstr(own->path, "/ld-linux"))
		return 0;
	return resolver_preload(naming->resolver,
				naming->files.ops->own_pids[0], &mapping);
}

int naming_create(const struct naming_options *options, struct pool *pool,
		  struct target_ops *ops, bool live, struct sink *sink,
		  struct naming **result)
{
	__cleanup(naming_destroyp) struct naming *naming =
		calloc(1, sizeof(*naming));
	struct resolver_config config = { .pool = pool,
					  .live = live,
					  .lines = options->lines,
					  .runtimes = runtimes };

	if (!naming)
		return -ENOMEM;
	naming->pool = pool;
	naming->sink = sink;
	naming->live = live;
	naming->files = (struct stack_files){
		.ops = ops,
		.perf_map_locate = locate,
		.perf_map_open = perf_map_open,
		.perf_map_forget = perf_map_forget,
	};
	if (debug_server_is_configured()) {
		naming->server = debug_server_create();
		naming->files.fetch = fetch;
		if (!naming->server)
			return -ENOMEM;
	}
	identifier_init(&naming->identifier, pool, ops, live,
			options->arguments);

	config.files = &naming->files;
	naming->resolver = resolver_create(&config);
	if (!naming->resolver)
		return -ENOMEM;
	if (live && proc_visit_mappings(ops, ops->own_pids[0], preload,
					naming) == -ENOMEM)
		return -ENOMEM;
	*result = take_pointer(naming);
	return 0;
}

void naming_destroy(struct naming *naming)
{
	resolver_destroyp(&naming->resolver);
	identifier_deinit(&naming->identifier);
	if (naming->server)
		debug_server_destroy(naming->server);
	free(naming);
}

int naming_record(struct naming *naming, const struct record *record)
{
	if (identifier_record(&naming->identifier, record))
		return -ENOMEM;
	if (naming->identifier.exec ||
	    (record->type == RECORD_FORK && record->pid == record->tid))
		for (size_t i = 0; i < REGION_CACHE_SIZE; i++)
			if (naming->regions[i].pid == record->pid)
				naming->regions[i] = (struct cached_region){};
	return resolver_record(naming->resolver, record);
}

const struct stack *naming_stack(struct naming *naming, int32_t pid,
				 const struct raw_stack *raw)
{
	return resolver_stack(naming->resolver, pid, raw);
}

int naming_identity(struct naming *naming, struct thread *thread,
		    const struct thread *creator)
{
	return identifier_fill(&naming->identifier, thread, creator);
}

int naming_moved(struct naming *naming, struct thread *thread,
		 uint64_t cgroup_id)
{
	return identifier_move(&naming->identifier, thread, cgroup_id);
}

static const struct region *region_find(struct naming *naming, int32_t pid,
					uint64_t address)
{
	__cleanup(freep) char *maps = NULL;
	struct cached_region *cached;
	struct region region;
	size_t size;

	for (size_t i = 0; i < REGION_CACHE_SIZE; i++) {
		cached = &naming->regions[i];
		if (cached->pid == pid && cached->region.start <= address &&
		    address < cached->region.end)
			return &cached->region;
	}
	maps = naming->live ? target_read_all(naming->files.ops, &size,
					      "/proc/%d/maps", pid) :
			      NULL;
	if (!region_parse(maps, address, &region))
		return NULL;
	cached = &naming->regions[naming->regions_added++ % REGION_CACHE_SIZE];
	*cached = (struct cached_region){ pid, region };
	return &cached->region;
}

const char *naming_data(struct naming *naming, int32_t pid, uint64_t address)
{
	char text[REGION_NAME_SIZE + sizeof(" 0x") + 16];
	const struct region *region;
	const char *name;
	int error;

	error = resolver_variable(naming->resolver, pid, address, &name);
	if (error != -ENOENT)
		return error ? NULL : name;
	region = region_find(naming, pid, address);
	snprintf(text, sizeof(text), "%s%s0x%" PRIx64,
		 region ? region->name : "", region ? " " : "", address);
	return pool_string(naming->pool, text);
}

void naming_stack_used(struct naming *naming, const struct stack *stack)
{
	resolver_stack_used(naming->resolver, stack);
}

void naming_keep(struct naming *naming)
{
	resolver_keep(naming->resolver);
}

int naming_settle(struct naming *naming, bool last)
{
	return resolver_settle(naming->resolver, naming->sink, last);
}
